//! The kubelet's known faults with a sidecar that has a startup probe, as the gate has.

use serde_json::Value;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Fault {
    /// Fixed by kubernetes/kubernetes pull request 133072.
    StopsProbing,
    /// Fixed by kubernetes/kubernetes pull request 137146.
    StopsRestarting,
}

impl Fault {
    /// That of a kubelet whose version is as in `v1.35.2-eks-113cf36`.
    pub fn of(version: &str) -> Option<Self> {
        let mut numbers = version.strip_prefix("v1.")?.split(['.', '-', '+']).map(str::parse::<u32>);
        match (numbers.next()?.ok()?, numbers.next()?.ok()?) {
            (..33, _) | (33, ..6) | (34, ..2) => Some(Self::StopsProbing),
            (35, ..4) => Some(Self::StopsRestarting),
            _ => None,
        }
    }

    /// Whether it can happen to a pod that has a gate, or to the next one like it.
    pub fn can_strike(self, pod: &Value) -> bool {
        let never_restarts = pod["spec"]["restartPolicy"] == "Never";
        match self {
            Self::StopsProbing => never_restarts,
            Self::StopsRestarting => !never_restarts,
        }
    }

    pub fn effect(self) -> &'static str {
        match self {
            Self::StopsProbing => "a pod with `restartPolicy: Never` does not start if its gate exits while it waits",
            Self::StopsRestarting => {
                "after the kubelet restarts, a crashed container beside a gate is not started again"
            }
        }
    }

    pub fn fixed_in(self) -> &'static str {
        match self {
            Self::StopsProbing => "1.33.6, 1.34.2, 1.35.4",
            Self::StopsRestarting => "1.35.4",
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Fault::{self, *};

    #[test]
    fn a_version_has_a_fault_until_its_patch_release() {
        for (version, expected) in [
            ("v1.30.14", Some(StopsProbing)),
            ("v1.33.5-gke.1080000", Some(StopsProbing)),
            ("v1.33.6", None),
            ("v1.34.1+k3s1", Some(StopsProbing)),
            ("v1.34.2", None),
            ("v1.35.3-eks-113cf36", Some(StopsRestarting)),
            ("v1.35.4", None),
            ("v1.36.0", None),
            ("", None),
        ] {
            assert_eq!(Fault::of(version), expected, "{version}");
        }
    }

    #[test]
    fn each_fault_strikes_its_own_pods() {
        for (policy, expected) in [("Never", [true, false]), ("Always", [false, true]), ("OnFailure", [false, true])] {
            let pod = json!({"spec": {"restartPolicy": policy}});
            assert_eq!([StopsProbing, StopsRestarting].map(|it| it.can_strike(&pod)), expected, "{pod}");
        }
    }
}
