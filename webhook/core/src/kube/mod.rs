//! Kubernetes itself: objects, kinds, labels and requests. Nothing here knows of `depends-on`.

pub mod catalog;
pub mod cel;
pub mod content;
pub mod helm;
pub mod json_path;
pub mod labels;
pub mod object;
pub mod query;
pub mod request;
pub mod webhooks;
pub mod yaml;
