//! The apply that has sent a parked version. Its JSON is a part of `depends-on/parked-by`, a stored format.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::kube::object::{GroupKind, ObjectKey};

#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default)]
pub struct Sent {
    pub manager: SmolStr,
    /// A hash of that field manager and the user.
    pub writer: SmolStr,
    pub at: Timestamp,
    /// What the same applier has written from this second on is a part of this apply.
    pub from: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<Release>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sync: Option<Syncing>,
    /// The syncers and writers that are held at a write which waits for this object, so that it cannot wait for them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub blocks: BTreeSet<String>,
    /// By the workload that it is a version of.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub awaited: BTreeMap<String, Awaited>,
}

/// One revision of a Helm release.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    pub storage_namespace: SmolStr,
    pub name: SmolStr,
    pub number: u64,
}

/// One sync of a Kustomization, HelmRelease or Application.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Syncing {
    #[serde(flatten)]
    pub kind: GroupKind,
    pub namespace: SmolStr,
    pub name: SmolStr,
    pub revision: SmolStr,
    /// A syncer that was failing before this second has nothing to do with that revision.
    pub since: i64,
    /// Under Argo CD, the wave of the parked object.
    pub wave: i32,
}

impl Syncing {
    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(self.kind.clone(), &self.namespace, &self.name)
    }
}

/// The version of a dependency whose rollout is waited for.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default)]
pub struct Awaited {
    pub version: String,
    /// The version that served while that one was parked, if it was.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub before: String,
    /// The revision that the dependent's own applier was at. A later one decides anew.
    #[serde(skip_serializing_if = "SmolStr::is_empty")]
    pub during: SmolStr,
}
