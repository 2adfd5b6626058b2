//! Kubernetes itself: objects, kinds, labels and requests. Nothing here knows of `depends-on`.

pub mod catalog;
pub mod helm;
#[doc(hidden)]
pub mod json_path;
pub mod labels;
pub mod object;
pub mod query;
pub mod request;
pub mod skim;
#[doc(hidden)]
pub mod yaml;
