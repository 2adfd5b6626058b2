//! The names of version 0.1, which stay for whatever was written against them.

#![allow(deprecated, missing_docs)]

/// The modules that were at the crate's root.
pub mod root {
    #[deprecated = "use `spec::bind`"]
    pub mod bind {
        pub use crate::spec::bind::*;
    }
    #[deprecated = "use `kube::catalog`"]
    pub mod catalog {
        pub use crate::kube::catalog::*;
    }
    #[deprecated = "use `spec::config`"]
    pub mod config {
        pub use crate::spec::config::*;
    }
    #[deprecated = "use `graph::cycle`"]
    pub mod cycle {
        pub use crate::graph::cycle::*;
    }
    #[deprecated = "use `spec::grammar`"]
    pub mod grammar {
        pub use crate::spec::grammar::*;
    }
    #[deprecated = "use `kube::helm`"]
    pub mod helm {
        pub use crate::evaluate::revision_number;
        pub use crate::kube::helm::*;
    }
    #[deprecated = "use `spec::keys`"]
    pub mod keys {
        pub use crate::spec::keys::*;
    }
    #[deprecated = "use `spec::kpt`"]
    pub mod kpt {
        pub use crate::spec::kpt::*;
    }
    #[deprecated = "use `kube::labels`"]
    pub mod labels {
        pub use crate::kube::labels::*;
    }
    #[deprecated = "use `kube::object`"]
    pub mod object {
        pub use crate::kube::object::*;
        pub use crate::spec::annotations::{has_entries, has_template_entries};
    }
    #[deprecated = "use `state::packed`"]
    pub mod packed {
        pub use crate::state::packed::*;
    }
    #[deprecated = "use `spec::policy`"]
    pub mod policy {
        pub use crate::spec::policy::*;
    }
    #[deprecated = "use `evaluate::protection`"]
    pub mod protection {
        pub use crate::evaluate::owns;
        pub use crate::evaluate::protection::{check, protectors, protectors_of as keepers};
        pub use crate::state::protection::*;
    }
    #[deprecated = "use `state::record`"]
    pub mod record {
        pub use crate::state::marks::Met;
        pub use crate::state::record::*;
    }
    #[deprecated = "use `kube::request`"]
    pub mod request {
        pub use crate::kube::request::*;
        pub use crate::spec::annotations::has_inherited_entries;
        pub use crate::spec::change::*;
    }
    #[deprecated = "use `parking::sidecar`"]
    pub mod sidecar {
        pub use crate::parking::sidecar::*;
        pub use crate::state::parking::{CONTAINER, READY, gate_entries};
    }
    #[deprecated = "use `kube::skim`"]
    pub mod skim {
        pub use crate::kube::skim::*;
    }
    #[deprecated = "use `evaluate::tenancy`"]
    pub mod tenancy {
        pub use crate::evaluate::Visibility as Sight;
        pub use crate::evaluate::tenancy::*;
        pub use crate::kube::request::Access;
        pub use crate::spec::config::CrossNamespace;
    }
    #[deprecated = "use `state::world`"]
    pub mod world {
        pub use crate::kube::query::Query;
        pub use crate::state::world::*;
    }
}

pub mod evaluate {
    #[deprecated = "use `OverallState` and `overall_state`"]
    pub use crate::evaluate::{OverallState as Standing, overall_state as standing};
}

pub mod graph {
    #[deprecated = "use `Extent`"]
    pub use crate::graph::Extent as Follow;
}

pub mod parking {
    #[deprecated = "use `spec::switches`"]
    pub use crate::spec::switches::{Switch, Table};
    #[deprecated = "use `state::parking`"]
    pub use crate::state::parking::Parking;
}

pub mod readiness {
    #[deprecated = "use `kube::catalog`"]
    pub use crate::kube::catalog::{declares_status, is_built_in_group};
    #[deprecated = "use `spec::rules`"]
    pub use crate::spec::rules::Rules;
    #[deprecated = "use `state::verdict`"]
    pub use crate::state::verdict::{Outcome, Proviso, Readiness, State};
}

impl crate::evaluate::Lineage {
    #[deprecated = "use `top_workload`"]
    pub fn keeper(&self) -> Option<&std::sync::Arc<crate::state::record::Record>> {
        self.top_workload()
    }
}
