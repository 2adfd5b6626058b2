//! Helmfile: `needs`. A release gets `depgate annotate` as its post-renderer, with `helm/NAME` for each that it needs.

use depgate_core::kube::labels::is_dns_name;
use depgate_core::kube::object::text;
use depgate_core::text::quoted;
use serde_json::{Value, json};

use super::work::{Work, nested};

/// The kinds that are parked. Anything else would be held, and with it the whole install.
const KINDS: &str = "--kind=deploy,sts,ds,job,cronjob,pod";

/// One release, or only the name of one that is in another file.
#[derive(Clone, Copy, PartialEq)]
struct Release<'a> {
    context: &'a str,
    namespace: &'a str,
    name: &'a str,
    fields: &'a Value,
}

pub fn convert(work: &mut Work<'_>, helm_version: u8) {
    let states: Vec<_> = work.documents.iter().cloned().enumerate().filter(|(_, it)| !it.is_object).collect();
    for (index, state) in states.iter().filter(|(_, state)| state.value["releases"].is_array()) {
        // The documents of one file are layers of one state.
        let layers = || states.iter().filter(|(_, other)| other.file == state.file).map(|(_, other)| other.value);
        let setting = |pointer: &str| {
            layers().filter_map(|layer| layer.pointer(pointer)?.as_str()).next_back().unwrap_or_default()
        };
        let releases = |layer| list(layer, "releases").map(|fields| Release::of(fields, setting("/namespace")));
        let all: Vec<Release<'_>> = layers().flat_map(releases).collect();
        for (number, release) in releases(state.value).enumerate().filter(|(_, it)| it.needs().next().is_some()) {
            let path = ["releases", &number.to_string()];
            let outcome = arguments(release, &all, helm_version).and_then(|arguments| {
                let own = text(&release.fields["postRenderer"]);
                let has_all = arguments.iter().all(|it| list(release.fields, "postRendererArgs").any(|own| own == it));
                if own == "depgate" && has_all {
                    Ok(())
                } else if !own.is_empty() || !setting("/helmDefaults/postRenderer").is_empty() {
                    Err(format!(
                        "{} has a post-renderer already; add `{}` to it",
                        quoted(release.name),
                        arguments.join(" ")
                    ))
                } else {
                    work.add(*index, nested(&path, json!({"postRenderer": "depgate", "postRendererArgs": arguments})))
                }
            });
            release.needs().for_each(|_| _ = work.count(*index, outcome.clone()));
            if outcome.is_ok() {
                work.replace(*index, &[path[0], path[1], "needs"]);
            }
        }
    }
}

/// A release with no workload waits for nothing, so each entry is given to all that come after, however far.
fn arguments(release: Release<'_>, all: &[Release<'_>], helm_version: u8) -> Result<Vec<String>, String> {
    let (mut found, mut next) = (vec![release], 0);
    while let Some(from) = found.get(next).copied() {
        for needed in from.needs().map(|need| from.resolve(need, all)) {
            if !found.contains(&needed) {
                found.push(needed);
            }
        }
        next += 1;
    }
    let entry = |Release { context, namespace, name, fields }: &Release<'_>| {
        let optional = if fields["condition"].is_null() && !fields["installed"].is_string() { "" } else { " optional" };
        match () {
            _ if *context != release.context => Err(format!("{} is in another cluster", quoted(name))),
            _ if is_dns_name(name) && is_dns_name(namespace) => Ok(format!("helm/{namespace}/{name}{optional}")),
            _ if is_dns_name(name) && *namespace == release.namespace => Ok(format!("helm/{name}{optional}")),
            _ => Err(format!("the name or the namespace of the release {} is not written out", quoted(name))),
        }
    };
    let entries =
        found[1..].iter().filter(|it| it.fields["installed"] != false).map(entry).collect::<Result<Vec<_>, _>>()?;
    if entries.is_empty() {
        return Err(format!("{} needs only releases that are not installed", quoted(release.name)));
    }
    // Helm 4 calls a plugin, which names the subcommand itself.
    Ok((helm_version == 3).then(|| "annotate".into()).into_iter().chain(entries).chain([KINDS.into()]).collect())
}

impl<'a> Release<'a> {
    fn of(fields: &'a Value, default_namespace: &'a str) -> Self {
        let namespace = fields["namespace"].as_str().unwrap_or(default_namespace);
        Self { context: text(&fields["kubeContext"]), namespace, name: text(&fields["name"]), fields }
    }

    fn needs(self) -> impl Iterator<Item = &'a str> {
        list(self.fields, "needs").map(text)
    }

    /// What `[[CONTEXT/]NAMESPACE/]NAME` means in its `needs`.
    fn resolve(self, need: &'a str, all: &[Self]) -> Self {
        let mut parts = need.trim().rsplitn(3, '/');
        let (name, namespace, context) =
            (parts.next().unwrap_or_default(), parts.next(), parts.next().unwrap_or(self.context));
        let named = Self { context, namespace: namespace.unwrap_or(self.namespace), name, fields: &Value::Null };
        let mut candidates = all.iter().copied().filter(|it| it.name == name);
        let exact = candidates
            .clone()
            .find(|it| it.namespace == named.namespace && (it.context == context || it.context.is_empty()));
        exact.or_else(|| candidates.next().filter(|_| namespace.is_none())).unwrap_or(named)
    }
}

fn list<'a>(value: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value[key].as_array().into_iter().flatten()
}
