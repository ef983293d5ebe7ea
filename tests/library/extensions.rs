//! A user's own mechanism, through the public interface alone.

use tollgate::mechanism::{
    Access, Accessing, Counter, Isa, Jump, Key, Mechanism, MechanismKind, Program, Settings, Verdict, aarch64, riscv,
};
use tollgate::{Config, Limits, Machine, Reason, Report};

use crate::common::asm::*;
use crate::common::{A64_RAM, RAM, a64_elf, counts, elf, read};
use crate::{A64_EXAMPLE, EXAMPLE};

const WAIT: Key = Key::integer("toll.wait", "0", 0, 100, "Cycles for each call, access and fetch");
const FETCHES: Key = Key::bool("toll.fetches", "false", "Whether it sees fetches");
const TAG: u64 = 1000;
const FORBIDDEN: u16 = 9;

#[derive(Clone, Default)]
struct Toll {
    wait: u64,
    sees_fetches: bool,
    /// Calls, accesses, fetches, and the sum of all tags.
    seen: [u64; 4],
}

impl<I: Isa> Mechanism<I> for Toll {
    fn watches_jumps(&self) -> bool {
        true
    }

    fn before_jump(&mut self, jump: Jump<I>) -> Result<u64, I::Trap> {
        self.seen[0] += u64::from(jump.is_call);
        Ok(if jump.is_call { self.wait } else { 0 })
    }

    fn checks_accesses(&self) -> bool {
        true
    }

    fn checks_fetches(&self) -> bool {
        self.sees_fetches
    }

    fn check_access(&mut self, access: Accessing<I>) -> Verdict {
        self.seen[1 + usize::from(access.kind == Access::Fetch)] += 1;
        self.seen[3] += u64::from(access.tag);
        if access.tag == FORBIDDEN { Verdict::Refuse } else { Verdict::AllowAfter(self.wait) }
    }

    fn system_call(&mut self, number: u64, [page, tag, ..]: [u64; 6], program: &mut dyn Program) -> Option<i64> {
        (number == TAG).then(|| program.tag(page..page + 4096, tag as u16).err().unwrap_or(77))
    }

    fn counters(&self, _: u64) -> Vec<Counter> {
        let [calls, accesses, fetches, tags] = self.seen;
        Counter::list([("calls", "", calls), ("accesses", "", accesses), ("fetches", "", fetches), ("tags", "", tags)])
    }

    fn save(&self) -> Vec<u64> {
        Vec::new()
    }

    fn restore(&mut self, state: &[u64]) -> bool {
        state.is_empty()
    }
}

fn kind<I: Isa>() -> MechanismKind<I> {
    MechanismKind::new("toll", &[WAIT, FETCHES], |settings: &Settings| {
        Some(Box::new(Toll { wait: settings.integer(&WAIT), sees_fetches: settings.bool(&FETCHES), ..Toll::default() }))
    })
}

fn config(settings: &str) -> Config {
    let mut config = Config::default();
    config
        .add_mechanism(kind::<riscv::Rv64>())
        .and_then(|()| config.add_mechanism(kind::<aarch64::Aarch64>()))
        .unwrap();
    settings
        .split_whitespace()
        .filter_map(|it| it.split_once('='))
        .for_each(|(key, value)| config.set(key, value).unwrap());
    config
}

fn run(name: &str, settings: &str) -> Report {
    let mut machine = Machine::new(&read(name), &config(settings)).unwrap();
    assert_eq!(machine.run().code, 0, "{name}, {settings}");
    counts(&machine)
}

#[test]
fn watching_moves_no_count() {
    for name in [EXAMPLE, A64_EXAMPLE] {
        let mut plain = Machine::new(&read(name), &Config::default()).unwrap();
        plain.run();
        for settings in ["", "toll.fetches=true"] {
            assert_eq!(run(name, settings).causes, plain.report().causes, "{name}, {settings}");
        }
    }
}

