//! Argo CD: sync waves. Each object waits for the wave before its own, which has waited for the one before that.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use depgate_core::kube::catalog::Kind;
use depgate_core::kube::object::{annotation, text, well_known};
use depgate_core::text::{list_words, quoted};
use serde_json::Value;

use super::apps::{Apps, Circle};
use super::references::{self, Home, SetLabel, is_done_when_stored};
use super::work::{Document, Work};

pub const WAVE: &str = "argocd.argoproj.io/sync-wave";
const LABEL: &str = "depends-on/wave";
const PHASES: [&str; 3] = ["presync", "sync", "postsync"];

/// The index of its phase, and its wave.
type Turn = (usize, i64);

pub fn convert(work: &mut Work<'_>, apps: &Apps) {
    let has_wave = |object: &Value| !object["metadata"]["annotations"][WAVE].is_null();
    let (mut unfinished, mut done): (BTreeSet<usize>, _) = (BTreeSet::new(), Vec::new());
    for circle in apps.circles(work, has_wave) {
        let mut waves = Waves { work, apps, circle: &circle, by_turn: BTreeMap::new(), entries: HashMap::new() };
        for &object in &circle.always {
            turn(waves.work.documents[object].value)
                .into_iter()
                .for_each(|it| waves.by_turn.entry(it).or_default().push(object));
        }
        for &object in &circle.members {
            let (value, outcome) = (waves.work.documents[object].value, waves.order(object));
            // An object without the annotation is in wave 0, and has an ordering only if there are other waves.
            let counts = has_wave(value) || outcome.is_err() && turn(value).is_ok() && !circle.apps.is_empty();
            if counts && !waves.work.count(object, outcome) {
                unfinished.extend(&circle.apps);
            } else if has_wave(value) {
                done.push(object);
            }
        }
    }
    // Waves mean something only beside each other, so an application loses all or none.
    done.retain(|object| apps.placings[work.documents[*object].file].apps.is_disjoint(&unfinished));
    done.into_iter().for_each(|object| work.replace(object, &["metadata", "annotations", WAVE]));
}

struct Waves<'w, 'a> {
    work: &'w mut Work<'a>,
    apps: &'w Apps,
    circle: &'w Circle,
    by_turn: BTreeMap<Turn, Vec<usize>>,
    entries: HashMap<(Turn, Home), Result<Vec<String>, String>>,
}

impl Waves<'_, '_> {
    /// Gives the object what entries it can have. The error says what of its order is still missing.
    fn order(&mut self, object: usize) -> Result<(), String> {
        let document = self.work.documents[object].clone();
        if self.circle.apps.is_empty() {
            return Err("its sync-wave is in a file that no kustomization lists as a resource, such as a patch".into());
        }
        let (own, home) = (turn(document.value)?, Home::of(self.work, self.apps, object));
        if !self.entries.contains_key(&(own, home.clone())) {
            let entries = self.entries_before(own, &home);
            self.entries.insert((own, home.clone()), entries);
        }
        let entries = self.entries[&(own, home)].clone()?;
        if !entries.is_empty() && !self.contains_earlier(&document, own) {
            self.work.add_entries(object, &entries, &[])?;
        }
        let mut apps = self.circle.apps.iter().map(|app| &self.apps.all[*app]);
        let is_earlier = |other: &usize| turn(self.work.documents[*other].value).is_ok_and(|other| other < own);
        let has_later_wave = self.by_turn.range(own..).any(|(other, _)| other.0 == own.0 && other.1 > own.1);
        Err(match () {
            _ if !entries.is_empty() && is_never_gated(&document) => {
                "the API server lets no webhook make this kind wait"
            }
            _ if is_transient(&document) && has_later_wave => {
                "later waves cannot wait for a hook that is deleted or renamed"
            }
            _ if self.circle.sometimes.iter().any(is_earlier) => {
                "only some of the overlays that use it have the waves before it"
            }
            _ if own.1 != 0 && apps.clone().any(|app| app.has_unseen) => {
                "its wave also orders it among objects that are not in the input, such as a Helm chart's"
            }
            _ if own.1 != 0 && self.by_turn.len() == 1 && apps.any(|app| app.is_guessed) => {
                "its folder has no other wave; if the application is more than that folder, add --one-app"
            }
            _ => return Ok(()),
        }
        .into())
    }

