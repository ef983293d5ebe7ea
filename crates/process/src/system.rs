//! What a program can learn about the system. None of it is the host's.

use mmu::Access;

use crate::Kernel;
use crate::errno::*;
use crate::files::MOST_DESCRIPTORS;
use crate::memory::STACK_SIZE;

pub(crate) const PID: u32 = 100;
/// The user and the group.
pub(crate) const UID: u32 = 1000;

const RLIMIT_STACK: u32 = 3;
const RLIMIT_NOFILE: u32 = 7;
const PR_SET_NAME: u32 = 15;
const PR_GET_NAME: u32 = 16;
const AF_UNIX: u32 = 1;

/// Bytes that follow from a seed (SplitMix64). They are not secret.
#[derive(Clone, Copy, Debug)]
pub struct Random(pub(crate) u64);

impl Random {
    /// The same seed gives the same bytes, in every release.
    pub fn new(seed: u64) -> Self {
        Random(seed)
    }

    /// The next eight.
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// The next ones.
    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        std::iter::repeat_with(|| self.word().to_le_bytes()).flatten().take(count).collect()
    }
}

impl Kernel<'_> {
    pub(crate) fn uname(&mut self, address: u64) -> Result {
        let names = ["Linux", "tollgate", "6.1.0", "#1", self.abi().machine, "(none)"];
        self.put(address, names.map(|name| format!("{name:\0<65}")).concat().as_bytes()).and(Ok(0))
    }

    pub(crate) fn sysinfo(&mut self, address: u64) -> Result {
        let tables = &self.space.tables;
        let (total, free) = (tables.ram.end - tables.ram.start, tables.ram.end - tables.unused);
        self.put_words(address, &[self.time.now / 1_000_000_000, 0, 0, 0, total, free, 0, 0, 0, 0, 1, 0, 0, 1])
    }

    /// The limits are fixed. Setting one succeeds, and changes nothing.
    pub(crate) fn prlimit64(&mut self, resource: u32, old: u64) -> Result {
        let limit = match resource {
            RLIMIT_STACK => STACK_SIZE,
            RLIMIT_NOFILE => MOST_DESCRIPTORS.into(),
            0..16 => u64::MAX,
            _ => return Err(EINVAL),
        };
        self.put_words_if_asked(old, &[limit; 2])
    }

    pub(crate) fn prctl(&mut self, option: u32, address: u64) -> Result {
        let mut name = [0; 16];
        match option {
            PR_SET_NAME => {
                name.iter_mut().zip(self.string(address)?).take(15).for_each(|(to, byte)| *to = byte);
                self.me().name = name;
                Ok(0)
            }
            PR_GET_NAME => self.put(address, &{ self.threads[self.thread].name }).and(Ok(0)),
            _ => Err(EINVAL),
        }
    }

    pub(crate) fn sched_getaffinity(&mut self, size: u32, address: u64) -> Result {
        ensure(size >= 8 && size.is_multiple_of(8), EINVAL)?;
        self.put_words(address, &[1]).and(Ok(8))
    }

    pub(crate) fn getcpu(&mut self, cpu: u64, node: u64) -> Result {
        [cpu, node].into_iter().filter(|&address| address != 0).try_for_each(|at| self.put(at, &[0; 4])).and(Ok(0))
    }

    pub(crate) fn getrandom(&mut self, address: u64, length: u64) -> Result {
        let length = length.min(32 << 20);
        self.check(address, length, Access::Store)?;
        let bytes = self.random.bytes(length as usize);
        self.put(address, &bytes).and(Ok(length))
    }

    pub(crate) fn socket(&mut self, family: u32) -> Result {
        // The C library looks for local daemons, and does without.
        if family != AF_UNIX {
            self.warn("the program asked for a socket, but there is no network".into());
        }
        Err(EAFNOSUPPORT)
    }

    pub(crate) fn socketpair(&mut self, family: u32, kind: u32, address: u64) -> Result {
        const SOCK_STREAM: u32 = 1;
        ensure(family == AF_UNIX, EAFNOSUPPORT)?;
        if kind & 15 == SOCK_STREAM {
            self.connect_pair(address, kind & !15, true)
        } else {
            self.unknown("a datagram socket")
        }
    }
}
