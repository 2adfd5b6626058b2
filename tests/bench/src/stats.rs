//! Taking turns, and summing up samples.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// The arms in the order in which they run: each once in each round.
///
/// The order rotates, so that each arm gets each place. After a full rotation it is shuffled, so that no arm always
/// runs in the wake of the same other.
pub fn turns<A: Copy>(arms: &[A], rounds: usize) -> Vec<A> {
    let order_of = |round: usize| {
        let mut order: Vec<usize> = (0..arms.len()).collect();
        order.sort_by_key(|arm| BuildHasherDefault::<DefaultHasher>::new().hash_one((round / arms.len(), arm)));
        order.rotate_left(round % arms.len());
        order
    };
    (0..rounds).flat_map(order_of).map(|arm| arms[arm]).collect()
}

/// The smallest sample that `percent` of the samples do not exceed; NaN if there are none.
pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = (sorted.len() * percent).div_ceil(100);
    sorted.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

/// What was measured for each arm.
pub struct Samples<A>(HashMap<A, Vec<f64>>);

impl<A: Eq + Hash> Samples<A> {
    pub fn new() -> Self {
        Self(HashMap::new())
    }

    pub fn add(&mut self, arm: A, sample: f64) {
        self.0.entry(arm).or_default().push(sample);
    }

    pub fn percentile(&self, arm: A, percent: usize) -> f64 {
        percentile(self.0.get(&arm).map_or(&[], Vec::as_slice), percent)
    }

    pub fn median(&self, arm: A) -> f64 {
        self.percentile(arm, 50)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_percentile_is_the_sample_of_the_nearest_rank() {
        let two_hundred: Vec<f64> = (1..=200).rev().map(f64::from).collect();
        for (samples, percent, expected) in [
            (&[7.0][..], 99, 7.0),
            (&[3.0, 1.0, 2.0], 50, 2.0),
            (&[4.0, 3.0, 1.0, 2.0], 50, 2.0),
            (&[3.0, 1.0, 2.0], 99, 3.0),
            (&two_hundred, 0, 1.0),
            (&two_hundred, 99, 198.0),
            (&two_hundred, 100, 200.0),
        ] {
            assert_eq!(percentile(samples, percent), expected, "p{percent} of {} samples", samples.len());
        }
        assert!(percentile(&[], 50).is_nan());
    }

    #[test]
    fn each_arm_gets_each_place_equally_often_and_follows_every_other() {
        let order = turns(&['a', 'b', 'c', 'd'], 40);
        for arm in ['a', 'b', 'c', 'd'] {
            assert!(order.chunks(4).all(|round| round.contains(&arm)));
            for place in 0..4 {
                assert_eq!(order.chunks(4).filter(|round| round[place] == arm).count(), 10);
            }
        }
        let pairs: HashSet<_> = order.windows(2).filter(|pair| pair[0] != pair[1]).collect();
        assert_eq!(pairs.len(), 4 * 3);
    }
}
