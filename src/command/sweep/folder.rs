//! A sweep's folder. A run is finished once its JSON is there, and its name is a digest of all that decides its result. So
//! stopping at any moment loses no run, and a change to the plan repeats only those that it touches.

use std::collections::HashSet;
use std::env;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use guests::files::hash;
use machine::Inspect;
use serde_json::{Value, json};

use super::plan::{Plan, Run};
use crate::command::output::Destination;
use crate::command::{setup, tell};
use crate::{Machine, Reason, Report};

/// The newest format that this release reads.
const VERSION: u64 = 1;
const MANIFEST: &str = "sweep.json";
pub const TABLE: &str = "results.csv";

pub struct Folder {
    pub path: PathBuf,
    /// Tells builds of the simulator apart.
    build: String,
    /// A user's own mechanism changes from build to build, so its results are that build's alone.
    is_extended: bool,
    lock: Option<File>,
}

/// A finished run.
pub struct Stored {
    pub report: Report,
    /// Whether another build of the simulator has made it.
    pub is_foreign: bool,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Folder> {
        let manifest = fs::read(path.join(MANIFEST)).ok();
        let version =
            manifest.map(|bytes| serde_json::from_slice::<Value>(&bytes).unwrap_or_default()["version"].as_u64());
        match version {
            Some(Some(newer @ 2..)) => bail!(
                "{} has version {newer}, and this release reads version {VERSION}; upgrade Tollgate",
                path.display()
            ),
            None if path.join(TABLE).exists() => {
                bail!("{} has a {TABLE} that is not a sweep's; choose another folder", path.display())
            }
            _ => {}
        }
        fs::create_dir_all(path.join("runs"))
            .with_context(|| format!("cannot create the folder {}", path.display()))?;
        let build = format!(
            "{}+{:.16}",
            env!("CARGO_PKG_VERSION"),
            hash(env::current_exe().and_then(fs::read).unwrap_or_default())
        );
        Ok(Folder {
            path: std::path::absolute(path)?,
            build,
            is_extended: Machine::is_extended(&setup::preset(None)?),
            lock: None,
        })
    }

    /// Keeps other sweeps out until this process ends. Some network file systems cannot.
    pub fn lock(&mut self) -> Result<()> {
        let file = File::create(self.path.join(".lock"))
            .with_context(|| format!("cannot write in {}", self.path.display()))?;
        ensure!(
            !matches!(self.lock.insert(file).try_lock(), Err(TryLockError::WouldBlock)),
            "another sweep is running in {}; wait for it, or choose another folder",
            self.path.display()
        );
        Ok(())
    }

    /// Notes the plan's runs, and tells if the last plan's were others.
    pub fn adopt(&self, plan: &Plan, names: &[String], is_finished: bool) -> Result<()> {
        let old: Value =
            serde_json::from_slice(&fs::read(self.path.join(MANIFEST)).unwrap_or_default()).unwrap_or_default();
        let kept: HashSet<_> = names.iter().map(String::as_str).collect();
        let dropped = old["runs"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let dropped = dropped.filter(|name| !kept.contains(name) && self.has(name)).count();
        if dropped > 0 {
            tell(format_args!(
                "The plan or a file of it has changed, so {dropped} finished runs no longer apply. They stay in runs/.\n"
            ));
        }
        if !is_finished && self.path.join(TABLE).exists() {
            fs::rename(self.path.join(TABLE), self.path.join("previous.csv"))?;
        }
        self.write(MANIFEST, format!("{:#}\n", json!({ "version": VERSION, "plan": plan.text, "runs": names })))
    }

    /// Removes the temporary files of a sweep that was killed.
    pub fn tidy(&self) {
        let entries =
            [self.path.clone(), self.path.join("runs")].into_iter().flat_map(fs::read_dir).flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b".simulate-")) {
            _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        Destination::check(&self.path.join(name), &[])?.write(contents)
    }

    /// A working directory for one run.
    pub fn scratch(&self) -> Result<tempfile::TempDir> {
        tempfile::Builder::new()
            .prefix(".simulate-")
            .tempdir_in(&self.path)
            .with_context(|| format!("cannot write in {}", self.path.display()))
    }

    /// That of a run's JSON, within the folder.
    pub fn name(&self, plan: &Plan, run: &Run) -> String {
        let program = &plan.programs[run.program].name.text;
        let words: Vec<_> =
            program.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let digest = hash(plan.identity(run) + if self.is_extended { &self.build } else { "" });
        format!("runs/{:.40}{}{digest:.20}.json", words.join("-"), if words.is_empty() { "" } else { "-" })
    }

    pub fn has(&self, name: &str) -> bool {
        self.path.join(name).exists()
    }

    /// `None` if it is missing or damaged.
    pub fn load(&self, name: &str) -> Option<Stored> {
        let text = fs::read_to_string(self.path.join(name)).ok()?;
        let is_foreign = serde_json::from_str::<Value>(&text).ok()?["sweep"]["simulator"] != *self.build;
        Some(Stored { report: Report::from_json(&text).ok()?, is_foreign })
    }

    /// What the host has refused, it may allow next time.
    pub fn is_finished(&self, name: &str) -> bool {
        self.load(name).is_some_and(|it| !matches!(it.report.exit.reason, Reason::Refused | Reason::Failed))
    }

    /// The JSON is `--json`'s, and says which run it is.
    pub fn store(&self, name: &str, run: &str, report: &Report, output: &[u8]) -> Result<()> {
        if !output.is_empty() {
            self.write(&name.replace(".json", ".out"), output)?;
        }
        let mut json = serde_json::to_value(report)?;
        json["sweep"] = json!({ "run": run, "simulator": self.build });
        self.write(name, format!("{json:#}\n"))
    }
}
