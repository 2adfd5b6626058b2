//! Shares the objects and the faults of a run out among its waves.

use std::time::Duration;

use crate::faults::Fault;
use crate::plan::Wave;
use crate::settings::Settings;

/// The wave of the upgrade has one object in this many, so that nearly all are left for today's release.
const UPGRADE_SHARE: usize = 20;
/// It has this many at least, unless that is more than half.
const UPGRADE_OBJECTS: usize = 90;
const UPGRADE_FAULTS: usize = 2;

/// What happens during one slice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    Nothing,
    Fault(Fault),
    /// The replicas are replaced by those of today's release.
    Upgrade,
}

impl Event {
    pub fn usual_length(self) -> Duration {
        match self {
            Self::Nothing => Duration::from_secs(2),
            Self::Fault(fault) => fault.usual_length(),
            Self::Upgrade => Duration::from_secs(6),
        }
    }
}

/// One wave's share.
pub struct Round {
    pub wave: Wave,
    pub objects: usize,
    pub events: Vec<Event>,
}

pub fn schedule(settings: &Settings, faults: &[Fault]) -> Vec<Round> {
    let (mut rounds, mut objects, mut faults) = (Vec::new(), settings.objects, faults.to_vec());
    if settings.previous.is_some() {
        let first: Vec<_> = faults.drain(..UPGRADE_FAULTS.min(faults.len())).map(Event::Fault).collect();
        let events = [Event::Upgrade].into_iter().chain(first);
        let share = (objects / UPGRADE_SHARE).max(UPGRADE_OBJECTS).min(objects / 2).min(settings.wave);
        rounds.push(Round::new(Wave { number: 0, meets_previous: true }, share, events));
        objects -= share;
    }
    let waves = objects.div_ceil(settings.wave);
    for index in 0..waves {
        let share = |total: usize| total * index / waves..total * (index + 1) / waves;
        let events = faults[share(faults.len())].iter().copied().map(Event::Fault);
        rounds.push(Round::new(Wave { number: rounds.len(), meets_previous: false }, share(objects).len(), events));
    }
    rounds
}

impl Round {
    /// The first slice has no event, so that there is something to disturb. Nor has the last, so that nothing but its
    /// own writes can set off its releases.
    fn new(wave: Wave, objects: usize, events: impl Iterator<Item = Event>) -> Self {
        Self { wave, objects, events: [Event::Nothing].into_iter().chain(events).chain([Event::Nothing]).collect() }
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches, ValueEnum};
    use fastrand::Rng;

    use super::*;
    use crate::faults::deal;

    #[test]
    fn each_object_and_each_fault_goes_to_one_wave() {
        for (flags, waves) in [(&["chaos"][..], 5), (&["chaos", "--previous=old"], 6)] {
            let matches = Settings::augment_args(Command::new("chaos")).get_matches_from(flags);
            let faults = deal(&mut Rng::with_seed(1), Fault::value_variants(), 100);
            let rounds = schedule(&Settings::from_arg_matches(&matches).unwrap(), &faults);
            assert_eq!((rounds.len(), rounds.iter().map(|round| round.objects).sum()), (waves, 10_000));
            let events = rounds.iter().flat_map(|round| &round.events);
            assert_eq!(events.filter(|event| matches!(event, Event::Fault(_))).count(), 100);
        }
    }
}
