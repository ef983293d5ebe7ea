//! What a plan asks for: programs, each in its layouts, under each configuration and each mixture of the swept values.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::program::Program;
use super::reader::{Given, Reader};
use crate::command::{input, setup};
use crate::{Config, Limits, parse_count};

/// The newest format that this release reads.
const VERSION: u64 = 1;
const MOST_RUNS: usize = 100_000;

/// A key, and its values.
pub type Axis = (Given, Vec<Given>);

/// A base for the swept keys.
pub struct Configuration {
    pub name: String,
    config: Config,
    /// All that has gone into it.
    identity: String,
}

pub struct Plan {
    pub text: String,
    pub programs: Vec<Program>,
    pub configurations: Vec<Configuration>,
    pub axes: Vec<Axis>,
    pub limits: Limits,
    /// The files that it has read, beside the programs'.
    pub files: Vec<PathBuf>,
}

/// One run, by its indices.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub program: usize,
    pub layout: usize,
    pub configuration: usize,
    pub values: Vec<usize>,
}

impl Run {
    /// Whether it has the first layout, and the first value of each key.
    pub fn is_first(&self) -> bool {
        self.layout == 0 && self.values.iter().all(|&value| value == 0)
    }
}

fn set(config: &mut Config, key: &Given, value: &Given) -> Result<()> {
    config.set(&key.text, &value.text).map_err(|error| value.complain(error))
}

fn require_distinct<'a>(what: &str, all: impl Iterator<Item = &'a Given>) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    let again = all.into_iter().find(|given| !seen.insert(&given.text));
    again.map_or(Ok(()), |it| {
        Err(it.complain(format!("the {what} `{}` comes twice; change one", it.text.escape_debug())))
    })
}

impl Configuration {
    /// Applies a table's `config` and `set`. No key there may be swept too.
    fn change(&self, table: &Reader, folder: &Path, axes: &[Axis], files: &mut Vec<PathBuf>) -> Result<Configuration> {
        let (mut config, mut identity) = (self.config.clone(), self.identity.clone());
        for name in table.list("config")? {
            let path = files.push_mut(folder.join(&name.text));
            let text =
                String::from_utf8_lossy(&input::read(path, &input::CONFIG).map_err(|error| name.complain(error))?)
                    .into_owned();
            config.apply_toml(&text).map_err(|error| name.complain(format!("{}: {error}", name.text)))?;
            identity += &format!("{:?}\n", text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
        }
        let keys = table.keys("set")?;
        require_distinct("key", axes.iter().chain(&keys).map(|(key, _)| key))?;
        for (key, values) in keys {
            let [value] = &values[..] else {
                return Err(key.complain("[set] takes one value; move a list to [sweep]"));
            };
            set(&mut config, &key, value)?;
            identity += &format!("{} = {:?}\n", key.text, value.text);
        }
        Ok(Configuration { name: self.name.clone(), config, identity })
    }
}

impl Plan {
    pub fn read(path: &Path) -> Result<Plan> {
        let text = String::from_utf8_lossy(&input::read(path, &input::PLAN)?).into_owned();
        let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
        Plan::parse(&text, &folder).with_context(|| path.display().to_string())
    }

