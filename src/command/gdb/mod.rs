//! `--gdb`: a stub for one debugger, on the loopback interface alone.

mod link;
mod registers;
mod target;

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::thread;

use anyhow::{Context, Result};
use gdbstub::stub::{DisconnectReason, GdbStub};
use machine::Inspect;

use super::records::Records;
use super::{interrupt, tell};
use crate::{Exit, Limits, Machine, Reason};
use link::{Link, PATIENCE};
use target::Debuggee;

pub fn listen(port: u16) -> Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("--gdb cannot listen on port {port}; choose another, or 0 for a free one"))
}

/// Gives how the run has ended, unless the debugger has left it running.
pub fn serve(
    listener: &TcpListener,
    machine: &mut Machine,
    limits: Limits,
    records: &mut Records,
) -> Result<Option<Exit>> {
    tell(format_args!("Waiting for gdb: target remote {}\n", listener.local_addr()?));
    let interrupted = Ok(Some(Exit::new(Reason::Interrupted)));
    listener.set_nonblocking(true)?;
    let stream = loop {
        match listener.accept() {
            Err(error) if error.kind() == ErrorKind::WouldBlock && interrupt::requested() => return interrupted,
            Err(error) if error.kind() == ErrorKind::WouldBlock => thread::sleep(PATIENCE),
            accepted => break accepted.context("--gdb cannot accept the connection")?.0,
        }
    };
    let mut debuggee = Debuggee::new(machine, limits, records);
    let outcome = GdbStub::new(Link::new(stream)?).run_blocking::<Debuggee>(&mut debuggee);
    let end = debuggee.end;
    machine.set_breakpoints(&[]);
    match outcome {
        Err(error) if error.is_target_error() => Err(error.into_target_error().expect("it is one")),
        _ if end.is_some() => Ok(end),
        Ok(DisconnectReason::Kill) => interrupted,
        Err(_) if interrupt::requested() => interrupted,
        Err(error) => {
            tell(format_args!("The debugger has gone ({error}), and the guest runs on.\n"));
            Ok(None)
        }
        Ok(_) => Ok(None),
    }
}
