//! Moves one replica from one certificate to the next.
//!
//! A replica adds to the caBundle the CAs that it needs: the latest, and the one that it still serves under. It takes a
//! CA out only after not needing it for the whole overlap. So replicas need no leader, and do not undo each other.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::serde::de::DeserializeOwned;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Resource};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::trust::{Certificates, Configuration, certificates};
use crate::{Bundle, CertificateFiles, DEADLINE, Error, SharedSecret, WatchedFiles};

/// Each API server takes up a changed caBundle from a watch, and does not say when.
const TAKES_EFFECT: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(2);
const CHECK_AGE_EVERY: Duration = Duration::from_secs(600);

/// Where the latest certificate comes from.
pub struct Source(Origin);

enum Origin {
    Secret(Box<SharedSecret>),
    /// `good` is the last set of files that was fit to serve.
    Files {
        files: CertificateFiles,
        watched: WatchedFiles,
        good: Option<Bundle>,
    },
}

impl Source {
    /// depgate issues it.
    pub fn secret(secret: SharedSecret) -> Self {
        Self(Origin::Secret(secret.into()))
    }

    /// Someone else does.
    pub fn files(files: CertificateFiles) -> Self {
        Self(Origin::Files { watched: files.watch(), files, good: None })
    }

    async fn latest(&mut self) -> Result<Bundle, Error> {
        match &mut self.0 {
            Origin::Secret(secret) => secret.ensure().await,
            Origin::Files { good: Some(good), .. } => Ok(good.clone()),
            Origin::Files { files, watched, good } => Ok(good.insert(files.bundle(watched)?).clone()),
        }
    }

    /// Waits for what no watch reports: age, or new files.
    async fn changed(&mut self) {
        loop {
            match &mut self.0 {
                Origin::Secret(secret) if secret.is_due() => return sleep(RETRY).await,
                Origin::Secret(_) => sleep(CHECK_AGE_EVERY).await,
                Origin::Files { files, watched, good } => {
                    watched.changed().await;
                    match files.bundle(watched) {
                        Ok(bundle) => return *good = Some(bundle),
                        Err(error) => tracing::error!(%error, "certificate refused; the previous one stays"),
                    }
                }
            }
        }
    }
}

/// Keeps the webhook configurations trusting what this replica serves.
pub struct Keeper {
    source: Source,
    /// Empty if someone else writes the caBundle.
    configurations: Vec<Configuration>,
    overlap: Duration,
    serving: watch::Sender<Bundle>,
    /// The CA that is not served under yet, and when it may be.
    incoming: Option<(String, Instant)>,
    /// The trusted CAs that this replica does not need, and when each is to go.
    outgoing: BTreeMap<Vec<u8>, Instant>,
}

impl Keeper {
    /// Gets the first certificate. `name` is that of both configurations; `overlap`, how long an unused CA stays.
    pub async fn open(client: kube::Client, name: &str, mut source: Source, overlap: Duration) -> Result<Self, Error> {
        let first = timeout(DEADLINE, source.latest()).await.map_err(|_| Error::TimedOut)??;
        let configurations =
            if first.ca_pem.is_empty() { Vec::new() } else { Configuration::both(&client, name).into() };
        let serving = watch::Sender::new(first);
        Ok(Self { source, configurations, overlap, serving, incoming: None, outgoing: BTreeMap::new() })
    }

    /// What to serve, now and later.
    pub fn serving(&self) -> watch::Receiver<Bundle> {
        self.serving.subscribe()
    }

    /// Returns once the configurations that exist trust the first certificate.
    pub async fn establish_trust(&mut self) -> Result<(), Error> {
        self.reconcile().await?;
        // Another CA means a rotation, perhaps a moment old, and this replica has no older certificate to serve.
        if !self.outgoing.is_empty() {
            sleep(TAKES_EFFECT).await;
        }
        Ok(())
    }

