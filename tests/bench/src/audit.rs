//! Requests, as the API server's audit log has them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use depgate_testbed::OWN_USER;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// What a log holds.
#[derive(Clone, Copy)]
pub enum Audit {
    /// Each of depgate's requests, as it arrives.
    Requests,
    /// Anyone's writes of Events and of what a workload's controller makes, with their answers.
    Writes,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub verb: String,
    #[serde(rename = "requestURI")]
    pub uri: String,
    object_ref: Option<ObjectRef>,
}

#[derive(Deserialize)]
struct ObjectRef {
    resource: String,
}

impl Request {
    /// The resource, or the path of a request that has none.
    pub fn resource(&self) -> &str {
        self.object_ref.as_ref().map_or(&self.uri, |object| &object.resource)
    }
}

/// An entry of [`Audit::Writes`].
#[derive(Deserialize)]
pub struct Write(Value);

impl Write {
    pub fn is_stored_event(&self) -> bool {
        let code = self.0["responseStatus"]["code"].as_u64();
        self.0["objectRef"]["resource"] == "events" && code.is_some_and(|code| code < 300)
    }

    pub fn is_refused_as_parked(&self) -> bool {
        let mut messages =
            ["responseStatus", "responseObject"].into_iter().filter_map(|part| self.0[part]["message"].as_str());
        !self.is_stored_event() && messages.any(|message| message.contains("that depgate has parked"))
    }

    /// Whether the object, or the one that the Event tells of, is this workload or is named after it.
    pub fn is_about(&self, workload: &str) -> bool {
        // The request of a patch does not say what its Event is about, and a refusal's answer has no object.
        let places = [
            "/responseObject/involvedObject/name",
            "/responseObject/regarding/name",
            "/requestObject/involvedObject/name",
            "/requestObject/regarding/name",
            "/requestObject/metadata/name",
            "/requestObject/metadata/generateName",
            "/objectRef/name",
        ];
        let name = places.into_iter().find_map(|place| self.0.pointer(place)?.as_str());
        let rest = name.and_then(|name| name.strip_prefix(workload));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', '.']))
    }
}

pub struct AuditLog(PathBuf);

impl AuditLog {
    /// The log in `dir`.
    pub fn at(dir: &Path) -> Self {
        Self(dir.join("audit.log"))
    }

    /// Writes the policy, and gives the API server's flags.
    pub fn enable(&self, audit: Audit) -> Result<[String; 2]> {
        let (omitted, rules) = match audit {
            Audit::Requests => {
                (["ResponseStarted", "ResponseComplete"], json!([{"level": "Metadata", "users": [OWN_USER]}]))
            }
            Audit::Writes => {
                let events = ["", "events.k8s.io"].map(|group| json!({"group": group, "resources": ["events"]}));
                let made = json!([
                    {"group": "", "resources": ["pods"]},
                    {"group": "apps", "resources": ["replicasets", "controllerrevisions"]},
                ]);
                let rules = json!([
                    {"level": "RequestResponse", "verbs": ["create", "patch", "update"], "resources": events},
                    {"level": "RequestResponse", "verbs": ["create", "update"], "resources": made},
                ]);
                (["RequestReceived", "ResponseStarted"], rules)
            }
        };
        let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": omitted, "rules": rules});
        let path = self.0.with_extension("json");
        fs::write(&path, policy.to_string())?;
        Ok([format!("--audit-policy-file={}", path.display()), format!("--audit-log-path={}", self.0.display())])
    }

    /// All requests so far, oldest first.
    pub fn requests(&self) -> Result<Vec<Request>> {
        self.entries()
    }

    /// All writes so far, oldest first.
    pub fn writes(&self) -> Result<Vec<Write>> {
        self.entries()
    }

    fn entries<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let log = fs::read_to_string(&self.0)?;
        let whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        Ok(whole_lines.map(serde_json::from_str).collect::<Result<_, _>>()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_create_and_the_event_that_quotes_it_are_each_counted_once_for_their_workload() {
        let message = "denied the request: this is of a version that depgate has parked";
        let create = Write(json!({
            "objectRef": {"resource": "replicasets", "name": "web-5f6"},
            "responseStatus": {"code": 403, "message": message},
        }));
        let event = Write(json!({
            "objectRef": {"resource": "events", "name": "depgate-x"},
            "responseStatus": {"code": 200},
            "responseObject": {"involvedObject": {"name": "web"}, "message": message},
        }));
        assert!(create.is_refused_as_parked() && !create.is_stored_event());
        assert!(event.is_stored_event() && !event.is_refused_as_parked());
        for write in [create, event] {
            assert!(write.is_about("web") && !write.is_about("we") && !write.is_about("depgate"));
        }
    }
}
