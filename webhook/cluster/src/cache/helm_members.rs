//! The member lists of Helm revisions. A revision's Secret is read once, and only the list is kept.

use std::sync::Arc;
use std::time::Duration;

use depgate_core::kube::catalog::Catalog;
use depgate_core::kube::helm::{self, Member};
use depgate_core::kube::object::{ObjectKey, text};
use depgate_core::state::world::Blind;
use smol_str::SmolStr;

use crate::api::{Api, Depth};

/// A Secret and its resource version.
pub type Revision = (ObjectKey, SmolStr);
type Members = Result<Arc<[Member]>, Blind>;

pub struct HelmMembers {
    /// The error of a damaged revision is kept too, since reading it again would not help.
    known: moka::sync::Cache<Revision, Members>,
    /// Revisions are read one at a time, since each may unpack to many megabytes.
    turn: tokio::sync::Mutex<()>,
}

impl Default for HelmMembers {
    fn default() -> Self {
        let size = |_: &Revision, members: &Members| members.as_ref().map_or(1, |members| members.len() as u32 + 1);
        let known =
            moka::sync::Cache::builder().weigher(size).max_capacity(50_000).time_to_idle(Duration::from_secs(3600));
        Self { known: known.build(), turn: tokio::sync::Mutex::default() }
    }
}

impl HelmMembers {
    pub fn known(&self, revision: &Revision) -> Option<Members> {
        self.known.get(revision)
    }

    pub async fn fetch(&self, api: &Api, catalog: &Catalog, revision: Revision) -> Members {
        let _turn = self.turn.lock().await;
        if let Some(members) = self.known(&revision) {
            return members;
        }
        let gone = || Blind("its revision has just been removed".into());
        let kind = catalog.get(&revision.0.kind).cloned().ok_or_else(gone)?;
        let secret = api.get(&kind, &revision.0, Depth::Whole).await?.ok_or_else(gone)?;
        let namespace = revision.0.namespace.clone();
        let read =
            tokio::task::spawn_blocking(move || helm::read_members(text(&secret["data"]["release"]), &namespace));
        let members = read.await.unwrap_or(Err(("its manifest is not readable", String::new())));
        let members = members.map(Arc::from).map_err(|(problem, place)| Blind(format!("{problem}{place}")));
        self.known.insert(revision, members.clone());
        members
    }
}