    fn parse(text: &str, folder: &Path) -> Result<Plan> {
        let top = Reader { source: text, table: &config::parse_toml(text)?, start: 0 };
        let count =
            |name| top.one(name)?.map(|it| parse_count(&it.text).map_err(|error| it.complain(error))).transpose();
        let version = count("version")?.unwrap_or(VERSION);
        ensure!(
            version == VERSION,
            "the plan has version {version}, and this release reads version {VERSION}; upgrade Tollgate"
        );
        top.expect("version core config max_instructions max_cycles programs program configuration set sweep")?;

        let (axes, mut files, core) = (top.keys("sweep")?, Vec::new(), top.one("core")?);
        let limits = [count("max_instructions")?, count("max_cycles")?];
        let preset = setup::preset(core.as_ref().map(|it| &*it.text));
        let config = preset.map_err(|error| core.iter().fold(error, |error, core| core.complain(error)))?;
        let base = Configuration { name: String::new(), config, identity: format!("{limits:?}\n") };
        let base = base.change(&top, folder, &axes, &mut files)?;
        let (mut names, mut configurations) = (Vec::new(), Vec::new());
        for table in top.tables("configuration")? {
            let name = table
                .expect("name config set")?
                .one("name")?
                .ok_or_else(|| table.complain("this configuration needs a `name`"))?;
            configurations
                .push(Configuration { name: name.text.clone(), ..base.change(&table, folder, &axes, &mut files)? });
            names.push(name);
        }
        require_distinct("name", names.iter())?;
        for (key, values) in &axes {
            values.first().ok_or_else(|| key.complain(format!("`{}` has no values; list some", key.text)))?;
            values.iter().try_for_each(|value| set(&mut base.config.clone(), key, value))?;
            require_distinct("value", values.iter())?;
        }
        configurations.extend(configurations.is_empty().then_some(base));

        let plain = top.list("programs")?.into_iter().map(|path| Program::plain(&[path], folder));
        let programs = plain
            .chain(top.tables("program")?.iter().map(|table| Program::read(table, folder)))
            .collect::<Result<Vec<_>>>()?;
        ensure!(
            !programs.is_empty(),
            "the plan has no program; write programs = [\"a.elf\"] at its top, or add a [[program]]"
        );
        require_distinct("program's name", programs.iter().map(|program| &program.name))?;
        for baseline in programs.iter().filter_map(|program| program.baseline.as_ref()) {
            let found = programs.iter().find(|other| other.name.text == baseline.text);
            found.ok_or_else(|| {
                baseline.complain(format!("no program has the name `{}`", baseline.text.escape_debug()))
            })?;
        }
        let runs = programs.iter().map(|program| program.layouts.len()).sum::<usize>() * configurations.len();
        let runs = axes.iter().fold(runs, |runs, (_, values)| runs.saturating_mul(values.len()));
        ensure!(runs <= MOST_RUNS, "the plan has {runs} runs, and the limit is {MOST_RUNS}; split it");
        Ok(Plan {
            text: text.into(),
            programs,
            configurations,
            axes,
            limits: setup::limits(limits[0], limits[1]),
            files,
        })
    }

    /// By program, configuration, each key in turn, and layout.
    pub fn runs(&self) -> Vec<Run> {
        let mixtures = self.axes.iter().fold(vec![Vec::new()], |all, (_, values)| {
            all.iter().flat_map(|start| (0..values.len()).map(move |value| [start, &[value][..]].concat())).collect()
        });
        let mut runs = Vec::new();
        for (program, it) in self.programs.iter().enumerate() {
            for (configuration, values) in
                (0..self.configurations.len()).flat_map(|at| mixtures.iter().map(move |it| (at, it)))
            {
                runs.extend((0..it.layouts.len()).map(|layout| Run {
                    program,
                    layout,
                    configuration,
                    values: values.clone(),
                }));
            }
        }
        runs
    }

    /// Each swept key, with its value in a run.
    pub fn settings<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = (&'a Given, &'a Given)> {
        self.axes.iter().zip(&run.values).map(|((key, values), &index)| (key, &values[index]))
    }

    pub fn config(&self, run: &Run) -> Result<Config> {
        let mut config = self.configurations[run.configuration].config.clone();
        // For the page's hottest functions. It moves no count.
        if run.is_first() {
            config.set("engine.profile", "true")?;
        }
        self.settings(run).try_for_each(|(key, value)| set(&mut config, key, value)).and(Ok(config))
    }

    /// All that decides a run's result, but for the simulator itself. This text is part of the folder's format.
    pub fn identity(&self, run: &Run) -> String {
        let (program, configuration) = (&self.programs[run.program], &self.configurations[run.configuration]);
        let mut settings: Vec<_> =
            self.settings(run).map(|(key, value)| format!("{} = {:?}\n", key.text, value.text)).collect();
        settings.sort();
        let layout = &program.layouts[run.layout].digest;
        format!(
            "{}{layout}\n{:?}\n{}{}",
            program.identity,
            configuration.name,
            configuration.identity,
            settings.concat()
        )
    }

    /// For a message.
    pub fn describe(&self, run: &Run) -> String {
        let (program, configuration) = (&self.programs[run.program], &self.configurations[run.configuration].name);
        let layout = (program.layouts.len() > 1).then(|| program.layouts[run.layout].name.clone());
        let names =
            [Some(program.name.text.clone()), layout, Some(configuration.clone()).filter(|name| !name.is_empty())];
        let words = names
            .into_iter()
            .flatten()
            .chain(self.settings(run).map(|(key, value)| format!("{}={}", key.text, value.text)));
        words.map(|word| word.replace(char::is_control, "?")).collect::<Vec<_>>().join(", ")
    }
}
