//! `depgate annotate`.

use std::process::ExitCode;

use anyhow::{Context, anyhow, bail, ensure};
use depgate_core::graph::edges;
use depgate_core::kube::catalog::{Catalog, Resolution};
use depgate_core::kube::labels::{Labels, Selector};
use depgate_core::kube::object::{GroupKind, ObjectKey, annotation, pod_template, text, well_known};
use depgate_core::spec::annotations::Annotations;
use depgate_core::spec::config::Config;
use depgate_core::spec::depends_on::DependsOn;
use depgate_core::spec::grammar::{self, Entry};
use depgate_core::spec::keys;
use depgate_core::text::{plain, quoted};
use serde_json::{Value, json};

use crate::manifests::{Input, NewValues, Source};
use crate::offline::Offline;
use crate::output;

/// Stands for the namespace of objects that name none, if `-n` is not given. No entry can name it.
const UNKNOWN_NAMESPACE: &str = "-";

#[derive(clap::Args)]
pub struct Args {
    /// What the objects wait for, as in the annotation: deployment/db, 'job/migrate for=succeeded'
    #[arg(value_name = "ENTRY", required = true)]
    entries: Vec<String>,
    /// Only objects of these kinds, spelled as for kubectl; repeatable or comma-separated
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',')]
    kinds: Vec<String>,
    /// Only objects with these labels
    #[arg(long, short = 'l', value_parser = Selector::parse)]
    selector: Option<Selector>,
    /// Sets depends-on/mode
    #[arg(long)]
    mode: Option<String>,
    /// Sets depends-on/when: any of create, update, delete and sync, comma-separated
    #[arg(long)]
    when: Option<String>,
    /// Where objects that name no namespace will go, to tell whether an entry names the object itself
    #[arg(long, short)]
    namespace: Option<String>,
}

/// Prints nothing unless every chosen object could be annotated.
pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (entries, settings) = (args.entries()?, args.settings()?);
    let input = Input::File("-".into());
    let source = Source::of(input.text()?, &input.name())?;
    let namespace = args.namespace.as_deref().unwrap_or(UNKNOWN_NAMESPACE);
    let Offline { world, records } = Offline::new(&source.manifests, namespace, Config::default());
    let (kinds, edges) = (args.kinds(&world.catalog)?, edges::Source::of_plan(&world, &records));

    let (mut changes, mut is_any_chosen) = (Vec::new(), false);
    for (manifest, record) in source.manifests.iter().zip(&records) {
        let (object, kind) = (&manifest.object, &record.key.kind);
        let is_chosen = (args.kinds.is_empty() || kinds.contains(kind))
            && args.selector.as_ref().is_none_or(|selector| selector.matches(&record.labels));
        let pod = if *kind == well_known::POD { object } else { pod_template(kind, object) };
        let pod_labels = Labels::from_json(&pod["metadata"]["labels"]);
        is_any_chosen |= is_chosen;
        let (own, others): (Vec<&Entry>, _) =
            entries.iter().filter(|_| is_chosen).partition(|entry| edges.leads_back(record, &pod_labels, entry));
        for entry in own {
            let (key, entry) = (plain(&ObjectKey::of(object).to_string(), 400), quoted(&entry.to_string()));
            output::note(format_args!("{key} does not get {entry}: it would wait for itself"));
        }
        changes.push(change(kind, object, &others, &settings, "\n").with_context(|| manifest.place.to_string())?);
    }
    if !is_any_chosen && !source.manifests.is_empty() {
        output::note("no object is chosen, so nothing will wait; check --kind and -l");
    }
    let text = source.annotated(&changes)?;
    output::print(|out| out.write_all(text.as_bytes()))?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn entries(&self) -> anyhow::Result<Vec<Entry>> {
        let entries = grammar::parse(&self.entries.join("\n"))?;
        ensure!(!entries.is_empty(), "no entry is given; name what to wait for, as in `deployment/db`");
        Ok(entries)
    }

    fn settings(&self) -> anyhow::Result<NewValues> {
        let given = [(keys::MODE, &self.mode), (keys::WHEN, &self.when)].into_iter();
        let settings: NewValues =
            given.filter_map(|(key, value)| Some((key.to_owned(), value.as_deref()?.trim().into()))).collect();
        DependsOn::of(&json!({"metadata": {"annotations": settings}}))?;
        Ok(settings)
    }

    /// A kind that the input lacks is no error: one command line serves many charts.
    fn kinds(&self, catalog: &Catalog) -> anyhow::Result<Vec<GroupKind>> {
        let mut kinds = Vec::new();
        for spelling in self.kinds.iter().map(|spelling| spelling.trim().to_ascii_lowercase()) {
            match catalog.resolve(&spelling) {
                Resolution::Found(kind) => kinds.push(kind.id.clone()),
                Resolution::Ambiguous(full) => {
                    let full = plain(&full.join("` or `"), 1000);
                    bail!("--kind {} names several kinds; write `{full}`", quoted(&spelling));
                }
                Resolution::Unknown => {
                    if let Some(near) = catalog.nearest(&spelling) {
                        let (typed, near) = (quoted(&spelling), quoted(&catalog.spelling(&near.id)));
                        output::note(format_args!("--kind {typed} matches nothing; did you mean {near}?"));
                    }
                }
            }
        }
        Ok(kinds)
    }
}

/// The annotations that have to change. The entries that are there stay as typed.
pub fn change(
    kind: &GroupKind,
    object: &Value,
    entries: &[&Entry],
    settings: &NewValues,
    separator: &str,
) -> anyhow::Result<NewValues> {
    if entries.is_empty() {
        return Ok(NewValues::new());
    }
    let annotations = &object["metadata"]["annotations"];
    ensure!(annotations.is_object() || annotations.is_null(), "metadata.annotations is not a map; write `key: value`");
    let old = &annotations[keys::DEPENDS_ON];
    ensure!(old.is_string() || old.is_null(), "depends-on is not a string; write `depends-on: |` and an entry a line");

    let mut change = settings.clone();
    change.retain(|key, value| annotation(object, key) != value.as_str());
    let (mut present, mut value) = (grammar::parse(text(old))?, text(old).trim_end().to_owned());
    for &entry in entries {
        if !present.contains(entry) {
            present.push(entry.clone());
            value = if value.is_empty() { entry.to_string() } else { format!("{value}{separator}{entry}") };
            change.insert(keys::DEPENDS_ON.into(), value.as_str().into());
        }
    }
    let mut annotated = json!({"metadata": {"annotations": annotations}});
    change.iter().for_each(|(key, value)| annotated["metadata"]["annotations"][key] = value.clone());
    Annotations::read(kind, &annotated).map_err(|error| anyhow!("with the new entries, {error}"))?;
    Ok(change)
}
