//! Reads which objects belong to a Helm release from its stored revision, and keeps nothing else of it.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::labels::Selector;
use crate::object::{GroupKind, ObjectKey, well_known};
use crate::record::Record;
use crate::world::Query;

/// A Secret holds 1 MiB, and this bounds what it may unpack to.
const MAX_UNPACKED: u64 = 64 * 1024 * 1024;
const MAX_MEMBERS: usize = 5000;

/// One object of a release.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Member {
    /// The namespace is the manifest's or else the release's, whatever the kind's scope.
    pub key: ObjectKey,
    /// Whether it is a Job that removes itself once it has finished.
    pub expires: bool,
}

/// The Secrets in which Helm stores the revisions of a release.
pub fn revisions(namespace: &str, name: &str) -> Query {
    let selector = Selector::of(&[("owner", "helm"), ("name", name)]);
    Query::Matching { kind: well_known::SECRET, namespace: Some(namespace.into()), selector }
}

/// A revision's number.
pub fn revision_number(secret: &Record) -> u64 {
    secret.labels.get("version").and_then(|number| number.parse().ok()).unwrap_or_default()
}

#[derive(Deserialize)]
struct Revision {
    #[serde(default)]
    manifest: String,
    chart: Option<Chart>,
}

#[derive(Deserialize)]
struct Chart {
    files: Option<Vec<File>>,
}

#[derive(Deserialize)]
struct File {
    name: String,
    data: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Document {
    api_version: String,
    kind: String,
    metadata: Option<Metadata>,
    spec: Option<Spec>,
    items: Option<Vec<Document>>,
}

#[derive(Deserialize)]
struct Metadata {
    name: Option<String>,
    namespace: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    ttl_seconds_after_finished: Option<IgnoredAny>,
}

/// The members in a Secret's `data.release`: its manifest, and the CRDs of `crds/`, which the manifest omits.
///
/// Errors are fixed words, since a parser's own may quote the chart's values.
pub fn members(data: &str, namespace: &str) -> Result<Vec<Member>, &'static str> {
    let revision = unpack(data).ok_or("its Secret is not in Helm's format")?;
    let mut documents = parse(&revision.manifest)?;
    let is_crd_file = |file: &File| {
        file.name.starts_with("crds/")
            && [".yaml", ".yml", ".json"].iter().any(|end| file.name.to_lowercase().ends_with(end))
    };
    for file in revision.chart.and_then(|chart| chart.files).into_iter().flatten().filter(is_crd_file) {
        let yaml = STANDARD.decode(file.data.unwrap_or_default()).map_err(|_| "a file of its chart is damaged")?;
        documents.extend(parse(&String::from_utf8_lossy(&yaml))?);
    }
    let mut members = Vec::new();
    while let Some(Document { api_version, kind, metadata, spec, items }) = documents.pop() {
        documents.extend(items.filter(|_| kind.ends_with("List")).into_iter().flatten());
        let Some(Metadata { name: Some(name), namespace: own }) = metadata else { continue };
        let kind = GroupKind::from_api_version(&api_version, &kind);
        let expires = kind == well_known::JOB && spec.is_some_and(|spec| spec.ttl_seconds_after_finished.is_some());
        let namespace = own.as_deref().filter(|own| !own.is_empty()).unwrap_or(namespace);
        // These go into URLs, and a tenant can write the Secret by hand.
        if !crate::labels::is_namespace_name(namespace)
            || name.contains('/')
            || matches!(name.as_str(), "" | "." | "..")
        {
            return Err("its manifest has a name that no object can have");
        }
        members.push(Member { key: ObjectKey::new(kind, namespace, &name), expires });
    }
    members.sort_by(|left, right| left.key.cmp(&right.key));
    if members.len() > MAX_MEMBERS { Err("it has more than 5,000 objects") } else { Ok(members) }
}

/// Base64 for the API, then Helm's own base64, then gzip.
fn unpack(data: &str) -> Option<Revision> {
    let packed = STANDARD.decode(STANDARD.decode(data).ok()?).ok()?;
    let mut json = Vec::new();
    flate2::read::GzDecoder::new(&packed[..]).take(MAX_UNPACKED).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}

fn parse(yaml: &str) -> Result<Vec<Document>, &'static str> {
    // Charts often repeat a label, and Helm takes that.
    let options = serde_saphyr::options! {
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_documents: 4 * MAX_MEMBERS,
            max_events: 20_000_000,
            max_nodes: 10_000_000,
            max_depth: 200,
        },
    };
    serde_saphyr::from_multiple_with_options(yaml, options).map_err(|_| "its manifest is not readable as YAML")
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use serde_json::json;

    use super::*;

    fn packed(revision: serde_json::Value) -> String {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(revision.to_string().as_bytes()).unwrap();
        STANDARD.encode(STANDARD.encode(gzip.finish().unwrap()))
    }

    #[test]
    fn members_come_from_the_manifest_and_the_crds_folder() {
        let manifest = "---\n# Source: empty.yaml\n---\napiVersion: v1\nkind: List\nitems:\n\
            - {apiVersion: v1, kind: Service, metadata: {name: 007, namespace: other, labels: {a: b, a: c}}}\n\
            ---\napiVersion: batch/v1\nkind: Job\nmetadata:\n  name: j\n  name: j\n  namespace:\nspec: {ttlSecondsAfterFinished: 0}\n";
        let crd = STANDARD
            .encode("apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: a.b}");
        let files = json!([{"name": "crds/a.yaml", "data": crd}, {"name": "crds/README.md", "data": "Ojo="}]);
        let found = members(&packed(json!({"manifest": manifest, "chart": {"files": files}})), "own").unwrap();
        let found: Vec<_> = found.iter().map(|member| format!("{} {}", member.key, member.expires)).collect();
        assert_eq!(found, ["Service/other/007 false", "CustomResourceDefinition/own/a.b false", "Job/own/j true"]);
    }

    #[test]
    fn a_damaged_revision_gives_fixed_words() {
        let with_manifest = |manifest: &str| members(&packed(json!({"manifest": manifest})), "own");
        assert_eq!(members("c2VjcmV0", "own"), Err("its Secret is not in Helm's format"));
        assert_eq!(with_manifest("password: [hunter2"), Err("its manifest is not readable as YAML"));
        assert!(with_manifest("metadata: {name: x, namespace: a/../b}").unwrap_err().contains("no object can have"));
    }
}
