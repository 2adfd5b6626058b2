//! The three forms of a plan.

use std::collections::BTreeSet;
use std::io::{self, Write};

use anyhow::anyhow;
use serde::Serialize;

use super::input::Input;
use crate::output;

#[derive(Clone, Copy, Eq, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// The groups, one object a line
    Text,
    /// {"groups": [["Kind/namespace/name", ...], ...]}, and "external" if there is any
    Json,
    /// The manifests, sorted
    Yaml,
}

#[derive(Serialize)]
struct Plan<'a> {
    groups: Vec<Vec<String>>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    external: &'a BTreeSet<String>,
}

pub fn plan(
    format: Format,
    input: &Input<'_>,
    groups: &[Vec<usize>],
    external: &BTreeSet<String>,
) -> anyhow::Result<()> {
    let named = || {
        let names = |group: &Vec<usize>| group.iter().map(|object| input.name(*object)).collect();
        Plan { groups: groups.iter().map(names).collect(), external }
    };
    match format {
        Format::Text => output::print(|out| write_text(out, &named())),
        Format::Json => output::print(|out| {
            serde_json::to_writer_pretty(&mut *out, &named())?;
            writeln!(out)
        }),
        Format::Yaml => {
            external.iter().for_each(|name| output::note(format_args!("external: {name}")));
            let documents = groups.iter().flatten().map(|object| document(input, *object));
            let documents: Vec<String> = documents.collect::<anyhow::Result<_>>()?;
            output::print(|out| documents.iter().try_for_each(|document| write!(out, "---\n{document}")))
        }
    }
}

fn document(input: &Input<'_>, object: usize) -> anyhow::Result<String> {
    let manifest = input.manifest(object);
    let mut options = serde_saphyr::SerializerOptions::default();
    // kubectl cannot read a block scalar that starts with a tab.
    options.prefer_block_scalars = false;
    serde_saphyr::to_string_with_options(&manifest.object, options)
        .map_err(|error| anyhow!("{}: cannot write YAML: {error}", manifest.place))
}

fn write_text(out: &mut dyn Write, plan: &Plan<'_>) -> io::Result<()> {
    if !plan.external.is_empty() {
        writeln!(out, "External, not in this plan:")?;
        plan.external.iter().try_for_each(|name| writeln!(out, "  {name}"))?;
    }
    for (number, group) in (1..).zip(&plan.groups) {
        writeln!(out, "Group {number}:")?;
        group.iter().try_for_each(|name| writeln!(out, "  {name}"))?;
    }
    Ok(())
}
