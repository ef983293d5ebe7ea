//! The simulator's side of `guest/run/init.c`.

use devices::GuestMemory;
use report::{Exit, Reason};

use super::Software;
use crate::board::HostView;
use crate::platform::Platform;
use crate::regions::Mark;
use crate::system::System;

/// How far the program of `--run` has got. Checkpoints hold these numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Run {
    Booting,
    /// Some input has come, so the rest is worth waiting for.
    Reading,
    Running,
    Ended,
}

impl Run {
    pub const ALL: [Run; 4] = [Run::Booting, Run::Reading, Run::Running, Run::Ended];
}

const READ: u64 = 0;
const WRITE: u64 = 1;
const BEGIN: u64 = 2;
const END: u64 = 3;
const EXIT: u64 = 4;
const FAIL: u64 = 5;
const BUFFER: u64 = 1 << 16;

/// What is left to do after a request.
pub(crate) enum Answer {
    Nothing,
    /// It must be made again, once input has come.
    Wait,
    Mark(Mark),
}

fn failure(step: u64, errno: u64) -> Exit {
    let what = match step {
        1 => "standard input does not fit in the guest; raise --memory",
        3 => "the kernel could not start the program; it needs CONFIG_BINFMT_ELF",
        _ => "the kernel could not prepare for the program; raise --memory",
    };
    Exit::new(Reason::Failed).with_message(format!("{what} (error {errno})"))
}

impl<P: Platform> System<P> {
    pub(crate) fn answer_init(&mut self) -> Result<Answer, Exit> {
        let [request, a, b, c] = [0, 1, 2, 3].map(|index| P::integer(&self.cpu, P::ARGUMENT + index));
        let Software::Kernel(super::Kernel { run: Some(run), .. }) = &mut self.software else {
            return Ok(Answer::Nothing);
        };
        let (console, mut memory) =
            (self.board.console(), HostView { cpu: &mut self.cpu, blocks: &mut self.blocks, translated: true });
        let lost = |_| failure(0, 14);
        match (request, *run) {
            (READ, Run::Booting | Run::Reading) => {
                let bytes = console.read(b.min(BUFFER) as usize);
                if bytes.is_empty() && *run == Run::Reading && console.input_may_come() {
                    return Ok(Answer::Wait);
                }
                if bytes.is_empty() && console.input_may_come() {
                    self.warnings
                        .push("standard input had nothing yet, so the program was given none; use a file".into());
                }
                *run = Run::Reading;
                memory.write(a, &bytes).map_err(lost)?;
                P::set_integer(memory.cpu, P::ARGUMENT, bytes.len() as u64);
            }
            (WRITE, _) => {
                let mut bytes = vec![0; b.min(BUFFER) as usize];
                memory.read(a, &mut bytes).map_err(lost)?;
                console.print(&bytes, c != 0);
            }
            (BEGIN, Run::Reading) => {
                *run = Run::Running;
                return Ok(Answer::Mark(Mark::RunBegins));
            }
            (END, Run::Running) => {
                *run = Run::Ended;
                return Ok(Answer::Mark(Mark::RunEnds));
            }
            (EXIT, Run::Ended) => {
                let signal = a as u8 & 0x7f;
                return Err(if signal == 0 {
                    Exit::exited((a >> 8) as u8 as i32)
                } else {
                    Exit::killed(signal).with_message(process::signal_name(signal))
                });
            }
            (FAIL, _) => return Err(failure(a, b)),
            _ => {}
        }
        Ok(Answer::Nothing)
    }
}
