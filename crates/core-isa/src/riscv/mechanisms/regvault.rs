//! RegVault II on RISC-V, with its authors' encodings.

use config::{Key, Settings};
use mmu::Privilege;
use regvault::{ByteRange, Config, Engine, Fill, Half, Policy};
use timing::Class;

use crate::riscv::row::field;
use crate::riscv::{Counter, Effect, Executing, Format, Instruction, Mechanism, MechanismKind, Trap};

const ENABLED: Key =
    Key::bool("regvault.enabled", "true", "Whether the core has RegVault's instructions and key registers");
const ENTRIES: Key =
    Key::integer("regvault.clb.entries", "8", 0, 65536, "Entries of the cryptographic lookaside buffer; 0 for none");
const POLICY: Key = Key::word(
    "regvault.clb.policy",
    "lru",
    &["lru", "stack"],
    "What the CLB replaces: the paper's LRU, or the prototype's stack pointer",
);
const ATTACH: Key = Key::word(
    "regvault.attach",
    "pipeline",
    &["pipeline", "rocc"],
    "Where the crypto engine is: in the pipeline, or a RoCC coprocessor",
);
const FILL: Key =
    Key::one_of("regvault.fill", "0", &[0x00, 0xff], "What encryption puts in the bytes outside the range");
const COMPAT: Key = Key::bool(
    "regvault.compat",
    "false",
    "Accept the authors' binaries: S mode reads general keys, and either fill passes",
);

pub(super) const KIND: MechanismKind =
    MechanismKind { name: "regvault", keys: &[ENABLED, ENTRIES, POLICY, ATTACH, FILL, COMPAT], build, assumed: false };

const ENCRYPT: Instruction = Instruction::new("cre", "......0 ..... ..... ... ..... 1101011", Format::R);
const DECRYPT: Instruction = Instruction::new("crd", "......1 ..... ..... ... ..... 1101011", Format::R);

/// The register with each key's low half, in the order of `funct3`. The high half follows it.
const KEY_CSRS: [u16; 8] = [0x5f0, 0x7f0, 0x5f2, 0x5f4, 0x5f6, 0x5f8, 0x5fa, 0x5fc];
/// Cycles that the authors' coprocessor takes over the cipher. In the pipeline, a miss is a replay instead.
const CIPHER_CYCLES: u64 = 8;

struct RegVault {
    engine: Engine,
    class: Class,
}

fn build(settings: &Settings) -> Option<Box<dyn Mechanism>> {
    let mut config = Config::default();
    config.clb_entries = settings.integer(&ENTRIES) as usize;
    config.clb_policy = if settings.word(&POLICY) == "lru" { Policy::Lru } else { Policy::Stack };
    config.fill = if settings.integer(&FILL) == 0 { Fill::Zeros } else { Fill::Ones };
    config.compat = settings.bool(&COMPAT);
    let class = if settings.word(&ATTACH) == "rocc" { Class::Coprocessor } else { Class::Lookaside };
    settings
        .bool(&ENABLED)
        .then(|| Box::new(RegVault { engine: Engine::new(config).expect("the key's range fits"), class }) as _)
}

fn key_of(number: u16) -> Option<(regvault::Key, Half)> {
    let key = KEY_CSRS.iter().position(|&low| low == number & !1)?;
    Some((regvault::Key::ALL[key], if number & 1 == 0 { Half::Low } else { Half::High }))
}

impl Mechanism for RegVault {
    fn instructions(&self) -> Vec<Instruction> {
        [ENCRYPT, DECRYPT].map(|instruction| Instruction { class: self.class, ..instruction }).into()
    }

    fn execute(&mut self, instruction: Executing) -> Result<Effect, Trap> {
        let Executing { word, rs1: data, rs2: tweak, privilege, .. } = instruction;
        let range = ByteRange::new(field(word, 28, 26) as u8, field(word, 31, 29) as u8);
        let range = range.filter(|_| privilege != Privilege::User).ok_or(instruction.illegal())?;
        let key = regvault::Key::from_bits(field(word, 14, 12));
        let (value, hit) = if ENCRYPT.pattern.matches(word) {
            let encrypted = self.engine.encrypt(key, range, data, tweak);
            (encrypted.value, encrypted.clb_hit)
        } else {
            let decrypted = self.engine.decrypt(key, range, data, tweak);
            (decrypted.value.or(Err(instruction.illegal()))?, decrypted.clb_hit)
        };
        Ok(Effect { value, outcome: if hit { 0 } else { CIPHER_CYCLES }, ..Effect::default() })
    }

    fn csrs(&self) -> Vec<u16> {
        KEY_CSRS.into_iter().flat_map(|low| [low, low + 1]).collect()
    }

    fn read_csr(&self, number: u16, privilege: Privilege) -> Option<u64> {
        let (key, half) = key_of(number).filter(|_| privilege == Privilege::Machine || self.engine.config().compat)?;
        Some(self.engine.read_key(key, half))
    }

    fn write_csr(&mut self, number: u16, _: Privilege, value: u64) -> bool {
        key_of(number).map(|(key, half)| self.engine.write_key(key, half, value)).is_some()
    }

    fn counters(&self, _: u64) -> Option<Vec<Counter>> {
        let stats = self.engine.stats();
        (stats.encrypts + stats.decrypts + stats.key_writes > 0).then(|| {
            super::counters([
                ("encrypts", "encryptions", stats.encrypts),
                ("decrypts", "decryptions", stats.decrypts),
                ("clb.hits", "CLB hits", stats.clb_hits),
                ("clb.misses", "CLB misses", stats.clb_misses),
                ("integrity_failures", "failed integrity checks", stats.integrity_failures),
                ("key_writes", "key register writes", stats.key_writes),
            ])
        })
    }

    fn save(&self) -> Vec<u64> {
        regvault::Key::ALL
            .into_iter()
            .flat_map(|key| [Half::Low, Half::High].map(|half| self.engine.read_key(key, half)))
            .collect()
    }

    fn restore(&mut self, state: &[u64]) -> bool {
        let Ok(halves) = <&[u64; 16]>::try_from(state) else { return false };
        for (key, &[low, high]) in regvault::Key::ALL.into_iter().zip(halves.as_chunks().0) {
            self.engine.install_key(key, low, high);
        }
        true
    }
}
