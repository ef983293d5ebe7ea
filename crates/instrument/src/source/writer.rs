//! The state of a rewrite, and how new text takes the place of old.

use std::collections::HashSet;
use std::ops::Range;

use clang::Entity;

use super::runtime::{Runtime, Step};
use super::shape::{Form, Shape, Shapes};
use super::syntax::{range, refusal};
use super::{Policy, Rewritten};
use crate::Refusal;

/// The new text of a node, or None if it stays as it is.
pub type Text = Result<Option<String>, Refusal>;
pub type Edits = Vec<(Range<usize>, String)>;

pub struct Writer<'a, 'tu> {
    pub text: &'a str,
    pub policy: &'a Policy<'a>,
    pub shapes: Shapes<'a, 'tu>,
    pub runtime: Runtime,
    pub result: Rewritten,
    /// The function being rewritten, and its variables whose address is taken, once that has been asked.
    pub function: Option<Entity<'tu>>,
    pub addressed: Option<HashSet<Entity<'tu>>>,
    names: usize,
}

impl<'a, 'tu> Writer<'a, 'tu> {
    pub fn new(text: &'a str, policy: &'a Policy<'a>) -> Self {
        let (shapes, runtime, result) = (Shapes::new(policy), Runtime::default(), Rewritten::default());
        Writer { text, policy, shapes, runtime, result, function: None, addressed: None, names: 0 }
    }

    /// Names for variables, which hide no others.
    pub fn fresh<const N: usize>(&mut self) -> [String; N] {
        std::array::from_fn(|_| {
            self.names += 1;
            format!("__regvault{}", self.names)
        })
    }

    pub fn source(&self, node: Entity) -> &'a str {
        &self.text[range(node)]
    }

    /// A node's text, new or old.
    pub fn or_source(&self, node: Entity, text: Option<String>) -> String {
        text.unwrap_or_else(|| self.source(node).into())
    }

    /// Puts new text in a node's place, and keeps the numbers of the lines that follow.
    pub fn edit(&self, node: Entity, mut text: String) -> (Range<usize>, String) {
        if let Some(end) = node.get_range().filter(|_| self.source(node).contains('\n')).map(|it| it.get_end()) {
            let (file, line, _) = end.get_presumed_location();
            text += &format!("\n# {line} \"{}\"\n", file.replace('\\', "\\\\").replace('"', "\\\""));
        }
        (range(node), text)
    }

    pub fn apply(&self, whole: Range<usize>, mut edits: Edits) -> Option<String> {
        edits.sort_by_key(|(at, _)| (at.start, at.end));
        let (mut text, mut done) = (String::new(), whole.start);
        for (at, new) in &edits {
            // libclang visits the first operand of `a ?: b` more than once.
            if at.start >= done {
                text.extend([&self.text[done..at.start], new]);
                done = at.end;
            }
        }
        (!edits.is_empty()).then(|| text + self.text.get(done..whole.end).unwrap_or_default())
    }

    /// A node with new text for some of its children.
    pub fn splice(
        &self,
        node: Entity,
        children: impl IntoIterator<Item = (Entity<'tu>, Option<String>)>,
    ) -> Option<String> {
        let edits: Edits = children.into_iter().filter_map(|(child, text)| Some(self.edit(child, text?))).collect();
        if edits.is_empty() { None } else { self.apply(range(node), edits) }
    }

    pub fn count(&mut self, form: Form) {
        *(if form == Form::Code { &mut self.result.pointer_sites } else { &mut self.result.field_sites }) += 1;
        self.runtime.has_halves |= form == Form::Bits64;
    }

    /// Counts an operation on a whole object, which must have no protected words but those that its type tells of.
    pub fn count_whole(&mut self, node: Entity, shape: &Shape) -> Result<(), Refusal> {
        if shape.has_union {
            let why = "this sets or copies a union, and which member it holds is not known; \
                       use the member, or leave its structure out with --skip-structs";
            return Err(refusal(node, why));
        }
        let forms = || shape.runs.iter().map(|run| run.form);
        [forms().find(|&form| form == Form::Code), forms().filter(|&form| form != Form::Code).max()]
            .into_iter()
            .flatten()
            .for_each(|form| self.count(form));
        Ok(())
    }

    /// A call that takes a step on each protected word of the object that `pointer` points at.
    pub fn walk(
        &mut self,
        node: Entity,
        step: Step,
        shape: &Shape,
        [pointer, from, to]: [&str; 3],
    ) -> Result<String, Refusal> {
        self.count_whole(node, shape)?;
        let function = self.runtime.walk(step, &shape.runs);
        Ok(format!("{function}({pointer}, (__regvault_long)({from}), (__regvault_long)({to}))"))
    }

    pub fn warn(&mut self, node: Entity, why: &str) {
        self.result.warnings.push(refusal(node, why));
    }
}
