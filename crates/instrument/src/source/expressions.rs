//! Loads, stores and copies.

use clang::{Entity, EntityKind as Kind, Type, TypeKind};

use super::runtime::{Step, suffix};
use super::shape::Form;
use super::syntax::{
    bare, constant, converted, is_array, is_byte, is_function_pointer, is_pointer, leaf, operands, operator, range,
    refusal, target, tokens, type_of, under,
};
use super::writer::{Text, Writer};
use crate::Refusal;

/// An lvalue.
struct Place<'tu> {
    text: Option<String>,
    /// How it is kept, or each element if it is an array.
    form: Option<Form>,
    /// If it is a part of a marked field: that field, and the way from there. Then `text` is the field's.
    within: Option<(Entity<'tu>, String)>,
}

/// Where an object's new contents come from.
pub enum Origin {
    /// A value with plaintext in it.
    Plain(String),
    Loose(String),
    /// A pointer to another object.
    Object(String),
}

fn unqualified(lvalue: &str) -> String {
    format!("__typeof__((void)0, {lvalue})")
}

/// Whether a cast keeps its bits.
fn is_integral(it: Type) -> bool {
    it.is_integer() || matches!(it.get_kind(), TypeKind::Pointer | TypeKind::Enum)
}

/// The value of the protected word that `pointer` points at.
fn load(form: Form, it: Type, pointer: &str) -> String {
    let word = format!("__regvault_load{}({pointer})", suffix(form, it.is_volatile_qualified()));
    let name = unqualified(&format!("*{pointer}"));
    match it.get_kind() {
        TypeKind::Bool => format!("(_Bool)(unsigned char){word}"),
        _ if is_integral(it) => format!("({name}){word}"),
        _ => format!("((union {{ __regvault_long word; {name} value; }}){{{word}}}).value"),
    }
}

fn store(form: Form, it: Type, pointer: &str, value: &str) -> String {
    let word = match is_integral(it) {
        true if form == Form::Bits32 => format!("(int){value}"),
        true => format!("(__regvault_long){value}"),
        false => format!(
            "({{ union {{ __regvault_long word; __typeof__({value}) value; }} it = {{0}}; it.value = {value}; it.word; }})"
        ),
    };
    format!("__regvault_store{}({pointer}, {word})", suffix(form, it.is_volatile_qualified()))
}

