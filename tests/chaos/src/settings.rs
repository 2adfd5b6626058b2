//! What a run can be asked for.

use std::path::PathBuf;
use std::time::Duration;

use crate::faults::Fault;

/// Whether depgate confirms what its watches say.
#[derive(Clone, Copy, Debug, Eq, PartialEq, clap::ValueEnum)]
pub enum Consistency {
    /// It does, as by default
    Confirmed,
    /// It trusts them
    Cached,
}

impl Consistency {
    /// How old depgate's knowledge may be. A silent watch is replaced after 65 s, and that takes a moment too.
    pub(crate) fn lag(self) -> Option<Duration> {
        (self == Self::Cached).then_some(Duration::from_secs(70))
    }
}

/// The size and the kind of a run.
#[derive(Clone, Debug, clap::Args)]
pub struct Settings {
    /// Decides the graphs, the order of the writes and the faults
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// How many objects to apply
    #[arg(long, default_value_t = 10_000)]
    pub objects: usize,
    /// How many faults to cause
    #[arg(long, default_value_t = 100)]
    pub faults: usize,
    /// The most objects in one wave
    #[arg(long, default_value_t = 2_000)]
    pub wave: usize,
    /// Only these faults [default: all]
    #[arg(long, value_name = "FAULTS", value_delimiter = ',')]
    pub only: Vec<Fault>,
    /// How long after a wave's last fault all that is due must be released
    #[arg(long, value_name = "SECONDS", default_value_t = 180)]
    pub patience: u64,
    /// The depgate executable
    #[arg(long, value_name = "PATH", default_value = "target/release/depgate")]
    pub depgate: PathBuf,
    /// The replicas' --consistency. With `cached`, never-early allows for a watch that lags
    #[arg(long, default_value = "confirmed")]
    pub consistency: Consistency,
    /// Start with the release that tests/previous.sh has put there, and upgrade amid the first wave
    #[arg(long, value_name = "FOLDER")]
    pub previous: Option<PathBuf>,
    /// Also order commits under the Flux that `make controllers` has put there
    #[arg(long, value_name = "FOLDER")]
    pub controllers: Option<PathBuf>,
    /// Where to keep the logs of depgate and the control plane
    #[arg(long, value_name = "FOLDER", default_value = "target/chaos-logs")]
    pub logs: PathBuf,
}
