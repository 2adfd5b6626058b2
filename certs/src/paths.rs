//! The secret in the webhooks' paths, by which depgate tells the API server from any other caller.
//!
//! The replicas share it through the webhook configurations. The API server can use a secret only once it is stored
//! there, so a replica that is shown an unknown one reads them before it refuses.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};

use crate::Error;
use crate::trust::{Configuration, Stored, Webhook};

/// kube's client has no deadline of its own.
pub(crate) const DEADLINE: Duration = Duration::from_secs(30);
/// How long a secret still counts once it is replaced. A request goes on with the webhooks that it began with.
const OVERLAP: Duration = Duration::from_secs(60);
/// However many strangers call, they cause reads no more often than this.
const BETWEEN_READS: Duration = Duration::from_millis(250);
const SECRET_BYTES: usize = 16;

pub struct Paths {
    pub(crate) configurations: Vec<Configuration>,
    /// What follows the secret in the path of the webhook of this name.
    route_of: fn(&str) -> &'static str,
    secrets: Mutex<Secrets>,
    /// When the latest read began. Reads take turns, so that an older one never undoes a newer one.
    last_read: tokio::sync::Mutex<Option<Instant>>,
    pub(crate) spent: Notify,
}

impl Paths {
    /// For these mutating configurations and this validating one. A secret is replaced after `lifetime`.
    pub fn new(
        client: &kube::Client,
        (mutating, validating): (&[&str], &str),
        route_of: fn(&str) -> &'static str,
        lifetime: Duration,
    ) -> Self {
        let secrets = Mutex::new(Secrets { lifetime, known: HashMap::new() });
        let configurations = Configuration::all(client, mutating, validating);
        Self { configurations, route_of, secrets, last_read: None.into(), spent: Notify::new() }
    }

    /// Whether a caller who shows this is the API server.
    pub async fn accepts(&self, secret: &str) -> bool {
        let (asked, is_known) = (Instant::now(), || self.secrets.lock().accepts(secret, Instant::now()));
        if is_known() || !is_secret(secret) {
            return is_known();
        }
        let mut last_read = self.last_read.lock().await;
        if last_read.is_none_or(|began| began < asked) && !is_known() {
            sleep_until(last_read.map_or(asked, |began| began + BETWEEN_READS)).await;
            // The keeper reports a read that fails.
            let _ = timeout(DEADLINE, self.read_in_turn(&mut last_read)).await;
        }
        is_known()
    }

    /// A new secret, which this replica accepts from now on.
    pub fn issue(&self) -> Result<String, Error> {
        let mut bytes = [0; SECRET_BYTES];
        getrandom::fill(&mut bytes).map_err(|cause| Error::Unusable(format!("cannot make a secret: {cause}")))?;
        let secret: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        self.secrets.lock().add(&secret, Instant::now());
        Ok(secret)
    }

    /// Has the keeper replace the secrets now. The API server shows its client the URL of each call that fails.
    pub fn replace(&self) {
        self.secrets.lock().known.values_mut().for_each(|secret| secret.replace_at = Instant::now());
        self.spent.notify_one();
    }

    pub(crate) async fn read(&self) -> Result<Vec<Stored>, Error> {
        self.read_in_turn(&mut *self.last_read.lock().await).await
    }

    async fn read_in_turn(&self, last_read: &mut Option<Instant>) -> Result<Vec<Stored>, Error> {
        let began = Instant::now();
        let stored = futures::future::try_join_all(self.configurations.iter().map(Configuration::read)).await;
        // Not before, since a read ends early if its caller hangs up.
        *last_read = Some(began);
        let stored = stored?;
        let published = stored.iter().flat_map(|each| &each.webhooks).filter_map(|each| secret_in(&each.path));
        self.secrets.lock().see(&published.collect(), Instant::now());
        Ok(stored)
    }

    pub(crate) fn due(&self) -> Option<Instant> {
        self.secrets.lock().known.values().filter(|it| it.withdrawn_at.is_none()).map(|it| it.replace_at).min()
    }

    /// Whether the path is a bare route, as a chart from before the secrets sets it. That chart's own replicas need it.
    pub(crate) fn is_bare(&self, webhook: &Webhook) -> bool {
        webhook.path == (self.route_of)(&webhook.name)
    }

    /// The paths that the webhooks of one configuration are to have.
    pub(crate) fn wanted(&self, webhooks: &[Webhook]) -> Result<Vec<String>, Error> {
        let path_with = |secret: &str, webhook: &Webhook| format!("/{secret}{}", (self.route_of)(&webhook.name));
        let stays = |webhook: &Webhook| {
            let is_good = |secret: &str| webhook.path == path_with(secret, webhook) && !self.is_spent(secret);
            self.is_bare(webhook) || secret_in(&webhook.path).is_some_and(is_good)
        };
        let secret = if webhooks.iter().all(stays) { String::new() } else { self.issue()? };
        Ok(webhooks.iter().map(|each| if stays(each) { each.path.clone() } else { path_with(&secret, each) }).collect())
    }

    fn is_spent(&self, secret: &str) -> bool {
        self.secrets.lock().known.get(secret).is_none_or(|known| known.replace_at <= Instant::now())
    }
}

fn is_secret(text: &str) -> bool {
    text.len() == 2 * SECRET_BYTES && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn secret_in(path: &str) -> Option<&str> {
    path.split('/').nth(1).filter(|first| is_secret(first))
}

struct Secrets {
    lifetime: Duration,
    /// The map's keyed hash keeps the time of a lookup from telling how much of a guess is right.
    known: HashMap<String, Secret>,
}

struct Secret {
    replace_at: Instant,
    /// Since when no configuration has it.
    withdrawn_at: Option<Instant>,
}

impl Secrets {
    fn accepts(&self, secret: &str, now: Instant) -> bool {
        self.known.get(secret).is_some_and(|known| known.withdrawn_at.is_none_or(|at| now < at + OVERLAP))
    }

    fn add(&mut self, secret: &str, now: Instant) -> &mut Secret {
        self.known.entry(secret.into()).or_insert(Secret { replace_at: now + self.lifetime, withdrawn_at: Some(now) })
    }

    /// Takes note of what the configurations have now.
    fn see(&mut self, published: &HashSet<&str>, now: Instant) {
        self.known.retain(|_, known| now < *known.withdrawn_at.get_or_insert(now) + OVERLAP);
        published.iter().for_each(|secret| self.add(secret, now).withdrawn_at = None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_counts_while_it_is_published_and_for_a_minute_more() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut secrets = Secrets { lifetime: Duration::from_secs(180), known: HashMap::new() };
        secrets.see(&["old"].into(), at(0));
        secrets.add("never written", at(0));
        assert!(secrets.accepts("old", at(1000)) && secrets.accepts("never written", at(59)));
        secrets.see(&["new"].into(), at(1000));
        secrets.see(&["new"].into(), at(1030));
        for (secret, seconds, expected) in [
            ("old", 1059, true),
            ("old", 1060, false),
            ("new", 9000, true),
            ("never written", 1000, false),
            ("", 0, false),
        ] {
            assert_eq!(secrets.accepts(secret, at(seconds)), expected, "{secret} at {seconds}");
        }
        assert_eq!(secrets.known["new"].replace_at, at(1180));
    }
}
