//! `regvault-fp` and `regvault-data`: preprocessed C, rewritten so that some words are encrypted while in memory.
//!
//! Only the source tells a function pointer from another pointer, or a structure's copy from other bytes. libclang gives
//! the types, and each access becomes a call to a few lines of C in `runtime.h`, which the compiler then inlines.
//!
//! A protected word's tweak is its address. A structure that is a value, such as an argument, has no address: its words
//! are *loose*, with their offsets as tweaks.

mod bytes;
mod copiers;
mod declarations;
mod expressions;
mod marks;
mod prune;
mod runtime;
mod shape;
mod syntax;
mod writer;

use clang::diagnostic::Severity;
use clang::{Clang, Index, TranslationUnit, Unsaved};

use crate::{Isa, Refusal};

/// What `__rand__` must expand to, and the part of it that the compiler must not see.
pub const MARK: &str = "__attribute__((aligned(8), annotate(\"regvault\")))";
const ANNOTATION: &str = ", annotate(\"regvault\")";
const FILE: &str = "unit.i";
/// A chain of `else if` is as deep as it is long.
const STACK: usize = 512 << 20;

/// What to protect.
pub struct Policy<'a> {
    /// The target.
    pub isa: Isa,
    /// The compiler's options that bear on the language and on layout.
    pub options: &'a [String],
    /// Whether the function pointers of a structure are protected. It is asked about the tag, or else the `typedef`.
    pub has_structure: &'a (dyn Fn(&str) -> bool + Sync),
    /// Whether function pointers outside structures are.
    pub has_other_pointers: bool,
    /// Whether this is Linux, which encrypts its static objects itself.
    pub is_kernel: bool,
}

/// A unit after the rewrite.
#[derive(Debug, Default)]
pub struct Rewritten {
    /// Its new text.
    pub text: String,
    /// The loads, stores, copies and initialisers of function pointers.
    pub pointer_sites: usize,
    /// Those of marked fields.
    pub field_sites: usize,
    /// The accesses to function pointers that must stay plaintext.
    pub plain_sites: usize,
    /// What is allowed, and may be a mistake.
    pub warnings: Vec<Refusal>,
}

fn parse<'a>(index: &'a Index, text: &str, policy: &Policy) -> Result<TranslationUnit<'a>, Refusal> {
    let mut parser = index.parser(FILE);
    parser.arguments(&[policy.options, &["-w".into()]].concat()).unsaved(&[Unsaved::new(FILE, text)]);
    let unit = parser.parse();
    let unit = unit.map_err(|error| Refusal { place: None, why: format!("libclang cannot read it: {error}") })?;
    let error = unit.get_diagnostics().into_iter().find(|it| it.get_severity() >= Severity::Error).map(|error| {
        let (file, line, _) = error.get_location().get_presumed_location();
        Refusal { place: Some((file, line)), why: format!("with room for the marked fields, {}", error.get_text()) }
    });
    error.map_or(Ok(unit), Err)
}

fn rewrite(text: &str, policy: &Policy) -> Result<Rewritten, Refusal> {
    let clang = Clang::new().map_err(|error| Refusal {
        place: None,
        why: format!("libclang is missing; install it, or set LIBCLANG_PATH ({error})"),
    })?;
    let index = Index::new(&clang, false, false);
    let mut text = prune::prune(text);
    if text.contains(ANNOTATION) {
        text = marks::make_room(&parse(&index, &text, policy)?, &text)?;
    }
    let unit = parse(&index, &text, policy)?;
    let mut rewritten = writer::Writer::new(&text, policy).unit(unit.get_entity())?;
    rewritten.text = rewritten.text.replace(ANNOTATION, "");
    Ok(rewritten)
}

/// Rewrites preprocessed C, which must compile. Only one call may run at a time.
pub fn protect_source(text: &str, policy: &Policy) -> Result<Rewritten, Refusal> {
    let failed = |why: &str| Refusal { place: None, why: format!("the rewrite has failed: {why}") };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, || rewrite(text, policy));
        thread.map_err(|error| failed(&error.to_string()))?.join().map_err(|_| failed("please report this"))?
    })
}
