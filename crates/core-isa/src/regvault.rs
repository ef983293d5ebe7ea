//! RegVault II as a [`Mechanism`]. Each instruction set adds only its [`Encoding`].

use config::{Key, Settings};
use regvault::{ByteRange, Config, Engine, Fill, Half, Policy};
use timing::Class;

use crate::{Counter, Effect, Executing, Instruction, Isa, Mechanism, MechanismKind, StandIn};

pub(crate) const ENABLED: Key =
    Key::bool("regvault.enabled", "true", "Whether the core has RegVault's instructions and key registers");
pub(crate) const ENTRIES: Key =
    Key::integer("regvault.clb.entries", "8", 0, 65536, "Entries of the cryptographic lookaside buffer; 0 for none");
pub(crate) const POLICY: Key = Key::word(
    "regvault.clb.policy",
    "lru",
    &["lru", "stack"],
    "What the CLB replaces: the paper's LRU, or the prototype's stack pointer",
);
pub(crate) const FILL: Key =
    Key::one_of("regvault.fill", "0", &[0x00, 0xff], "What encryption puts in the bytes outside the range");
pub(crate) const COMPAT: Key = Key::bool(
    "regvault.compat",
    "false",
    "Accept the authors' binaries: the kernel reads general keys, and either fill passes",
);

/// Cycles that the authors' coprocessor takes over the cipher. In the pipeline, a miss is a replay instead.
const CIPHER_CYCLES: u64 = 8;

/// What a mode may do.
#[derive(PartialEq, Eq)]
pub(crate) enum Role {
    /// Nothing.
    User,
    /// Use every key, write all but the master key, and read none.
    Kernel,
    /// Anything.
    Firmware,
}

pub(crate) trait Encoding: Isa {
    const KEYS: &[Key];
    const IS_ASSUMED: bool;
    /// Encrypt, then decrypt. Their first operand is the data, and their second the tweak.
    const INSTRUCTIONS: [Instruction<Self::Format>; 2];
    /// The register with each key's low half, in the order of [`regvault::Key::ALL`]. The high half follows it.
    const KEY_REGISTERS: [u16; 8];

    fn rights(privilege: Self::Privilege) -> Role;

    /// An instruction's key, and its range unless that is reversed.
    fn fields(word: u32) -> (regvault::Key, Option<ByteRange>);

    /// Does what comes before the guest, and gives the unit that runs the instructions.
    fn attach(engine: &mut Engine, settings: &Settings) -> Class;
}

pub(crate) const fn kind<I: Encoding>() -> MechanismKind<I> {
    MechanismKind { name: "regvault", keys: I::KEYS, build, assumed: I::IS_ASSUMED }
}

#[derive(Clone)]
struct RegVault {
    engine: Engine,
    class: Class,
    /// User mode may use the keys, as the paper's section 4.3 foresees.
    is_open: bool,
}

/// Gives each key the seed's encryption under a key of zeros.
pub(crate) fn derive_keys(engine: &mut Engine, keys: &[regvault::Key], seed: u64) {
    let mut scratch = Engine::new(Config::default()).expect("the defaults fit");
    for &key in keys {
        let tweak = 2 * (key as u64 ^ regvault::Key::M as u64);
        let [low, high] = [tweak, tweak + 1].map(|tweak| scratch.encrypt(key, ByteRange::WHOLE, seed, tweak).value);
        engine.install_key(key, low, high);
    }
}

fn build<I: Encoding>(settings: &Settings) -> Option<Box<dyn Mechanism<I>>> {
    let mut config = Config::default();
    config.clb_entries = settings.integer(&ENTRIES) as usize;
    config.clb_policy = if settings.word(&POLICY) == "lru" { Policy::Lru } else { Policy::Stack };
    config.fill = if settings.integer(&FILL) == 0 { Fill::Zeros } else { Fill::Ones };
    config.compat = settings.bool(&COMPAT);
    settings.bool(&ENABLED).then(|| {
        let mut engine = Engine::new(config).expect("the key's range fits");
        Box::new(RegVault { class: I::attach(&mut engine, settings), engine, is_open: false }) as _
    })
}

