//! What a checkpoint keeps of a process, beside the guest's RAM.
//!
//! An open host file is kept as its path and a checksum. It is opened again through the sandbox of the run that resumes,
//! so a checkpoint grants nothing.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use saved::Exchange;

use crate::errno::Result;
use crate::files::{FileId, Files, HostFile, Name, Object, Use};
use crate::threads::Thread;
use crate::{Process, Work};

fn shown(path: &Path) -> String {
    loader::harmless(path.as_os_str().as_bytes())
}

impl Files {
    fn checksum(&self, id: FileId) -> Result<(u64, u32)> {
        let (mut sum, length) = (crc32fast::Hasher::new(), self.length(id)?);
        for offset in (0..length).step_by(1 << 20) {
            sum.update(&self.read_at(id, offset, 1 << 20)?);
        }
        Ok((length, sum.finalize()))
    }

    fn host_files(&self) -> Vec<(FileId, u32, HostFile)> {
        let host = |(&id, file): (&FileId, &crate::files::OpenFile)| match &file.object {
            Object::Host(host) => Some((id, file.flags, host.clone())),
            _ => None,
        };
        self.open.iter().filter_map(host).collect()
    }
}

impl Process {
    /// What must hold for a checkpoint made now to resume. An error names a file that it never could have.
    pub fn check_open_files(&self) -> std::result::Result<Vec<String>, String> {
        let mut conditions = Vec::new();
        for (_, flags, host) in self.files.host_files() {
            let (path, place) = (shown(host.path.path()), self.clone().place(host.path.path(), true, Use::Read));
            if !place.is_ok_and(|place| place.host.metadata().is_ok_and(|it| (it.dev(), it.ino()) == host.identity)) {
                return Err(format!(
                    "the program has {path} open, which has been removed and so could not be opened again; save at another point"
                ));
            } else if flags & 3 != 0 {
                conditions.push(format!("the program has {path} open for writing; the checkpoint resumes only while that file is as it is now"));
            }
        }
        Ok(conditions)
    }

    /// Lists its state.
    pub fn exchange(&mut self, x: &mut Exchange) {
        let space = &mut self.space;
        x.field("memory.areas", &mut space.areas.0);
        x.field("memory.heap", &mut space.heap);
        x.field("memory.first_unused", &mut space.tables.unused);
        x.field("memory.first_free", &mut space.tables.free);
        x.field("signals.actions", &mut self.signals.actions);
        x.field("signals.pending", &mut self.signals.pending);
        x.field("signals.trampoline", &mut self.signals.trampoline);
        x.field("timers", &mut self.timers);
        x.field("random", &mut self.random.0);
        x.field("futex_tickets", &mut self.tickets);
        x.field("awaits_input", &mut self.awaits_input);
        x.field("warnings", &mut self.warnings);
        let Work { calls, transfers, mappings, faults, switches, signals, splits, refills } = &mut self.work;
        let counts = [
            ("calls", calls),
            ("transfers", transfers),
            ("mappings", mappings),
            ("faults", faults),
            ("switches", switches),
            ("signals", signals),
        ];
        x.group("work", |x| counts.into_iter().for_each(|(name, count)| x.field(name, count)));
        x.optional("work.splits", splits);
        x.optional("work.refills", refills);
        let mut policy = self.policy.to_words();
        x.optional("protection_keys", &mut policy);
        self.policy = pkeys::Policy::from_words(&policy);
        x.group("threads", |x| self.exchange_threads(x));
        x.group("files", |x| self.exchange_files(x));
    }

