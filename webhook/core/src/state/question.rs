//! What a record does not keep of its object. Only the answer is kept, and only for an object that is asked about.

use jiff::Timestamp;
use serde_json::Value;
use smol_str::SmolStr;

use crate::kube::json_path::JsonPath;
use crate::kube::object::text;
use crate::parking::version::template_of;

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Question {
    /// Whether something is at this path and, if a value is given, all of it has that value.
    HasAt(JsonPath, Option<SmolStr>),
    /// Whether a Secret or ConfigMap has this key, and not empty.
    HasKey(SmolStr),
    /// The second since 1970 by which its latest change was made. Null if it does not tell.
    LastChange,
    PodSelector,
    Template,
}

impl Question {
    /// Whether an asker has to hear of each new version of the object.
    pub fn follows_content(&self) -> bool {
        matches!(self, Self::HasAt(..) | Self::HasKey(_))
    }

    /// No answer holds a value of a Secret.
    pub fn answer(&self, object: &Value) -> Value {
        match self {
            Self::HasAt(path, wanted) => {
                let found = path.find(object);
                let fits = |value: &&Value| match (wanted, value) {
                    (None, value) => !value.is_null(),
                    (Some(wanted), Value::String(own)) => own.trim() == wanted,
                    (Some(wanted), Value::Number(_) | Value::Bool(_)) => value.to_string().as_str() == wanted,
                    (Some(_), _) => false,
                };
                (!found.is_empty() && found.iter().all(fits)).into()
            }
            Self::HasKey(key) => ["data", "binaryData"].iter().any(|map| !text(&object[map][&**key]).is_empty()).into(),
            Self::LastChange => {
                let writers = object["metadata"]["managedFields"].as_array().into_iter().flatten();
                let times = writers.filter_map(|writer| text(&writer["time"]).parse::<Timestamp>().ok());
                // The API server drops the fraction of a second.
                times.max().map(|time| time.as_second() + 1).into()
            }
            Self::Template => template_of(object).clone(),
            Self::PodSelector => object["spec"]["selector"]["matchLabels"].clone(),
        }
    }
}