/// The key that a register holds half of, if firmware asks or the kernel is `trusted` with general keys.
fn key_of<I: Encoding>(number: u16, privilege: I::Privilege, trusted: bool) -> Option<(regvault::Key, Half)> {
    let key = regvault::Key::ALL[I::KEY_REGISTERS.iter().position(|&low| low == number & !1)?];
    let role = I::rights(privilege);
    let allowed = role == Role::Firmware || role == Role::Kernel && trusted && key != regvault::Key::M;
    allowed.then_some((key, if number & 1 == 0 { Half::Low } else { Half::High }))
}

impl<I: Encoding> Mechanism<I> for RegVault {
    fn instructions(&self) -> Vec<Instruction<I::Format>> {
        I::INSTRUCTIONS.map(|instruction| Instruction { class: self.class, ..instruction }).into()
    }

    fn execute(&mut self, instruction: Executing<I>) -> Result<Effect, I::Trap> {
        let Executing { row, word, rs1: data, rs2: tweak, privilege, .. } = instruction;
        let (key, range) = I::fields(word);
        let range =
            range.filter(|_| self.is_open || I::rights(privilege) != Role::User).ok_or(instruction.illegal())?;
        let (value, hit) = if row == 0 {
            let encrypted = self.engine.encrypt(key, range, data, tweak);
            (encrypted.value, encrypted.clb_hit)
        } else {
            let decrypted = self.engine.decrypt(key, range, data, tweak);
            (decrypted.value.or(Err(instruction.illegal()))?, decrypted.clb_hit)
        };
        Ok(Effect { value, outcome: if hit { 0 } else { CIPHER_CYCLES }, ..Effect::default() })
    }

    fn csrs(&self) -> Vec<u16> {
        I::KEY_REGISTERS.into_iter().flat_map(|low| [low, low + 1]).collect()
    }

    fn read_csr(&self, number: u16, privilege: I::Privilege) -> Option<u64> {
        let (key, half) = key_of::<I>(number, privilege, self.engine.config().compat)?;
        Some(self.engine.read_key(key, half))
    }

    fn write_csr(&mut self, number: u16, privilege: I::Privilege, value: u64) -> bool {
        key_of::<I>(number, privilege, true).map(|(key, half)| self.engine.write_key(key, half, value)).is_some()
    }

    fn stand_in(&mut self, software: StandIn, seed: u64) {
        self.is_open = software == StandIn::Kernel;
        derive_keys(&mut self.engine, if self.is_open { &regvault::Key::ALL } else { &[regvault::Key::M] }, seed);
    }

    fn remark(&self) -> Option<&'static str> {
        self.is_open.then_some("RegVault is open to this program, with keys from the seed; the published hardware lets only a kernel use it")
    }

    fn counters(&self, _: u64) -> Vec<Counter> {
        let stats = self.engine.stats();
        Counter::list([
            ("encrypts", "encryptions", stats.encrypts),
            ("decrypts", "decryptions", stats.decrypts),
            ("clb.hits", "CLB hits", stats.clb_hits),
            ("clb.misses", "CLB misses", stats.clb_misses),
            ("integrity_failures", "failed integrity checks", stats.integrity_failures),
            ("key_writes", "key register writes", stats.key_writes),
        ])
    }

    fn exchange_buffers(&mut self, x: &mut saved::Exchange) {
        if let Some(words) = x.swap("clb", || self.engine.clb().to_words()) {
            x.require("clb", self.engine.clb().load_words(&words));
        }
    }

    fn registers(&self) -> Vec<(String, u64)> {
        let names =
            regvault::Key::ALL.into_iter().flat_map(|key| ["lo", "hi"].map(|half| format!("key_{key:?}_{half}")));
        names.map(|name| name.to_lowercase()).zip(Mechanism::<I>::save(self)).collect()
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
