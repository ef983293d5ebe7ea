//! The arguments of gcc, clang or a linker, as far as a wrapper must understand them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The options whose value is the next argument.
const WITH_VALUE: &str = "-I -D -U -L -l -B -T -u -z -e -A -G -MF -MT -MQ -MJ -include -imacros -isystem -iquote -idirafter \
    -iprefix -iwithprefix -iwithprefixbefore -isysroot -imultilib --sysroot -Xlinker -Xassembler -Xpreprocessor -Xclang \
    -mllvm -target --param -aux-info -dumpbase -dumpdir -dumpbase-ext -specs --specs -resource-dir -Ttext -Tdata -Tbss \
    -rpath -soname -Map -m --script -include-pch";
/// Those that ask for no code, so that there is nothing to do.
const WITHOUT_CODE: [&str; 5] = ["-E", "-M", "-MM", "-fsyntax-only", "-###"];
const LANGUAGES: [&str; 4] = ["c", "c++", "cpp-output", "c++-cpp-output"];
const EXTENSIONS: [&str; 10] = ["c", "i", "cc", "cp", "cpp", "cxx", "c++", "C", "CPP", "ii"];

/// What a command makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    /// No code.
    Nothing,
    /// `-S`.
    Assembly,
    /// `-c`.
    Object,
    /// A program or a library.
    Link,
}

/// An argument but `-o`, `-x`, `-c` and `-S`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// An option, and perhaps its value.
    Option(Vec<OsString>),
    /// A file, and the language of the `-x` before it.
    Input(PathBuf, Option<String>),
}

impl Argument {
    /// Whether it is C or C++.
    pub fn is_source(&self) -> bool {
        self.is_in(&LANGUAGES, &EXTENSIONS)
    }

    fn is_in(&self, languages: &[&str], extensions: &[&str]) -> bool {
        match self {
            Argument::Input(_, Some(language)) => languages.contains(&language.as_str()),
            Argument::Input(path, None) => {
                extensions.iter().any(|known| path.extension().is_some_and(|it| it == *known))
            }
            Argument::Option(_) => false,
        }
    }

    /// Whether it is C.
    pub fn is_c(&self) -> bool {
        self.is_in(&["c"], &["c"]) || self.is_preprocessed()
    }

    /// Whether it is C that has been through the preprocessor.
    pub fn is_preprocessed(&self) -> bool {
        self.is_in(&["cpp-output"], &["i"])
    }

    /// As it would be written.
    pub fn words(&self) -> Vec<OsString> {
        match self {
            Argument::Option(words) => words.clone(),
            Argument::Input(path, None) => vec![path.into()],
            Argument::Input(path, Some(language)) => vec![format!("-x{language}").into(), path.into(), "-xnone".into()],
        }
    }
}

/// A command without the tool's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    /// What it makes.
    pub goal: Goal,
    /// `-o`.
    pub output: Option<PathBuf>,
    /// The rest, in order.
    pub arguments: Vec<Argument>,
}

impl Command {
    /// Response files must have been expanded. A linker's `-S`, `-E`, `-M` and `-x` mean other things.
    pub fn parse(words: impl IntoIterator<Item = OsString>, is_linker: bool) -> Command {
        let (mut words, mut language) = (words.into_iter(), None);
        let mut it = Command { goal: Goal::Link, output: None, arguments: Vec::new() };
        while let Some(word) = words.next() {
            let text = word.to_string_lossy().into_owned();
            let mut value = |name: &str| if text == name { words.next() } else { Some(text[name.len()..].into()) };
            match text.as_str() {
                _ if text.starts_with("-o") && !text.starts_with("-oformat") => it.output = value("-o").map(Into::into),
                "-c" if !is_linker => it.goal = it.goal.min(Goal::Object),
                "-S" if !is_linker => it.goal = it.goal.min(Goal::Assembly),
                _ if text.starts_with("-x") && !is_linker => {
                    language = value("-x").and_then(|name| name.into_string().ok()).filter(|name| name != "none");
                }
                _ if text == "-" || !text.starts_with('-') => {
                    it.arguments.push(Argument::Input(word.into(), language.clone()))
                }
                option => {
                    if WITHOUT_CODE.contains(&option) && !is_linker {
                        it.goal = Goal::Nothing;
                    }
                    let value =
                        WITH_VALUE.split_whitespace().any(|name| name == option).then(|| words.next()).flatten();
                    it.arguments.push(Argument::Option([word].into_iter().chain(value).collect()));
                }
            }
        }
        it
    }

    /// The options, each with its value, whose text passes a test. That text has the two joined.
    pub fn options(&self, test: impl Fn(&str) -> bool) -> Vec<OsString> {
        let options =
            self.arguments.iter().filter_map(|it| if let Argument::Option(words) = it { Some(words) } else { None });
        options.filter(|words| test(&words.join("".as_ref()).to_string_lossy())).flatten().cloned().collect()
    }

    /// Whether an option has this text.
    pub fn has(&self, option: &str) -> bool {
        !self.options(|text| text == option).is_empty()
    }

    /// What the compiler would make of a source with `-c` or `-S`.
    pub fn output_of(&self, source: &Path) -> PathBuf {
        let extension = if self.goal == Goal::Assembly { "s" } else { "o" };
        self.output
            .clone()
            .unwrap_or_else(|| Path::new(source.file_name().unwrap_or_default()).with_extension(extension))
    }
}