impl<'tu> Writer<'_, 'tu> {
    /// The operand that a node merely passes on.
    fn passed_on(&self, node: Entity<'tu>) -> Option<Entity<'tu>> {
        if node.get_kind() == Kind::ParenExpr { node.get_child(0) } else { under(self.text, "__extension__", node) }
    }

    pub fn is_lvalue(&self, node: Entity<'tu>) -> bool {
        match node.get_kind() {
            Kind::DeclRefExpr => {
                node.get_reference().is_some_and(|it| matches!(it.get_kind(), Kind::VarDecl | Kind::ParmDecl))
            }
            Kind::MemberRefExpr | Kind::ArraySubscriptExpr | Kind::CompoundLiteralExpr => true,
            _ => {
                under(self.text, "*", node).is_some() || self.passed_on(node).is_some_and(|inner| self.is_lvalue(inner))
            }
        }
    }

    fn place(&mut self, node: Entity<'tu>) -> Result<Place<'tu>, Refusal> {
        let (it, parts) = (type_of(node), operands(node));
        let plain = |text, form| Ok(Place { text, form, within: None });
        if let Some(inner) = self.passed_on(node) {
            let place = self.place(inner)?;
            return Ok(if place.within.is_some() {
                place
            } else {
                Place { text: self.splice(node, [(inner, place.text)]), ..place }
            });
        }
        match node.get_kind() {
            Kind::DeclRefExpr if self.is_lvalue(node) => {
                plain(None, node.get_reference().and_then(|it| self.by_variable(it)))
            }
            Kind::MemberRefExpr if !parts.is_empty() => self.member(node, parts[0]),
            Kind::ArraySubscriptExpr if is_array(type_of(bare(parts[0]))) && is_pointer(type_of(parts[0])) => {
                let array = converted(parts[0]).unwrap_or(parts[0]);
                let (place, index) = (self.place(array)?, self.value(parts[1])?);
                Ok(match place.within {
                    Some((field, way)) => {
                        Place { within: Some((field, format!("{way}[{}]", self.or_source(parts[1], index)))), ..place }
                    }
                    None => Place { text: self.splice(node, [(array, place.text), (parts[1], index)]), ..place },
                })
            }
            Kind::CompoundLiteralExpr => {
                let (text, shape) = (self.last_operand(node)?, self.shapes.behind_pointer(it));
                if shape.is_empty() {
                    return plain(text, None);
                }
                let ([pointer], text) = (self.fresh(), self.or_source(node, text));
                let seal = self.walk(node, Step::Seal, &shape, [&pointer, "0", &pointer])?;
                plain(
                    Some(format!("(*({{ __auto_type {pointer} = &{text}; {seal}; {pointer}; }}))")),
                    self.shapes.by_type(it),
                )
            }
            _ if self.is_lvalue(node) => match self.pun(node)? {
                Some(place) => Ok(place),
                None => plain(self.each_operand(node)?, self.shapes.by_type(it)),
            },
            // A function, a string, or a choice among lvalues, which must then have needed no change.
            _ => plain(self.value(node)?, None),
        }
    }

    fn member(&mut self, node: Entity<'tu>, base: Entity<'tu>) -> Result<Place<'tu>, Refusal> {
        let field = node.get_reference().filter(|field| field.get_kind() == Kind::FieldDecl);
        let form = field.and_then(|field| self.shapes.by_field(field));
        self.result.plain_sites +=
            usize::from(form.is_none() && field.is_some_and(|field| self.shapes.is_chosen(field)));
        let text = if type_of(base).get_kind() != TypeKind::Record {
            self.value(base)?
        } else if self.is_lvalue(base) {
            let place = self.place(base)?;
            if place.form.is_some() {
                let (field, way) = place.within.unwrap_or((base, String::new()));
                return Ok(Place {
                    within: Some((field, way + &tokens(&self.text[range(base).end..range(node).end]))),
                    ..place
                });
            }
            place.text
        } else if self.shapes.of(type_of(node), form).is_empty() {
            self.value(base)?
        } else {
            // A part of a value, such as a call's. The value is given an address.
            let (text, [value, pointer]) = (self.value(base)?, self.fresh());
            let shape = self.shapes.of(type_of(base), None);
            let (text, settle) =
                (self.or_source(base, text), self.walk(base, Step::Move, &shape, [&pointer, "0", &pointer])?);
            Some(format!(
                "(*({{ __auto_type {value} = {text}; __auto_type {pointer} = (__typeof__({value})[1]){{{value}}}; {settle}; {pointer}; }}))"
            ))
        };
        Ok(Place { text: self.splice(node, [(base, text)]), form, within: None })
    }

    /// `*(T *)&x` is `x`, if that only adds a qualifier, as `READ_ONCE` does, or views one pointer as another.
    fn pun(&mut self, node: Entity<'tu>) -> Result<Option<Place<'tu>>, Refusal> {
        let Some(mut pointer) = under(self.text, "*", node).map(bare) else { return Ok(None) };
        while pointer.get_kind() == Kind::CStyleCastExpr
            && let Some(inner) = operands(pointer).pop()
        {
            pointer = bare(inner);
        }
        let Some(object) = under(self.text, "&", pointer) else { return Ok(None) };
        let (seen, real) = (type_of(node), type_of(object));
        if seen.get_kind() != real.get_kind() || seen.get_declaration() != real.get_declaration() || is_array(real) {
            return Ok(None);
        }
        let place = self.place(object)?;
        Ok(Some(if place.within.is_some() {
            place
        } else {
            Place { text: self.splice(node, [(object, place.text)]), ..place }
        }))
    }

    /// An lvalue whose address goes where only its type is known.
    pub fn address_of(&mut self, node: Entity<'tu>) -> Text {
        let Place { text, form, within } = self.place(node)?;
        let it = type_of(node);
        if within.is_none() && form == self.shapes.by_type(it) {
            return Ok(text);
        }
        let name = tokens(self.source(bare(node)));
        Err(refusal(
            node,
            match form {
                Some(_) => format!(
                    "the address of `{name}` is taken, and its users would see ciphertext; use a copy of its value"
                ),
                None => format!(
                    "the address of `{name}` is taken, and its users would decrypt plaintext; use a copy of its value"
                ),
            },
        ))
    }

    /// An expression whose value is not used.
    pub fn effect(&mut self, node: Entity<'tu>) -> Text {
        match (node.get_kind(), &operands(node)[..]) {
            (Kind::BinaryOperator, &[left, right]) if operator(self.text, node) == "=" => {
                self.assign(node, left, right, false)
            }
            _ => self.value(node),
        }
    }

    pub fn each_operand(&mut self, node: Entity<'tu>) -> Text {
        let texts = operands(node).into_iter().map(|it| Ok((it, self.value(it)?))).collect::<Result<Vec<_>, _>>()?;
        Ok(self.splice(node, texts))
    }

    /// The others are in a type's name.
    fn last_operand(&mut self, node: Entity<'tu>) -> Text {
        let Some(last) = operands(node).pop() else { return Ok(None) };
        let text = self.value(last)?;
        Ok(self.splice(node, [(last, text)]))
    }

    /// A scalar comes out as plaintext, a structure as loose, and a list in braces as plaintext.
    pub fn value(&mut self, node: Entity<'tu>) -> Text {
        if self.is_lvalue(node) {
            return self.read(node);
        }
        let kind = node.get_kind();
        match (kind, &operands(node)[..]) {
            (Kind::StmtExpr, _) => {
                let Some(block) = node.get_child(0) else { return Ok(None) };
                let text = self.block(block, type_of(node).get_kind() != TypeKind::Void)?;
                Ok(self.splice(node, [(block, text)]))
            }
            // `sizeof` evaluates only the length of an array.
            (Kind::UnaryExpr, _) if constant(node).is_some() => Ok(None),
            (_, []) => Ok(None),
            (Kind::InitListExpr, _) => self.list(node),
            (Kind::CallExpr, _) => self.call(node),
            (Kind::CStyleCastExpr, &[.., inner]) => self.cast(node, inner),
            (Kind::UnexposedExpr, &[inner]) if converted(node).is_some() => self.cast(node, inner),
            (Kind::UnexposedExpr, parts)
                if ["__atomic", "__c11_atomic"].iter().any(|it| self.source(node).starts_with(it)) =>
            {
                self.refuse_raw_access(node, parts).and_then(|()| self.each_operand(node))
            }
            (Kind::UnaryOperator, &[inner]) => match operator(self.text, node).as_str() {
                "&" => Ok(self.address_of(inner)?).map(|text| self.splice(node, [(inner, text)])),
                "++" | "--" => self.update(node, inner, None),
                _ => self.each_operand(node),
            },
            (Kind::CompoundAssignOperator, &[left, right]) => self.update(node, left, Some(right)),
            (Kind::BinaryOperator, &[left, right]) if operator(self.text, node) == "=" => {
                self.assign(node, left, right, true)
            }
            _ => self.each_operand(node),
        }
    }

    fn read(&mut self, node: Entity<'tu>) -> Text {
        let it = type_of(node);
        if is_array(it) {
            return self.address_of(node);
        }
        let Place { text, form, within } = self.place(node)?;
        if let Some(form) = form {
            let ((field, way), [pointer]) = (within.unwrap_or((node, String::new())), self.fresh());
            self.count(form);
            let (text, value) = (self.or_source(field, text), load(form, type_of(field), &pointer));
            return Ok(Some(format!("({{ __auto_type {pointer} = &({text}); {value}{way}; }})")));
        }
        let shape = self.shapes.of(it, None);
        if shape.is_empty() || is_array(it) {
            return Ok(text);
        }
        let ([pointer, value], source) = (self.fresh(), self.pointer_to(node, text));
        let loosen = self.walk(node, Step::Move, &shape, [&format!("&{value}"), &pointer, "0"])?;
        Ok(Some(format!(
            "({{ __auto_type {pointer} = {source}; __auto_type {value} = *{pointer}; {loosen}; {value}; }})"
        )))
    }

    fn pointer_to(&mut self, node: Entity, text: Option<String>) -> String {
        let ([it], text) = (self.fresh(), self.or_source(node, text));
        format!("({{ __auto_type {it} = &({text}); (__typeof__({it}))__regvault_hide({it}); }})")
    }

    pub fn origin(&mut self, node: Entity<'tu>) -> Result<Origin, Refusal> {
        let inner = bare(node);
        let (is_record, is_literal) =
            (type_of(inner).get_kind() == TypeKind::Record, inner.get_kind() == Kind::CompoundLiteralExpr);
        if is_record && self.is_lvalue(inner) && !is_literal {
            let text = self.place(inner)?.text;
            return Ok(Origin::Object(self.pointer_to(inner, text)));
        }
        let (node, text) =
            if is_record && is_literal { (inner, self.last_operand(inner)?) } else { (node, self.value(node)?) };
        let is_loose = is_record && !is_literal && inner.get_kind() != Kind::InitListExpr;
        Ok((if is_loose { Origin::Loose } else { Origin::Plain })(self.or_source(node, text)))
    }

    /// The object is encrypted once it is whole, so a structure in its list is decrypted first.
    fn list(&mut self, list: Entity<'tu>) -> Text {
        let mut texts = Vec::new();
        for item in operands(list) {
            let is_designated = item.get_kind() == Kind::UnexposedExpr && self.source(item).starts_with(['.', '[']);
            let item = operands(item).pop().filter(|_| is_designated).unwrap_or(item);
            let (it, mut text) = (type_of(item), self.value(item)?);
            if it.get_kind() == TypeKind::Record && item.get_kind() != Kind::InitListExpr {
                let (shape, [value]) = (self.shapes.of(it, None), self.fresh());
                if !shape.is_empty() {
                    let (loose, open) = (
                        self.or_source(item, text),
                        self.walk(item, Step::Open, &shape, [&format!("&{value}"), "0", "0"])?,
                    );
                    text = Some(format!("({{ __auto_type {value} = {loose}; {open}; {value}; }})"));
                }
            }
            texts.push((item, text));
        }
        Ok(self.splice(list, texts))
    }

    fn assign(&mut self, node: Entity<'tu>, left: Entity<'tu>, right: Entity<'tu>, is_used: bool) -> Text {
        let shape = self.shapes.of(type_of(left), None);
        if shape.is_empty() || is_array(type_of(left)) {
            return self.update(node, left, Some(right));
        }
        let (origin, place, [source, pointer, value]) = (self.origin(right)?, self.place(left)?.text, self.fresh());
        let (start, star, step, from) = match &origin {
            Origin::Plain(text) => (text, "", Step::Seal, "0"),
            Origin::Loose(text) => (text, "", Step::Move, "0"),
            Origin::Object(text) => (text, "*", Step::Move, source.as_str()),
        };
        let (place, mut rest) =
            (self.or_source(left, place), self.walk(node, step, &shape, [&pointer, from, &pointer])?);
        if is_used {
            let loosen = self.walk(node, Step::Move, &shape, [&format!("&{value}"), &pointer, "0"])?;
            rest += &format!("; __auto_type {value} = *{pointer}; {loosen}; {value}");
        }
        Ok(Some(format!(
            "({{ __auto_type {source} = {start}; __auto_type {pointer} = &({place}); *{pointer} = {star}{source}; {rest}; }})"
        )))
    }

    /// An assignment of any kind, `++` or `--`. As in clang, the right side is evaluated first.
    fn update(&mut self, node: Entity<'tu>, left: Entity<'tu>, right: Option<Entity<'tu>>) -> Text {
        let (Place { text, form, within }, new) =
            (self.place(left)?, right.map(|it| self.value(it)).transpose()?.flatten());
        let Some(form) = form.filter(|_| !is_array(type_of(left))) else {
            return Ok(self.splice(node, [(left, text)].into_iter().chain(right.map(|right| (right, new)))));
        };
        let ((field, way), sign) = (within.unwrap_or((left, String::new())), operator(self.text, node));
        let (it, [operand, pointer, value, result]) = (type_of(field), self.fresh());
        let mut all = right
            .map_or(String::new(), |it| format!("__auto_type {operand} = ((void)0, {}); ", self.or_source(it, new)));
        all += &format!("__auto_type {pointer} = &({}); ", self.or_source(field, text));
        let is_bit_field = bare(left).get_reference().is_some_and(|it| it.is_bit_field());
        if sign == "=" && type_of(left).get_sizeof() == it.get_sizeof() && !is_bit_field {
            all += &format!("{} {value}; ", unqualified(&format!("*{pointer}")));
        } else {
            self.count(form);
            all += &format!("__auto_type {value} = {}; ", load(form, it, &pointer));
        }
        let change = match right {
            Some(_) if sign == "=" && is_pointer(type_of(left)) => {
                format!("{value}{way} = (void *)(__regvault_long){operand}")
            }
            Some(_) => format!("{value}{way} {sign} {operand}"),
            None if range(node).start < range(left).start => format!("{sign}{value}{way}"),
            None => format!("{value}{way}{sign}"),
        };
        self.count(form);
        Ok(Some(format!(
            "({{ {all}__auto_type {result} = ((void)0, {change}); {}; {result}; }})",
            store(form, it, &pointer, &value)
        )))
    }

    fn cast(&mut self, node: Entity<'tu>, inner: Entity<'tu>) -> Text {
        let to = type_of(node);
        let holds_other = |it: Type| is_pointer(leaf(it)) && !is_function_pointer(leaf(it));
        if let Some(object) = under(self.text, "&", bare(inner)) {
            let is_other = is_function_pointer(type_of(object)) && to.get_pointee_type().is_some_and(holds_other);
            // A program that makes a number of an address knows what it is doing: `offsetof`, or a test of an attack. And a
            // function pointer that is left out may pass for another pointer.
            if to.is_integer() || is_other {
                let place = self.place(object)?;
                if place.within.is_none() && (to.is_integer() || place.form.is_none()) {
                    return Ok(self.splice(node, [(object, place.text)]));
                }
            }
        }
        if let Some((to, from)) = to.get_pointee_type().zip(target(type_of(inner))).filter(|(to, from)| to != from) {
            let holds_code = |it: Type| self.shapes.by_type(it).is_some();
            if holds_code(to) && holds_other(from) || holds_code(from) && holds_other(to) {
                return Err(refusal(
                    node,
                    "this views a function pointer in memory as another pointer; convert its value, or leave its structure out with --skip-structs",
                ));
            }
            let is_raw = is_byte(to) && to.get_kind() != TypeKind::Void || holds_code(from) && to.is_integer();
            // `container_of` subtracts from it.
            let is_container = self.text[range(node).end..].trim_start_matches([' ', ')']).starts_with('-');
            if is_raw && !is_container && !self.shapes.behind_pointer(from).is_empty() {
                self.warn(node, "the bytes of this object hold ciphertext, and a copy of them is garbage");
            }
            if let Some(text) = self.allocation(bare(inner), to)? {
                return Ok(self.splice(node, [(bare(inner), Some(text))]));
            }
        }
        let text = if to.get_kind() == TypeKind::Void { self.effect(inner)? } else { self.value(inner)? };
        if to.get_kind() == TypeKind::Record && to.get_declaration() != type_of(inner).get_declaration() {
            let shape = self.shapes.of(to, None);
            self.count_whole(node, &shape)?;
        }
        Ok(self.splice(node, [(inner, text)]))
    }
}
