//! The names of version 0.1, which stay for whatever was written against them.

#![allow(deprecated, missing_docs)]

use std::sync::Arc;

use depgate_core::kube::catalog::Kind;
use depgate_core::kube::labels::Selector;

use crate::cache::{Cache, Feed, Listener};

pub mod admission {
    #[deprecated = "use `depgate_core::decide::answer`"]
    pub use depgate_core::decide::answer::{Admitted, Answer, Refusal};
}

pub mod api {
    use crate::api::{DEADLINE, Error};

    #[deprecated = "use `Api::in_time`, which also replaces dead connections"]
    pub async fn within_deadline<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
        Ok(tokio::time::timeout(DEADLINE, request).await.map_err(|_| Error::TimedOut)??)
    }
}

pub mod cache {
    #[deprecated = "use `depgate_core::decide::Confirm`"]
    pub use depgate_core::decide::Confirm;
}

pub mod events {
    #[deprecated = "use `depgate_core::decide::answer::Reason`"]
    pub use depgate_core::decide::answer::Reason;
}

impl Cache {
    #[deprecated = "use `watch_selected`"]
    pub fn follow(&self, kind: Arc<Kind>, selector: Selector, listener: Listener) -> Arc<Feed> {
        self.watch_selected(kind, selector, listener)
    }
}

impl crate::admission::Admission {
    /// The earlier name of [`Self::adopt_entries`].
    #[deprecated(note = "use `adopt_entries`")]
    pub fn adopt_kpt(
        &self,
        request: &mut depgate_core::kube::request::Request,
    ) -> Result<(), depgate_core::decide::answer::Refusal> {
        self.adopt_entries(request)
    }
}
