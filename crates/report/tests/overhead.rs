//! The split of an overhead, and its interval.

use report::{Mechanism, Overhead, Report};

/// A third of its cycles are misses, and `owned` of the rest are a mechanism's.
fn run(cycles: u64, owned: u64) -> Report {
    let (mut report, mut mechanism) = (Report::default(), Mechanism::default());
    (report.cycles, mechanism.cycles) = (cycles, owned);
    report.causes.extend([("issue".into(), cycles - cycles / 3), ("icache".into(), cycles / 3)]);
    mechanism.causes.insert("issue".into(), owned);
    report.add_mechanism("guard", mechanism);
    report
}

fn overhead(baseline: &[u64], protected: &[u64]) -> Overhead {
    let [baseline, protected] = [(baseline, 0), (protected, 50)]
        .map(|(all, owned)| all.iter().map(|&cycles| run(cycles, owned)).collect::<Vec<_>>());
    Overhead::of(&baseline.iter().collect::<Vec<_>>(), &protected.iter().collect::<Vec<_>>())
}

#[test]
fn one_pair_is_split_exactly_and_has_no_interval() {
    let it = overhead(&[1500], &[1560]);
    assert_eq!((it.percent, it.interval, it.cycles, it.direct_cycles, it.indirect_cycles), (4.0, None, 60, 50, 10));
    assert_eq!([it.causes["issue"], it.causes["icache"]], [-10, 20]);
    assert_eq!(overhead(&[1500, 1501], &[1560]).interval, None);
}

#[test]
fn the_parts_of_a_mean_add_up() {
    for step in 0..30 {
        let it = overhead(&[1000, 1001, 1003], &[1100 + step, 1107, 1101]);
        assert_eq!(it.cycles, ((304 + step) as f64 / 3.0).round() as i64);
        assert_eq!(it.direct_cycles + it.causes.values().sum::<i64>(), it.cycles);
    }
}

/// Each side alternates 1% above and below its mean, so t is all that is left. Its values are the published table's.
#[test]
fn the_interval_is_students() {
    for (count, t) in [(2, 4.303), (4, 2.447), (6, 2.228), (16, 2.042), (60, 1.980)] {
        let side = [9900, 10_100].repeat(count / 2);
        let [low, high] = overhead(&side, &side).interval.unwrap();
        assert!((high / (2.0 / (count - 1) as f64).sqrt() - t).abs() < 0.001 && low == -high, "{count}: {high}");
    }
    assert_eq!(overhead(&[900, 900], &[990, 990]).interval, Some([10.0, 10.0]));
}
