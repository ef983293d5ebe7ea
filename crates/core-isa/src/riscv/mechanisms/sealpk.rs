//! SealPK: 1,024 protection keys in page-table entries, and seals on their permissions.

use config::{Key, Settings};
use mmu::Privilege;
use pkeys::{Pkey, SealFault};

use crate::riscv::{Exception, Format, Rv64, Trap};
use crate::{Accessing, Counter, Effect, Mechanism, MechanismKind, Revoke, Verdict};

type Executing = crate::Executing<Rv64>;
type Instruction = crate::Instruction<Format>;

const ENABLED: Key = Key::bool("sealpk.enabled", "true", "Whether the core has SealPK's instructions and key checks");

pub(super) const KIND: MechanismKind<Rv64> = MechanismKind::new("sealpk", &[ENABLED], build);

const VIOLATION: Exception = Exception { code: 24, name: "SealPK seal violation" };
const CAM_MISS: Exception = Exception { code: 25, name: "SealPK PK-CAM miss" };

/// Assumed from the RoCC interface, which the prototype used: the distance to a user of a result, and from a PKR
/// write to a data access.
const RESULT_DISTANCE: u8 = 5;
const RIGHTS_DISTANCE: u8 = 4;

type Execute = fn(&mut SealPk, Pkey, Executing) -> Result<Effect, Trap>;

const fn command(name: &'static str, pattern: &str, format: Format) -> Instruction {
    Instruction::new(name, pattern, format)
}

const fn query(name: &'static str, pattern: &str) -> Instruction {
    Instruction::new(name, pattern, Format::I).with_latency(RESULT_DISTANCE)
}

const WRPKR: Instruction =
    command("wrpkr", "0010000 ..... ..... ... ..... 0101011", Format::S).with_latency(RIGHTS_DISTANCE).gating_memory();

/// Each instruction, the lowest mode that may use it, and its meaning. rs1 names the key.
#[rustfmt::skip]
const ROWS: &[(Instruction, Privilege, Execute)] = {
    use Privilege::{Supervisor, User};
    &[
        (WRPKR, User, SealPk::write_row),
        (query("rdpkr", "0010001 ..... ..... ... ..... 0101011"), User, SealPk::read_row),
        (command("seal_start", "0010010 ..... ..... ... ..... 0101011", Format::NONE), User, |it, _, at| done(|| it.unit.set_seal_start(at.pc))),
        (command("seal_end", "0010011 ..... ..... ... ..... 0101011", Format::NONE), User, |it, _, at| done(|| it.unit.set_seal_end(at.pc))),
        (command("seal", "0010100 ..... ..... ... ..... 0101011", Format::RS1), Supervisor, |it, key, _| done(|| it.unit.seal(key))),
        (query("rdlatch", "0010101 ..... ..... ... ..... 0101011"), User, |it, _, at| value(it.read_back(at.rs1))),
        // The kernel's, for context switches and PK-CAM misses.
        (command("wrlatch", "0010110 ..... ..... ... ..... 0101011", Format::S), Supervisor, |it, _, at| done(|| it.set_latches(at.rs1, at.rs2))),
        (query("rdseal", "0010111 ..... ..... ... ..... 0101011"), Supervisor, |it, key, _| value(it.unit.seal_word(word_of(key)))),
        (command("wrseal", "0011000 ..... ..... ... ..... 0101011", Format::S), Supervisor, |it, key, at| done(|| it.unit.set_seal_word(word_of(key), at.rs2))),
        (command("cam_refill", "0011001 ..... ..... ... ..... 0101011", Format::RS1), Supervisor, |it, key, _| done(|| it.unit.refill_cam(key))),
        (command("cam_flush", "0011010 ..... ..... ... ..... 0101011", Format::NONE), Supervisor, |it, _, _| done(|| it.unit.flush_cam())),
    ]
};

fn done(action: impl FnOnce()) -> Result<Effect, Trap> {
    action();
    Ok(Effect::default())
}

fn value(value: u64) -> Result<Effect, Trap> {
    Ok(Effect::value(value))
}

fn word_of(key: Pkey) -> usize {
    usize::from(key.get() / 64)
}

#[derive(Clone, Default)]
struct SealPk {
    unit: pkeys::SealPk,
    used: bool,
    faults: u64,
    pkr_reads: u64,
    pkr_writes: u64,
    violations: u64,
    cam_misses: u64,
}

