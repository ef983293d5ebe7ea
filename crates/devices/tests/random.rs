//! Whatever a guest does to the devices, they do not panic, and print no more than it could have asked for.

mod common;

use common::*;
use devices::{GuestMemory, Virt};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

fn config() -> Config {
    Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn word() -> impl Strategy<Value = u64> {
    let edges = select(vec![3, 64, 93, BASE, BASE + 0x100, BASE + RAM_SIZE - 8, 0x100 << 48, u64::MAX - 7, u64::MAX]);
    prop_oneof![edges, 0..12u64, any::<u64>(), BASE..BASE + RAM_SIZE]
}

fn register() -> impl Strategy<Value = u64> {
    let plic = [0, 0x178, 0x1000, 0x2000, 0x2080, 0x20_0000, 0x20_1000].map(|offset| PLIC + offset);
    let bases = [&plic[..], &[UART, UART, UART, FINISHER, CLINT, CLINT + 0x4000, CLINT + 0xbff8]].concat();
    (select(bases), 0..16u64).prop_map(|(base, offset)| base + offset)
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn registers(accesses in vec((register(), select(vec![1, 2, 4, 8]), word(), word()), 200)) {
        let mut board = Virt::new();
        board.console.push_input(b"input");
        for (address, size, value, now) in accesses {
            let written = board.write(address, size, value, now);
            let read = board.read(address, size, now);
            prop_assert_eq!(written.err(), read.err());
            prop_assert!(size == 8 || read.unwrap_or(0) >> (8 * size) == 0);
            if let Some(deadline) = board.timer_deadline(now) {
                prop_assert!(board.interrupts(deadline).mtip);
                prop_assert!(deadline == now || !board.interrupts(deadline - 1).mtip);
            }
        }
    }

    #[test]
    fn host_calls(calls in vec((prop_oneof![0..0x0du64, 0..0x33u64], word(), vec(word(), 4)), 100)) {
        let (mut board, mut ram) = (Virt::new(), Ram::new());
        board.attach_htif(BASE + 0x40, Some(BASE + 0x48));
        board.console.push_input(b"some\ninput");
        for (handle, mode) in [(1, 0), (2, 4)] {
            ram.write(BASE + 0x100, b":tt").unwrap();
            ram.set(BASE, &[BASE + 0x100, mode, 3]);
            prop_assert_eq!(board.semihosting.call(1, BASE, 0, &mut ram, &mut board.console), Ok(devices::Reply::Value(handle)));
        }
        for (operation, pointer, block) in calls {
            for pointer in [BASE, pointer] {
                ram.set(BASE, &block);
                let _ = board.semihosting.call(operation, pointer, pointer, &mut ram, &mut board.console);
                ram.set(BASE + 0x40, &[pointer]);
                let _ = board.serve_htif(&mut ram);
                prop_assert!(board.console.take_output().len() as u64 <= 2 * RAM_SIZE);
            }
        }
    }
}
