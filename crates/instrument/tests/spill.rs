//! The pass over spills, on a function in the shape that clang prints. `cargo xtask regvault` runs what it really gives.

use instrument::{Isa, protect_spills};

const CALL: &str = "  PseudoCALL @g, <regmask $x1>, implicit-def dead $x1, implicit-def $x2\n";

/// `body` has semicolons for line ends, and LOAD for a decryption into s1. The result has E and D for the spill key's ciphers.
fn protect(body: &str, result: &str) -> String {
    let body = body.replace("LOAD", ".insn r 107, 3, 113, s1, s1, a0");
    let text = format!(
        ".type f,@function\nf:\n# %bb.0:\naddi sp, sp, -16\n{}\naddi sp, sp, 16\nret\n.size f, .-f",
        body.replace("; ", "\n")
    );
    let dump = format!(
        "# Machine code for function f: NoVRegs\n  fi#0: size=8, align=8, at location [SP-8]\nbb.0:\n  SD $x9 :: (%stack.0)\n{}  PseudoRET {result}\n",
        CALL.repeat(body.matches("call g").count())
    );
    let text = protect_spills(&text, &dump, Isa::Rv64, true, &|_| true).unwrap().text;
    let names =
        [(".insn r 107, 3, 113, s1, s1, a0", "LOAD"), (".insn r 0x6b, 5, 0x70,", "E"), (".insn r 0x6b, 5, 0x71,", "D")];
    let text = names.iter().fold(text, |text, (code, name)| text.replace(code, name));
    let lines: Vec<_> = text.lines().skip(4).map(|line| line.split(" #").next().unwrap().trim()).collect();
    lines[..lines.len() - 1].join("; ").replace("; addi sp, sp, 16", "")
}

#[test]
fn two_calls_in_a_row_share_one_pair() {
    assert_eq!(
        protect("LOAD; call g; call g; mv a0, s1; li s1, 0", "implicit $x10"),
        "LOAD; E s1, s1, sp; call g; call g; D s1, s1, sp; mv a0, s1; li s1, 0; ret"
    );
}

#[test]
fn a_use_between_two_calls_keeps_both_pairs() {
    let text = protect("LOAD; call g; sd s1, 0(gp); call g; sd s1, 0(gp); li s1, 0", "");
    assert_eq!((text.matches("E s1").count(), text.matches("D s1").count()), (2, 2));
}

#[test]
fn a_spill_holds_ciphertext_and_dead_plaintext_is_cleared() {
    assert_eq!(
        protect(
            "LOAD; addi a1, s1, 1; li s1, 0; sd a1, 8(sp) # Folded Spill; call g; ld a2, 8(sp) # Folded Reload; sd a2, 0(gp)",
            ""
        ),
        "LOAD; addi a1, s1, 1; li s1, 0; E a1, a1, sp; sd a1, 8(sp); mv a1, zero; call g; ld a2, 8(sp); D a2, a2, sp; sd a2, 0(gp); \
         mv a2, zero; ret"
    );
}