    fn exchange_threads(&mut self, x: &mut Exchange) {
        if let Some(ids) = x.swap("id", || self.threads.iter().map(|thread| thread.id).collect::<Vec<_>>()) {
            self.threads = ids.into_iter().map(|id| Thread { id, ..Thread::default() }).collect();
        }
        x.field("current", &mut self.current);
        x.require("current", self.current < self.threads.len());
        x.field("last_id", &mut self.last_thread);
        x.field("turn_began", &mut self.turn_began.now);
        x.field("turn_began_busy", &mut self.turn_began.busy);
        let threads = &mut self.threads[..];
        x.column("pc", threads, |it| &mut it.registers.pc);
        x.column("x", threads, |it| &mut it.registers.x);
        x.column("v", threads, |it| &mut it.registers.v);
        x.column("float_status", threads, |it| &mut it.registers.float_status);
        x.column("nzcv", threads, |it| &mut it.registers.flags);
        x.column("tpidr", threads, |it| &mut it.registers.thread_pointer);
        x.column("blocked_call", threads, |it| &mut it.blocked);
        x.column("signal_mask", threads, |it| &mut it.signals.mask);
        x.column("saved_signal_mask", threads, |it| &mut it.signals.saved_mask);
        x.column("pending_signals", threads, |it| &mut it.signals.pending);
        x.column("signal_stack", threads, |it| &mut it.signals.stack);
        x.column("clear_child_tid", threads, |it| &mut it.exit_futex);
        x.column("busy", threads, |it| &mut it.busy);
        x.column("name", threads, |it| &mut it.name);
        let mut keys = threads
            .iter()
            .filter(|it| !it.keys.is_empty())
            .map(|it| (it.id, it.keys.clone()))
            .collect::<BTreeMap<_, _>>();
        x.optional("pkr_and_latches", &mut keys);
        threads.iter_mut().for_each(|it| it.keys = keys.remove(&it.id).unwrap_or_default());
    }

    fn exchange_files(&mut self, x: &mut Exchange) {
        let files = &mut self.files;
        x.field("descriptors", &mut files.descriptors);
        x.field("open", &mut files.open);
        x.field("pipes", &mut files.pipes);
        x.field("last_id", &mut files.last_id);
        x.field("umask", &mut files.umask);
        x.field("program", &mut files.program.0);
        x.field("inodes", &mut files.inodes);
        // The working directory may have moved with all that is in it.
        let start = files.sandbox.directory.clone().unwrap_or("/".into());
        let old_start = x.swap("start", || Name::new(&start)).unwrap_or_default();
        let moved = |name: &Name| match name.path().strip_prefix(old_start.path()) {
            Ok(rest) if old_start.path().parent().is_some() => start.iter().chain(rest).collect(),
            _ => name.path().to_owned(),
        };
        if let Some(directory) = x.swap("directory", || Name::new(&files.directory)) {
            files.directory = moved(&directory);
        }
        let numbered = |(id, _, host): (FileId, u32, HostFile)| {
            (id, (files.checksum(id).ok(), files.inodes.get(&host.identity).copied()))
        };
        let Some(facts) =
            x.swap("contents", || files.host_files().into_iter().map(numbered).collect::<BTreeMap<_, _>>())
        else {
            return;
        };
        for file in files.open.values_mut() {
            if let Object::Directory { path, .. } = &mut file.object {
                *path = Name::new(&moved(path));
            }
        }
        for (id, flags, host) in self.files.host_files() {
            let (path, writes, (contents, inode)) =
                (moved(&host.path), flags & 3 != 0, facts.get(&id).copied().unwrap_or_default());
            let opened = self
                .place(&path, true, if writes { Use::Write } else { Use::Read })
                .and_then(|place| HostFile::open(&place, flags & 3, 0));
            let Ok(host) = opened else {
                let flag = if writes { "--allow-write" } else { "--allow-read" };
                return x.fail(format!(
                    "the program had {} open; put that file back, or let it through with {flag} or --sysroot",
                    shown(&path)
                ));
            };
            Arc::make_mut(&mut self.files.inodes).extend(inode.map(|inode| (host.identity, inode)));
            self.files.open.entry(id).and_modify(|file| file.object = Object::Host(host));
            if self.files.checksum(id).ok() != contents {
                return x.fail(format!(
                    "the program had {} open, which has changed since; put back the file as it was",
                    shown(&path)
                ));
            }
        }
    }
}
