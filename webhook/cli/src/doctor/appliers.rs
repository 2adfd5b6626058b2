//! Whether depgate understands the Flux that runs here, and whether Argo CD can take a fix during a wait.

use std::collections::BTreeSet;

use depgate_cluster::api::Depth;
use depgate_cluster::cache::{Cache, View};
use depgate_core::decide::Confirm;
use depgate_core::kube::object::well_known::{APPLICATION, CONFIG_MAP, HELM_RELEASE, KUSTOMIZATION};
use depgate_core::kube::object::{ObjectKey, text};
use depgate_core::kube::query::Query;
use depgate_core::state::attempt::Stage;
use depgate_core::state::record::Record;
use depgate_core::state::world::World;
use depgate_core::text::quoted;

use super::finding::{Check, Finding};

const ARGO_SETTINGS: &str = "argocd-cmd-params-cm";
const SYNC_TIMEOUT: &str = "controller.sync.timeout.seconds";

pub async fn check(cache: &Cache) -> Vec<Finding> {
    let list =
        |view: &View<'_>| [KUSTOMIZATION, HELM_RELEASE, APPLICATION].map(|kind| view.find(&Query::all(kind, None)));
    let [kustomizations, releases, applications] = cache.view().settle(list, |_| Confirm::Unseen).await;
    let mut findings = Vec::new();
    match kustomizations.and_then(|all| Ok([all, releases?].concat())) {
        Ok(all) if all.is_empty() => {}
        Ok(all) => findings.push(
            all.iter()
                .find_map(|it| not_understood(it))
                .unwrap_or_else(|| Check("flux").ok(format!("the status of its {} objects is understood", all.len()))),
        ),
        Err(blind) => findings.push(Check("flux").unknown(blind)),
    }
    let syncers = applications.iter().flatten().filter_map(|application| application.syncer());
    let with_steps = syncers.filter(|it| !it.plan.waves.is_empty() || it.plan.has_hooks);
    for namespace in BTreeSet::from_iter(with_steps.map(|syncer| &syncer.control_plane)) {
        findings.push(sync_timeout(cache, namespace).await);
    }
    findings
}

fn not_understood(record: &Record) -> Option<Finding> {
    let attempt = &record.syncer()?.attempt;
    let words = match &attempt.strange_message {
        Some(message) => format!("says {}, which depgate does not know", quoted(message)),
        None if attempt.stage == Stage::Written && attempt.revision.is_empty() => "names no revision".into(),
        None => return None,
    };
    let detail = format!("{} {words}, so what is parked behind it waits until its sync has ended", record.key);
    Some(Check("flux").problem(detail, "upgrade depgate, or run a version of Flux that docs/flux.md names"))
}

async fn sync_timeout(cache: &Cache, namespace: &str) -> Finding {
    let check = Check("argocd");
    match cache.read(&ObjectKey::new(CONFIG_MAP, namespace, ARGO_SETTINGS), Depth::Whole).await {
        Ok(settings) if text(&settings["data"][SYNC_TIMEOUT]).parse::<u64>().is_ok_and(|seconds| seconds > 0) => {
            check.ok(format!("a sync in {namespace} times out"))
        }
        Ok(_) => check.problem(
            "Applications have hooks or waves, and no sync timeout: Argo CD takes no fix while such a rollout hangs",
            format!(
                "set `{SYNC_TIMEOUT}: \"900\"` in the ConfigMap {namespace}/{ARGO_SETTINGS}, and restart its controller"
            ),
        ),
        Err(error) => check.unknown(error),
    }
}
