//! The simulator from end to end, through the `tollgate` library. One binary, since each takes a while to link.

#[path = "../common/mod.rs"]
mod common;

mod aarch64;
mod accuracy;
mod api;
mod cases;
mod checkpoints;
mod extensions;
mod invariants;
mod linux;
mod mechanisms;
mod owners;
mod random;
mod regions;
mod stuck;
mod what_if;

const TIMED: &str = "engine.functional=false";
const FUNCTIONAL: &str = "engine.functional=true";
const EXAMPLE: &str = "examples/kernel.elf";
const A64_EXAMPLE: &str = "examples/kernel-a64.elf";
