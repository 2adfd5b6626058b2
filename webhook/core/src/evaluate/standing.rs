//! An object's readiness once the objects that have a say in it are counted.

use smol_str::SmolStr;

use crate::labels::Selector;
use crate::object::{ObjectKey, well_known};
use crate::readiness::{Proviso, State};
use crate::record::{Fact, Record};
use crate::world::{Blind, Query, World};

/// An object's final state.
#[derive(Clone, Debug)]
pub struct Standing {
    /// Ready, waiting or failed.
    pub state: State,
    /// Why.
    pub reason: String,
    /// Another object that the reason tells of.
    pub source: Option<ObjectKey>,
}

/// Settles `record`'s proviso, if it has one.
pub fn standing(world: &dyn World, record: &Record) -> Result<Standing, Blind> {
    let own = Standing { state: record.readiness.state, reason: record.readiness.reason.to_string(), source: None };
    let ready = |reason: &str| Standing { state: State::Ready, reason: reason.into(), source: None };
    match record.readiness.proviso.as_deref() {
        None => Ok(own),
        Some(Proviso::Endpoints) => {
            let slices = world.find(&Query::Matching {
                kind: well_known::ENDPOINT_SLICE,
                namespace: Some(SmolStr::clone(&record.key.namespace)),
                selector: Selector::of(&[("kubernetes.io/service-name", &record.key.name)]),
            })?;
            let serves = slices.iter().any(|slice| slice.readiness.state == State::Ready);
            Ok(if serves { ready("has a ready endpoint") } else { own })
        }
        Some(Proviso::Services(services)) => {
            for (namespace, name) in services {
                let key = ObjectKey::new(well_known::SERVICE, namespace, name);
                let problem = match world.get(&key)? {
                    Some(service) => {
                        Some(standing(world, &service)?).filter(|its| its.state != State::Ready).map(|its| its.reason)
                    }
                    None => Some("not found".into()),
                };
                if let Some(problem) = problem {
                    return Ok(Standing {
                        state: State::Waiting,
                        reason: format!("{key}: {problem}"),
                        source: Some(key),
                    });
                }
            }
            Ok(ready("its Services are ready"))
        }
        Some(Proviso::LateBinding(class)) => {
            let class = world.get(&ObjectKey::new(well_known::STORAGE_CLASS, "", class))?;
            let binds_late = class.is_some_and(|class| class.fact.as_deref() == Some(&Fact::BindsLate));
            Ok(if binds_late { ready("binds when its first pod is scheduled") } else { own })
        }
    }
}
