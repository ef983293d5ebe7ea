//! The table of system calls.

use crate::errno::*;
use crate::files::{AT_EMPTY_PATH, AT_FDCWD, Buffers};
use crate::system::{PID, UID};
use crate::{Caller, Kernel, MoreCalls};

/// A call that is being made, or that is blocked. One that blocks is simply made again, with what it has noted here.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Call {
    pub number: u64,
    pub arguments: [u64; 6],
    pub is_retry: bool,
    /// When it times out, in nanoseconds.
    pub deadline: Option<u64>,
    /// Bytes that it has written.
    pub done: u64,
    /// The futex that it waits for, its bit set, and its place in the queue.
    pub futex: Option<(u64, u32, u64)>,
}

const NANOSLEEP: u64 = 101;
const CLOCK_NANOSLEEP: u64 = 115;

impl Call {
    /// Whether `SA_RESTART` applies: to reads, writes, and waits for a futex with no time limit.
    pub fn can_restart(&self) -> bool {
        matches!(self.number, 63..=66 | 98 | 206 | 207) && self.deadline.is_none()
    }

    /// Where an interrupted sleep puts the time that is left.
    pub fn remainder(&self) -> u64 {
        match self.number {
            NANOSLEEP => self.arguments[1],
            CLOCK_NANOSLEEP if self.arguments[1] == 0 => self.arguments[3],
            _ => 0,
        }
    }
}

/// All ones leaves an id as it is.
fn is_own_id(id: u32) -> bool {
    id == UID || id == u32::MAX
}

