//! What gcc's and clang's RV64 instructions do.

use super::{Effect, Flow, Slot, words};

pub(super) fn effect<'a>(mnemonic: &'a str, text: &'a str) -> Effect<'a> {
    let operands: Vec<&str> = text.split(',').map(str::trim).collect();
    let (first, last) = (operands[0], operands[operands.len() - 1]);
    let flow = match mnemonic {
        "ret" | "mret" | "sret" => Flow::Return,
        "jr" if first == "ra" => Flow::Return,
        "jr" => Flow::Indirect,
        "j" | "jump" | "tail" => Flow::Jump(first),
        "beq" | "bne" | "blt" | "bge" | "bgt" | "ble" | "bltu" | "bgeu" | "bgtu" | "bleu" => Flow::Branch(last),
        "beqz" | "bnez" | "bltz" | "bgez" | "bgtz" | "blez" => Flow::Branch(last),
        "ebreak" | "unimp" => Flow::Trap,
        _ => Flow::Next,
    };
    let is_call = matches!(mnemonic, "call" | "jal" | "jalr") && operands.len() == 1;
    let has_result = flow == Flow::Next && !is_call && !matches!(mnemonic, "sb" | "sh" | "sw" | "sd");
    let sources = &operands[usize::from(has_result)..];
    let slot = last.strip_suffix("(sp)").filter(|_| first == "ra").and_then(|offset| offset.parse().ok());
    let slot = slot.map(|offset| Slot { offset, frame: 0 });
    Effect {
        flow,
        reads_link: sources.iter().any(|source| words(source).any(|word| word == "ra")),
        writes_link: is_call || has_result && first == "ra",
        writes_sp: has_result && first == "sp",
        store: slot.filter(|_| mnemonic == "sd"),
        load: slot.filter(|_| mnemonic == "ld"),
    }
}
