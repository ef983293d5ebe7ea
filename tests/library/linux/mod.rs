//! Linux programs without a kernel. `cargo xtask check` compares what the calls do with QEMU.

mod calls;
mod sandbox;
mod wild;

use tollgate::{Launch, Limits, Machine, Reason};

use crate::common::asm::{ECALL, jal};
use crate::common::{A64_RAM, RAM, a64_elf, config, elf};

const AT_FDCWD: u64 = -100i64 as u64;
const MKDIRAT: u64 = 34;
const UNLINKAT: u64 = 35;
const SYMLINKAT: u64 = 36;
const OPENAT: u64 = 56;
const PIPE2: u64 = 59;
const READ: u64 = 63;
const WRITE: u64 = 64;
const GETPID: u64 = 172;
const MMAP: u64 = 222;
const O_RDWR: u64 = 2;
const O_CREAT: u64 = 0o100;
const EBADF: i64 = -9;
const EACCES: i64 = -13;
const EFAULT: i64 = -14;
const ENOSYS: i64 = -38;

#[derive(Clone, Copy, Debug)]
enum Argument<'a> {
    Number(u64),
    /// The address of these bytes and a NUL.
    Text(&'a [u8]),
    /// The address of what [`Caller::buffer`] reads.
    Buffer,
}
use Argument::{Buffer, Number, Text};

/// A program that makes whichever call it is told to.
struct Caller {
    machine: Machine,
    start: u64,
}

const STARTS: [u64; 2] = [RAM, A64_RAM];

impl Caller {
    fn new(start: u64, settings: &str, launch: &Launch) -> Caller {
        // The rest of its page holds the arguments.
        let padded = |code: [u32; 2]| [&code[..], &[0; 1022]].concat();
        let file = match start {
            RAM => elf(&padded([ECALL, jal(0, 0)])),
            _ => a64_elf(&padded([0xd400_0001, 0x1400_0000])), // svc 0; b .
        };
        let config = config(&format!("mode=process memory.size=16MiB {settings}"));
        let mut caller = Caller { machine: Machine::launch(&file, &config, launch).unwrap(), start };
        assert!(caller.call(GETPID, &[]) > 0);
        caller
    }

    /// None if the call does not come back.
    fn try_call(&mut self, number: u64, arguments: &[Argument]) -> Option<i64> {
        let (first, holds_number) = if self.start == RAM { (10, "a7") } else { (0, "x8") };
        for index in 0..6 {
            let place = self.start + 0x100 * (index + 1);
            let value = match *arguments.get(index as usize).unwrap_or(&Number(0)) {
                Number(value) => value,
                Text(text) => self.machine.write_memory(place, &[text, b"\0"].concat()).map(|()| place).ok()?,
                Buffer => self.start + 0x800,
            };
            self.machine.set_register(&format!("x{}", first + index), value).unwrap();
        }
        self.machine.set_register(holds_number, number).unwrap();
        self.machine.set_register("pc", self.start).unwrap();
        let limits = Limits::default().address(self.start + 4).instructions(self.machine.instructions() + 1000);
        let exit = self.machine.run_until(&limits.cycles(self.machine.cycles() + 100_000_000));
        (exit.reason == Reason::Address).then(|| self.machine.register(&format!("x{first}")).unwrap() as i64)
    }

    #[track_caller]
    fn call(&mut self, number: u64, arguments: &[Argument]) -> i64 {
        let result = self.try_call(number, arguments);
        result.unwrap_or_else(|| panic!("call {number}: {:?}", self.machine.report().exit))
    }

    fn open(&mut self, path: &str, flags: u64) -> i64 {
        self.call(OPENAT, &[Number(AT_FDCWD), Text(path.as_bytes()), Number(flags), Number(0o644)])
    }

    fn buffer(&self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.machine.read_memory(self.start + 0x800, &mut bytes).unwrap();
        bytes
    }

    fn read(&mut self, fd: i64) -> Vec<u8> {
        let length = self.call(READ, &[Number(fd as u64), Buffer, Number(100)]);
        self.buffer(length.try_into().unwrap())
    }

    fn write(&mut self, fd: i64, bytes: &[u8]) -> i64 {
        self.call(WRITE, &[Number(fd as u64), Text(bytes), Number(bytes.len() as u64)])
    }

    fn warnings(&self) -> Vec<String> {
        self.machine.report().warnings
    }
}
