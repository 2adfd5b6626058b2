//! Fails if the files of a crate import each other in a circle, or a layer imports a later one.
//!
//! Usage: `depgate-layers SOURCE_FOLDER LAYER…`, the lowest layer first. Tests are left out.

mod imports;

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use self::imports::{File, Name};

const LEFT_OUT: [&str; 2] = ["tests", "testing"];

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (folder, layers) = arguments.split_first().ok_or("usage: depgate-layers SOURCE_FOLDER LAYER…")?;
    let faults = faults(&read(Path::new(folder))?, layers);
    faults.iter().for_each(|fault| eprintln!("{folder}: {fault}"));
    Ok(if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read(folder: &Path) -> Result<BTreeMap<Name, File>, Box<dyn Error>> {
    let mut files = BTreeMap::new();
    for entry in walkdir::WalkDir::new(folder) {
        let path = entry?.into_path();
        let Some(stem) = path.strip_prefix(folder)?.to_str().and_then(|path| path.strip_suffix(".rs")) else {
            continue;
        };
        let module: Name = stem.split('/').filter(|part| !["mod", "lib"].contains(part)).map(Into::into).collect();
        if !module.iter().any(|part| LEFT_OUT.contains(&part.as_str())) {
            files.insert(module.clone(), File::parse(module, &std::fs::read_to_string(&path)?)?);
        }
    }
    Ok(files)
}

fn faults(files: &BTreeMap<Name, File>, layers: &[String]) -> Vec<String> {
    let edges = imports::edges(files);
    let rank = |module: &Name| module.first().map_or(Some(layers.len()), |top| layers.iter().position(|it| it == top));
    let unlisted = files.keys().filter(|module| module.len() == 1 && rank(module).is_none());
    let unlisted = unlisted.map(|module| format!("{} is in no layer; add it to the Makefile", module[0]));
    let upward = edges.iter().filter(|(from, to)| rank(from) < rank(to));
    let upward = upward.map(|(from, to)| format!("{} imports {}, of a later layer", from.join("::"), to.join("::")));
    let circles = kosaraju_scc(&DiGraphMap::<_, ()>::from_edges(&edges)).into_iter().filter(|circle| circle.len() > 1);
    let circles = circles.map(|mut circle| {
        circle.sort();
        format!("a circle of imports: {}", circle.iter().map(|module| module.join("::")).collect::<Vec<_>>().join(", "))
    });
    unlisted.chain(upward).chain(circles).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn circles_and_upward_imports_are_found_however_they_are_written() {
        let circle = "a circle of imports: low::a, low::b";
        let upward = "low::a imports high, of a later layer";
        for (source, expected) in [
            ("use crate::low::{self}; pub(super) struct A;", ""),
            ("#[cfg(test)] mod tests { use crate::high::H; }", ""),
            ("use super::b::B;", circle),
            ("use crate::low::Renamed;", circle),
            ("use crate::low; fn f() -> low::b::B {}", circle),
            ("fn f() { crate::high::run() }", upward),
            ("use crate::high::*;", upward),
        ] {
            let files = [
                ("", "mod low; mod high;"),
                ("high", "use std::fmt;"),
                ("low", "pub use self::b::B as Renamed;"),
                ("low a", source),
                ("low b", "use super::a::A;"),
            ];
            let parse = |(module, source): (&str, &str)| {
                let module: Name = module.split_whitespace().map(Into::into).collect();
                (module.clone(), File::parse(module, source).unwrap())
            };
            assert_eq!(faults(&files.map(parse).into(), &["low".into(), "high".into()]).concat(), expected, "{source}");
        }
    }
}
