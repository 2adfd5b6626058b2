//! Answers the writes by which Flux and Argo CD announce a new revision.

use std::sync::Arc;

use depgate_core::decide::answer::{Admitted, Answer};
use depgate_core::decide::{Confirm, sync};
use depgate_core::kube::request::Request;
use depgate_core::state::record::Record;
use futures::{StreamExt, stream};

use super::Admission;
use crate::controller::sync::{label_source, park, refresh};

const PARALLEL_WRITES: usize = 16;

impl Admission {
    /// For a write to a Kustomization, HelmRelease or Application, or to the status of a Flux source.
    #[doc(hidden)]
    pub async fn sync(&self, request: &Request) -> Answer {
        let record = Arc::new(Record::of(request.key.clone(), &request.object));
        if record.artifact().is_some() {
            self.park_readers(request, record).await;
            return Ok(Admitted::default());
        }
        let gate = self.cache.view().decide(|world| sync::gate(world, request, &record)).await.outcome;
        if !request.dry_run {
            self.park_all(gate.park.into_iter().collect()).await;
            for application in &gate.refresh {
                if let Err(error) = refresh(&self.cache, application, &record.version).await {
                    tracing::warn!(object = %application.key, %error, "cannot ask for a refresh");
                }
            }
            gate.event.iter().for_each(|(reason, message)| self.events.emit_once(&record, *reason, message));
            self.watch_source_of(&record).await;
        }
        gate.answer
    }

    /// From now on, a Kustomization with `when: sync` is parked before its source stores a new revision.
    pub(super) async fn watch_source_of(&self, record: &Record) {
        let source = self.cache.view().settle(|view| sync::source_to_label(view, record), |_| Confirm::Nothing).await;
        source.into_iter().for_each(|source| label_source(&self.cache, source, true));
    }

    async fn park_readers(&self, request: &Request, source: Arc<Record>) {
        match self.cache.view().settle(|view| sync::before_artifact(view, request), |_| Confirm::Nothing).await {
            _ if request.dry_run => {}
            Ok(Some(readers)) => self.park_all(readers).await,
            Ok(None) => label_source(&self.cache, source, false),
            Err(blind) => tracing::warn!(object = %source.key, %blind, "cannot park the readers of a source"),
        }
    }

    /// A sync that is not parked is still refused, and its controller announces it again.
    async fn park_all(&self, syncs: Vec<sync::Park>) {
        let park_one = |each: sync::Park| async move {
            if let Err(error) = park(&self.cache, &each).await {
                tracing::warn!(object = %each.object.key, %error, "cannot park a sync");
            }
        };
        stream::iter(syncs).for_each_concurrent(PARALLEL_WRITES, park_one).await;
    }
}
