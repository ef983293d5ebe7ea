//! The fields that are marked `__rand__`, and the room that their ciphertext needs.

use std::collections::BTreeMap;

use clang::{Entity, EntityKind as Kind, EntityVisitResult, TranslationUnit};

use super::ANNOTATION;
use super::syntax::{is_array, is_pointer, name, range, refusal, type_of};
use crate::Refusal;

const NO_FIELD: &str = "`__rand__` marks only the fields of structures";

fn is_mark(attribute: Entity) -> bool {
    attribute.get_kind() == Kind::AnnotateAttr && name(attribute) == "regvault"
}

pub fn is_marked(field: Entity) -> bool {
    field.has_attributes() && field.get_children().into_iter().any(is_mark)
}

/// The bits that must follow a field.
fn padding(field: Entity) -> Result<usize, String> {
    if field.get_kind() != Kind::FieldDecl {
        return Err(format!("{NO_FIELD}; make `{}` one", name(field)));
    }
    let (it, name) = (type_of(field), name(field));
    if field.get_semantic_parent().is_some_and(|parent| parent.get_kind() == Kind::UnionDecl) {
        return Err(format!("`{name}` shares its bytes with the rest of a union; move it out"));
    }
    match it.get_sizeof() {
        _ if is_array(it) => {
            Err(format!("`{name}` is an array; use an array of structures that have one marked field"))
        }
        _ if field.is_bit_field() || it.get_display_name().starts_with("_Atomic") => {
            Err(format!("`{name}` is a bit-field or is atomic; give it an ordinary type"))
        }
        _ if is_pointer(it) => Ok(0),
        Ok(size @ 1..=4) => Ok(64 - 8 * size),
        Ok(8) => Ok(64),
        _ => Err(format!("`{name}` has neither 8 bytes nor up to 4; mark its parts")),
    }
}

/// Where the declaration that has reached `from` ends. None if another field is declared first.
fn semicolon(text: &str, from: usize) -> Option<usize> {
    let mut depth = 0;
    let found = text[from..].find(|letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ';' || letter == ',' && depth == 0
    })?;
    text[from + found..].starts_with(';').then_some(from + found)
}

/// Gives the text with a nameless bit-field after each marked field, which no initialiser counts.
pub fn make_room(unit: &TranslationUnit, text: &str) -> Result<String, Refusal> {
    let mut fields = BTreeMap::new();
    unit.get_entity().visit_children(|child, parent| {
        if is_mark(child) {
            fields.entry(range(child).start).or_insert(parent);
        }
        EntityVisitResult::Recurse
    });
    let (mut padded, mut done) = (String::new(), 0);
    for &field in fields.values() {
        let bits = padding(field).map_err(|why| refusal(field, why))?;
        let end = semicolon(text, range(field).end)
            .ok_or_else(|| refusal(field, format!("`{}` is declared with another field; part them", name(field))))?;
        if bits > 0 && end >= done {
            padded.extend([&text[done..=end], &format!(" unsigned long : {bits};")]);
            done = end + 1;
        }
    }
    match fields.len() == text.matches(ANNOTATION).count() {
        true => Ok(padded + &text[done..]),
        false => Err(Refusal { place: None, why: format!("{NO_FIELD}; put it after a field's name") }),
    }
}
