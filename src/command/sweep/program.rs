//! One of a plan's programs: its layouts, and what they are started with.

use std::fs::{self, File};
use std::io::Cursor;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use guests::files::hash;

use super::reader::{Given, Reader};
use crate::command::input::{self, Role};
use crate::command::runner::layouts;
use crate::{Config, Launch, Machine};

pub struct Layout {
    /// As the table has it.
    pub name: String,
    pub path: PathBuf,
    pub digest: String,
}

pub struct Program {
    pub name: Given,
    /// The program that its overhead is over.
    pub baseline: Option<Given>,
    pub layouts: Vec<Layout>,
    /// All that decides its result, but for the layout.
    pub identity: String,
    launch: Launch,
    regions: Vec<Given>,
    input: Vec<u8>,
    /// The plan's folder, and the files of that which each run gets a copy of.
    folder: PathBuf,
    files: Vec<PathBuf>,
    /// The others that it reads while it runs, with their digests.
    watched: Vec<(PathBuf, String)>,
}

fn is_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

fn digest(path: &Path) -> Result<String> {
    input::read(path, &input::DATA).map(hash)
}

impl Program {
    /// One that is given nothing. Each path is a file, or a folder of them.
    pub fn plain(paths: &[Given], folder: &Path) -> Result<Program> {
        let mut all: Vec<Layout> = Vec::new();
        for given in paths {
            for path in layouts(&folder.join(&given.text)).map_err(|error| given.complain(error))? {
                let digest = hash(input::read(&path, &input::PROGRAM).map_err(|error| given.complain(error))?);
                let name = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy().into_owned();
                if let Some(twin) = all.iter().find(|other| other.digest == digest) {
                    return Err(given
                        .complain(format!("{} and {name} are the same; link each with another --layout", twin.name)));
                }
                all.push(Layout { name, path, digest });
            }
        }
        let mut launch = Launch::default();
        // The length of `argv[0]` moves the stack, so layouts share one.
        launch.name = all[0].path.file_name().map(Into::into);
        let identity = format!("{:?} {:?}\n", paths[0].text, launch.name.as_ref().map(|name| name.to_string_lossy()));
        let (regions, input, files, watched) = Default::default();
        let (name, folder) = (paths[0].clone(), folder.into());
        Ok(Program { name, baseline: None, layouts: all, identity, launch, regions, input, folder, files, watched })
    }

    pub fn read(table: &Reader, folder: &Path) -> Result<Program> {
        table.expect("name path baseline arguments env input files roi sysroot run initrd append bios disk symbols")?;
        let paths = table.list("path")?;
        paths.first().ok_or_else(|| table.complain("this program needs a `path`: a file, or a folder of layouts"))?;
        let mut it = Program::plain(&paths, folder)?;
        (it.name, it.baseline, it.regions) =
            (table.one("name")?.unwrap_or(it.name), table.one("baseline")?, table.list("roi")?);
        let texts = |key| anyhow::Ok(Vec::from_iter(table.list(key)?.into_iter().map(|given| given.text)));
        for key in ["name", "arguments", "env", "roi", "append", "sysroot"] {
            it.identity += &format!("{key} {:?}\n", texts(key)?);
        }
        let mut contents = |key, role: &Role| {
            let read =
                |given: Given| input::read(&folder.join(&given.text), role).map_err(|error| given.complain(error));
            let bytes = table.one(key)?.map(read).transpose()?;
            it.identity.extend(bytes.as_ref().map(|bytes| format!("{key} {}\n", hash(bytes))));
            anyhow::Ok(bytes)
        };
        (it.launch.initrd, it.launch.bios) = (contents("initrd", &input::INITRD)?, contents("bios", &input::BIOS)?);
        (it.launch.symbols, it.input) =
            (contents("symbols", &input::SYMBOLS)?, contents("input", &input::DATA)?.unwrap_or_default());
        let path = |key| anyhow::Ok(table.one(key)?.map(|given| folder.join(given.text)));
        (it.launch.sysroot, it.launch.run, it.launch.disk) = (path("sysroot")?, path("run")?, path("disk")?);
        it.launch.append = texts("append")?.pop();
        it.launch.name.take_if(|_| it.launch.run.is_some());
        (it.launch.arguments, it.launch.env) =
            (texts("arguments")?.iter().map(Into::into).collect(), texts("env")?.iter().map(Into::into).collect());

        let arguments = table.list("arguments")?;
        let values = arguments.iter().filter_map(|it| Some(Given { text: it.text.split_once('=')?.1.into(), ..*it }));
        let named = arguments.iter().cloned().chain(values).filter(|given| folder.join(&given.text).is_file());
        for given in table.list("files")?.into_iter().chain(named) {
            let path = PathBuf::from(&given.text);
            if !path.is_absolute() && !is_inside(&path) {
                return Err(
                    given.complain("each run has a folder of its own, which `..` leads out of; give the whole path")
                );
            }
            it.watch(&given)?;
            it.files.extend((!path.is_absolute()).then_some(path));
        }
        [table.one("run")?, table.one("disk")?].iter().flatten().try_for_each(|given| it.watch(given)).and(Ok(it))
    }

    fn watch(&mut self, given: &Given) -> Result<()> {
        let path = self.folder.join(&given.text);
        let digest = digest(&path).map_err(|error| given.complain(error))?;
        self.identity += &format!("{:?} {digest}\n", given.text);
        self.watched.push((path, digest));
        Ok(())
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.layouts.iter().map(|layout| &*layout.path).chain(self.watched.iter().map(|(path, _)| &**path))
    }

    /// Loads a layout, with copies of its files in `directory`. Fails if any is no longer as it was when the plan was read.
    pub fn machine(&self, layout: usize, config: &Config, directory: &Path) -> Result<Machine> {
        let Layout { path, digest: known, .. } = &self.layouts[layout];
        let (bytes, mut launch) = (input::read(path, &input::PROGRAM)?, self.launch.clone());
        let is_same = hash(&bytes) == *known
            && self.watched.iter().all(|(path, known)| digest(path).is_ok_and(|now| now == *known));
        ensure!(is_same, "one of its files has changed during the sweep; run the sweep again");
        for file in &self.files {
            let copy = directory.join(file);
            copy.parent().into_iter().try_for_each(fs::create_dir_all)?;
            std::io::copy(&mut File::open(self.folder.join(file))?, &mut File::create(copy)?)?;
        }
        (launch.path, launch.directory) = (Some(path.clone()), Some(directory.into()));
        let mut machine = Machine::launch(&bytes, config, &launch)?;
        self.regions.iter().try_for_each(|symbol| machine.add_region(&symbol.text))?;
        machine.set_input(Cursor::new(self.input.clone()));
        Ok(machine)
    }
}
