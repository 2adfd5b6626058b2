//! Today's build against what earlier format versions left in a cluster. Each folder of `fixtures` has a README.

mod chart;
mod load;
mod migration;
mod output;
mod rolling;
mod upgrade;

use std::path::PathBuf;

use depgate_e2e::deploy::in_repository;
use serde_json::Value;

fn path(name: &str) -> PathBuf {
    in_repository("tests/e2e/fixtures/v1").join(name)
}

fn text(name: &str) -> String {
    std::fs::read_to_string(path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn json(name: &str) -> Value {
    serde_json::from_str(&text(name)).unwrap()
}
