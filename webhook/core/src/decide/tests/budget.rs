use super::at;
use crate::decide::budget::Budget;

/// The seconds at which writes with these hashes are made, each as soon as the budget allows.
fn times(writes: impl Iterator<Item = u64>) -> Vec<i64> {
    let (mut budget, mut now) = (Budget::default(), 0);
    let write = |hash| {
        now += budget.wait(hash, at(now))?.as_millis() as i64;
        budget = budget.spend(hash, at(now));
        Some(now / 1000)
    };
    writes.map_while(write).collect()
}

#[test]
fn a_write_that_keeps_being_undone_slows_down_and_stops() {
    assert_eq!(times(std::iter::repeat_n(1, 100)), [0, 0, 0, 1, 5, 21, 85, 341]);
}

#[test]
fn different_writes_get_a_burst_and_then_a_steady_rate() {
    assert_eq!(times(0..33), [&[0; 30][..], &[5, 10, 15]].concat());
}
