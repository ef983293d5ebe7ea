//! What gcc's and clang's AArch64 instructions do.

use super::{Effect, Flow, Slot, words};

const CONDITIONS: [&str; 16] =
    ["eq", "ne", "cs", "hs", "cc", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"];

fn is_link(word: &str) -> bool {
    matches!(word, "x30" | "w30" | "lr")
}

/// Reads `x29, x30, [sp, -32]!` and the like.
fn slot(operands: &[&str]) -> Option<Slot> {
    let base = operands.iter().position(|operand| operand.starts_with("[sp"))?;
    let within = 8 * operands[..base].iter().position(|register| *register == "x30")? as i64;
    let Some(last) = operands.get(base + 1) else { return Some(Slot { offset: within, frame: 0 }) };
    let number: i64 = last.trim_matches(['#', ']', '!']).parse().ok()?;
    Some(match last.ends_with(']') {
        true => Slot { offset: number + within, frame: 0 },
        false => Slot { offset: within, frame: number.abs() },
    })
}

pub(super) fn effect<'a>(mnemonic: &'a str, text: &'a str) -> Effect<'a> {
    let operands: Vec<&str> = text.split(',').map(str::trim).collect();
    let (first, last) = (operands[0], operands[operands.len() - 1]);
    let condition = mnemonic.strip_prefix('b').map(|rest| rest.trim_start_matches('.'));
    let flow = match mnemonic {
        "ret" | "retaa" | "retab" | "eret" => Flow::Return,
        "br" => Flow::Indirect,
        "b" => Flow::Jump(first),
        "cbz" | "cbnz" | "tbz" | "tbnz" => Flow::Branch(last),
        _ if condition.is_some_and(|condition| CONDITIONS.contains(&condition)) => Flow::Branch(last),
        "brk" | "udf" => Flow::Trap,
        _ => Flow::Next,
    };
    let results = match mnemonic {
        "ldp" | "ldpsw" | "ldnp" | "ldxp" | "ldaxp" => 2,
        "cmp" | "cmn" | "tst" | "ccmp" | "ccmn" | "blr" => 0,
        // These atomics read their first operand.
        _ if ["st", "ldadd", "ldclr", "ldeor", "ldset", "swp", "cas"]
            .iter()
            .any(|start| mnemonic.starts_with(start)) =>
        {
            0
        }
        _ => usize::from(flow == Flow::Next),
    };
    let (results, sources) = operands.split_at(results.min(operands.len()));
    let is_indexed = text.contains("[sp") && !text.ends_with(']');
    Effect {
        flow,
        reads_link: sources.iter().any(|source| words(source).any(is_link)),
        writes_link: matches!(mnemonic, "bl" | "blr") || results.iter().any(|result| is_link(result)),
        writes_sp: is_indexed || results.first() == Some(&"sp"),
        store: slot(&operands).filter(|_| matches!(mnemonic, "str" | "stp")),
        load: slot(&operands).filter(|_| matches!(mnemonic, "ldr" | "ldp")),
    }
}
