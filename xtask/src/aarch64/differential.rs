//! Runs random instructions here and under QEMU, and compares registers, flags, FP status, memory and exceptions.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use core_isa::aarch64::{Encoding, encodings};

use super::operands::{self, FLOAT_SECTIONS};
use crate::files;
use crate::rng::Rng;
use crate::runner::Model;
use crate::tools::{self, A64_OBJDUMP};

const BATCH: usize = 25_000;
/// One test in this many has a word that need not be an instruction.
const STRAY: usize = 10;
const NOP: u32 = 0xd503_201f;
/// The harness's pages around those that fault.
const DATA: u64 = 0x8000_0000 + 296 * 4096;
const CODE: u64 = 0x8000_0000 + 256 * 4096;
/// The numbers of `NZCV`, `DAIF`, `FPCR`, `FPSR` and `TPIDR_EL0`.
const USER_REGISTERS: [u32; 5] = [0xda10, 0xda11, 0xda20, 0xda21, 0xde82];

/// As `struct test` in the harness.
#[derive(Clone, Copy)]
struct Test {
    code: [u32; 2],
    places: [u16; 2],
    fpcr: u32,
    status: u32,
    index: i32,
    base: u64,
}

/// A word of a row, with registers that are often the same or number 31.
pub fn instruction(rng: &mut Rng, encoding: Encoding) -> u32 {
    loop {
        let (mut word, shared) = (rng.bits() as u32, rng.below(32) as u32);
        for low in [0, 5, 10, 16] {
            if rng.percent(15) {
                word = word & !(31 << low) | rng.pick(&[shared, shared, 31, 0]) << low;
            }
        }
        let word = encoding.pattern().fill(word);
        if encoding.has(word) {
            return word;
        }
    }
}

/// A word near a row's, or any.
pub fn stray(rng: &mut Rng, encodings: &[Encoding]) -> u32 {
    let near = rng.pick(encodings).pattern().fill(rng.bits() as u32);
    match rng.below(4) {
        0 => rng.bits() as u32,
        1 => near,
        _ => near ^ 1 << rng.below(32),
    }
}

/// Whether both must do the same with a word, and come back from it.
fn is_comparable(word: u32) -> bool {
    // A branch to itself, or to the word before it.
    let goes_back = |mask: u32, bits: u32, field: u32| word & mask == bits && [0, field].contains(&(word & field));
    let loops = goes_back(0x7c00_0000, 0x1400_0000, 0x03ff_ffff)
        || goes_back(0xff00_0000, 0x5400_0000, 0x00ff_ffe0)
        || goes_back(0x7e00_0000, 0x3400_0000, 0x00ff_ffe0)
        || goes_back(0x7e00_0000, 0x3600_0000, 0x0007_ffe0);
    // QEMU's core has other ID registers and other ones of its own.
    let is_system = word & 0xffc0_0000 == 0xd500_0000;
    let is_foreign = is_system && word >> 19 & 3 >= 2 && !USER_REGISTERS.contains(&(word >> 5 & 0xffff));
    // In three classes with half precision it runs some reserved words, and aborts on others. LLVM judges those.
    let classes = [(0xaf7e_0c00, 0x0e70_0800), (0x8f7e_0c00, 0x0e78_0800), (0x9ff8_0c00, 0x0f00_0c00)];
    let is_reserved = classes.iter().any(|(mask, bits)| word & mask == *bits) && !encodings().any(|row| row.has(word));
    // It leaves a sign above the result of `fcvtzs h, h, #n`, and does not fault on cleaning address 0.
    let is_wrong = word & 0xfff0_fc00 == 0x5f10_fc00 || word & 0xffff_f01f == 0xd50b_701f;
    !loops && !is_foreign && !is_reserved && !is_wrong
}

