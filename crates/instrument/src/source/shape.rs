//! Which words of a type are protected.

use std::collections::HashMap;
use std::rc::Rc;

use clang::{Entity, EntityKind as Kind, Type, TypeKind};

use super::Policy;
use super::marks::is_marked;
use super::syntax::{is_array, is_function_pointer, is_pointer, leaf, name, type_of};

/// Those of the paper's Figure 9. The numbers are in `runtime.h` and in the kernel's patch too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Form {
    /// A function pointer. Null stays zero, here and in the next.
    Code = 0,
    Pointer = 1,
    /// With integrity, like the next, which takes two words.
    Bits32 = 2,
    Bits64 = 3,
}

/// Protected values of one form, evenly spaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Run {
    pub offset: usize,
    pub count: usize,
    pub stride: usize,
    pub form: Form,
}

#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub runs: Vec<Run>,
    /// There may be others, in a union or in an array whose length the type does not give.
    pub has_union: bool,
    pub has_open_end: bool,
    /// Whether one of them all has integrity, so that zero bytes are not a zero.
    pub has_integrity: bool,
}

impl Shape {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && !self.has_union && !self.has_open_end
    }

    fn push(&mut self, run: Run) {
        if let Some(last) = self.runs.last_mut().filter(|last| last.form == run.form && last.offset < run.offset) {
            let stride = if last.count == 1 { run.offset - last.offset } else { last.stride };
            if run.offset == last.offset + last.count * stride && (run.count == 1 || run.stride == stride) {
                return *last = Run { count: last.count + run.count, stride, ..*last };
            }
        }
        self.runs.push(run);
    }

    /// Adds `count` parts, `stride` apart.
    fn add(&mut self, part: &Shape, offset: usize, count: usize, stride: usize) {
        self.has_union |= part.has_union;
        self.has_open_end |= part.has_open_end;
        self.has_integrity |= part.has_integrity;
        for run in part.runs.iter().map(|run| Run { offset: offset + run.offset, ..*run }) {
            // Of the two dimensions, the shorter is spelt out.
            if count <= run.count {
                (0..count).for_each(|i| self.push(Run { offset: run.offset + i * stride, ..run }));
            } else {
                (0..run.count)
                    .for_each(|i| self.push(Run { offset: run.offset + i * run.stride, count, stride, ..run }));
            }
        }
    }

    /// That of its first bytes. None if they end inside a value.
    pub fn first(&self, bytes: usize) -> Option<Shape> {
        let mut values = Vec::new();
        for run in &self.runs {
            let offsets = (0..run.count).map(|i| run.offset + i * run.stride);
            values.extend(offsets.take_while(|&offset| offset < bytes).map(|offset| (offset, run.form)));
        }
        values.sort();
        let mut part = Shape { runs: Vec::new(), has_open_end: false, ..*self };
        for (offset, form) in values {
            (offset + if form == Form::Bits64 { 16 } else { 8 } <= bytes).then_some(())?;
            part.push(Run { offset, count: 1, stride: 0, form });
        }
        Some(part)
    }
}

pub struct Shapes<'a, 'tu> {
    policy: &'a Policy<'a>,
    records: HashMap<Entity<'tu>, Rc<Shape>>,
}

/// A nameless structure goes by its `typedef`, or else by the one that it is in.
fn structure_name(record: Entity) -> String {
    match record.get_semantic_parent().filter(|outer| matches!(outer.get_kind(), Kind::StructDecl | Kind::UnionDecl)) {
        Some(outer) if record.is_anonymous() => structure_name(outer),
        _ => name(record),
    }
}

/// Whether it is in a union, perhaps by way of nameless structures, to which nothing can point.
fn is_overlaid(field: Entity) -> bool {
    field.get_semantic_parent().is_some_and(|record| match record.get_kind() {
        Kind::UnionDecl => true,
        _ => record.is_anonymous() && is_overlaid(record),
    })
}

impl<'a, 'tu> Shapes<'a, 'tu> {
    pub fn new(policy: &'a Policy<'a>) -> Self {
        Shapes { policy, records: HashMap::new() }
    }

    /// How a value of this type, or each of an array of them, is kept where only a pointer tells of it.
    pub fn by_type(&self, it: Type) -> Option<Form> {
        (self.policy.has_other_pointers && is_function_pointer(leaf(it))).then_some(Form::Code)
    }

    /// Whether it is a function pointer in a structure that the user has asked for.
    pub fn is_chosen(&self, field: Entity) -> bool {
        is_function_pointer(leaf(type_of(field)))
            && field.get_semantic_parent().is_some_and(|record| (self.policy.has_structure)(&structure_name(record)))
    }

    pub fn by_field(&self, field: Entity) -> Option<Form> {
        let it = type_of(field);
        // A library reads its own structures, and a union's other members would see ciphertext.
        let code = (self.is_chosen(field) && !field.is_in_system_header() && !is_overlaid(field)).then_some(Form::Code);
        code.or_else(|| {
            is_marked(field).then(|| match it.get_sizeof() {
                _ if is_pointer(it) => Form::Pointer,
                Ok(8) => Form::Bits64,
                _ => Form::Bits32,
            })
        })
    }

    /// That of an object which is kept in this form, or in none.
    pub fn of(&mut self, it: Type<'tu>, form: Option<Form>) -> Rc<Shape> {
        let mut shape = Shape::default();
        if let Some(element) = it.get_element_type().filter(|_| is_array(it)) {
            let part = self.of(element, form);
            shape.add(&part, 0, it.get_size().unwrap_or(0), element.get_sizeof().unwrap_or(0));
            shape.has_open_end |= it.get_size().unwrap_or(0) == 0 && !part.is_empty();
        } else if let Some(form) = form {
            shape.push(Run { offset: 0, count: 1, stride: 0, form });
            shape.has_integrity = form >= Form::Bits32;
        } else if let Some(record) = it.get_declaration().filter(|_| it.get_kind() == TypeKind::Record) {
            if let Some(known) = self.records.get(&record) {
                return known.clone();
            }
            for field in it.get_fields().unwrap_or_default() {
                let part = self.of(type_of(field), self.by_field(field));
                if !part.is_empty() {
                    shape.add(&part, field.get_offset_of_field().unwrap_or(0) / 8, 1, 0);
                }
            }
            if record.get_kind() == Kind::UnionDecl && !shape.is_empty() {
                (shape.runs, shape.has_union) = (Vec::new(), true);
            }
            return self.records.entry(record).or_insert(Rc::new(shape)).clone();
        }
        Rc::new(shape)
    }

    pub fn behind_pointer(&mut self, it: Type<'tu>) -> Rc<Shape> {
        self.of(it, self.by_type(it))
    }
}