#[test]
fn each_wait_is_the_mechanisms_own_whatever_the_speed_ups() {
    for (name, fetches) in [EXAMPLE, A64_EXAMPLE].into_iter().flat_map(|name| [(name, false), (name, true)]) {
        let settings = format!("toll.wait=1 toll.fetches={fetches}");
        let report = run(name, &settings);
        let toll = &report.mechanisms["toll"];
        let seen = ["calls", "accesses", "fetches"].map(|name| toll.counter(name).unwrap());
        assert!(seen[0] > 0 && seen[1] > 0 && (seen[2] > 0) == fetches, "{name}: {seen:?}");
        assert_eq!(
            [toll.cycles, toll.causes["stall"], report.causes["stall"]],
            [seen.iter().sum::<u64>(); 3],
            "{name}"
        );
        for other in ["engine.blocks=false", "engine.filters=false", "engine.memo_visits=0"] {
            assert_eq!(run(name, &format!("{settings} {other}")), report, "{name}, {other}");
        }
    }
}

#[test]
fn a_checkpoint_resumes_only_with_the_mechanism() {
    let (mut machine, mut file) = (Machine::new(&read(EXAMPLE), &config("toll.wait=2")).unwrap(), Vec::new());
    machine.run_until(&Limits::default().instructions(50_000));
    machine.save(&mut file).unwrap();
    let mut resumed = Machine::new(&file, &config("")).unwrap();
    assert_eq!(resumed.run(), machine.run());
    assert_eq!(counts(&resumed), counts(&machine));
    assert!(Machine::new(&file, &Config::default()).unwrap_err().to_string().contains("toll"));
}

#[test]
fn its_system_call_tags_pages_that_it_then_sees_and_refuses() {
    let programs = [
        (elf(&[ECALL, ld(A1, S0), jal(0, 0)]), RAM, ["a7", "a0", "a1", "s0"], "sealpk.enabled=false"),
        (a64_elf(&[0xd400_0001, 0xf940_0121, 0x1400_0000]), A64_RAM, ["x8", "x0", "x1", "x9"], ""), // svc 0; ldr x1, [x9]; b .
    ];
    for ((program, start, names, settings), fetches) in programs.iter().flat_map(|it| [(it, false), (it, true)]) {
        let outcome = |page, tag| {
            let config = config(&format!("mode=process toll.fetches={fetches} {settings}"));
            let mut machine = Machine::new(program, &config).unwrap();
            names
                .iter()
                .zip([TAG, page, tag, *start])
                .for_each(|(name, value)| machine.set_register(name, value).unwrap());
            let exit = machine.run_until(&Limits::default().instructions(2));
            let tags = machine.report().mechanisms["toll"].counter("tags");
            (exit.reason, machine.register(names[1]).unwrap() as i64, tags, machine.register("pc").unwrap() - start)
        };
        assert_eq!(outcome(*start, 5), (Reason::InstructionLimit, 77, Some(if fetches { 10 } else { 5 }), 8));
        assert_eq!(outcome(*start, FORBIDDEN.into()), (Reason::Signal, 77, Some(9), 4));
        assert_eq!(outcome(0x1000, 5), (Reason::InstructionLimit, -12, Some(0), 8));
        assert_eq!(outcome(*start, 1024).1, -22);
    }
}

#[test]
fn mistakes_in_a_declaration_are_named() {
    const TAKEN: Key = Key::bool("regvault.clb", "true", "");
    const WRONG: Key = Key::integer("other.size", "9", 0, 8, "");
    let cases: [(&str, &[Key], &str); 4] = [
        ("toll", &[], "has its name"),
        ("a b", &[], "letters"),
        ("other", &[TAKEN], "clash"),
        ("other", &[WRONG], "its own default"),
    ];
    for (name, keys, words) in cases {
        let error =
            config("").add_mechanism(MechanismKind::<riscv::Rv64>::new(name, keys, |_| None)).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let mut config = Config::default();
    config.add_mechanism(kind::<riscv::Rv64>()).unwrap();
    assert_eq!(
        Machine::new(&read(A64_EXAMPLE), &config).unwrap().report().warnings,
        ["the mechanism toll is not for this core"]
    );
}
