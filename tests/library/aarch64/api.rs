//! What the library does differently for this core.

use tollgate::{Error, Exit, Limits, Machine};

use crate::common::{A64_RAM, a64_elf, config, counts, elf, exits_with, machine, read, set_registers};
use crate::{A64_EXAMPLE, FUNCTIONAL, TIMED};

#[test]
fn registers_go_by_name() {
    let code = [
        0x8b2063e2, // add x2, sp, x0
        0x4ee08402, // add v2.2d, v0.2d, v0.2d
        0xd538d09e, // mrs x30, tpidr_el1
    ];
    let mut machine = machine(&a64_elf(&code), TIMED);
    let values = [("x0", 2), ("sp", 40), ("d0", 3), ("v0.d[1]", 4), ("tpidr_el1", 5), ("cpacr_el1", 3 << 20)];
    set_registers(&mut machine, &values);
    machine.run_until(&Limits::default().instructions(3));
    let values = ["x2", "v2.d[0]", "v2.d[1]", "lr", "pc"].map(|name| machine.register(name));
    assert_eq!(values, [42, 6, 8, 5, A64_RAM + 12].map(Ok));
    for name in ["x31", "a0", "d32", "mstatus", ""] {
        assert_eq!(machine.register(name), Err(Error::Register(name.into())));
    }
    assert_eq!(machine.set_register("midr_el1", 1), Err(Error::Register("midr_el1".into())));
}

#[test]
fn the_level_is_a_setting() {
    for (settings, level) in [("", 1), ("el=1", 1), ("el=2", 2)] {
        let mut machine = machine(&a64_elf(&[0xd5384240]), settings); // mrs x0, CurrentEL
        machine.step();
        assert_eq!(machine.register("x0"), Ok(level << 2));
    }
}

#[test]
fn a_key_of_the_other_core_is_refused() {
    let (a64, rv64) = (read(A64_EXAMPLE), elf(&exits_with(0)));
    for (program, setting) in
        [(&a64, "sealpk.enabled=true"), (&a64, "regvault.attach=rocc"), (&rv64, "el=2"), (&rv64, "l3.size=0")]
    {
        let message = Machine::new(program, &config(setting)).expect_err(setting).to_string();
        assert!(message.contains(setting.split('=').next().unwrap()), "{message}");
    }
}

#[test]
fn the_master_key_comes_from_the_seed() {
    let encrypt = |settings| {
        let mut machine = machine(&a64_elf(&[0xdac7_8420]), settings); // cre with the master key, x0, x1
        machine.step();
        machine.register("x0").unwrap()
    };
    assert_eq!(encrypt("seed=5"), encrypt("seed=5 engine.functional=true"));
    assert_ne!(encrypt("seed=5"), encrypt("seed=6"));
}

#[test]
fn a_range_owns_its_cycles() {
    let run = |settings| {
        let mut machine = machine(&read(A64_EXAMPLE), settings);
        let [start, end] = ["save_context", "enter_user"].map(|name| machine.symbol(name).unwrap());
        machine.own_range("regvault/context", start..end).unwrap();
        assert_eq!(machine.run(), Exit::exited(0));
        counts(&machine)
    };
    for report in [run(TIMED), run(FUNCTIONAL)] {
        let regvault = &report.mechanisms["regvault"];
        assert!((1..regvault.cycles).contains(&regvault.parts["context"].cycles));
    }
    assert_eq!(run("engine.memo_visits=0"), run("engine.memo=false engine.blocks=false"));
}
