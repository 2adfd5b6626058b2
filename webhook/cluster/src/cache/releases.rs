//! The member lists of Helm revisions. A revision's Secret is read once, and only the list is kept.

use std::sync::Arc;
use std::time::Duration;

use depgate_core::helm::{self, Member};
use depgate_core::object::{ObjectKey, text};
use depgate_core::world::Blind;
use smol_str::SmolStr;

use super::Cache;
use crate::api::Depth;

/// A Secret and its resource version.
pub type Revision = (ObjectKey, SmolStr);
type Members = Result<Arc<[Member]>, Blind>;

pub struct Releases {
    /// A revision that is damaged stays so, and is kept as such.
    known: moka::sync::Cache<Revision, Members>,
    /// One at a time, since each may unpack to many megabytes. Whoever is second finds the list there.
    turn: tokio::sync::Mutex<()>,
}

impl Default for Releases {
    fn default() -> Self {
        let size = |_: &Revision, members: &Members| members.as_ref().map_or(1, |members| members.len() as u32 + 1);
        let known =
            moka::sync::Cache::builder().weigher(size).max_capacity(50_000).time_to_idle(Duration::from_secs(3600));
        Self { known: known.build(), turn: tokio::sync::Mutex::default() }
    }
}

impl Releases {
    pub fn known(&self, revision: &Revision) -> Option<Members> {
        self.known.get(revision)
    }

    pub async fn fetch(&self, cache: &Cache, revision: Revision) -> Members {
        let _turn = self.turn.lock().await;
        if let Some(members) = self.known(&revision) {
            return members;
        }
        let gone = || Blind("its revision has just been removed".into());
        let kind = cache.catalog().get(&revision.0.kind).cloned().ok_or_else(gone)?;
        let secret = cache.api.get(&kind, &revision.0, Depth::Whole).await?.ok_or_else(gone)?;
        let namespace = revision.0.namespace.clone();
        let read =
            tokio::task::spawn_blocking(move || helm::read_members(text(&secret["data"]["release"]), &namespace));
        let members = read.await.unwrap_or(Err(("its manifest is not readable", String::new())));
        let members = members.map(Arc::from).map_err(|(problem, place)| Blind(format!("{problem}{place}").into()));
        self.known.insert(revision, members.clone());
        members
    }
}
