//! Errors, overheads and the bounds that they must keep.

use crate::runner::Counts;

/// In percent of the RTL's cycles.
const MEAN_BOUND: f64 = 1.0;
const WORST_BOUND: f64 = 2.0;
/// In percentage points.
const OVERHEAD_BOUND: f64 = 0.5;

/// One program's counts from both sides.
pub struct Comparison {
    pub name: String,
    pub rtl: Counts,
    pub model: Counts,
}

/// How much larger `value` is than `base`, in percent.
pub fn percent_above(base: u64, value: u64) -> f64 {
    100.0 * (value as f64 - base as f64) / base as f64
}

impl Comparison {
    fn error(&self) -> f64 {
        percent_above(self.rtl.cycles, self.model.cycles)
    }

    pub fn heading(title: &str) -> String {
        format!("{title:32} {:>12} {:>10} {:>10} {:>9}", "instructions", "RTL", "model", "error")
    }

    pub fn row(&self) -> String {
        let Self { name, rtl, model } = self;
        let error = if rtl.cycles == model.cycles { "exact".into() } else { format!("{:+.3}%", self.error()) };
        let warning = if self.same_results() { "" } else { "  WRONG RESULT" };
        format!("  {name:30} {:12} {:10} {:10} {error:>9}{warning}", rtl.instret, rtl.cycles, model.cycles)
    }

    fn same_results(&self) -> bool {
        (self.rtl.instret, self.rtl.checksum) == (self.model.instret, self.model.checksum)
    }
}

/// Returns a line about a group, and adds to `failures` whatever in it breaks a bound.
pub fn summarise(title: &str, group: &[Comparison], failures: &mut Vec<String>) -> String {
    for Comparison { name, rtl, model } in group.iter().filter(|each| !each.same_results()) {
        failures.push(format!("{title}, {name}: the RTL gives {rtl}, the model {model}"));
    }
    let Some(worst) = group.iter().max_by(|a, b| a.error().abs().total_cmp(&b.error().abs())) else {
        return format!("{title}: nothing was compared");
    };
    let mean = group.iter().map(|each| each.error().abs()).sum::<f64>() / group.len() as f64;
    let exact = group.iter().filter(|each| each.rtl.cycles == each.model.cycles).count();
    if mean > MEAN_BOUND {
        failures.push(format!("{title}: the mean error is {mean:.3}%, above {MEAN_BOUND}%"));
    }
    for each in group.iter().filter(|each| each.error().abs() > WORST_BOUND) {
        failures.push(format!("{title}, {}: the error is {:+.3}%, beyond {WORST_BOUND}%", each.name, each.error()));
    }
    let culprit = if exact == group.len() { String::new() } else { format!(" ({})", worst.name) };
    let (worst, count) = (worst.error().abs(), group.len());
    format!("{title}: mean error {mean:.3}%, worst {worst:.3}%{culprit}; {exact} of {count} exact to the cycle")
}

/// Returns a table of each `NAME+PROTECTION`'s overhead over its `NAME`, and adds to `failures` as above.
pub fn overheads(group: &[Comparison], failures: &mut Vec<String>) -> String {
    let mut table = format!("{:32} {:>9} {:>9} {:>9}", "overhead", "RTL", "model", "points");
    for protected in group {
        let Some((program, _)) = protected.name.split_once('+') else { continue };
        let Some(baseline) = group.iter().find(|each| each.name == program) else { continue };
        let name = &protected.name;
        let rtl = percent_above(baseline.rtl.cycles, protected.rtl.cycles);
        let model = percent_above(baseline.model.cycles, protected.model.cycles);
        table += &format!("\n  {name:30} {rtl:8.3}% {model:8.3}% {:+9.3}", model - rtl);
        if (model - rtl).abs() > OVERHEAD_BOUND {
            failures.push(format!("{name}: the overhead is {model:.3}%, but {rtl:.3}% on the RTL"));
        }
        if protected.rtl.checksum != baseline.rtl.checksum {
            failures.push(format!("{name}: the protection changed the program's result"));
        }
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compared(name: &str, rtl: u64, model: u64) -> Comparison {
        let counts = |cycles| Counts { cycles, instret: 5, checksum: 9 };
        Comparison { name: name.into(), rtl: counts(rtl), model: counts(model) }
    }

    fn failures(group: &[Comparison]) -> usize {
        let mut failures = Vec::new();
        summarise("g", group, &mut failures);
        overheads(group, &mut failures);
        failures.len()
    }

    #[test]
    fn errors_of_opposite_sign_do_not_cancel() {
        let group = [compared("a", 1000, 1010), compared("b", 1000, 980), compared("c", 1000, 1000)];
        let line = summarise("g", &group, &mut Vec::new());
        assert_eq!(line, "g: mean error 1.000%, worst 2.000% (b); 1 of 3 exact to the cycle");
        assert_eq!(failures(&group), 0);
    }

    #[test]
    fn each_bound_fails_alone() {
        assert_eq!(failures(&[compared("mean", 1000, 1011)]), 1);
        assert_eq!(failures(&[compared("worst", 1000, 979), compared("b", 9, 9), compared("c", 9, 9)]), 1);
        assert_eq!(failures(&[compared("a", 1000, 1000), compared("a+p", 1050, 1056)]), 1);
        assert_eq!(failures(&[compared("a", 1000, 1000), compared("a+p", 1050, 1054)]), 0);
        let (mut checksum, mut instret) = (compared("a", 9, 9), compared("b", 9, 9));
        checksum.model.checksum += 1;
        instret.model.instret += 1;
        assert_eq!(failures(&[checksum, instret]), 2);
    }
}
