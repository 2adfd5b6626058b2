use super::at;
use crate::decide::budget::{Budget, Purpose};

/// The seconds at which writes with these hashes are made, each as soon as the budget allows.
fn times(purpose: Purpose, writes: impl Iterator<Item = u64>) -> Vec<i64> {
    let (mut budget, mut now) = (Budget::of(purpose), 0);
    let write = |hash| {
        now += budget.wait(hash, at(now))?.as_millis() as i64;
        budget = budget.spend(hash, at(now));
        Some(now / 1000)
    };
    writes.map_while(write).collect()
}

#[test]
fn a_write_that_keeps_being_undone_slows_down_and_stops() {
    assert_eq!(times(Purpose::Marks, std::iter::repeat_n(1, 100)), [0, 0, 0, 1, 5, 21, 85, 341]);
}

#[test]
fn different_writes_get_a_burst_and_then_a_steady_rate() {
    assert_eq!(times(Purpose::Marks, 0..33), [&[0; 30][..], &[5, 10, 15]].concat());
    assert_eq!(times(Purpose::Wording, 0..6), [0, 0, 0, 20, 40, 60]);
}
