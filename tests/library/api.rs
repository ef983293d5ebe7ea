//! Looking into a machine, stopping it, and connecting it to the world.

use std::io::{self, Cursor, Read};
use std::thread;

use tollgate::{Config, Error, Exit, Limits, Machine, Reason};

use crate::common::asm::*;
use crate::common::{ECHO, RAM, at, counts, elf, exits_with, machine, read, set_registers};
use crate::{EXAMPLE, FUNCTIONAL, TIMED};

/// Adds 1 to a0 and 2 to a1, for ever.
fn counting() -> Vec<u32> {
    vec![addi(A0, A0, 1), addi(A1, A1, 2), jal(ZERO, -8)]
}

#[test]
fn registers_go_by_number_and_by_name() {
    let mut machine = machine(&elf(&[add(A2, A0, A1)]), TIMED);
    set_registers(&mut machine, &[("x10", 40), ("a1", 2), ("zero", 5), ("fp", 8), ("fa0", 3), ("0x340", 6)]);
    machine.step();
    let values = ["a2", "x12", "x0", "s0", "f10", "mscratch", "minstret", "pc"].map(|name| machine.register(name));
    assert_eq!(values, [42, 42, 0, 8, 3, 6, 1, at(1)].map(Ok));
    for name in ["x32", "", "rax", "time", "0xfff"] {
        assert_eq!(machine.register(name), Err(Error::Register(name.into())));
    }
    assert_eq!(machine.set_register("mhartid", 1), Err(Error::Register("mhartid".into())));
}

#[test]
fn writing_the_pc_moves_the_guest() {
    for (settings, instructions) in [(TIMED, 0), (TIMED, 100), (FUNCTIONAL, 100)] {
        let mut machine = machine(&elf(&[&counting()[..], &exits_with(9)].concat()), settings);
        machine.run_until(&Limits::default().instructions(instructions));
        set_registers(&mut machine, &[("pc", at(3))]);
        assert_eq!(machine.run_until(&Limits::default().instructions(1000)), Exit::exited(9));
        assert_eq!(counts(&machine).instructions, instructions + 4);
    }
}

#[test]
fn the_guest_and_the_caller_share_memory() {
    let mut machine = machine(&elf(&[ld(A0, S0), addi(A0, A0, 1), sd(A0, S0)]), "memory.size=1MiB");
    let last = RAM + (1 << 20) - 8;
    set_registers(&mut machine, &[("s0", last)]);
    machine.write_memory(last, &41u64.to_le_bytes()).unwrap();
    machine.run_until(&Limits::default().instructions(3));

    let mut bytes = [0; 8];
    assert_eq!(machine.write_memory(last + 1, &[0xff; 8]), Err(Error::Address(last + 1)));
    for address in [last + 1, 0, 0x1000_0000, u64::MAX] {
        assert_eq!(machine.read_memory(address, &mut bytes), Err(Error::Address(address)));
    }
    machine.read_memory(last, &mut bytes).unwrap();
    assert_eq!(u64::from_le_bytes(bytes), 42);
}

#[test]
fn code_that_the_caller_changes_runs_as_changed() {
    for settings in [TIMED, FUNCTIONAL] {
        let mut machine = machine(&elf(&counting()), settings);
        machine.run_until(&Limits::default().instructions(300));
        machine.write_memory(at(1), &addi(A1, A1, 5).to_le_bytes()).unwrap();
        machine.run_until(&Limits::default().instructions(600));
        assert_eq!(machine.register("a1"), Ok(700));
    }
}

#[test]
fn a_run_stops_before_an_address_each_time_it_comes_there() {
    for settings in [TIMED, FUNCTIONAL] {
        let mut machine = machine(&elf(&counting()), settings);
        for pass in 1..=50 {
            assert_eq!(machine.run_until(&Limits::default().address(at(1))).reason, Reason::Address);
            assert_eq!(["pc", "a0", "a1"].map(|name| machine.register(name).unwrap()), [at(1), pass, 2 * pass - 2]);
        }
    }
}

#[test]
fn stopping_at_a_symbol_moves_no_count() {
    let (mut stopped, mut straight) = (machine(&read(EXAMPLE), TIMED), machine(&read(EXAMPLE), TIMED));
    assert_eq!(stopped.symbol("no_such_function"), None);
    let timer = Limits::default().address(stopped.symbol("on_timer").unwrap());
    let mut ticks = 0;
    while stopped.run_until(&timer).reason == Reason::Address {
        ticks += 1;
    }
    straight.run();
    assert!(ticks > 10);
    assert_eq!(counts(&stopped), counts(&straight));
}

#[test]
fn a_step_retires_one_instruction_and_takes_the_traps_before_it() {
    let code = [[NOP, 0, NOP, NOP], exits_with(3)].concat();
    let mut machine = machine(&elf(&code), TIMED);
    set_registers(&mut machine, &[("mtvec", at(4))]);
    assert_eq!(machine.retired(), None);
    for index in [0, 4, 5, 6, 7] {
        assert_eq!(machine.step(), if index == 7 { Exit::exited(3) } else { Exit::new(Reason::Running) });
        assert_eq!(machine.retired().map(|retired| (retired.pc, retired.bits)), Some((at(index), code[index])));
    }
    let end = counts(&machine);
    assert_eq!((machine.step(), machine.run(), machine.retired()), (Exit::exited(3), Exit::exited(3), None));
    assert_eq!(counts(&machine), end);
}

#[test]
fn a_machine_can_move_to_another_thread() {
    let mut machine = machine(&elf(&exits_with(5)), TIMED);
    machine.step();
    assert_eq!(thread::spawn(move || machine.run()).join().unwrap(), Exit::exited(5));
}

#[test]
fn input_and_output_go_through_buffers() {
    let mut machine = machine(&elf(ECHO), TIMED);
    machine.push_input(b"one ");
    assert_eq!(machine.run_until(&Limits::default().instructions(5000)).reason, Reason::InstructionLimit);
    assert_eq!(machine.take_output(), b"one ");
    machine.push_input(b"two\0");
    assert_eq!(machine.run(), Exit::exited(0));
    assert_eq!(machine.take_output(), b"two\0");
}

#[test]
fn input_and_output_go_through_streams() {
    let (mut reader, writer) = io::pipe().unwrap();
    let mut machine = machine(&elf(ECHO), TIMED);
    machine.set_input(Cursor::new(b"\xffbytes\0"));
    machine.set_output(writer);
    assert_eq!(machine.run(), Exit::exited(0));
    assert_eq!(machine.take_output(), b"");
    drop(machine);
    let mut output = Vec::new();
    reader.read_to_end(&mut output).unwrap();
    assert_eq!(output, b"\xffbytes\0");
}

#[test]
fn errors_are_typed() {
    let mut config = Config::default();
    assert!(matches!(Machine::new(b"int main;", &config), Err(Error::Load(_))));
    assert!(matches!(Machine::new(b"Tollgate checkpoint", &config), Err(Error::Checkpoint(_))));
    assert!(matches!(config.set("dcache.ways", "0"), Err(Error::Config(_))));
    config.set("dcache.size", "64").unwrap();
    assert!(matches!(Machine::new(&elf(&[NOP]), &config), Err(Error::Config(_))));
}
