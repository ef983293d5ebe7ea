//! Removes the bodies of the `static inline` functions that nothing names. A kernel's headers have thousands, which would
//! take most of the time, and could be refused for nothing. Should one be needed after all, the link fails.

use std::collections::HashMap;
use std::ops::Range;

use super::syntax::words;

/// The attributes that keep what nothing names.
pub const KEEPERS: [&str; 4] = ["used", "constructor", "destructor", "retain"];

/// A declaration or a definition at the top of the file.
#[derive(Default)]
struct Item<'a> {
    whole: Range<usize>,
    /// The first word that an opening parenthesis follows, but for attributes and the like.
    name: Option<&'a str>,
    body: Option<usize>,
}

/// The end of a line marker, a string or a character constant that starts here.
fn skip(bytes: &[u8], start: usize) -> usize {
    let (close, mut at) = (if bytes[start] == b'#' { b'\n' } else { bytes[start] }, start + 1);
    while at < bytes.len() && bytes[at] != close {
        at += 1 + usize::from(bytes[at] == b'\\');
    }
    at
}

fn items(text: &str) -> Vec<Item<'_>> {
    let (bytes, mut all, mut item) = (text.as_bytes(), Vec::new(), Item::default());
    let (mut at, mut depth, mut last) = (0, 0, 0);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'#' | b'"' | b'\'' => at = skip(bytes, at),
            b'(' if depth == 0 && item.name.is_none() => {
                let word =
                    text.get(item.whole.start..=last).and_then(|before| before.rsplit([' ', '*', '\n', '\t']).next());
                item.name = word.filter(|word| !["attribute", "typeof", "asm"].contains(&word.trim_matches('_')));
            }
            b'{' if depth == 0 && bytes[last] == b')' => item.body = Some(at),
            _ => {}
        }
        depth += i32::from(matches!(byte, b'(' | b'{')) - i32::from(matches!(byte, b')' | b'}'));
        last = if byte.is_ascii_whitespace() || byte == b'#' { last } else { at };
        at += 1;
        if depth == 0 && (byte == b';' || byte == b'}' && item.body.is_some()) {
            item.whole.end = at;
            all.push(std::mem::replace(&mut item, Item { whole: at..at, ..Item::default() }));
        }
    }
    item.whole.end = text.len();
    all.into_iter().chain([item]).collect()
}

pub fn prune(text: &str) -> String {
    let (mut optional, mut needed) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for Item { whole, name, body } in items(text) {
        let head = text[whole.start..body.unwrap_or(whole.start)].lines().filter(|line| !line.starts_with('#'));
        let head: Vec<_> = head.flat_map(words).map(|word| word.trim_matches('_')).collect();
        let is_optional =
            head.contains(&"static") && head.contains(&"inline") && !KEEPERS.iter().any(|it| head.contains(it));
        match name.filter(|name| is_optional && words(name).next() == Some(name)).zip(body) {
            Some((name, body)) => optional.entry(name).or_default().push((whole, body)),
            None => needed.push(whole),
        }
    }
    while let Some(item) = needed.pop() {
        needed.extend(words(&text[item]).filter_map(|word| optional.remove(word)).flatten().map(|it| it.0));
    }
    let mut bodies: Vec<_> = optional.into_values().flatten().map(|(whole, body)| body..whole.end).collect();
    bodies.sort_by_key(|body| body.start);
    let (mut pruned, mut done) = (String::new(), 0);
    for body in bodies {
        pruned.extend([&text[done..body.start], ";"]);
        // The lines keep their numbers.
        pruned.extend(
            text[body.clone()]
                .split('\n')
                .skip(1)
                .flat_map(|line| ["\n", if line.starts_with('#') { line } else { "" }]),
        );
        done = body.end;
    }
    pruned + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::prune;

    #[test]
    fn only_what_nothing_names_is_removed() {
        let kept = "static inline int a(void) { return '}'; }\nstatic inline int b(void) { return a(); }\n\
                    static __inline__ __attribute__((__used__)) void c(void) {}\nint (*d)(void) = b;\n";
        let unused = "static inline __attribute__((const)) char *e(int x) {\n# 7 \"{.h\"\nreturn \"\\\"{\";\n}\nint f;";
        assert_eq!(
            prune(&[kept, unused].concat()),
            kept.to_owned() + "static inline __attribute__((const)) char *e(int x) ;\n# 7 \"{.h\"\n\n\nint f;"
        );
    }
}
