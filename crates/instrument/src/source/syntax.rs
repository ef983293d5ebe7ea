//! What libclang says only in a roundabout way.

use std::ops::Range;

use clang::{Entity, EntityKind as Kind, EntityVisitResult, Type, TypeKind};

use crate::Refusal;

pub fn range(entity: Entity) -> Range<usize> {
    let offset = |location: clang::source::SourceLocation| location.get_file_location().offset as usize;
    entity.get_range().map_or(0..0, |range| offset(range.get_start())..offset(range.get_end()))
}

pub fn refusal(entity: Entity, why: impl Into<String>) -> Refusal {
    let place = entity.get_location().map(|location| location.get_presumed_location());
    Refusal { place: place.map(|(file, line, _)| (file, line)), why: why.into() }
}

pub fn name(entity: Entity) -> String {
    entity.get_name().unwrap_or_default()
}

/// Those of its children that are expressions.
pub fn operands(entity: Entity) -> Vec<Entity> {
    entity.get_children().into_iter().filter(Entity::is_expression).collect()
}

pub fn descendants(entity: Entity) -> Vec<Entity> {
    let mut all = Vec::new();
    entity.visit_children(|child, _| {
        all.push(child);
        EntityVisitResult::Recurse
    });
    all
}

/// Of an expression or of an object's declaration.
pub fn type_of(entity: Entity) -> Type {
    entity.get_type().expect("expressions and objects have types").get_canonical_type()
}

pub fn is_array(it: Type) -> bool {
    matches!(it.get_kind(), TypeKind::ConstantArray | TypeKind::IncompleteArray | TypeKind::VariableArray)
}

/// The type with no array around it.
pub fn leaf(it: Type) -> Type {
    it.get_element_type().filter(|_| is_array(it)).map_or(it, leaf)
}

pub fn is_function_pointer(it: Type) -> bool {
    let is_function = |to: Type| matches!(to.get_kind(), TypeKind::FunctionPrototype | TypeKind::FunctionNoPrototype);
    it.get_pointee_type().is_some_and(is_function)
}

pub fn is_pointer(it: Type) -> bool {
    it.get_kind() == TypeKind::Pointer
}

/// Whether it is `void` or a character type.
pub fn is_byte(it: Type) -> bool {
    use TypeKind::{CharS, CharU, SChar, UChar, Void};
    matches!(it.get_kind(), Void | CharS | CharU | SChar | UChar)
}

/// What a pointer points at, or an array holds. A parameter that is written as an array is a pointer, and libclang gives it,
/// and whatever is computed from it, the array's type. So a true array is known by its conversion to a pointer.
pub fn target(it: Type) -> Option<Type> {
    if is_array(it) { it.get_element_type() } else { it.get_pointee_type() }
}

/// What an implicit conversion converts.
pub fn converted(expression: Entity) -> Option<Entity> {
    let children = (expression.get_kind() == Kind::UnexposedExpr).then(|| expression.get_children())?;
    children.first().copied().filter(|&child| children.len() == 1 && range(child) == range(expression))
}

/// Without parentheses and implicit conversions.
pub fn bare(expression: Entity) -> Entity {
    let inner = if expression.get_kind() == Kind::ParenExpr { expression.get_child(0) } else { converted(expression) };
    inner.map_or(expression, bare)
}

/// Without those, nor casts to pointers to bytes.
pub fn typed(expression: Entity) -> Entity {
    let it = bare(expression);
    let is_cast = it.get_kind() == Kind::CStyleCastExpr && type_of(it).get_pointee_type().is_some_and(is_byte);
    operands(it).pop().filter(|_| is_cast).map_or(it, typed)
}

pub fn constant(expression: Entity) -> Option<usize> {
    match expression.evaluate()? {
        clang::EvaluationResult::SignedInteger(value) => value.try_into().ok(),
        clang::EvaluationResult::UnsignedInteger(value) => value.try_into().ok(),
        _ => None,
    }
}

/// A stretch of text without its white space and line markers.
pub fn tokens(text: &str) -> String {
    text.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace).collect()
}

/// The operator of a unary or binary expression, or what precedes a member's name.
pub fn operator(text: &str, expression: Entity) -> String {
    let (whole, parts) = (range(expression), operands(expression).into_iter().map(range).collect::<Vec<_>>());
    let between = match &parts[..] {
        [left, right] => left.end..right.start,
        [only] if only.start > whole.start => whole.start..only.start,
        [only] => only.end..whole.end,
        _ => 0..0,
    };
    tokens(text.get(between).unwrap_or_default())
}

/// The operand of a unary operator.
pub fn under<'tu>(text: &str, wanted: &str, expression: Entity<'tu>) -> Option<Entity<'tu>> {
    let is_it = expression.get_kind() == Kind::UnaryOperator && operator(text, expression) == wanted;
    is_it.then(|| expression.get_child(0))?
}

/// The function that a call names.
pub fn callee(call: Entity) -> Option<Entity> {
    let named = bare((call.get_kind() == Kind::CallExpr).then(|| call.get_child(0))??);
    named.get_reference().filter(|it| named.get_kind() == Kind::DeclRefExpr && it.get_kind() == Kind::FunctionDecl)
}

/// A library function's name without the decorations of `_FORTIFY_SOURCE`.
pub fn plain_name(function: Entity) -> String {
    name(function).trim_start_matches("__builtin_").trim_start_matches("__").trim_end_matches("_chk").into()
}

/// A variable's initialiser, and where its `=` is.
pub fn initialiser<'tu>(text: &str, variable: Entity<'tu>) -> Option<(Entity<'tu>, usize)> {
    let last = operands(variable).pop()?;
    let before = range(variable).start..range(last).start;
    tokens(text.get(before.clone())?).ends_with('=').then(|| Some((last, text[..before.end].rfind('=')?)))?
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_' && letter != '$').filter(|it| !it.is_empty())
}

/// Whether an initialiser is a list of zeros, such as `{0}`.
pub fn is_zeros(initialiser: Entity) -> bool {
    let it = bare(initialiser);
    match it.get_kind() {
        Kind::InitListExpr => operands(it).into_iter().all(is_zeros),
        Kind::CStyleCastExpr | Kind::CompoundLiteralExpr => operands(it).pop().is_some_and(is_zeros),
        kind => kind == Kind::IntegerLiteral && constant(it) == Some(0),
    }
}
