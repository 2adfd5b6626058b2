//! What a record does not keep of its object. Only the answer is kept, and only for an object that is asked about.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use smol_str::SmolStr;

use crate::kube::content::Leaves;
use crate::kube::json_path::JsonPath;
use crate::kube::object::{GroupKind, items, second_of, text};
use crate::parking::version::{template_of, version_of};

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Question {
    /// Whether something is at this path and, if a value is given, all of it has that value.
    HasAt(JsonPath, Option<SmolStr>),
    /// Whether a Secret or ConfigMap has this key, and not empty.
    HasKey(SmolStr),
    /// The second since 1970 by which its latest change was made. Null if it does not tell.
    LastChange,
    PodSelector,
    Template,
    /// Each of these three gives the resource version that was read, and the type of its name.
    Writes,
    Version,
    Leaves,
    /// Of the Lease of the shared waits: the time of the one with this key.
    LastWrite(SmolStr),
}

/// When an object was written, in seconds since 1970.
#[derive(Default, Deserialize, Serialize)]
pub struct Writes {
    pub created: i64,
    pub generate_name: SmolStr,
    /// The latest write of each field manager, to any but a subresource.
    pub by: BTreeMap<SmolStr, i64>,
    pub status: i64,
}

impl Writes {
    pub fn of(object: &Value) -> Self {
        let metadata = &object["metadata"];
        let (created, generate_name) = (second_of(&metadata["creationTimestamp"]), text(&metadata["generateName"]));
        let mut writes = Self { created, generate_name: generate_name.into(), ..Self::default() };
        for write in items(&metadata["managedFields"]) {
            let latest = match text(&write["subresource"]) {
                "" => writes.by.entry(text(&write["manager"]).into()).or_default(),
                "status" => &mut writes.status,
                _ => continue,
            };
            *latest = second_of(&write["time"]).max(*latest);
        }
        writes
    }

    pub fn latest(&self, is_meant: impl Fn(&str) -> bool) -> Option<i64> {
        self.by.iter().filter(|(manager, _)| is_meant(manager)).map(|(_, second)| *second).max()
    }
}

/// The version of a workload.
#[derive(Deserialize, Serialize)]
pub struct Version {
    pub hash: String,
    pub selector: Value,
    /// Whether pods of an earlier version may still run.
    pub has_old_pods: bool,
}

impl Version {
    fn of(workload: &Value) -> Self {
        let (status, count) = (&workload["status"], |key: &str| workload["status"][key].as_u64().unwrap_or(0));
        let all = count("replicas").max(count("currentNumberScheduled"));
        let is_unseen = status["observedGeneration"].as_u64() < workload["metadata"]["generation"].as_u64();
        Self {
            hash: version_of(GroupKind::of(workload).version_in(workload)),
            selector: workload["spec"]["selector"].clone(),
            has_old_pods: all > 0 && (is_unseen || count("updatedReplicas").max(count("updatedNumberScheduled")) < all),
        }
    }
}

impl Question {
    /// Whether an asker has to hear of each new version of the object.
    pub fn follows_content(&self) -> bool {
        matches!(self, Self::HasAt(..) | Self::HasKey(_) | Self::Writes | Self::Version | Self::Leaves)
    }

    pub fn needs_only_metadata(&self) -> bool {
        matches!(self, Self::LastChange | Self::Writes | Self::LastWrite(_))
    }

    /// No answer holds a value of a Secret.
    pub fn answer(&self, object: &Value) -> Value {
        match self {
            Self::HasAt(path, wanted) => {
                let found = path.find(object);
                let fits = |value: &&Value| match (wanted, value) {
                    (None, value) => !value.is_null(),
                    (Some(wanted), Value::String(own)) => own.trim() == wanted,
                    (Some(wanted), Value::Number(_) | Value::Bool(_)) => value.to_string().as_str() == wanted,
                    (Some(_), _) => false,
                };
                (!found.is_empty() && found.iter().all(fits)).into()
            }
            Self::HasKey(key) => ["data", "binaryData"].iter().any(|map| !text(&object[map][&**key]).is_empty()).into(),
            Self::LastChange => {
                let writers = object["metadata"]["managedFields"].as_array().into_iter().flatten();
                let times = writers.filter_map(|writer| text(&writer["time"]).parse::<Timestamp>().ok());
                // The API server drops the fraction of a second.
                times.max().map(|time| time.as_second() + 1).into()
            }
            Self::Writes => json!([object["metadata"]["resourceVersion"], Writes::of(object)]),
            Self::Version => json!([object["metadata"]["resourceVersion"], Version::of(object)]),
            Self::Leaves => json!([object["metadata"]["resourceVersion"], Leaves::of(object)]),
            Self::LastWrite(key) => {
                let wait = serde_json::from_str::<Value>(text(&object["metadata"]["annotations"][&**key]));
                wait.unwrap_or_default()["seen"].clone()
            }
            Self::Template => template_of(object).clone(),
            Self::PodSelector => object["spec"]["selector"]["matchLabels"].clone(),
        }
    }
}
