//! The member lists of Helm revisions. A revision's Secret is read once, and only the list is kept.

use std::sync::Arc;
use std::time::Duration;

use depgate_core::kube::catalog::Catalog;
use depgate_core::kube::helm::{self, Manifest};
use depgate_core::kube::object::ObjectKey;
use depgate_core::state::world::Blind;
use smol_str::SmolStr;

use crate::api::{Api, Depth};

/// A Secret and its resource version.
pub type Revision = (ObjectKey, SmolStr);
type Members = Result<Arc<Manifest>, Blind>;

pub struct HelmMembers {
    /// The error of a damaged revision is kept too, since reading it again would not help.
    known: moka::sync::Cache<Revision, Members>,
    /// Revisions are read one at a time, since each may unpack to many megabytes.
    turn: tokio::sync::Mutex<()>,
}

impl Default for HelmMembers {
    fn default() -> Self {
        // A member takes about as much memory as this many of its leaves.
        let size = |_: &Revision, manifest: &Members| {
            let members = manifest.iter().flat_map(|it| it.members.iter().chain(&it.hooks));
            members.map(|member| 1 + member.leaves.count() as u32 / 16).sum::<u32>() + 1
        };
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
        let read = tokio::task::spawn_blocking(move || helm::read(&secret));
        let members = read.await.unwrap_or(Err(("its manifest is not readable", String::new())));
        let members = members.map(Arc::new).map_err(|(problem, place)| Blind(format!("{problem}{place}")));
        self.known.insert(revision, members.clone());
        members
    }
}