impl Kernel<'_> {
    pub(crate) fn make_call(&mut self, more: &mut MoreCalls) {
        let (abi, x) = (self.abi(), self.me().registers.x);
        let arguments = std::array::from_fn(|index| x[abi.argument + index]);
        self.work.calls += 1;
        if let Some(result) = more(x[abi.number], arguments, Caller(self)) {
            return self.complete(self.thread, Ok(result as u64));
        }
        self.work.transfers += u64::from(matches!(x[abi.number], 63..=70 | 206 | 207));
        self.work.mappings += u64::from(matches!(x[abi.number], 214..=216 | 222 | 226 | 233 | 288));
        self.attempt(Call { number: x[abi.number], arguments, ..Call::default() });
    }

    /// Makes a call for the thread in hand, which then has its result or is blocked.
    pub(crate) fn attempt(&mut self, call: Call) {
        self.call = call;
        match self.dispatch() {
            Err(BLOCKS) => self.me().blocked = Some(Call { is_retry: true, ..self.call }),
            result => self.complete(self.thread, result),
        }
    }

    pub(crate) fn complete(&mut self, thread: usize, result: Result) {
        let register = self.abi().argument;
        let thread = &mut self.threads[thread];
        thread.blocked = None;
        match result {
            Ok(value) => thread.registers.x[register] = value,
            Err(NO_RESULT) => {}
            Err(Errno(number)) => thread.registers.x[register] = u64::from(number).wrapping_neg(),
        }
    }

    fn refuse(&mut self, what: &str) -> Result {
        self.warn(format!(
            "the program tried to {what}, which needs a kernel; run it with `simulate KERNEL --run PROGRAM`"
        ));
        Err(ENOSYS)
    }

    pub(crate) fn unknown(&mut self, what: impl std::fmt::Display) -> Result {
        self.warn(format!("{what} is not implemented, and gave ENOSYS; `simulate KERNEL --run PROGRAM` has them all"));
        Err(ENOSYS)
    }

    #[rustfmt::skip]
    fn dispatch(&mut self) -> Result {
        let [a, b, c, d, e, f] = self.call.arguments;
        // Descriptors, flags and signals are C's `int`, whose upper half means nothing.
        let [i, j, k, l, m, _] = self.call.arguments.map(|argument| argument as u32);
        match self.call.number {
            5..=16 /* extended attributes */ => Err(EOPNOTSUPP),
            17 => self.getcwd(a, b),
            19 => self.eventfd2(i, j),
            20 => self.epoll_create1(i),
            21 => self.epoll_ctl(i, j, k, d),
            22 => self.epoll_pwait(i, b, k, l as i32, e),
            23 => self.dup(i, 0, false),
            24 => self.dup3(i, j, k),
            25 => self.fcntl(i, j, c),
            29 => self.ioctl(i, j, c),
            // No other process can hold a lock, and a write is the host's at once.
            32 | 82 | 83 | 223 /* flock, fsync, fdatasync, fadvise64 */ => self.files.get(i).and(Ok(0)),
            33 /* mknodat */ => Err(EPERM),
            34 => self.mkdirat(i, b, k),
            35 => self.unlinkat(i, b, k),
            36 => self.symlinkat(a, j, c),
            37 => self.linkat((i, b), (k, d), m),
            43 => self.faccessat(AT_FDCWD, a, 0).and_then(|_| self.statfs(b)),
            44 /* fstatfs */ => self.files.get(i).map(drop).and_then(|()| self.statfs(b)),
            45 => self.truncate(a, b),
            46 => self.ftruncate(i, b, true),
            47 /* fallocate */ if j == 0 => self.ftruncate(i, c.saturating_add(d), false),
            47 => Err(EOPNOTSUPP),
            48 | 439 => self.faccessat(i, b, k),
            49 => self.chdir(a),
            50 => self.fchdir(i),
            52 => self.fchmod(i, j),
            53 => self.fchmodat(i, b, k),
            // Owners and times are the simulator's own, and do not change.
            55 /* fchown */ => self.files.get(i).and(Ok(0)),
            88 /* utimensat */ if b == 0 => self.files.get(i).and(Ok(0)),
            54 | 88 /* fchownat */ => self.faccessat(i, b, 2),
            56 => self.openat(i, b, k, l),
            57 => self.close(i),
            59 => self.pipe2(a, j),
            61 => self.getdents64(i, b, k),
            62 => self.lseek(i, b as i64, k),
            63 => self.read(i, Buffers::one(b, c), None),
            64 => self.write(i, Buffers::one(b, c), None),
            65 => self.vectors(b, k).and_then(|buffers| self.read(i, buffers, None)),
            66 => self.vectors(b, k).and_then(|buffers| self.write(i, buffers, None)),
            67 => self.read(i, Buffers::one(b, c), Some(d)),
            68 => self.write(i, Buffers::one(b, c), Some(d)),
            69 => self.vectors(b, k).and_then(|buffers| self.read(i, buffers, Some(d))),
            70 => self.vectors(b, k).and_then(|buffers| self.write(i, buffers, Some(d))),
            // Their callers fall back on `read` and `write`.
            71 | 76 /* sendfile, splice */ => Err(EINVAL),
            72 => self.pselect6(i, [b, c, d], e, f),
            73 => self.ppoll(a, j, c, d),
            78 => self.readlinkat(i, b, c, l),
            79 => self.newfstatat(i, b, c, l),
            80 /* fstat */ => self.newfstatat(i, 0, b, AT_EMPTY_PATH),
            81 /* sync */ => Ok(0),
            85 => self.timerfd_create(i, j),
            86 => self.timerfd_settime(i, j, c, d),
            87 => self.timerfd_gettime(i, b),
            92 /* personality */ => Ok(0),
            93 => self.exit(i),
            94 => self.exit_group(i),
            95 | 260 /* waitid, wait4 */ => Err(ECHILD),
            96 => self.set_tid_address(a),
            98 => self.futex(a, j, k, d, e, f as u32),
            99 /* set_robust_list */ => Ok(0),
            NANOSLEEP => self.clock_nanosleep(1, 0, a),
            102 => self.getitimer(i, b),
            103 => self.setitimer(i, b, c),
            107 => self.timer_create(i, b, c),
            108 => self.timer_gettime(i, b),
            109 => self.timer_getoverrun(i),
            110 => self.timer_settime(i, j, c, d),
            111 => self.timer_delete(i),
            113 => self.clock_gettime(i, b),
            114 => self.clock_getres(i, b),
            CLOCK_NANOSLEEP => self.clock_nanosleep(i, j, c),
            // There is one core and one policy.
            118..=120 | 122 | 125 | 126 | 140 /* sched_*, setpriority */ => Ok(0),
            121 /* sched_getparam */ => self.put(b, &[0; 4]).and(Ok(0)),
            123 => self.sched_getaffinity(j, c),
            124 => self.sched_yield(),
            129 => self.kill(i, j),
            130 /* tkill */ => self.tgkill(PID, i, j, None),
            131 => self.tgkill(i, j, k, None),
            132 => self.sigaltstack(a, b),
            133 => self.rt_sigsuspend(a),
            134 => self.rt_sigaction(i, b, c),
            135 => self.rt_sigprocmask(i, b, c),
            136 => self.rt_sigpending(a),
            137 => self.rt_sigtimedwait(a, b, c),
            138 => self.rt_sigqueueinfo(i, j, c),
            139 => self.rt_sigreturn(),
            141 /* getpriority */ => Ok(20),
            144 | 146 /* setgid, setuid */ => ensure(i == UID, EPERM).and(Ok(0)),
            143 | 145 /* setregid, setreuid */ => ensure([i, j].into_iter().all(is_own_id), EPERM).and(Ok(0)),
            147 | 149 /* setresuid, setresgid */ => ensure([i, j, k].into_iter().all(is_own_id), EPERM).and(Ok(0)),
            148 | 150 /* getresuid, getresgid */ => [a, b, c].into_iter().try_for_each(|at| self.put(at, &UID.to_le_bytes())).and(Ok(0)),
            153 => self.times(a),
            155 | 156 | 172 /* getpgid, getsid, getpid */ => Ok(PID.into()),
            158 /* getgroups */ => Ok(0),
            160 => self.uname(a),
            163 => self.prlimit64(i, b),
            164 /* setrlimit */ => self.words::<2>(b).and(Ok(0)),
            165 => self.getrusage(i, b),
            166 => self.umask(i),
            167 => self.prctl(i, b),
            168 => self.getcpu(a, b),
            169 => self.gettimeofday(a),
            173 /* getppid */ => Ok(1),
            174..=177 /* getuid and the like */ => Ok(UID.into()),
            178 /* gettid */ => Ok(self.me().id.into()),
            179 => self.sysinfo(a),
            198 => self.socket(i),
            199 => self.socketpair(i, j, d),
            204 | 205 => self.getsockname(i, b, c),
            206 /* sendto */ => self.is_socket(i).and_then(|()| self.write(i, Buffers::one(b, c), None)),
            207 => self.recvfrom(i, Buffers::one(b, c), l),
            210 => self.shutdown(i, j),
            214 => self.brk(a),
            215 => self.munmap(a, b),
            216 => self.mremap(a, b, c, l, e),
            220 if a & crate::threads::CLONE_THREAD == 0 => self.refuse("start another process (fork)"),
            220 => self.clone_thread(a, b, c, d, e),
            221 | 281 => self.refuse("start another program (execve)"),
            222 => self.mmap(a, b, k, l, m, f),
            226 => self.mprotect(a, b, k, None),
            227 => self.msync(a, b),
            228..=231 /* mlock and the like */ => Ok(0),
            233 => self.madvise(a, b, k),
            240 /* rt_tgsigqueueinfo */ => self.tgkill(i, j, k, Some(d)),
            245 => self.pkey_seal(i, j, k),
            246 => self.pkey_perm_seal(i),
            259 => self.riscv_flush_icache(),
            261 => self.prlimit64(j, d),
            38 => self.renameat2((i, b), (k, d), 0),
            276 => self.renameat2((i, b), (k, d), m),
            278 => self.getrandom(a, b),
            279 => self.memfd_create(j),
            283 /* membarrier */ => Ok(if i == 0 { 0x7f } else { 0 }),
            288 if l == u32::MAX => self.mprotect(a, b, k, None),
            288 => self.unit().and(crate::keys::named(l)).and_then(|key| self.mprotect(a, b, k, Some(key))),
            289 => self.pkey_alloc(a, b),
            290 => self.pkey_free(i),
            291 => self.statx(i, b, k, e),
            // Libraries probe for these, and do without.
            258 | 285 | 293 | 434..=437 | 441 | 444 /* riscv_hwprobe, copy_file_range, rseq, pidfd_open, clone3, close_range, openat2, epoll_pwait2, landlock_create_ruleset */ => Err(ENOSYS),
            number => self.unknown(format_args!("system call {number}")),
        }
    }
}
