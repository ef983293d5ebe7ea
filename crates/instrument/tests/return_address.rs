//! Assembly in the shapes that gcc and clang print. `cargo xtask regvault` runs what real compilers give.

use instrument::{Isa, Protected, Refusal, protect_return_addresses};

const NAMES: [(&str, &str); 4] = [
    (".insn r 0x6b, 0, 0x70, ra, ra, sp", "CRE"),
    (".insn r 0x6b, 0, 0x71, ra, ra, sp", "CRD"),
    (".inst 0xdac783fe", "CRE"),
    (".inst 0xdad783fe", "CRD"),
];

/// `body` has semicolons for line ends.
fn protect(isa: Isa, body: &str) -> Result<Protected, Refusal> {
    let text = format!(
        ".file 1 \"src\" \"f.c\"\n.type f, @function\nf:\n.loc 1 7 0\n{}\n.size f, .-f",
        body.replace("; ", "\n")
    );
    protect_return_addresses(&text, isa, &|_| true)
}

#[track_caller]
fn gives(isa: Isa, body: &str, expected: &str) {
    let text = NAMES.iter().fold(protect(isa, body).unwrap().text, |text, (code, name)| text.replace(code, name));
    let lines: Vec<_> = text.lines().skip(4).map(str::trim).collect();
    assert_eq!(lines[..lines.len() - 1].join("; "), expected);
}

/// `marked` is the result, and without its ciphers the input.
#[track_caller]
fn adds(isa: Isa, marked: &str) {
    gives(isa, &marked.replace("CRE; ", "").replace("CRD; ", ""), marked);
}

#[test]
fn a_leaf_is_left_alone() {
    adds(Isa::Rv64, "addi a0,a0,1; ret");
    adds(Isa::Aarch64, "cbz x0, .L1; b other; .L1:; ret");
}

#[test]
fn an_epilogue_may_come_before_its_prologue() {
    adds(
        Isa::Rv64,
        "bnez a0,.L2; ret; .L1:; ld ra,8(sp); CRD; addi sp,sp,16; tail g; .L2:; addi sp,sp,-16; CRE; sd ra,8(sp); call g; j .L1",
    );
}

/// In a large frame, the spill can even have the offset of the save.
#[test]
fn the_link_register_as_scratch_is_left_alone() {
    adds(
        Isa::Rv64,
        "addi sp,sp,-16; CRE; sd ra,8(sp); sub sp,sp,t0; li ra,5; sd ra,8(sp); call g; ld ra,8(sp); add a0,a0,ra; \
         add sp,sp,t0; ld ra,8(sp); CRD; addi sp,sp,16; jr ra",
    );
}

#[test]
fn a_jump_table_is_not_a_tail_call() {
    adds(
        Isa::Rv64,
        "addi sp,sp,-32; CRE; sd ra,24(sp); jr a5; .word .L1-.L0; .L1:; call g; ld ra,8(sp); jr a4; .word .L2-.L0; \
         .L2:; ld ra,24(sp); CRD; addi sp,sp,32; jr a5",
    );
}

#[test]
fn a_return_address_that_is_read_after_its_save_is_decrypted_again() {
    adds(Isa::Rv64, "addi sp,sp,-16; CRE; sd ra,8(sp); CRD; sd ra,0(sp); call g; ld ra,8(sp); CRD; addi sp,sp,16; ret");
    gives(
        Isa::Aarch64,
        "stp x29, x30, [sp, -16]!; mov x0, x30; bl g; ldp x29, x30, [sp], 16; ret",
        "sub sp, sp, 16; CRE; stp x29, x30, [sp]; CRD; mov x0, x30; bl g; ldp x29, x30, [sp]; CRD; add sp, sp, 16; ret",
    );
}

#[test]
fn a_save_and_its_restores_have_one_tweak() {
    adds(Isa::Aarch64, "CRE; stp x30, x19, [sp, #-32]!; bl g; ldp x30, x19, [sp], #32; CRD; b g");
    gives(
        Isa::Aarch64,
        "sub sp, sp, #16; str x30, [sp]; bl g; ldr x30, [sp], #16; ret",
        "sub sp, sp, #16; CRE; str x30, [sp]; bl g; ldr x30, [sp]; CRD; add sp, sp, 16; ret",
    );
}

#[test]
fn inline_assembly_is_no_site_but_may_jump_to_one() {
    adds(
        Isa::Rv64,
        "#APP; sd ra,8(sp); .quad .L1; #NO_APP; ret; .L1:; addi sp,sp,-16; CRE; sd ra,8(sp); call g; ld ra,8(sp); CRD; \
         addi sp,sp,16; ret",
    );
}

#[test]
fn the_unwinder_is_told_to_stop() {
    gives(
        Isa::Aarch64,
        "str x30, [sp, -16]!; .cfi_offset 30, -16; bl exit",
        "CRE; str x30, [sp, -16]!; .cfi_undefined 30; bl exit",
    );
}

#[test]
fn a_table_of_bytes_is_widened_once_it_might_overflow() {
    let function = |exits: usize| {
        let start = "str x30, [sp, -16]!; ldrb w1, [x1,w0,uxtw]; adr x0, .Lrtx4; add x1, x0, w1, sxtb #2; br x1; \
                     .byte (.L5 - .Lrtx4) / 4; .L5:; ";
        protect(Isa::Aarch64, &(start.to_owned() + &"ldr x30, [sp], 16; ret; ".repeat(exits))).unwrap().text
    };
    let wide = ["ldrh w1, [x1,w0,uxtw #1]", "sxth #2", ".2byte (.L5 - .Lrtx4) / 4"];
    assert!(wide.iter().all(|part| !function(2).contains(part) && function(3).contains(part)));
}

#[test]
fn what_is_unsound_is_refused_with_its_line() {
    let cases = [
        ("addi sp,sp,-16; sd ra,8(sp); call g; ld ra,0(sp); addi sp,sp,16; ret", "--skip-functions"),
        ("call t0,__riscv_save_0; call g; tail __riscv_restore_0", "-msave-restore"),
        (".cfi_lsda 0x1b,.LLSDA0; ret", "-fno-exceptions"),
    ];
    for (body, cure) in cases {
        let Refusal { place, why } = protect(Isa::Rv64, body).unwrap_err();
        assert_eq!(place, Some(("f.c".into(), 7)));
        assert!(why.starts_with("`f` ") && why.contains(cure), "{why}");
    }
}

#[test]
fn a_name_may_have_any_bytes_and_a_line_several_statements() {
    let body = "sd ra,8(sp)\n1: lr.d a5,0(a0); sc.d a4,ra,0(a0)\ncall g\nld ra,8(sp)\naddi sp,sp,16\nret";
    let text = format!(".type \u{c3}\u{a0}, @function\n\u{c3}\u{a0}:\n{body}\n.size \u{c3}\u{a0}, 4");
    let protected = protect_return_addresses(&text, Isa::Rv64, &|_| true).unwrap();
    assert_eq!((protected.sites, protected.text.matches(NAMES[1].0).count()), (2, 2));
}

#[test]
fn a_function_may_have_a_registers_name() {
    assert_eq!(instrument::for_clang("b h0\nb h\n", Isa::Aarch64), "\tb (h0)\nb h\n");
}

#[test]
fn inline_assembly_keeps_the_extensions_that_it_asked_for() {
    assert!(instrument::for_clang("//APP\nldadd w8, w8, [x0]\n", Isa::Aarch64).starts_with("\t.arch_extension lse\n"));
}