    /// Follows the source and the configurations for good.
    pub async fn run(mut self) {
        let (changed, mut watches) = (Arc::new(Notify::new()), JoinSet::new());
        for Configuration { api, name, .. } in &self.configurations {
            watches.spawn(report_changes(api.clone(), name.clone(), changed.clone()));
        }
        if let Origin::Secret(secret) = &self.source.0 {
            watches.spawn(report_changes(secret.api.clone(), secret.name.clone(), changed.clone()));
        }
        loop {
            let incoming = self.incoming.as_ref().map(|(_, due)| due);
            let due = self.outgoing.values().chain(incoming).min().copied();
            tokio::select! {
                () = changed.notified() => {}
                () = self.source.changed() => {}
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
            }
            if let Err(error) = self.reconcile().await {
                tracing::warn!(error = error.with_cause(), "cannot keep the certificate; the one in use stays");
                sleep(RETRY).await;
                changed.notify_one();
            }
        }
    }

    async fn reconcile(&mut self) -> Result<(), Error> {
        let attempts = async {
            while !self.attempt().await? {}
            Ok(())
        };
        timeout(DEADLINE, attempts).await.map_err(|_| Error::TimedOut)?
    }

    /// Returns false if someone else wrote first.
    async fn attempt(&mut self) -> Result<bool, Error> {
        // Read before the source, so that no write takes out a CA that is newer than this replica knows.
        let mut reads = Vec::new();
        for configuration in &self.configurations {
            reads.push(configuration.read().await?);
        }
        // A Secret that cannot be written must not keep the caBundle from healing.
        let latest = self.source.latest().await;
        let serving = self.serving.borrow().clone();
        let latest_cas = certificates(latest.as_ref().unwrap_or(&serving).ca_pem.as_bytes());
        let needed = &latest_cas | &certificates(serving.ca_pem.as_bytes());

        let bundles = || reads.iter().flat_map(|read| &read.by_webhook);
        let now = Instant::now();
        let due = |ca: &Vec<u8>| self.outgoing.get(ca).copied().unwrap_or(now + self.overlap);
        self.outgoing = bundles().flat_map(|cas| cas - &needed).map(|ca| (ca.clone(), due(&ca))).collect();
        if !bundles().all(|cas| cas.is_superset(&latest_cas)) {
            self.incoming = None;
        }
        let stays = |ca: &&Vec<u8>| latest.is_err() || self.outgoing.get(*ca).is_some_and(|due| now < *due);
        for (configuration, read) in self.configurations.iter().zip(&reads) {
            let mend = |cas: &Certificates| cas.iter().filter(stays).chain(&needed).cloned().collect();
            let wanted: Vec<Certificates> = read.by_webhook.iter().map(mend).collect();
            if wanted != read.by_webhook && !configuration.write(read, &wanted).await? {
                return Ok(false);
            }
        }
        let latest = latest?;
        self.outgoing.retain(|_, due| now < *due);
        if latest != serving {
            self.approach(latest, &serving);
        } else {
            self.incoming = None;
        }
        Ok(true)
    }

    /// Serves `latest`, which the configurations now trust, unless the API server may not know that yet.
    fn approach(&mut self, latest: Bundle, serving: &Bundle) {
        let earlier = self.incoming.take().filter(|(ca_pem, _)| *ca_pem == latest.ca_pem);
        let due = earlier.map_or_else(|| Instant::now() + TAKES_EFFECT, |(_, due)| due);
        if latest.ca_pem != serving.ca_pem && Instant::now() < due {
            self.incoming = Some((latest.ca_pem, due));
            return;
        }
        let unused = &certificates(serving.ca_pem.as_bytes()) - &certificates(latest.ca_pem.as_bytes());
        self.outgoing.extend(unused.into_iter().map(|ca| (ca, Instant::now() + self.overlap)));
        tracing::info!(expires_at = latest.expires_at(), "serving a new certificate");
        self.serving.send_replace(latest);
    }
}

/// Notifies at each change of one object, and after each gap in the watch.
async fn report_changes<K>(api: Api<K>, name: String, changed: Arc<Notify>)
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    // The timeout bounds how long a silently dead watch goes unnoticed.
    let config = watcher::Config::default().fields(&format!("metadata.name={name}")).timeout(60);
    let mut events = watcher(api, config).default_backoff().boxed();
    while let Some(event) = events.next().await {
        match event {
            Ok(watcher::Event::Init | watcher::Event::InitApply(_)) => {}
            Ok(_) => changed.notify_one(),
            Err(error) => tracing::warn!(name, %error, "cannot watch for changes to the certificate or its caBundle"),
        }
    }
}
