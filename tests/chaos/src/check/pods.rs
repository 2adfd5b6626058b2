//! The pods that a workload has had.

use super::history::{Change, History};
use super::state::State;
use crate::model::{Key, Revision};

/// One pod. Those of a StatefulSet share their names.
pub struct Pod<'a> {
    pub key: &'a Key,
    pub template: usize,
    pub made: Revision,
    /// From when nothing kept it from running.
    pub ungated: Option<Revision>,
    /// When it was told to stop.
    pub lost: Option<Revision>,
}

pub fn pods_of<'a>(history: &'a History, workload: &Key) -> Vec<Pod<'a>> {
    let pod = |key, life: &[Change]| {
        let when = |test: fn(Option<State>) -> bool| life.iter().find(|(_, state)| test(*state)).map(|(at, _)| *at);
        Some(Pod {
            key,
            template: life[0].1?.template,
            made: life[0].0,
            ungated: when(|state| state.is_some_and(|state| !state.is_gated)),
            lost: when(|state| state.is_none_or(|state| state.is_terminating)),
        })
    };
    let lives =
        |key| history.changes(key).split_inclusive(|(_, state)| state.is_none()).filter_map(move |it| pod(key, it));
    history.pods_of(workload).flat_map(lives).collect()
}
