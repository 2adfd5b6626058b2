//! Reads the `stand-in` ConfigMap.

use std::collections::BTreeMap;
use std::iter;

/// What the stand-in node can make of a pod.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PodState {
    /// Held back by its gate; never an instruction.
    Initializing,
    Running,
    Ready,
    Succeeded,
    Failed,
}

/// The state that `instructions` give to a pod, or what is wrong with its entry. The key `db_2` is for the image `db:2`.
pub(super) fn state_of(
    pod_name: &str,
    image: &str,
    instructions: &BTreeMap<String, String>,
) -> Result<PodState, String> {
    let longest_first = iter::successors(Some(pod_name), |name| Some(name.rsplit_once('-')?.0));
    let by_name = || longest_first.chain(["default"]).find_map(|key| instructions.get(key));
    let value = instructions.get(&image.replace(':', "_")).or_else(by_name);
    match value.map_or("ready", |value| value.trim()) {
        "running" => Ok(PodState::Running),
        "ready" => Ok(PodState::Ready),
        "succeeded" => Ok(PodState::Succeeded),
        "failed" => Ok(PodState::Failed),
        other => Err(format!("left as it is: {other:?} is not running, ready, succeeded or failed")),
    }
}

#[cfg(test)]
mod tests {
    use super::PodState::*;
    use super::*;

    #[test]
    fn the_longest_key_that_ends_at_a_dash_wins() {
        let instructions = [("db", "running"), ("db-backup", "succeeded"), ("default", "failed"), ("web", "up")];
        let instructions = instructions.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        for (pod, expected) in [("db", Running), ("db-5f6-x", Running), ("db-backup-x", Succeeded), ("dbx", Failed)] {
            assert_eq!(state_of(pod, "app:1", &instructions), Ok(expected), "{pod}");
        }
        assert!(state_of("web-0", "app:1", &instructions).unwrap_err().contains(r#""up" is not"#));
        assert_eq!(state_of("db", "app:1", &BTreeMap::new()), Ok(Ready));
        assert_eq!(state_of("db", "app:2", &[("app_2".into(), "failed".into())].into()), Ok(Failed));
    }
}
