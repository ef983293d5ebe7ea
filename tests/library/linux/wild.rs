//! Wild arguments get errors: no panic, no hang, and nothing outside is touched.

use std::cell::Cell;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::sandbox::World;
use super::*;
use crate::common::counts;
use crate::random::check;

#[test]
fn a_wild_pointer_or_descriptor_gives_its_error() {
    for start in STARTS {
        let mut caller = Caller::new(start, "", &Launch::default());
        for address in [0, 8, start + 0x1000, 1 << 47, 1 << 63, u64::MAX - 7].map(Number) {
            let (uname, clock_gettime) = (160, 113);
            let calls = [
                (WRITE, vec![Number(1), address, Number(16)]),
                (OPENAT, vec![Number(AT_FDCWD), address]),
                (PIPE2, vec![address]),
                (uname, vec![address]),
                (clock_gettime, vec![Number(1), address]),
            ];
            for (number, arguments) in calls {
                assert_eq!(caller.call(number, &arguments), EFAULT, "{number}, {address:x?}");
            }
        }
        assert_eq!([3, -1, i32::MAX.into()].map(|fd| caller.write(fd, b"x")), [EBADF; 3]);
        assert_eq!(caller.call(MMAP, &[0, u64::MAX - 4095, 3, 0x22].map(Number)), -12);
    }
}

#[derive(Clone, Debug)]
enum Wild {
    Number(u64),
    /// An earlier call's result, such as a mapping.
    Result(Index),
    Path(Index),
    Words([u64; 6]),
    Buffer,
}

fn word() -> impl Strategy<Value = u64> {
    let edges = [AT_FDCWD, u64::MAX, u64::MAX - 4095, i64::MAX as u64, 0x7fff_ffff, 0x22, 0x32, 0x42, 0x50f00, 4096];
    let bit = (0..64u32, 0..2u64).prop_map(|(bit, less)| (1 << bit) - less);
    prop_oneof![6 => Just(0), 8 => 0..11u64, 1 => 0..70u64, 4 => select(edges.to_vec()), 2 => bit, 1 => any::<u64>()]
}

fn wild() -> impl Strategy<Value = Wild> {
    prop_oneof![
        12 => word().prop_map(Wild::Number),
        2 => any::<Index>().prop_map(Wild::Result),
        2 => any::<Index>().prop_map(Wild::Path),
        3 => prop::array::uniform6(word()).prop_map(Wild::Words),
        1 => Just(Wild::Buffer),
    ]
}

#[test]
fn random_calls() {
    let (errors, successes) = (Cell::new(0), Cell::new(0));
    let number = prop_oneof![4 => 17..140u64, 3 => 214..234u64, 2 => 0..300u64];
    check(120, (select(&STARTS[..]), vec((number, prop::array::uniform6(wild())), 400)), |(start, calls)| {
        let world = World::new();
        let (mut caller, before) = (Caller::new(start, "", &world.launch), world.rest());
        let paths = [world.escapes(), "own sub sub/new . .. ../named /etc/motd".split(' ').map(Into::into).collect()];
        let (paths, mut results) = (paths.concat(), vec![start]);
        // Something of each kind to aim at: a file, a pipe, an epoll, a timer, an event and a mapping.
        caller.open("own", O_RDWR);
        let openers = [(PIPE2, Buffer), (20, Number(0)), (85, Number(1)), (19, Number(1))];
        openers.into_iter().for_each(|(number, argument)| _ = caller.call(number, &[argument]));
        results.push(caller.call(MMAP, &[0, 1 << 16, 3, 1, 3].map(Number)) as u64);
        let mut alive = caller.machine.snapshot();
        for (index, (number, wilds)) in calls.into_iter().enumerate() {
            let bytes = wilds.clone().map(|wild| match wild {
                Wild::Words(words) => words.map(u64::to_le_bytes).concat(),
                Wild::Path(index) => index.get(&paths).clone().into(),
                _ => Vec::new(),
            });
            let arguments = wilds.iter().zip(&bytes).map(|(wild, bytes)| match wild {
                Wild::Number(value) => Number(*value),
                Wild::Result(index) => Number(*index.get(&results)),
                Wild::Path(_) | Wild::Words(_) => Text(bytes),
                Wild::Buffer => Buffer,
            });
            match caller.try_call(number, &arguments.collect::<Vec<_>>()) {
                Some(-4095..0) => errors.set(errors.get() + 1),
                Some(result) => {
                    successes.set(successes.get() + 1);
                    results.extend((result > 4096).then_some(result as u64));
                }
                None => caller.machine.restore(&alive).unwrap(),
            }
            if index % 16 == 0 && caller.try_call(GETPID, &[Text(b"")]).is_some() {
                alive = caller.machine.snapshot();
            }
        }
        counts(&caller.machine);
        assert_eq!(world.rest(), before);
        assert!(!caller.machine.take_output().windows(6).any(|bytes| bytes == b"SECRET"));
    });
    assert!(errors.get() > 20_000 && successes.get() > 5_000, "{errors:?} errors, {successes:?} successes");
}
