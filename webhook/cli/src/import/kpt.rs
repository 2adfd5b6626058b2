//! kpt: the annotation `config.kubernetes.io/depends-on`.

use depgate_core::kube::object::annotation;
use depgate_core::spec::keys::KPT_DEPENDS_ON;
use depgate_core::spec::kpt;

use super::work::Work;

pub fn convert(work: &mut Work<'_>) {
    for (index, object) in work.objects() {
        let Some(references) = annotation(object.value, KPT_DEPENDS_ON) else { continue };
        let mut is_whole = true;
        for entry in kpt::entries(references) {
            // For kpt, a Service is ready before it has an endpoint.
            let with_goal =
                |entry: String| if entry.starts_with("Service.core/") { entry + " for=exists" } else { entry };
            let outcome =
                entry.map_err(|error| error.0).and_then(|entry| work.add_entries(index, &[with_goal(entry)], &[]));
            is_whole &= work.count(index, outcome);
        }
        if is_whole {
            work.replace(index, &["metadata", "annotations", KPT_DEPENDS_ON]);
        }
    }
}
