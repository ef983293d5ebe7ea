//! Presets, and a user's changes to them.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::sync::Arc;

use config::Settings;
use core_isa::riscv::Rv64;
use core_isa::{Isa, MechanismKind};

use crate::a55::A55Board;
use crate::platform::Platform;
use crate::rocket::RocketBoard;
use crate::{Error, keys};

const MOST_MECHANISMS: usize = 64;

/// A core's preset, with changes. By default the core is the one that the program needs.
#[derive(Clone, Debug)]
pub struct Config {
    /// Each core that it may be for, with its settings or the first change that it refused. One has settings.
    cores: Vec<(&'static str, Result<Settings, config::Error>)>,
    /// What has been changed, to change a checkpoint's settings in the same way.
    changes: Vec<Change>,
    /// A user's own mechanisms, each a [`MechanismKind`] for one of the instruction sets.
    added: Vec<(&'static str, Arc<dyn Any + Send + Sync>)>,
}

#[derive(Clone, Debug)]
enum Change {
    Key(String, String),
    File(String),
}

impl Change {
    fn apply(&self, settings: &mut Settings) -> Result<(), config::Error> {
        match self {
            Change::Key(key, value) => settings.set(key, value),
            Change::File(text) => settings.apply_toml(text),
        }
    }
}

fn preset<P: Platform>() -> (&'static str, Result<Settings, config::Error>) {
    let mechanisms = P::Isa::MECHANISMS.iter().flat_map(|kind| kind.keys);
    (P::NAME, Ok(Settings::new(P::keys().iter().chain(mechanisms))))
}

impl Default for Config {
    fn default() -> Self {
        Config { cores: vec![preset::<RocketBoard>(), preset::<A55Board>()], changes: Vec::new(), added: Vec::new() }
    }
}

impl Config {
    /// The preset for one core: `rocket` or `cortex-a55`.
    pub fn preset(core: &str) -> Result<Config, Error> {
        let mut config = Config::default();
        config.cores.retain(|(name, _)| *name == core);
        if config.cores.is_empty() {
            return Err(Error::Config(format!(
                "there is no core `{}`; use `rocket` or `cortex-a55`",
                core.escape_debug()
            )));
        }
        Ok(config)
    }

    /// Gives the core of its instruction set one more mechanism, and adds its keys. Do this before any of those is set.
    pub fn add_mechanism<I: Isa>(&mut self, kind: MechanismKind<I>) -> Result<(), Error> {
        let refuse =
            |why: String| Error::Config(format!("the mechanism `{}` cannot be added: {why}", kind.name.escape_debug()));
        if !crate::owners::is_word(kind.name) {
            return Err(refuse("write its name in letters, digits, `-` and `_`".into()));
        } else if self.mechanisms::<I>().any(|other| other.name == kind.name) {
            return Err(refuse("another has its name; choose a new one".into()));
        } else if self.added.len() == MOST_MECHANISMS {
            return Err(refuse(format!("the limit is {MOST_MECHANISMS}")));
        }
        let core = if TypeId::of::<I>() == TypeId::of::<Rv64>() { RocketBoard::NAME } else { A55Board::NAME };
        if let Some((_, Ok(settings))) = self.cores.iter_mut().find(|(name, _)| *name == core) {
            settings.add(kind.keys).map_err(refuse)?;
        }
        self.added.push((kind.name, Arc::new(kind)));
        Ok(())
    }

    /// The built-in ones, and then the user's.
    pub(crate) fn mechanisms<I: Isa>(&self) -> impl Iterator<Item = MechanismKind<I>> {
        I::MECHANISMS.iter().chain(self.added.iter().filter_map(|(_, kind)| kind.downcast_ref())).cloned()
    }

    /// The names of the user's that are only for the other instruction set.
    pub(crate) fn absent<I: Isa>(&self) -> impl Iterator<Item = &str> {
        self.added.iter().map(|(name, _)| *name).filter(|name| self.mechanisms::<I>().all(|kind| kind.name != *name))
    }

    pub(crate) fn has_additions(&self) -> bool {
        !self.added.is_empty()
    }

    /// The same with every key at its default.
    pub(crate) fn unchanged(&self) -> Config {
        let reset = |settings: Settings| Settings::new(settings.iter().map(|(key, _)| key));
        let cores = self.cores.iter().map(|(name, state)| (*name, state.clone().map(reset))).collect();
        Config { cores, changes: Vec::new(), added: self.added.clone() }
    }

    /// Sets one key from text, such as `8`, `true`, `16KiB` or `100MHz`.
    ///
    /// While the core is open, what only one core takes is accepted here, and refused with a program for the other.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Error> {
        self.change(Change::Key(key.into(), value.into()))
    }

    /// Sets the keys of a TOML file. If any is wrong, none is set.
    pub fn apply_toml(&mut self, text: &str) -> Result<(), Error> {
        self.change(Change::File(text.into()))
    }

    fn change(&mut self, change: Change) -> Result<(), Error> {
        let (mut cores, mut refusals) = (self.cores.clone(), Vec::new());
        for (_, state) in &mut cores {
            if let Ok(settings) = state
                && let Err(error) = change.apply(settings)
            {
                refusals.push(error.clone());
                *state = Err(error);
            }
        }
        match refusals.into_iter().min_by_key(config::Error::vagueness) {
            Some(error) if cores.iter().all(|(_, state)| state.is_err()) => return Err(error.into()),
            _ => self.cores = cores,
        }
        self.changes.push(change);
        Ok(())
    }

    /// Each key, with its value and what it means. While the core is open, these are Rocket's.
    pub fn keys(&self) -> impl Iterator<Item = (&str, String, &str)> {
        self.first().iter().map(|(key, value)| (key.name, value.to_string(), key.doc))
    }

    fn first(&self) -> &Settings {
        self.cores.iter().find_map(|(_, state)| state.as_ref().ok()).expect("no change is kept that all refuse")
    }

    pub(crate) fn mode(&self) -> Option<loader::Mode> {
        match self.first().word(&keys::MODE) {
            "system" => Some(loader::Mode::System),
            "process" => Some(loader::Mode::Process),
            _ => None,
        }
    }

    /// The settings that its changes make of these values.
    pub(crate) fn over<P: Platform>(&self, values: &BTreeMap<String, String>) -> Result<Settings, Error> {
        let mut settings = self.settings::<P>()?.clone();
        values.iter().try_for_each(|(key, value)| settings.set(key, value))?;
        self.changes.iter().try_for_each(|change| change.apply(&mut settings))?;
        Ok(settings)
    }

    /// The settings for a platform's core.
    pub(crate) fn settings<P: Platform>(&self) -> Result<&Settings, Error> {
        let (isa, core, other) = (P::ISA, P::NAME, self.cores[0].0);
        match self.cores.iter().find(|(name, _)| *name == core) {
            Some((_, Ok(settings))) => Ok(settings),
            Some((_, Err(error))) => Err(Error::Config(format!("this {isa} program runs on `{core}`, where {error}"))),
            None => Err(Error::Config(format!(
                "the core `{other}` cannot run this {isa} program; choose `{core}`, or leave the choice to the file"
            ))),
        }
    }
}
