//! The library's functions that copy or fill bytes. The types of their arguments tell which words are protected.

use std::rc::Rc;

use clang::{Entity, EntityKind as Kind, Type};

use super::copiers::copies_bytes;
use super::runtime::Step;
use super::shape::{Form, Shape};
use super::syntax::{
    bare, callee, constant, is_array, is_byte, leaf, name, operands, operator, plain_name, refusal, target, type_of,
    typed,
};
use super::writer::{Text, Writer};
use crate::Refusal;

/// They would compare, send or replace ciphertext.
const RAW: &str = "memcmp bcmp bcopy fread fwrite read write pread pwrite recv send recvfrom sendto mremap qsort_r lsearch \
    copy_from_user copy_to_user memdup_user krealloc sort";
/// They take the address of a function pointer, and leave that alone.
const HARMLESS: &str =
    "free bsearch printf fprintf snprintf pthread_create object_size dynamic_object_size constant_p prefetch";

/// What a pointer argument points at.
#[derive(Clone)]
struct Object<'tu> {
    it: Type<'tu>,
    shape: Rc<Shape>,
}

fn is_listed(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|it| it == name)
}

impl<'tu> Writer<'_, 'tu> {
    fn object(&mut self, argument: Entity<'tu>) -> Option<Object<'tu>> {
        let it = leaf(target(type_of(typed(argument)))?);
        Some(Object { it, shape: self.shapes.behind_pointer(it) })
    }

    fn protected_object(&mut self, argument: Entity<'tu>) -> Option<Object<'tu>> {
        self.object(argument).filter(|object| !object.shape.is_empty())
    }

    pub fn refuse_raw_access(&mut self, node: Entity<'tu>, arguments: &[Entity<'tu>]) -> Result<(), Refusal> {
        match arguments.iter().any(|&argument| self.protected_object(argument).is_some()) {
            true => Err(refusal(node, "this would work on ciphertext; pass it plain copies of the fields, one by one")),
            false => Ok(()),
        }
    }

    /// The terms of a sum, or the factors of a product.
    fn parts(&self, size: Entity<'tu>, sign: &str) -> Vec<Entity<'tu>> {
        let it = bare(size);
        match it.get_kind() == Kind::BinaryOperator && operator(self.text, it) == sign {
            true => operands(it).into_iter().flat_map(|part| self.parts(part, sign)).collect(),
            false => vec![it],
        }
    }

    /// The shape of what so many bytes hold, and its size if they hold an array of them.
    fn extent(
        &self,
        call: Entity,
        object: &Object<'tu>,
        factors: &[Entity<'tu>],
    ) -> Result<(Shape, Option<usize>), Refusal> {
        let (size, shape) = (object.it.get_sizeof().unwrap_or(0).max(1), &object.shape);
        let factors: Vec<_> =
            factors.iter().flat_map(|&it| self.parts(it, "*")).filter(|&it| constant(it) != Some(1)).collect();
        let bytes = factors.iter().try_fold(1usize, |product, &it| product.checked_mul(constant(it)?));
        let fields = object.it.get_fields().unwrap_or_default();
        let has_tail =
            fields.last().is_some_and(|&last| is_array(type_of(last)) && type_of(last).get_size().unwrap_or(0) == 0);
        let is_header = matches!(factors[..], [sum] if matches!(&self.parts(sum, "+")[..], &[first, _, ..] if constant(first) == Some(size)));
        let is_array = bytes.is_some_and(|bytes| bytes % size == 0)
            || factors.iter().any(|&it| constant(it).is_some_and(|it| it % size == 0));
        let found = match bytes {
            Some(bytes) if bytes <= size => shape.first(bytes).map(|part| (part, None)),
            _ if shape.has_open_end => None,
            _ if has_tail || is_header => Some((Shape::clone(shape), None)),
            _ => is_array.then(|| (Shape::clone(shape), Some(size))),
        };
        found.ok_or_else(|| {
            refusal(
                call,
                "this size does not show how many objects there are; write it as a number times their `sizeof`",
            )
        })
    }

    /// A call with its arguments in variables, and then `after`, whose names are those of the arguments and the result.
    fn call_and(&mut self, call: Entity<'tu>, names: &[String], after: &str) -> Text {
        let (parts, mut all) = (operands(call), String::new());
        for (&argument, name) in parts[1..].iter().zip(names) {
            let (inner, is_pointer) = (typed(argument), target(type_of(argument)).is_some());
            let node = if target(type_of(inner)).is_some() { inner } else { argument };
            let text = self.value(node)?;
            let text = self.or_source(node, text);
            all += &if is_pointer {
                format!("void *{name} = __regvault_hide((void *)({text})); ")
            } else {
                format!("__auto_type {name} = ((void)0, {text}); ")
            };
        }
        let (made, result) =
            (format!("{}({})", self.source(parts[0]), names[..parts.len() - 1].join(", ")), &names[names.len() - 1]);
        Ok(Some(match type_of(call).get_kind() {
            clang::TypeKind::Void => format!("({{ {all}{made}; {after} (void)0; }})"),
            _ => format!("({{ {all}__auto_type {result} = {made}; {after} {result}; }})"),
        }))
    }

    /// A call that leaves objects at the argument or result `to`, which need a step. `sizes` are factors of their bytes.
    fn settle(
        &mut self,
        call: Entity<'tu>,
        object: &Object<'tu>,
        to: Option<usize>,
        from: Option<usize>,
        sizes: &[usize],
    ) -> Text {
        let arguments = &operands(call)[1..];
        if sizes.iter().chain(&to).chain(&from).any(|&index| index >= arguments.len()) {
            return self.each_operand(call);
        }
        let (shape, stride) = match sizes {
            [] => (Shape::clone(&object.shape), None),
            _ => self.extent(call, object, &sizes.iter().map(|&index| arguments[index]).collect::<Vec<_>>())?,
        };
        let names: Vec<_> = (0..=arguments.len()).flat_map(|_| self.fresh::<1>()).collect();
        let ([at], start, source) = (self.fresh(), &names[to.unwrap_or(arguments.len())], &names[from.unwrap_or(0)]);
        let (pointer, step) = (format!("(char *){start} + {at}"), if from.is_some() { Step::Move } else { Step::Seal });
        let old = if from.is_some() { format!("(char *){source} + {at}") } else { "0".into() };
        let walk = self.walk(call, step, &shape, [&pointer, &old, &pointer])?;
        let bytes =
            sizes.iter().map(|&index| format!("(__regvault_long){}", names[index])).collect::<Vec<_>>().join(" * ");
        let each =
            stride.map_or(String::new(), |stride| format!("for (; {at} + {stride} <= {bytes}; {at} += {stride})"));
        let is_needed =
            if from.is_some() { format!("{start} && {start} != {source} && {source}") } else { start.clone() };
        self.call_and(call, &names, &format!("__regvault_long {at} = 0; if ({is_needed}) {each} {walk};"))
    }

    /// The new text of a call that gives zeros, or moves an untyped block, where its result is converted to a pointer to `it`.
    pub fn allocation(&mut self, call: Entity<'tu>, it: Type<'tu>) -> Text {
        let object = Object { it: leaf(it), shape: self.shapes.behind_pointer(leaf(it)) };
        let sizes: &[usize] = match callee(call).map(plain_name).as_deref() {
            Some("calloc" | "xcalloc" | "kcalloc" | "kvcalloc") => &[0, 1],
            Some("kzalloc" | "kvzalloc" | "vzalloc") => &[0],
            Some("kmem_cache_zalloc") => &[],
            Some("realloc")
                if !object.shape.is_empty()
                    && operands(call).get(1).is_some_and(|&old| self.protected_object(old).is_none()) =>
            {
                return self.settle(call, &object, None, Some(0), &[1]);
            }
            _ => return Ok(None),
        };
        if object.shape.has_integrity { self.settle(call, &object, None, None, sizes) } else { Ok(None) }
    }

    fn copy(&mut self, call: Entity<'tu>, [to, from, size]: [Entity<'tu>; 3]) -> Text {
        let mut sides: Vec<_> = [to, from].into_iter().filter_map(|side| self.object(side)).collect();
        sides.sort_by_key(|side| (side.shape.is_empty(), side.it.get_sizeof().ok()));
        let [known, other] = &sides[..] else { return self.each_operand(call) };
        let (shape, stride) = self.extent(call, known, &[size])?;
        if other.shape.is_empty() && (is_byte(other.it) || other.it.is_integer()) {
            // As C has it, those bytes now hold an object of this type.
            self.warn(
                call,
                "one side of this copy has no type, so it holds ciphertext that is right only at its address",
            );
        } else {
            let bytes = constant(size)
                .filter(|_| stride.is_none())
                .unwrap_or(usize::MAX)
                .min(known.it.get_sizeof().unwrap_or(0));
            let runs = |shape: &Shape| shape.first(bytes).map(|part| part.runs);
            if runs(&shape) != runs(&other.shape) || stride.is_some() && known.it.get_sizeof() != other.it.get_sizeof()
            {
                return Err(refusal(call, "the two sides of this copy are not protected alike; assign their fields"));
            }
        }
        self.settle(call, known, Some(0), Some(1), &[2])
    }

    fn sort(&mut self, call: Entity<'tu>, object: &Object<'tu>, size: Entity<'tu>) -> Text {
        let (parts, (shape, stride)) = (operands(call), self.extent(call, object, &[size])?);
        if stride.is_some() || constant(size) != object.it.get_sizeof().ok() {
            return Err(refusal(call, "this sorts elements of another size than the array's; pass their `sizeof`"));
        }
        self.count_whole(call, &shape)?;
        let mut all = format!(
            "__regvault_sort((void (*)()){}, {}",
            self.source(parts[0]),
            self.runtime.walk(Step::Move, &shape.runs)
        );
        for &argument in &parts[1..] {
            let text = self.value(argument)?;
            all += &format!(", {}", self.or_source(argument, text));
        }
        Ok(Some(all + ")"))
    }

    pub fn call(&mut self, call: Entity<'tu>) -> Text {
        let (Some(function), arguments) = (callee(call), &operands(call)[1..]) else { return self.each_operand(call) };
        let plain = plain_name(function);
        if ["constant_p", "classify_type", "object_size"].contains(&plain.as_str()) {
            return Ok(None);
        }
        let objects: Vec<_> = arguments.iter().map(|&argument| self.protected_object(argument)).collect();
        if objects.iter().all(Option::is_none) {
            return self.each_operand(call);
        }
        match (plain.as_str(), &objects[0], arguments) {
            ("memcpy" | "memmove" | "mempcpy", _, &[to, from, size, ..]) => self.copy(call, [to, from, size]),
            ("memset", Some(object), &[_, fill, _, ..]) if object.shape.has_integrity || constant(fill) != Some(0) => {
                self.settle(call, object, Some(0), None, &[2])
            }
            ("bzero" | "explicit_bzero" | "memzero_explicit", Some(object), _) if object.shape.has_integrity => {
                self.settle(call, object, Some(0), None, &[1])
            }
            ("memset" | "bzero" | "explicit_bzero" | "memzero_explicit", ..) => self.each_operand(call),
            ("realloc" | "xrealloc" | "kmemdup", Some(object), _) => self.settle(call, object, None, Some(0), &[1]),
            ("reallocarray", Some(object), _) => self.settle(call, object, None, Some(0), &[1, 2]),
            ("qsort", Some(object), &[_, _, size, _]) => self.sort(call, object, size),
            _ => {
                let is_library =
                    function.get_canonical_entity().is_in_system_header() || name(function).starts_with("__sync");
                let has_lone_pointer =
                    objects.iter().flatten().any(|it| self.shapes.by_type(it.it) == Some(Form::Code));
                let is_own =
                    function.get_definition().is_some_and(|it| !it.is_in_system_header()) && !self.policy.is_kernel;
                if !is_own && (is_listed(RAW, &plain) || is_library && has_lone_pointer && !is_listed(HARMLESS, &plain))
                {
                    self.refuse_raw_access(call, arguments)?;
                }
                let passed: Vec<_> = objects.iter().map(Option::is_some).collect();
                if copies_bytes(self.text, function, &passed, 0) {
                    let why = format!(
                        "`{plain}` copies this object as bytes, which makes garbage of it; give it the object's type"
                    );
                    return Err(refusal(call, why));
                }
                self.each_operand(call)
            }
        }
    }
}
