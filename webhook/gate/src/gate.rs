//! The gate's loop: probe, read the signals, record the verdict.

use std::cell::RefCell;
use std::convert::Infallible;
use std::future::pending;
use std::path::PathBuf;
use std::time::Duration;

use depgate_core::spec::grammar::{Entry, Target};
use depgate_core::text::{joined, plain};
use futures::future::join_all;
use tokio::time::sleep;
use url::Url;

use crate::probe;
use crate::signals::Signals;
use crate::state::{self, Error};

const SIGNAL_PAUSE: Duration = Duration::from_millis(200);
const PROBE_PAUSE: Duration = Duration::from_secs(1);
/// Longer than the 5 s after which the resolver sends a lost query again.
const PROBE_TIMEOUT: Duration = Duration::from_secs(6);
const UNMET_LIMIT: usize = 4096;

#[derive(Debug)]
pub struct Options {
    pub signals: PathBuf,
    pub state: PathBuf,
    pub follow: bool,
    /// The entries that have a probe or `on=node`, in the order by which the signal numbers them.
    pub entries: Vec<Entry>,
}

/// Runs the gate until it is dropped, calling `log` at each change. It never ends by itself: the kubelet would only
/// start it again.
pub async fn run(options: &Options, log: impl Fn(&str)) -> Result<Infallible, Error> {
    if state::has_started(&options.state) && !options.follow {
        log("open: it had passed before this restart");
    } else {
        let entries: Vec<Vec<Prober>> = options.entries.iter().map(probers).collect();
        let probing = async {
            join_all(entries.iter().flatten().map(Prober::repeat)).await;
            pending().await
        };
        tokio::select! {
            outcome = judge(options, &entries, log) => outcome?,
            () = probing => {}
        }
    }
    pending().await
}

/// Keeps the verdict current, for as long as it matters.
async fn judge(options: &Options, entries: &[Vec<Prober<'_>>], log: impl Fn(&str)) -> Result<(), Error> {
    let (mut recorded, mut logged) = (None, String::new());
    loop {
        let signals = Signals::read(&options.signals);
        let bypass = signals.bypass();
        let unmet = if bypass.is_some() { String::new() } else { unmet(&signals, &options.entries, entries) };
        let is_open = unmet.is_empty();
        let line = match bypass {
            Some(reason) => format!("open: bypassed: {reason}"),
            None if is_open => "open: the dependencies are ready".to_owned(),
            None => format!("waiting for {unmet}"),
        };
        if recorded.as_ref() != Some(&unmet) {
            state::record(&options.state, &unmet)?;
            recorded = Some(unmet);
        }
        let all_have_answered = entries.iter().flatten().all(|prober| prober.latest.borrow().is_some());
        if line != logged && (is_open || all_have_answered) {
            log(&line);
            logged = line;
        }
        if is_open && !options.follow {
            return Ok(());
        }
        sleep(SIGNAL_PAUSE).await;
    }
}

/// All that does not hold, on one line.
fn unmet(signals: &Signals, entries: &[Entry], probers: &[Vec<Prober>]) -> String {
    let unmet_entries = entries.iter().zip(probers).enumerate().filter(|(index, _)| !signals.is_met(*index));
    let failures = unmet_entries.filter_map(|(_, (entry, probers))| {
        let failures: Vec<String> = probers.iter().map(Prober::failure).collect::<Option<_>>()?;
        Some(if failures.is_empty() { plain(&entry.to_string(), 200) } else { failures.join(" || ") })
    });
    joined(&signals.unmet().into_iter().chain(failures).collect::<Vec<_>>(), "; ", UNMET_LIMIT)
}

/// One address and its latest answer. Each has its own pace, so a slow one delays no other.
struct Prober<'a> {
    url: &'a Url,
    latest: RefCell<Option<Result<(), String>>>,
}

fn probers(entry: &Entry) -> Vec<Prober<'_>> {
    let urls = entry.alternatives.iter().filter_map(|alternative| match &alternative.target {
        Target::Probe(url) => Some(url),
        _ => None,
    });
    urls.map(|url| Prober { url, latest: RefCell::default() }).collect()
}

impl Prober<'_> {
    async fn repeat(&self) {
        loop {
            self.latest.replace(Some(probe(self.url, PROBE_TIMEOUT).await));
            sleep(PROBE_PAUSE).await;
        }
    }

    fn failure(&self) -> Option<String> {
        let cause = self.latest.borrow().clone().map_or(Some("no answer yet".to_owned()), Result::err)?;
        Some(format!("{}: {cause}", plain(self.url.as_str(), 200)))
    }
}
