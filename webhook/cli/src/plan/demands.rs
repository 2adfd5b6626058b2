//! Reads each object's entries, and refuses what the API server or depgate would refuse or overlook.

use depgate_core::BadInput;
use depgate_core::graph::edges::Source;
use depgate_core::kube::object::well_known;
use depgate_core::spec::annotations::{Annotations, BoundEntry, has_inherited_entries};

use super::input::Input;
use crate::offline::with_all_entries;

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

pub struct Demand<'a> {
    pub object: usize,
    pub bound: BoundEntry<'a>,
    pub effect: Effect,
}

pub fn annotations(input: &Input<'_>) -> Vec<Result<Annotations, BadInput>> {
    let read = |object: usize| {
        let (kind, manifest) = (&input.key(object).kind, &input.manifest(object).object);
        Annotations::check_spelling(manifest)?;
        if has_inherited_entries(kind, manifest) {
            return Ok(Annotations::default());
        }
        let (manifest, adopted) = with_all_entries(&input.world.config, input.key(object), manifest);
        adopted.and_then(|()| Annotations::read(kind, &manifest))
    };
    input.objects().map(read).collect()
}

/// The entries in those annotations, or an error for each object that has one.
pub fn read<'a>(
    input: &Input<'_>,
    edges: &Source<'_>,
    annotations: &'a [Result<Annotations, BadInput>],
) -> Result<Vec<Demand<'a>>, Vec<String>> {
    let (mut demands, mut errors) = (Vec::new(), Vec::new());
    for (object, (record, annotations)) in input.records.iter().zip(annotations).enumerate() {
        let demand = |bound: BoundEntry<'a>| {
            // A CronJob is ready before it has any pod.
            let is_for_later_pods = bound.is_in_template && record.key.kind == well_known::CRON_JOB;
            let effect = match bound.depends_on.waits() && bound.depends_on.when.create && !is_for_later_pods {
                true if bound.is_in_template || edges.parks(record) => Effect::Parked,
                true => Effect::Held,
                false => Effect::None,
            };
            Demand { object, bound, effect }
        };
        match annotations.as_ref().map_err(Clone::clone).and_then(|it| it.bind(&input.world.catalog, &record.key)) {
            Ok(entries) => demands.extend(entries.into_iter().map(demand)),
            Err(error) => errors.push(input.finding("error", object, error)),
        }
    }
    if errors.is_empty() { Ok(demands) } else { Err(errors) }
}
