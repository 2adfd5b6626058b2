//! Applies random graphs to two replicas of depgate under faults, and checks etcd's history of the run.
//!
//! A run goes in waves. `plan` draws a wave's objects, `client` applies them while `faults` strike, `etcd` records
//! every write, and [`check`] judges the record. `docs/reliability.md` has the rules.

pub mod check;
mod client;
mod etcd;
mod faults;
mod flux;
mod helm;
mod manifest;
pub mod model;
mod plan;
mod report;
mod run;
mod schedule;
mod settings;
mod site;
mod upgrade;

pub use faults::Fault;
pub use report::{Report, table};
pub use run::run;
pub use settings::{Consistency, Settings};