impl Test {
    fn new(rng: &mut Rng, word: u32, is_float: bool) -> Self {
        let vectors = if is_float && rng.percent(90) { &FLOAT_SECTIONS[..] } else { &[0, 1, 2, 3, 4, 5, 6] };
        let places = [2 * operands::place(rng, &[0, 0, 0, 1]), operands::place(rng, vectors)];
        // Half the time the defaults hold, with the flag that lets the host's FPU be used.
        let fpcr = if rng.percent(50) { 0 } else { rng.bits() as u32 & 0x07c8_0000 };
        let status = rng.bits() as u32 & rng.pick(&[0xf000_0000, 0xf000_0000, 0xf000_0010, 0xf800_009f]);
        let mut test = Test { code: [NOP, word], places, fpcr, status, index: 0, base: 0 };
        if word & 0xff9f_fc1f == 0xd61f_0000 {
            // QEMU puts an abort before a misaligned pc, so only one of the two can apply.
            test.base = if rng.percent(50) { CODE + 1 + rng.below(2040) } else { rng.bits() >> rng.below(40) << 2 };
        } else if word & 0xffff_f000 == 0xd50b_7000 {
            // Of the cache operations, QEMU translates only `dc zva`.
            test.base = DATA + rng.below(if word >> 8 & 15 == 4 { 8 * 4096 } else { 4096 });
        } else if word & 0x0a00_0000 == 0x0800_0000 {
            let offset = rng.below(8) * 4096 + if rng.percent(20) { 4096 - rng.below(64) } else { rng.below(4096) };
            let tag = if rng.percent(10) { rng.bits() << 56 } else { 0 };
            test.base = tag | (DATA + offset) & !rng.pick(&[15, 15, 15, 7, 3, 1, 0]);
            if word & 0x3b20_0c00 == 0x3820_0800 {
                test.index = rng.signed(10) as i32;
                // Twice the base may be Device memory, whose alignment QEMU does not check.
                test.base &= if (word >> 5 ^ word >> 16).is_multiple_of(32) { !15 } else { !0 };
            }
        }
        let is_exclusive_store = word & 0x3fc0_0000 == 0x0800_0000;
        if is_exclusive_store && rng.percent(75) {
            // The load that lets this exclusive store succeed, into two registers that it does not use as its base.
            let (first, second) = ((word >> 5).wrapping_add(1) % 32, (word >> 5).wrapping_add(2) % 32);
            let is_pair = word & 0x8020_0000 == 0x8020_0000;
            test.code[0] =
                word & 0xc000_03e0 | 0x085f_0000 | first | if is_pair { 1 << 21 | second << 10 } else { 31 << 10 };
        } else if is_exclusive_store || word & 0x3fff_fc00 == 0x38bf_c000 {
            // QEMU does not check the alignment of one that fails, or of `ldapr`.
            test.base &= !15;
        }
        test
    }

    fn bytes(&self) -> impl Iterator<Item = u8> {
        let Test { code: [scene, word], places: [x, v], fpcr, status, index, base } = *self;
        let words = [scene, word, u32::from(x) | u32::from(v) << 16, fpcr, status, index as u32];
        words.into_iter().flat_map(u32::to_le_bytes).chain(base.to_le_bytes())
    }
}

/// Each row has its turn. Gives the tests with the names of their rows.
fn generate(rng: &mut Rng, count: usize) -> Vec<(Test, &'static str)> {
    let (encodings, mut tests) = (encodings().collect::<Vec<_>>(), Vec::new());
    for (turn, &encoding) in encodings.iter().cycle().enumerate() {
        let mut word = instruction(rng, encoding);
        if matches!(encoding.name(), "mrs" | "msr") {
            word = word & !(0xffff << 5) | rng.pick(&USER_REGISTERS) << 5;
        }
        if encoding.name() == "sys" && rng.percent(50) {
            word = word & 0xfff8_0f1f | 0x3_7020;
        }
        let strays = (turn % STRAY == 0).then(|| (stray(rng, &encodings), "(stray word)"));
        for (word, name) in [(word, encoding.name())].into_iter().chain(strays).filter(|(word, _)| is_comparable(*word))
        {
            tests.push((Test::new(rng, word, name.starts_with('f')), name));
        }
        if tests.len() >= count {
            break;
        }
    }
    tests
}

/// What each test prints: here, and under QEMU.
fn outputs(model: &Model, pool: &[u8], tests: &[Test], flags: &[&str]) -> Result<[Vec<String>; 2]> {
    let folder = tempfile::tempdir()?;
    let elf = folder.path().join("differential.elf");
    files::write(&folder.path().join("pool.bin"), pool)?;
    files::write(&folder.path().join("tests.bin"), tests.iter().flat_map(Test::bytes).collect::<Vec<_>>())?;
    let flags: Vec<_> =
        flags.iter().map(|&flag| flag.into()).chain([format!("-Wa,-I{}", folder.path().display())]).collect();
    super::link(&["c", "S"].map(|end| files::validation(format!("aarch64/differential.{end}"))), &flags, &elf)?;
    let ours = tools::output(model.command().args(["--max-instructions", "2e9"]).arg(&elf))?;
    let outputs = [ours, tools::output(&mut super::qemu(&elf, false)?)?]
        .map(|text| text.lines().map(String::from).collect::<Vec<_>>());
    ensure!(outputs.iter().all(|lines| lines.len() == tests.len()), "the harness has not printed a line for each test");
    Ok(outputs)
}

