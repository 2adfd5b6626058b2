//! `depgate status`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use depgate_core::evaluate::overall_state;
use depgate_core::kube::object::{ObjectKey, text};
use depgate_core::spec::config::Config;
use depgate_core::state::record::Record;
use depgate_core::state::snapshot::{Index, Snapshot};
use depgate_core::state::verdict::State;
use depgate_core::text::plain;
use serde::Serialize;
use serde_json::Value;

use crate::manifests::{self, FileArgs};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: FileArgs,
    /// The form of the output
    #[arg(long, short, value_enum, value_name = "FORMAT", default_value = "table", ignore_case = true)]
    output: Format,
    /// The configuration file, for its readiness rules
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One line for each object
    Table,
    /// An array of {kind, namespace, name, state, reason}
    Json,
}

#[derive(Serialize)]
struct Row<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    state: State,
    reason: String,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let config = args.config.as_deref().map(manifests::read_config).transpose()?.unwrap_or_default();
    let mut records = Vec::new();
    args.files.read(|manifest| records.push(Arc::new(digest(&manifest.object, &config))), output::note)?;
    let snapshot = Snapshot { index: Index::new(&records), is_partial: true, ..Snapshot::default() };
    let rows: Vec<Row> = records.iter().map(|record| row(&snapshot, record)).collect();
    output::print(|out| match args.output {
        Format::Table => write_table(out, &rows),
        Format::Json => {
            serde_json::to_writer_pretty(&mut *out, &rows)?;
            writeln!(out)
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

fn digest(object: &Value, config: &Config) -> Record {
    let mut key = ObjectKey::of(object);
    if key.name.is_empty() {
        key.name = text(&object["metadata"]["generateName"]).into();
    }
    // With no CRD at hand, a custom kind is taken to declare a status.
    Record::new(key, object, config.readiness.assess(object, true))
}

fn row<'a>(snapshot: &Snapshot, record: &'a Record) -> Row<'a> {
    let (state, reason) = match overall_state(snapshot, record) {
        Ok(overall) => (overall.state, overall.reason),
        Err(blind) => (State::Waiting, blind.to_string()),
    };
    Row { kind: &record.key.kind.kind, namespace: &record.key.namespace, name: &record.key.name, state, reason }
}

fn write_table(out: &mut dyn Write, rows: &[Row]) -> io::Result<()> {
    let mut lines = vec![["KIND", "NAMESPACE", "NAME", "STATE", "REASON"].map(String::from)];
    lines.extend(rows.iter().map(|row| {
        let state = match row.state {
            State::Ready => "ready",
            State::Waiting => "waiting",
            State::Failed => "failed",
        };
        let namespace = if row.namespace.is_empty() { "-" } else { row.namespace };
        [plain(row.kind, 63), plain(namespace, 63), plain(row.name, 253), state.into(), plain(&row.reason, 1000)]
    }));
    output::table(out, &lines)
}
