//! What an object's `depends-on` annotations ask for, together.

use serde_json::Value;

use super::keys;
use crate::BadInput;
use crate::kube::object::{annotation, text};
use crate::spec::grammar::{self, Entry};
use crate::text::{did_you_mean, list_words, quoted};

/// How to wait.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Mode {
    /// Park if the kind can be parked, else hold.
    #[default]
    Auto,
    /// Keep the request open.
    Hold,
    /// Refuse at once.
    Deny,
    /// Start the pod's containers behind a sidecar gate.
    Sidecar,
    /// Admit, and say what is not ready.
    Warn,
}

impl Mode {
    /// Whether an object that can be made inert is.
    pub fn parks(self) -> bool {
        matches!(self, Self::Auto | Self::Sidecar)
    }
}

/// Which operations wait.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct When {
    /// The dependent's create.
    pub create: bool,
    /// Its changes.
    pub update: bool,
    /// The deletes of its dependencies.
    pub delete: bool,
}

impl Default for When {
    fn default() -> Self {
        Self { create: true, update: true, delete: false }
    }
}

impl When {
    /// Whether a create, or an update, waits.
    pub fn gates(self, is_update: bool) -> bool {
        if is_update { self.update } else { self.create }
    }
}

/// The user's annotations on one object or template.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Policy {
    /// All must hold.
    pub entries: Vec<Entry>,
    /// `depends-on/mode`.
    pub mode: Mode,
    /// `depends-on/when`.
    pub when: When,
    /// `depends-on/follow`.
    pub follow: bool,
    /// `depends-on/bypass`.
    pub bypass: Option<String>,
}

impl Policy {
    /// Reads the annotations of an object or a template.
    pub fn of(object: &Value) -> Result<Self, BadInput> {
        let mut policy = Self::default();
        for (key, value) in object["metadata"]["annotations"].as_object().into_iter().flatten() {
            match key.as_str() {
                keys::DEPENDS_ON => policy.entries = grammar::parse(text(value))?,
                keys::MODE => policy.mode = parse_mode(text(value))?,
                keys::BYPASS => policy.bypass = Some(parse_bypass(text(value))?),
                keys::WHEN => policy.when = parse_when(text(value))?,
                keys::FOLLOW => policy.follow = parse_follow(text(value))?,
                keys::ALLOW_FROM => {}
                _ if keys::MARK_ANNOTATIONS.contains(&key.as_str()) || !key.starts_with(keys::PREFIX) => {}
                _ => return Err(unknown_key(key)),
            }
        }
        if let Some(need) = policy.sidecar_need().filter(|_| !policy.mode.parks()) {
            return Err(BadInput(format!("{need} needs the sidecar gate; set {} to auto or sidecar", keys::MODE)));
        }
        Ok(policy)
    }

    /// Only the bypass of an object, for when the rest cannot be read.
    pub fn bypass_of(object: &Value) -> Option<Self> {
        let reason = parse_bypass(annotation(object, keys::BYPASS)?).ok()?;
        Some(Self { bypass: Some(reason), ..Self::default() })
    }

    /// Whether an unmet entry makes the object wait at all.
    pub fn waits(&self) -> bool {
        !self.entries.is_empty() && self.bypass.is_none() && self.mode != Mode::Warn
    }

    /// The entries that a create, or an update, has to meet.
    pub fn entries_for(&self, is_update: bool) -> &[Entry] {
        if self.when.gates(is_update) { &self.entries } else { &[] }
    }

    /// What in it only a sidecar gate can do, in words.
    pub fn sidecar_need(&self) -> Option<String> {
        let probe = self.entries.iter().find(|entry| entry.has_probe());
        let probe = probe.map(|entry| format!("depends-on entry {}", quoted(&entry.to_string())));
        let follow = || self.follow.then(|| keys::FOLLOW.to_owned());
        probe.or_else(follow).or_else(|| (self.mode == Mode::Sidecar).then(|| format!("{}: sidecar", keys::MODE)))
    }

    /// Whether its pods get a sidecar gate.
    pub fn uses_sidecar(&self) -> bool {
        self.waits() && (self.when.create || self.when.update) && self.sidecar_need().is_some()
    }

