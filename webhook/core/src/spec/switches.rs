//! Which kinds can be parked, and how: the operator's rows, then the built-in ones.

use std::sync::LazyLock;

use json_patch::jsonptr::Pointer;
use serde::Deserialize;
use serde_json::Value;
use smol_str::SmolStr;

use crate::kube::labels::is_label_key;
use crate::kube::object::well_known::{JOB, POD, REPLICA_SET};
use crate::kube::object::{GroupKind, annotation_path};
use crate::text::quoted;

static BUILT_IN: LazyLock<Vec<(BuiltInRow, Switch)>> = LazyLock::new(|| {
    // A row that does not parse would be left out here, and a test fails if one is.
    let rows: Vec<BuiltInRow> = serde_saphyr::from_str(include_str!("switches.yaml")).unwrap_or_default();
    let with_switch = |row: BuiltInRow| {
        Switch::new(row.field.as_deref(), row.annotation.as_deref(), row.value.clone()).map(|switch| (row, switch))
    };
    rows.into_iter().flat_map(with_switch).collect()
});

/// A field or annotation that makes a kind's controller stand still.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Switch {
    pub path: Vec<SmolStr>,
    pub value: Value,
}

impl Switch {
    fn new(field: Option<&str>, annotation: Option<&str>, value: Option<Value>) -> Result<Self, String> {
        let value = value.unwrap_or(Value::Bool(true));
        match (field, annotation) {
            (Some(field), None) => {
                let tokens = Pointer::parse(field).into_iter().flat_map(Pointer::tokens);
                let path: Vec<SmolStr> = tokens.map(|token| token.decoded().into()).collect();
                let is_key = |key: &SmolStr| !key.is_empty() && key != "-" && key.parse::<usize>().is_err();
                if path.first().is_none_or(|top| ["metadata", "status"].contains(&top.as_str()))
                    || !path.iter().all(is_key)
                {
                    return Err(format!(
                        "`field` is {}; write a path through maps, such as /spec/paused",
                        quoted(field)
                    ));
                }
                Ok(Self { path, value })
            }
            (None, Some(key)) if is_label_key(key) && !key.starts_with(crate::spec::keys::DEPENDS_ON) => {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                Ok(Self { path: annotation_path(key).map(SmolStr::new).into(), value: text.into() })
            }
            (None, Some(key)) => {
                Err(format!("`annotation` is {}; write the key that the kind's controller obeys", quoted(key)))
            }
            _ => Err("give either `field` or `annotation`".into()),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct BuiltInRow {
    group: SmolStr,
    /// None for every kind.
    kinds: Option<Vec<SmolStr>>,
    #[serde(default)]
    except_groups: Vec<SmolStr>,
    #[serde(default)]
    except_kinds: Vec<SmolStr>,
    field: Option<String>,
    annotation: Option<String>,
    value: Option<Value>,
    /// Whether the switch would harm a running object, so that an update is held instead.
    #[serde(default)]
    only_new: bool,
    /// An object that sets one of these fields is held, since the switch does not keep it inert and whole.
    #[serde(default)]
    unless: Vec<String>,
    /// What the switch stops of the version that is running. Such an update is parked only if a hold could not end.
    stops: Option<String>,
}

impl BuiltInRow {
    fn covers(&self, GroupKind { group, kind }: &GroupKind) -> bool {
        self.group.strip_prefix('*').map_or(self.group == *group, |suffix| group.ends_with(suffix))
            && self.kinds.as_ref().is_none_or(|kinds| kinds.contains(kind))
            && !self.except_groups.contains(group)
            && !self.except_kinds.contains(kind)
    }
}

/// One item of the configuration's `parking`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct WrittenRow {
    api_version: String,
    kind: String,
    field: Option<String>,
    annotation: Option<String>,
    value: Option<Value>,
}

#[derive(Clone, Debug, Deserialize, Eq, PartialEq)]
#[serde(try_from = "WrittenRow")]
struct Row(GroupKind, Switch);

impl TryFrom<WrittenRow> for Row {
    type Error = String;

    fn try_from(row: WrittenRow) -> Result<Self, String> {
        let kind = GroupKind::from_api_version(row.api_version.trim(), row.kind.trim());
        if kind.group.is_empty() || kind.is_workload() {
            return Err("`parking` is for custom kinds; write `apiVersion` as group/version".into());
        }
        Switch::new(row.field.as_deref(), row.annotation.as_deref(), row.value).map(|switch| Self(kind, switch))
    }
}

/// The ways to park. It holds the operator's rows.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq)]
pub struct Table(Vec<Row>);

impl Table {
    pub fn switch(&self, kind: &GroupKind) -> Option<&Switch> {
        let is_for_kind = |Row(own, _): &&Row| is_same_kind(own, kind);
        let built_in = || BUILT_IN.iter().find(|(row, _)| row.covers(kind)).map(|(_, switch)| switch);
        self.0.iter().find(is_for_kind).map(|Row(_, switch)| switch).or_else(built_in)
    }

    /// What a kind's switch stops of the version that is running, where that is known to matter.
    pub fn what_stops(&self, kind: &GroupKind) -> Option<&'static str> {
        self.built_in_row(kind)?.stops.as_deref()
    }

    /// Whether the kind's switch is safe to set in this create or update.
    pub(crate) fn suits(&self, kind: &GroupKind, object: &Value, is_update: bool) -> bool {
        let is_set = |field: &String| object.pointer(field).is_some_and(|value| !value.is_null() && *value != false);
        let is_own = self.0.iter().any(|Row(own, _)| is_same_kind(own, kind));
        is_own
            || self.built_in_row(kind).is_none_or(|row| !(row.only_new && is_update || row.unless.iter().any(is_set)))
    }

    fn built_in_row(&self, kind: &GroupKind) -> Option<&'static BuiltInRow> {
        let is_in_use = |switch: &Switch| self.switch(kind) == Some(switch);
        BUILT_IN.iter().find(|(row, switch)| row.covers(kind) && is_in_use(switch)).map(|(row, _)| row)
    }

    pub fn parks(&self, kind: &GroupKind) -> bool {
        [POD, JOB, REPLICA_SET].contains(kind) || kind.has_versions() || self.switch(kind).is_some()
    }
}

fn is_same_kind(written: &GroupKind, kind: &GroupKind) -> bool {
    written.group == kind.group && written.kind.eq_ignore_ascii_case(&kind.kind)
}
