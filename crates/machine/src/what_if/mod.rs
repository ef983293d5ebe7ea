//! Prices a protection that the guest was built without: the core is shown [copies](core_isa::what_if) of its code.

mod feed;
mod steps;

use std::ops::Range;

use config::{Key, Value};
use core_isa::what_if::{Encoding, Part, Protection, Recipe, Site, Space, Step};
use core_isa::{Mechanism, StandIn};
use process::Work;
use timing::Owner;

use crate::Error;
use crate::counts::{Counts, Measure};
use crate::keys::{FUNCTIONAL, SEED, keys};
use crate::platform::Platform;
use crate::software::{Software, USER};
use crate::system::System;

const NAMES: [&str; 7] = {
    let [a, b, c, d, e, f, g] = Protection::ALL;
    [a.0, b.0, c.0, d.0, e.0, f.0, g.0]
};

keys! {
    KEYS:
    PROTECTION = Key::word("what_if.protection", "none", &NAMES, "Time the run as though it had been built with this");
    PLACEMENT = Key::integer("what_if.placement", "0", 0, u64::MAX, "Unless it is 0, chooses gaps between that code's functions");
    CODE = Key::word(
        "what_if.code",
        "auto",
        &["auto", "all", "kernel", "user", "program"],
        "The code that gets it; `program` leaves out shared libraries, and `auto` a kernel's programs",
    );
}

pub(crate) struct WhatIf<P: Platform> {
    /// Whether each privilege level is priced, and which of its addresses.
    levels: [bool; 3],
    addresses: Range<u64>,
    /// By site, and by whether a call is far.
    steps: [[Vec<Step>; 2]; 2],
    routines: [Vec<Step>; 2],
    push_owner: Owner,
    /// Whether each new page of the shadow stack is a fault.
    is_paged: bool,
    /// Room for a batch's encodings.
    bits: Vec<u32>,
    pub state: State<P>,
}

/// What a snapshot keeps.
#[derive(Clone)]
pub(crate) struct State<P: Platform> {
    /// Where the core goes on, if that is in a copy.
    at: Option<u64>,
    /// RegVault, with the CLB that is priced; and another, to work out what the stack would hold.
    ciphers: Option<[Box<dyn Mechanism<P::Isa>>; 2]>,
    /// The stack pointer of each entry on the shadow stack.
    entries: Vec<u64>,
    /// The highest address that one has had.
    deepest: u64,
    /// What the kernel is still to do for a shadow stack's runtime.
    setup: Option<Work>,
}

impl<P: Platform> System<P> {
    /// Call once the guest is loaded. `program` has the addresses of a Linux program's own file.
    pub(crate) fn start_what_if(&mut self, program: Option<Range<u64>>) -> Result<(), Error> {
        let name = self.settings.word(&PROTECTION);
        let protection =
            Protection::ALL.iter().find(|(known, _)| *known == name).map_or(Protection::None, |found| found.1);
        let placement = self.settings.integer(&PLACEMENT);
        if (protection, placement) == (Protection::None, 0) {
            return Ok(());
        }
        let refuse = |why: &str| Err(Error::Config(format!("{name} cannot be priced {why}")));
        let (is_program, is_kernel) =
            (matches!(self.software, Software::Program(_)), matches!(self.software, Software::Kernel(_)));
        // On AArch64 the last level is a hypervisor's, which Linux may use. On RV64 it is firmware's.
        let kernel = [false, true, P::ISA == loader::Isa::Aarch64 || !is_kernel];
        let (levels, addresses) = match (self.settings.word(&CODE), program) {
            ("program", Some(program)) => ([true; 3], program),
            ("program", None) => return refuse("in a program's own file here; set what_if.code to user or all"),
            ("kernel", _) if is_program => {
                return refuse("in a kernel, since none runs; use `simulate KERNEL --run PROGRAM`");
            }
            ("kernel", _) => (kernel, 0..u64::MAX),
            ("auto", _) if is_kernel => (kernel, 0..u64::MAX),
            ("user", _) => ([true, false, false], 0..u64::MAX),
            _ => ([true, true, kernel[2]], 0..u64::MAX),
        };
        let unit = protection.mechanism().map(|name| self.kinds.iter().find(|kind| kind.name == name).ok_or(name));
        if self.settings.bool(&FUNCTIONAL) {
            return refuse("without timing; leave out --functional");
        } else if protection.is_shadow_stack() && P::ISA != loader::Isa::Rv64 {
            return refuse("on AArch64, since the shadow stacks are for RV64; choose regvault-ra");
        } else if protection == Protection::Mprotect && is_kernel && levels[1] {
            return refuse("in a kernel, which makes no system calls; set what_if.code to user");
        } else if let Some(Err(name)) = unit {
            return refuse(&format!("while {name}.enabled is false; turn that on"));
        }
        let cipher = unit.and_then(Result::ok).filter(|_| protection == Protection::RegVault);
        let ciphers = cipher.and_then(|kind| (kind.build)(&self.settings)).map(|mut unit| {
            unit.stand_in(StandIn::Kernel, self.settings.integer(&SEED));
            [unit.clone(), unit]
        });
        let owners = match Part::OWNERS.map(|name| protection.is_shadow_stack().then(|| self.owners.register(name))) {
            [Some(Some(push)), Some(Some(check))] => Some([push, check]),
            [None, None] => None,
            _ => return refuse("beside 255 other owners; declare fewer"),
        };
        let way = match [self.settings.get("icache.size"), self.settings.get("icache.ways")] {
            [Some(Value::Size(size)), Some(Value::Integer(ways))] => (size / ways) as u32,
            _ => unreachable!("both cores have these keys"),
        };
        let recipe = Recipe { protection, placement, way };
        self.cpu.copies = Some(Space::new(recipe, owners).into());
        // It maps the stack, touches two pages and protects one. A key takes three more calls.
        let keyed = u64::from(protection.mechanism().is_some());
        let setup = Work { calls: 2 + 3 * keyed, mappings: 2 + keyed, faults: 2, splits: 2, ..Work::default() };
        let setup = (is_program && owners.is_some() && self.cpu.retired == 0).then_some(setup);
        let sites = [Site::Save, Site::Restore];
        self.what_if = Some(Box::new(WhatIf {
            levels,
            addresses,
            steps: sites.map(|site| [false, true].map(|is_far| P::Isa::steps(recipe, site, is_far))),
            routines: sites.map(|site| P::Isa::routine(protection, site)),
            push_owner: owners.map_or(Owner::NONE, |owners| owners[Part::Push as usize]),
            is_paged: owners.is_some() && (is_program || is_kernel && !levels[1]),
            bits: Vec::new(),
            state: State { at: None, ciphers, entries: Vec::new(), deepest: 0, setup },
        }));
        self.warnings.push(format!("these cycles are an estimate, for a build with what_if.protection = {name}"));
        Ok(())
    }
}

impl<P: Platform> WhatIf<P> {
    fn prices(&self, level: usize, address: u64) -> Option<bool> {
        (self.levels[level] && self.addresses.contains(&address)).then_some(level == USER)
    }

    /// Those of the RegVault that is priced.
    pub fn counts(&self) -> Counts {
        let counters = self.state.ciphers.iter().flat_map(|[unit, _]| unit.counters(0));
        let used = self.state.ciphers.iter().map(|[unit, _]| (Measure::Used("regvault"), unit.is_used().into()));
        Counts(counters.map(|it| (Measure::Counter("regvault", it.name), it.value)).chain(used).collect())
    }
}