fn build(settings: &Settings) -> Option<Box<dyn Mechanism<Rv64>>> {
    settings.bool(&ENABLED).then(|| Box::new(SealPk::default()) as _)
}

impl SealPk {
    fn write_row(&mut self, key: Pkey, instruction: Executing) -> Result<Effect, Trap> {
        let (old, new) = (self.unit.pkr().row(key), instruction.rs2);
        if instruction.privilege != Privilege::User {
            self.unit.write_row(key, new);
        } else if let Err(fault) = self.unit.write_row_checked(key, new, instruction.pc) {
            let (count, exception) = match fault {
                SealFault::CamMiss(_) => (&mut self.cam_misses, CAM_MISS),
                _ => (&mut self.violations, VIOLATION),
            };
            *count += 1;
            return Err(Trap::new(exception, fault.key().get().into()));
        }
        self.pkr_writes += 1;
        // Set bits disable, so only those take a right away.
        let revoke = match new & !old {
            0 => Revoke::Nothing,
            lost if key.row() == 0 && lost & 3 != 0 => Revoke::AllPages,
            _ => Revoke::TaggedPages,
        };
        Ok(Effect { revoke, ..Effect::default() })
    }

    fn read_row(&mut self, key: Pkey, _: Executing) -> Result<Effect, Trap> {
        self.pkr_reads += 1;
        value(self.unit.pkr().row(key))
    }

    fn read_back(&self, which: u64) -> u64 {
        match which {
            1 => self.unit.seal_start(),
            2 => self.unit.seal_end(),
            _ => self.unit.last_checked().get().into(),
        }
    }

    fn set_latches(&mut self, start: u64, end: u64) {
        self.unit.set_seal_start(start);
        self.unit.set_seal_end(end);
    }
}

impl Mechanism<Rv64> for SealPk {
    fn instructions(&self) -> Vec<Instruction> {
        ROWS.iter().map(|&(instruction, ..)| instruction).collect()
    }

    fn execute(&mut self, instruction: Executing) -> Result<Effect, Trap> {
        let (_, least, execute) = ROWS[instruction.row];
        if instruction.privilege < least {
            return Err(instruction.illegal());
        }
        self.used = true;
        execute(self, Pkey::from_bits(instruction.rs1), instruction)
    }

    fn exceptions(&self) -> Vec<Exception> {
        vec![VIOLATION, CAM_MISS]
    }

    fn checks_accesses(&self) -> bool {
        true
    }

    fn check_access(&mut self, Accessing { tag, kind: access, .. }: Accessing<Rv64>) -> Verdict {
        let (pkr, key) = (self.unit.pkr(), Pkey::from_bits(tag.into()));
        self.used |= tag != 0;
        if access.reads() && !pkr.can_read(key) || access.writes() && !pkr.can_write(key) {
            self.faults += 1;
            return Verdict::Refuse;
        }
        Verdict::Allow
    }

    fn counters(&self, translated_accesses: u64) -> Vec<Counter> {
        Counter::list([
            ("key_checks", "key checks", translated_accesses + self.faults),
            ("key_faults", "key faults", self.faults),
            ("pkr.reads", "PKR reads", self.pkr_reads),
            ("pkr.writes", "PKR writes", self.pkr_writes),
            ("seal_violations", "seal violations", self.violations),
            ("pk_cam.misses", "PK-CAM misses", self.cam_misses),
        ])
    }

    fn is_used(&self) -> bool {
        self.used
    }

    fn registers(&self) -> Vec<(String, u64)> {
        let rows = (0..32).map(|row| (format!("pkr{row}"), self.unit.pkr().row(Pkey::from_bits(32 * row))));
        let seals = (0..16).map(|word| (format!("seal{word}"), self.unit.seal_word(word)));
        let latches = [("seal_start".into(), self.unit.seal_start()), ("seal_end".into(), self.unit.seal_end())];
        rows.chain(seals).chain(latches).collect()
    }

    fn save(&self) -> Vec<u64> {
        self.unit.to_words()
    }

    fn restore(&mut self, state: &[u64]) -> bool {
        pkeys::SealPk::from_words(state).map(|unit| self.unit = unit).is_some()
    }
}