    /// Whether it asks for deletion order.
    pub fn protects(&self) -> bool {
        self.when.delete && !self.entries.is_empty() && self.bypass.is_none()
    }
}

fn parse_follow(value: &str) -> Result<bool, BadInput> {
    let word = value.trim().to_ascii_lowercase();
    word.parse().map_err(|_| BadInput(format!("{} is {}; write \"true\" or \"false\"", keys::FOLLOW, quoted(value))))
}

fn parse_mode(value: &str) -> Result<Mode, BadInput> {
    match value.trim().to_ascii_lowercase().as_str() {
        "auto" | "" => Ok(Mode::Auto),
        "hold" => Ok(Mode::Hold),
        "deny" => Ok(Mode::Deny),
        "warn" => Ok(Mode::Warn),
        "sidecar" => Ok(Mode::Sidecar),
        other => Err(BadInput(format!(
            "{} is {}; {}the modes are auto, hold, deny, sidecar and warn",
            keys::MODE,
            quoted(value),
            did_you_mean(other, ["auto", "hold", "deny", "sidecar", "warn"])
        ))),
    }
}

fn parse_when(value: &str) -> Result<When, BadInput> {
    let mut when = When { create: false, update: false, delete: false };
    let words: Vec<String> = list_words(value).collect();
    for word in &words {
        match word.as_str() {
            "create" => when.create = true,
            "update" => when.update = true,
            "delete" => when.delete = true,
            other => {
                let suggestion = did_you_mean(other, ["create", "update", "delete"]);
                let (key, word) = (keys::WHEN, quoted(word));
                return Err(BadInput(format!(
                    "{key} has {word}; {suggestion}it takes any of create, update and delete"
                )));
            }
        }
    }
    Ok(if words.is_empty() { When::default() } else { when })
}

fn parse_bypass(value: &str) -> Result<String, BadInput> {
    let reason = value.trim();
    // A chart that renders `bypass: "false"` means the opposite of what the key's presence does.
    if ["", "false", "no", "off"].iter().any(|no| reason.eq_ignore_ascii_case(no)) {
        let key = keys::BYPASS;
        return Err(BadInput(format!(
            "{key} is {}; give a reason to bypass, or remove the key to wait",
            quoted(value)
        )));
    }
    Ok(crate::text::plain(reason, 200))
}

fn unknown_key(key: &str) -> BadInput {
    let suggestion = did_you_mean(key, keys::SETTINGS);
    BadInput(format!("unknown annotation {}; {suggestion}the keys are {}", quoted(key), keys::SETTINGS.join(", ")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn policy(key: &str, value: &str) -> Result<Policy, BadInput> {
        Policy::of(&json!({"metadata": {"annotations": {"depends-on": "db", key: value, "other": "x"}}}))
    }

    #[test]
    fn settings_are_read_as_people_type_them() {
        assert_eq!(policy("depends-on/mode", " Deny\r\n").unwrap().mode, Mode::Deny);
        assert_eq!(policy("depends-on/bypass", " outage\n").unwrap().bypass.as_deref(), Some("outage"));
        let when = policy("depends-on/when", "- Delete\r\n- create,").unwrap().when;
        assert_eq!(when, When { create: true, update: false, delete: true });
        assert!(policy("depends-on/waiting-for", "anything").unwrap().waits());
        assert!(!policy("depends-on/mode", "warn").unwrap().waits());
    }

    #[test]
    fn bad_settings_are_refused() {
        for (key, value, expected) in [
            ("depends-on/mode", "hodl", "did you mean `hold`?"),
            ("depends-on/mod", "hold", "did you mean `depends-on/mode`?"),
            ("depends-on/when", "create,delte", "did you mean `delete`?"),
            ("depends-on/bypass", "False", "give a reason"),
            ("depends-on/follow", "always", "write \"true\" or \"false\""),
        ] {
            let error = policy(key, value).unwrap_err().0;
            assert!(error.contains(expected), "{key}={value}: {error}");
        }
    }
}
