//! Compares which words are instructions with LLVM's disassembler.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use core_isa::aarch64::encodings;

use super::differential::stray;
use crate::files;
use crate::rng::Rng;
use crate::tools::{self, LLVM_MC};

/// LLVM has names for these, but they are undefined when they run: `udf`, those for a halted core, the class `sysl`,
/// which is empty, and `msr` or its aliases with a number that names nothing here.
fn is_undefined_anyway(word: u32, mnemonic: &str) -> bool {
    matches!(mnemonic, "udf" | "dcps1" | "dcps2" | "dcps3" | "drps" | "sysl")
        || matches!(mnemonic, "mrs" | "msr" | "smstart" | "smstop") && word >> 20 & 1 == 0
}

/// The mnemonic of each word that LLVM decodes for a target.
fn disassemble(words: &[u32], target: &str) -> Result<BTreeMap<u32, String>> {
    let file = tempfile::NamedTempFile::new()?;
    let line = |word: &u32| word.to_le_bytes().map(|byte| format!("{byte:#x}")).join(" ") + "\n";
    files::write(file.path(), words.iter().map(line).collect::<String>())?;
    let text = tools::output(LLVM_MC.command()?.args(["--disassemble", "-triple=aarch64", target]).arg(file.path()))?;
    // Each word is followed by a marker, since it leaves out those that it cannot decode.
    let (mut decoded, mut at) = (BTreeMap::new(), 0);
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with('.')) {
        if line == "udf\t#43981" {
            at += 2;
        } else {
            decoded.insert(words[at], line.split_whitespace().next().unwrap_or_default().into());
        }
    }
    ensure!(at == words.len(), "llvm-mc has not printed every marker");
    Ok(decoded)
}

/// Fails unless the tables hold exactly the words that LLVM's Cortex-A55 has. Lists what LLVM knows beyond those.
pub fn compare(seed: u64, count: usize) -> Result<String> {
    const MARKER: u32 = 43981;
    let (mut rng, encodings) = (Rng::new(seed), encodings().collect::<Vec<_>>());
    let words: Vec<_> = (0..count).map(|_| stray(&mut rng, &encodings)).filter(|&word| word != MARKER).collect();
    let marked: Vec<_> = words.iter().flat_map(|&word| [word, MARKER]).collect();
    let (own, all) = (disassemble(&marked, "-mcpu=cortex-a55")?, disassemble(&marked, "-mattr=+all")?);
    let (mut wrong, mut lacking, mut shared) = (BTreeMap::new(), BTreeSet::new(), 0);
    for &word in &words {
        let ours = encodings.iter().find(|encoding| encoding.has(word)).map(|encoding| encoding.name());
        match (ours, own.get(&word)) {
            (Some(_), Some(_)) => shared += 1,
            (None, Some(mnemonic)) if is_undefined_anyway(word, mnemonic) => {}
            (None, None) => lacking.extend(all.get(&word).map(String::as_str)),
            (Some(name), None) => _ = wrong.insert(format!("only we have {name}"), format!("{word:08x}")),
            (None, Some(name)) => _ = wrong.insert(format!("only LLVM has {name}"), format!("{word:08x}")),
        }
    }
    ensure!(wrong.is_empty(), "the decoders differ: {wrong:#?}");
    let list = files::scratch("differential")?.join("lacking.txt");
    files::write(&list, lacking.iter().map(|mnemonic| format!("{mnemonic}\n")).collect::<String>())?;
    Ok(format!(
        "of {} words, we and LLVM's Cortex-A55 decode the same {shared}. With features that the core lacks LLVM \
         decodes forms of {} more mnemonics, which are in {}",
        words.len(),
        lacking.len(),
        list.display()
    ))
}