fn disassemble(word: u32) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    files::write(file.path(), word.to_le_bytes())?;
    let text = tools::output(A64_OBJDUMP.command()?.args(["-D", "-b", "binary", "-m", "aarch64"]).arg(file.path()))?;
    Ok(text.lines().last().context("objdump printed nothing")?.split('\t').skip(2).collect::<Vec<_>>().join(" "))
}

/// Says how some tests end differently.
fn explain(model: &Model, pool: &[u8], tests: &[Test]) -> Result<String> {
    let general = (0..31)
        .map(|number| format!("x{number}"))
        .chain(["sp", "spsr", "elr", "esr", "far", "fpcr", "fpsr"].map(String::from));
    let names: Vec<_> =
        general.chain((0..64).map(|half| format!("v{}.d[{}]", half / 2, half % 2))).chain(["memory".into()]).collect();
    let ([ours, theirs], mut text) = (outputs(model, pool, tests, &["-DVERBOSE"])?, String::new());
    for ((test, ours), theirs) in tests.iter().zip(ours).zip(theirs) {
        let Test { code: [_, word], places: [_, vectors], fpcr, base, .. } = *test;
        let vector = |low: u32| {
            pool[16 * (usize::from(vectors) + (word >> low) as usize % 32)..]
                .first_chunk()
                .map_or(0, |&bytes| u128::from_le_bytes(bytes))
        };
        writeln!(
            text,
            "{word:08x} {}; fpcr {fpcr:x}, base {base:x}, Vn {:032x}, Vm {:032x}",
            disassemble(word)?,
            vector(5),
            vector(16)
        )?;
        for (name, (ours, theirs)) in
            names.iter().zip(ours.split(' ').zip(theirs.split(' '))).filter(|(_, (a, b))| a != b).take(4)
        {
            writeln!(text, "    {name} is {ours}, and {theirs} under QEMU")?;
        }
    }
    Ok(text)
}

/// Runs `count` instructions, and fails with a few of each row that differs.
pub fn compare(model: &Model, seed: u64, count: usize, jobs: usize) -> Result<String> {
    let mut rng = Rng::new(seed);
    let tests = generate(&mut rng, count);
    let batches: Vec<_> = tests.chunks(BATCH).map(|batch| (operands::pool(&mut rng), batch)).collect();
    let differing = tools::parallel(jobs, &batches, |(pool, batch)| {
        let [ours, theirs] = outputs(model, pool, &batch.iter().map(|(test, _)| *test).collect::<Vec<_>>(), &[])?;
        Ok(batch
            .iter()
            .zip(ours.iter().zip(&theirs))
            .filter(|(_, (a, b))| a != b)
            .map(|(test, _)| *test)
            .collect::<Vec<_>>())
    })?;
    let (mut by_row, mut text) = (BTreeMap::<_, usize>::new(), String::new());
    for ((pool, _), differing) in batches.iter().zip(differing) {
        let mut is_early = |name: &&'static str| {
            let count = by_row.entry(*name).or_default();
            *count += 1;
            *count <= 3
        };
        let shown: Vec<_> = differing.iter().filter(|(_, name)| is_early(name)).map(|(test, _)| *test).collect();
        if !shown.is_empty() {
            text += &explain(model, pool, &shown)?;
        }
    }
    ensure!(by_row.is_empty(), "instructions differ from QEMU's: {by_row:?}\n{text}");
    let has_test = |encoding: &Encoding| tests.iter().any(|(test, _)| encoding.has(test.code[1]));
    let missing: Vec<_> = encodings().filter(|encoding| !has_test(encoding)).map(Encoding::name).collect();
    let but = if missing.is_empty() { String::new() } else { format!(" but {missing:?}") };
    Ok(format!("{} instructions agree with QEMU, from all {} rows{but}", tests.len(), encodings().count()))
}
