//! Finds the program's own functions that copy what a `void *` points at, such as a generic `swap`. It sees one unit only.

use std::collections::HashSet;

use clang::{Entity, EntityKind as Kind};

use super::syntax::{
    bare, callee, constant, descendants, initialiser, is_byte, operands, operator, plain_name, target, type_of, typed,
};

const DEEPEST: usize = 3;

fn points_at_bytes(it: Entity) -> bool {
    target(type_of(it)).is_some_and(is_byte)
}

/// The variable that a pointer to bytes is computed from.
fn root(pointer: Entity) -> Option<Entity> {
    let it = typed(pointer);
    match it.get_kind() {
        _ if !points_at_bytes(it) => None,
        Kind::DeclRefExpr => it.get_reference(),
        Kind::BinaryOperator | Kind::UnaryOperator => operands(it).into_iter().find_map(root),
        _ => None,
    }
}

/// `passed` says which arguments point at protected objects.
pub fn copies_bytes<'tu>(text: &str, function: Entity<'tu>, passed: &[bool], depth: usize) -> bool {
    let Some(function) = function.get_definition().filter(|_| depth < DEEPEST) else { return false };
    let parameters = function.get_arguments().unwrap_or_default().into_iter().zip(passed);
    let mut pointers: HashSet<_> =
        parameters.filter(|&(it, &is_passed)| is_passed && points_at_bytes(it)).map(|it| it.0).collect();
    let (mut stored, mut loads, mut stores) = (HashSet::new(), false, false);
    for node in if pointers.is_empty() { Vec::new() } else { descendants(function) } {
        let (parts, is_ours) =
            (operands(node), |it: Entity<'tu>| root(it).is_some_and(|root| pointers.contains(&root)));
        let is_access = |it: Entity<'tu>| {
            matches!(it.get_kind(), Kind::ArraySubscriptExpr | Kind::UnaryOperator)
                && is_byte(type_of(it))
                && it.get_child(0).is_some_and(is_ours)
        };
        let mut derived = None;
        match (node.get_kind(), &parts[..]) {
            (Kind::VarDecl, _) if initialiser(text, node).is_some_and(|it| is_ours(it.0)) => derived = Some(node),
            (Kind::BinaryOperator, &[left, right]) if operator(text, node) == "=" => {
                stores |= is_access(bare(left)) && constant(right).is_none();
                stored.insert(bare(left));
                derived = bare(left).get_reference().filter(|_| is_ours(right));
            }
            (Kind::CallExpr, [_, arguments @ ..]) => {
                let passed: Vec<_> = arguments.iter().map(|&it| is_ours(it)).collect();
                let Some(inner) = callee(node).filter(|_| passed.contains(&true)) else { continue };
                let copies = match plain_name(inner).as_str() {
                    // A fixed size is one known field's.
                    "memcpy" | "memmove" | "mempcpy" => arguments.get(2).is_some_and(|&size| constant(size).is_none()),
                    "realloc" | "reallocarray" | "qsort" | "qsort_r" => true,
                    _ => copies_bytes(text, inner, &passed, depth + 1),
                };
                if copies {
                    return true;
                }
            }
            _ => loads |= is_access(node) && !stored.contains(&node),
        }
        pointers.extend(derived.filter(|&it| points_at_bytes(it)));
    }
    loads && stores
}
