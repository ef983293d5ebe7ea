//! Functions, statements and variables.

use std::collections::{HashMap, HashSet};

use clang::{Entity, EntityKind as Kind, Linkage, StorageClass, TypeKind};

use super::Rewritten;
use super::expressions::Origin;
use super::prune::KEEPERS;
use super::runtime::Step;
use super::shape::{Form, Run};
use super::syntax::{
    bare, converted, descendants, initialiser, is_array, is_zeros, leaf, name, operands, range, refusal, type_of,
    under, words,
};
use super::writer::{Edits, Text, Writer};
use crate::Refusal;

/// The sections whose function pointers the C library calls.
const LIBRARY_SECTIONS: [&str; 5] = [".init_array", ".preinit_array", ".fini_array", ".ctors", ".dtors"];

fn is_automatic(variable: Entity) -> bool {
    variable.get_linkage() == Some(Linkage::Automatic) && variable.get_storage_class() != Some(StorageClass::Static)
}

impl<'tu> Writer<'_, 'tu> {
    fn attributes(&self, declaration: Entity) -> String {
        let children = if declaration.has_attributes() { declaration.get_children() } else { Vec::new() };
        children.into_iter().filter(Entity::is_attribute).flat_map(|it| [self.source(it), " "]).collect()
    }

    fn has_attribute(&self, declaration: Entity, names: &[&str]) -> bool {
        words(&self.attributes(declaration)).any(|word| names.contains(&word.trim_matches('_')))
    }

    /// Whether it is compiled only if something names it.
    fn is_optional(&self, it: Entity) -> bool {
        let is_own = it.get_linkage() == Some(Linkage::Internal);
        let is_optional = if it.get_kind() == Kind::VarDecl {
            is_own
        } else {
            it.is_inline_function() && (is_own || it.is_in_system_header())
        };
        is_optional && !self.has_attribute(it, &KEEPERS)
    }

    pub fn unit(mut self, unit: Entity<'tu>) -> Result<Rewritten, Refusal> {
        let (mut optional, mut needed) = (HashMap::<String, Vec<Entity>>::new(), Vec::new());
        for it in unit.get_children() {
            match it.get_kind() {
                Kind::FunctionDecl if !it.is_definition() && !self.source(it).contains("alias") => {}
                Kind::FunctionDecl | Kind::VarDecl if self.is_optional(it) => {
                    optional.entry(name(it)).or_default().push(it)
                }
                Kind::FunctionDecl | Kind::VarDecl | Kind::UnexposedDecl => needed.push(it),
                _ => {}
            }
        }
        let (mut edits, mut statics, mut seen, mut next) = (Edits::new(), String::new(), HashSet::new(), 0);
        while let Some(&it) = needed.get(next) {
            let attributes = self.attributes(it);
            needed.extend(
                words(self.source(it)).chain(words(&attributes)).filter_map(|word| optional.remove(word)).flatten(),
            );
            next += 1;
            if it.get_kind() == Kind::FunctionDecl && it.is_definition() {
                self.function(it, &mut edits)?;
            } else if it.get_kind() == Kind::VarDecl {
                // A tentative definition has no `extern`, and counts as none here.
                let is_defined = it.is_definition()
                    || it.get_definition().is_none() && it.get_storage_class() != Some(StorageClass::Extern);
                if is_defined && seen.insert(it.get_canonical_entity()) {
                    statics += &self.static_object(it, &mut edits)?;
                }
            }
        }
        // The first line names the source.
        let first = self.text.lines().next().filter(|line| line.starts_with('#')).unwrap_or_default();
        let has_changed = !edits.is_empty() || !statics.is_empty();
        let text = self.apply(0..self.text.len(), edits).unwrap_or_else(|| self.text.into());
        self.result.text =
            if has_changed { format!("{first}\n{}{text}\n{statics}\n", self.runtime.text(self.policy)) } else { text };
        Ok(self.result)
    }

    /// How a variable is kept. A local function pointer is in memory only if something needs it there.
    pub fn by_variable(&mut self, variable: Entity<'tu>) -> Option<Form> {
        let it = type_of(variable);
        // A parameter that is written as a function is a pointer too.
        let is_function = self.policy.has_other_pointers && it.get_result_type().is_some();
        let form = self.shapes.by_type(it).or(is_function.then_some(Form::Code));
        if form.is_none() || !is_automatic(variable) {
            let is_foreign = || {
                variable.get_canonical_entity().is_in_system_header()
                    || LIBRARY_SECTIONS.iter().any(|section| self.attributes(variable).contains(section))
            };
            return form.filter(|_| !is_foreign());
        }
        let (text, function) = (self.text, self.function?);
        let addressed = self.addressed.get_or_insert_with(|| {
            descendants(function).into_iter().filter_map(|it| bare(under(text, "&", it)?).get_reference()).collect()
        });
        form.filter(|_| is_array(it) || it.is_volatile_qualified() || addressed.contains(&variable))
    }

    /// Gives the entries that have it encrypted at start-up.
    fn static_object(&mut self, variable: Entity<'tu>, edits: &mut Edits) -> Result<String, Refusal> {
        let (it, form, start) = (type_of(variable), self.by_variable(variable), initialiser(self.text, variable));
        for literal in start.iter().flat_map(|start| descendants(start.0)) {
            if literal.get_kind() == Kind::CompoundLiteralExpr
                && start.is_some_and(|start| bare(start.0) != literal)
                && !self.shapes.behind_pointer(type_of(literal)).is_empty()
            {
                return Err(refusal(literal, "nothing would encrypt this static literal; make it a variable"));
            }
        }
        let (shape, name) = (self.shapes.of(it, form), name(variable));
        if shape.is_empty() || start.is_none_or(|start| is_zeros(start.0)) && !shape.has_integrity {
            return Ok(String::new());
        }
        let is_constant = it.is_const_qualified() || leaf(it).is_const_qualified();
        let fault = match () {
            _ if variable.get_tls_kind().is_some() => "is set for each thread by the C library; set it in code",
            _ if shape.has_open_end && start.is_some() => "ends in an array with no length; give that one",
            _ if self.has_attribute(variable, &["weak", "common", "alias"])
                || start.is_none() && self.policy.options.iter().any(|option| option == "-fcommon") =>
            {
                "may be defined elsewhere too, and would be encrypted twice; give it one strong definition"
            }
            _ if self.policy.is_kernel && !self.text.contains("regvault_seal") => {
                "is encrypted at boot only by a patched kernel; apply the patches, and set CONFIG_REGVAULT"
            }
            _ if self.policy.is_kernel || !is_constant => "",
            _ if self.has_attribute(variable, &["section"]) => "must be writable at start-up; leave out its `const`",
            _ => {
                let at = start.map_or(range(variable).end, |start| start.1);
                edits.push((at..at, " __attribute__((section(\".data.regvault\"))) ".into()));
                ""
            }
        };
        if !fault.is_empty() {
            return Err(refusal(variable, format!("`{name}` {fault}")));
        }
        self.count_whole(variable, &shape)?;
        self.runtime.has_constants |= is_constant;
        let entry = |&Run { offset, count, stride, form }| {
            format!("{{(const volatile char *)&{name} + {offset}, {count}, {stride}, {}}},", form as u8)
        };
        let ([table], entries) = (self.fresh(), shape.runs.iter().map(entry).collect::<String>());
        let keep = if self.policy.is_kernel { "used" } else { "used, retain" };
        Ok(format!(
            " static struct __regvault_static {table}[] __attribute__(({keep}, aligned(8), section(\"regvault_statics\"))) \
             = {{{entries}}};"
        ))
    }

    fn function(&mut self, function: Entity<'tu>, edits: &mut Edits) -> Result<(), Refusal> {
        let Some(body) = function.get_children().into_iter().rfind(|it| it.get_kind() == Kind::CompoundStmt) else {
            return Ok(());
        };
        (self.function, self.addressed) = (Some(function), None);
        let mut prologue = String::new();
        for parameter in function.get_arguments().unwrap_or_default() {
            let (it, form) = (type_of(parameter), self.by_variable(parameter));
            let (shape, address) = (self.shapes.of(it, form), format!("&{}", name(parameter)));
            if !shape.is_empty() && !is_array(it) && address != "&" {
                let step = if form.is_some() { Step::Seal } else { Step::Move };
                prologue += &(self.walk(parameter, step, &shape, [&address, "0", &address])? + ";");
            }
        }
        let text = self.statement(body)?;
        if text.is_some() || !prologue.is_empty() {
            let text = self.or_source(body, text);
            let from = if text.contains("__regvault_from") { "const volatile void *__regvault_from;" } else { "" };
            edits.push(self.edit(body, format!("{{ {from} {prologue} {text} }}")));
        }
        Ok(())
    }

    /// A block, whose last statement may give a value.
    pub fn block(&mut self, block: Entity<'tu>, has_value: bool) -> Text {
        let (children, mut texts) = (block.get_children(), Vec::new());
        for (index, &child) in children.iter().enumerate() {
            texts.push(match child.get_kind() {
                Kind::DeclStmt => self.declaration(child, true)?,
                _ if has_value && index + 1 == children.len() && child.is_expression() => self.value(child)?,
                _ => self.statement(child)?,
            });
        }
        Ok(self.splice(block, children.into_iter().zip(texts)))
    }

    pub fn statement(&mut self, statement: Entity<'tu>) -> Text {
        let kind = statement.get_kind();
        match kind {
            Kind::CompoundStmt => return self.block(statement, false),
            Kind::DeclStmt => return self.declaration(statement, false),
            _ if statement.is_expression() => return self.effect(statement),
            _ => {}
        }
        let mut texts = Vec::new();
        for child in statement.get_children().into_iter().filter(|it| it.is_statement() || it.is_expression()) {
            let text = match kind {
                Kind::ReturnStmt => self.value(child)?,
                Kind::AsmStmt if converted(child).is_none() && self.is_lvalue(child) => self.address_of(child)?,
                _ => self.statement(child)?,
            };
            texts.push((child, text));
        }
        Ok(self.splice(statement, texts))
    }

    fn declaration(&mut self, statement: Entity<'tu>, is_in_block: bool) -> Text {
        let (whole, mut edits, mut after) = (range(statement), Edits::new(), String::new());
        let variables: Vec<_> =
            statement.get_children().into_iter().filter(|it| it.get_kind() == Kind::VarDecl).collect();
        for name in statement.get_children().into_iter().filter(|it| it.get_kind() == Kind::TypedefDecl) {
            let lengths = operands(name).into_iter().filter(|_| type_of(name).get_kind() == TypeKind::VariableArray);
            for length in lengths {
                edits.extend(self.value(length)?.map(|text| self.edit(length, text)));
            }
        }
        for (index, &variable) in variables.iter().enumerate() {
            if variable.get_storage_class() == Some(StorageClass::Static) {
                after += &self.static_object(variable, &mut edits)?;
                continue;
            }
            let (it, start) = (type_of(variable), initialiser(self.text, variable).map(|start| start.0));
            if it.get_kind() == TypeKind::VariableArray || it.get_pointee_type().is_some_and(is_array) {
                for length in operands(variable).into_iter().filter(|&length| Some(length) != start) {
                    edits.extend(self.value(length)?.map(|text| self.edit(length, text)));
                }
            }
            let Some(start) = start else { continue };
            let form = self.by_variable(variable);
            let (shape, address) = (self.shapes.of(it, form), format!("&{}", name(variable)));
            if is_zeros(start) && !shape.has_integrity {
                continue;
            }
            if shape.is_empty() || is_array(it) && start.get_kind() != Kind::InitListExpr {
                edits.extend(self.value(start)?.map(|text| self.edit(start, text)));
                continue;
            }
            let (text, step, from) = match self.origin(start)? {
                Origin::Plain(text) => (text, Step::Seal, "0"),
                Origin::Loose(text) => (text, Step::Move, "0"),
                Origin::Object(pointer) => {
                    let [it] = self.fresh();
                    (
                        format!("*({{ __auto_type {it} = {pointer}; __regvault_from = {it}; {it}; }})"),
                        Step::Move,
                        "__regvault_from",
                    )
                }
            };
            let call = self.walk(variable, step, &shape, [&address, from, &address])?;
            // The next variable's initialiser may read this one, so the call goes into one more declarator.
            if is_in_block && index + 1 == variables.len() {
                after.extend([" ", &call, ";"]);
            } else {
                let ([extra], end) = (self.fresh(), range(start).end);
                edits.push((end..end, format!(", **{extra} = ({call}, (void *)0)")));
            }
            edits.push(self.edit(start, text));
        }
        edits.extend((!after.is_empty()).then_some((whole.end..whole.end, after)));
        Ok(self.apply(whole, edits))
    }
}