    fn entries_before(&mut self, own: Turn, home: &Home) -> Result<Vec<String>, String> {
        let mut entries = Vec::new();
        for (&(phase, wave), members) in self.by_turn.range(..own).rev() {
            let lasting: Vec<usize> =
                members.iter().copied().filter(|it| !is_transient(&self.work.documents[*it])).collect();
            let suffix = if phase == 1 { format!(".{wave}") } else { format!(".{}.{wave}", PHASES[phase]) };
            entries.extend(references::to(
                self.work,
                self.apps,
                home,
                &lasting,
                &SetLabel { key: LABEL, suffix: &suffix },
            )?);
            if lasting.iter().any(|member| passes_order_on(&self.work.documents[*member])) {
                break;
            }
        }
        Ok(entries)
    }

    /// Whether it is the Namespace or the CRD of an earlier object, and so has to come first whatever its wave.
    fn contains_earlier(&self, container: &Document<'_>, own: Turn) -> bool {
        let mut earlier = self.by_turn.range(..own).flat_map(|(_, members)| members);
        let defined = Kind::defined_by(container.value).filter(|_| container.kind == well_known::CRD);
        let is_inside = |object: &usize| match (Home::of(self.work, self.apps, *object), &defined) {
            (_, Some(defined)) => self.work.documents[*object].kind == defined.id,
            (Home::Namespace { name, .. }, _) => name.is_empty() || name == text(&container.value["metadata"]["name"]),
            (Home::Cluster, _) => false,
        };
        (defined.is_some() || container.kind == well_known::NAMESPACE) && earlier.any(is_inside)
    }
}

fn turn(object: &Value) -> Result<Turn, String> {
    let hooks: Vec<String> = list_words(annotation(object, "argocd.argoproj.io/hook").unwrap_or("Sync")).collect();
    let phase =
        PHASES.iter().position(|phase| hooks == [*phase]).filter(|_| annotation(object, "helm.sh/hook").is_none());
    let phase = phase.ok_or("it is a hook that does not run once in each sync")?;
    match &object["metadata"]["annotations"][WAVE] {
        Value::Null => Ok((phase, 0)),
        wave => {
            let number = wave.as_i64().or_else(|| text(wave).trim().parse().ok());
            number
                .map(|number| (phase, number))
                .ok_or_else(|| format!("its sync-wave {} is no whole number", quoted(text(wave))))
        }
    }
}

/// Whether it is a hook that will be gone, or has another name in each sync.
fn is_transient(Document { value, .. }: &Document<'_>) -> bool {
    let is_deleted =
        annotation(value, "argocd.argoproj.io/hook-delete-policy").is_some_and(|it| it.contains("HookSucceeded"));
    let expires = !value["spec"]["ttlSecondsAfterFinished"].is_null();
    annotation(value, "argocd.argoproj.io/hook").is_some()
        && (is_deleted || expires || value["metadata"]["name"].is_null())
}

fn is_never_gated(Document { kind, .. }: &Document<'_>) -> bool {
    kind.group == "admissionregistration.k8s.io"
}

/// Whether an entry on it holds only after its own entries have. What is parked exists already while it waits.
fn passes_order_on(document: &Document<'_>) -> bool {
    let may_go_first = [well_known::NAMESPACE, well_known::CRD].contains(&document.kind) || is_never_gated(document);
    !may_go_first && (!is_done_when_stored(document) || document.kind == well_known::SERVICE)
}
