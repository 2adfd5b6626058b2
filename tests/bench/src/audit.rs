//! depgate's requests, as the API server's audit log has them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use depgate_testbed::OWN_USER;
use serde::Deserialize;
use serde_json::json;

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

pub struct AuditLog(PathBuf);

impl AuditLog {
    /// The log in `dir`.
    pub fn at(dir: &Path) -> Self {
        Self(dir.join("audit.log"))
    }

    /// Writes a policy that logs each of depgate's requests as it arrives, and gives the API server's flags.
    pub fn enable(&self) -> Result<[String; 2]> {
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["ResponseStarted", "ResponseComplete"],
            "rules": [{"level": "Metadata", "users": [OWN_USER]}],
        });
        let path = self.0.with_extension("json");
        fs::write(&path, policy.to_string())?;
        Ok([format!("--audit-policy-file={}", path.display()), format!("--audit-log-path={}", self.0.display())])
    }

    /// All requests so far, oldest first.
    pub fn requests(&self) -> Result<Vec<Request>> {
        let log = fs::read_to_string(&self.0)?;
        let whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        Ok(whole_lines.map(serde_json::from_str).collect::<Result<_, _>>()?)
    }
}
