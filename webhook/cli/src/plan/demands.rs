//! Reads each object's entries, and refuses what the API server or depgate would refuse or overlook.

use depgate_core::bind::{Bound, Home, bind};
use depgate_core::grammar::{Entry, Reference};
use depgate_core::object::{TEMPLATE_PATHS, annotation, at, well_known};
use depgate_core::policy::Policy;
use depgate_core::request::has_inherited_entries;
use depgate_core::text::{plain, quoted};
use depgate_core::world::World;
use depgate_core::{BadInput, keys, kpt};
use serde_json::Value;

use super::input::Input;

/// What an unmet entry does to a new object.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Effect {
    /// It is admitted, and it or its pods wait.
    Parked,
    /// It is not admitted.
    Held,
    /// It gets ready all the same, as under `bypass`, `mode: warn` or `when: delete`.
    None,
}

/// One entry of one object.
pub struct Demand {
    pub object: usize,
    pub entry: Entry,
    /// One for each alternative.
    pub bounds: Vec<Bound>,
    pub effect: Effect,
}

impl Demand {
    pub fn alternatives(&self) -> impl Iterator<Item = (&Reference, &Bound)> {
        self.entry.alternatives.iter().zip(&self.bounds)
    }
}

/// The entries of the chosen objects and their templates, or an error for each object that has one.
pub fn read(input: &Input<'_>) -> Result<Vec<Demand>, Vec<String>> {
    let (mut demands, mut errors) = (Vec::new(), Vec::new());
    for object in input.chosen() {
        if let Err(error) = read_object(input, object, &mut demands) {
            errors.push(input.finding("error", object, error));
        }
    }
    if errors.is_empty() { Ok(demands) } else { Err(errors) }
}

fn read_object(input: &Input<'_>, object: usize, demands: &mut Vec<Demand>) -> Result<(), BadInput> {
    let (key, mut body) = (input.key(object), &input.manifest(object).object);
    check_keys(body)?;
    if has_inherited_entries(&key.kind, body) {
        return Ok(());
    }
    let mut adopted;
    if input.world.config().read_kpt_annotation && annotation(body, keys::KPT_DEPENDS_ON).is_some() {
        adopted = body.clone();
        kpt::adopt(&mut adopted)?;
        body = &adopted;
    }
    let mut add = |policy: Policy, effect: Effect| {
        let effect = if policy.waits() && policy.when.create { effect } else { Effect::None };
        let home = Home { namespace: &key.namespace, kind: &key.kind };
        for entry in policy.entries {
            let bounds = entry.alternatives.iter().map(|reference| bind(input.world.catalog(), home, reference));
            demands.push(Demand { object, bounds: bounds.collect::<Result<_, _>>()?, entry, effect });
        }
        Ok(())
    };

    let own = Policy::of(body)?;
    if let Some(need) = own.sidecar_need().filter(|_| key.kind != well_known::POD && !key.kind.is_workload()) {
        let kind = plain(&key.kind.kind, 63);
        return Err(BadInput(format!(
            "{need} needs a sidecar gate, and a {kind} has no pods; put it on a workload or a pod template"
        )));
    }
    add(own, if input.parks(object) { Effect::Parked } else { Effect::Held })?;

    // A CronJob is ready before it has any pod.
    let effect = if key.kind == well_known::CRON_JOB { Effect::None } else { Effect::Parked };
    for path in TEMPLATE_PATHS {
        let template = at(body, path);
        let added = check_keys(template).and_then(|()| add(Policy::of(template)?, effect));
        added.map_err(|error| BadInput(format!("in {}: {error}", path.join("."))))?;
    }
    Ok(())
}

/// No webhook sees a misspelled key, so only here can it be caught.
fn check_keys(holder: &Value) -> Result<(), BadInput> {
    let annotations = &holder["metadata"]["annotations"];
    for (key, value) in annotations.as_object().into_iter().flatten() {
        let Some(meant) = meant_key(key) else { continue };
        let fix = match value {
            _ if meant != *key => format!("is not read, so nothing would wait; write {}", quoted(&meant)),
            Value::Null | Value::String(_) => continue,
            Value::Array(_) => format!("is a list, and must be a string; write `{}: |` above it", plain(key, 120)),
            _ => "is not a string; put its value in quotes".into(),
        };
        return Err(BadInput(format!("annotation {} {fix}", quoted(key))));
    }
    Ok(())
}

/// The key of depgate's that `key` is, but for letter case and punctuation.
fn meant_key(key: &str) -> Option<String> {
    let (head, setting) = key.split_at(key.find('/').unwrap_or(key.len()));
    let letters = head.chars().filter(|letter| letter.is_alphanumeric()).map(|letter| letter.to_ascii_lowercase());
    letters.eq("dependson".chars()).then(|| format!("{}{}", keys::DEPENDS_ON, setting.to_ascii_lowercase()))
}
