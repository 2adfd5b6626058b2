//! What an object's `depends-on` annotations ask for, together.

use std::borrow::Cow;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::keys;
use crate::BadInput;
use crate::kube::object::{GroupKind, annotation, text};
pub use crate::spec::grammar::parse_duration;
use crate::spec::grammar::{self, Entry};
use crate::text::{did_you_mean, list_words, quoted};

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Mode {
    #[default]
    Auto,
    Hold,
    Deny,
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

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct When {
    pub create: bool,
    pub update: bool,
    /// The deletes of its dependencies.
    pub delete: bool,
    /// Each new revision that a Kustomization, HelmRelease or Application would apply.
    pub sync: bool,
}

impl Default for When {
    fn default() -> Self {
        Self { create: true, update: true, delete: false, sync: false }
    }
}

impl When {
    /// Whether a create, or an update, waits.
    pub fn gates(self, is_update: bool) -> bool {
        if is_update { self.update } else { self.create }
    }
}

#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct DependsOn {
    /// All must hold.
    pub entries: Vec<Entry>,
    /// The entries of a workload's pod template, which each of its new versions has to meet too.
    pub for_pods: Vec<Entry>,
    pub mode: Mode,
    pub when: When,
    pub follow: bool,
    pub bypass: Option<String>,
    /// `depends-on/bypass-until`. [`Self::at`] applies it.
    pub bypass_until: Option<Timestamp>,
    pub timeout: Option<Duration>,
    pub releases_on_timeout: bool,
}

impl DependsOn {
    pub fn of(object: &Value) -> Result<Self, BadInput> {
        let mut depends_on = Self::default();
        for (key, value) in object["metadata"]["annotations"].as_object().into_iter().flatten() {
            match key.as_str() {
                keys::DEPENDS_ON => depends_on.entries = grammar::parse(text(value))?,
                keys::MODE => depends_on.mode = parse_mode(text(value))?,
                keys::BYPASS => depends_on.bypass = Some(parse_bypass(text(value))?),
                keys::BYPASS_UNTIL => depends_on.bypass_until = Some(parse_time(text(value))?),
                keys::TIMEOUT => depends_on.timeout = parse_timeout(text(value))?,
                keys::ON_TIMEOUT => depends_on.releases_on_timeout = parse_on_timeout(text(value))?,
                keys::WHEN => depends_on.when = parse_when(text(value))?,
                keys::FOLLOW => depends_on.follow = parse_follow(text(value))?,
                keys::ALLOW_FROM => {}
                _ if keys::MARK_ANNOTATIONS.contains(&key.as_str()) || !key.starts_with(keys::PREFIX) => {}
                _ => return Err(unknown_key(key)),
            }
        }
        if list_words(annotation(object, keys::WHEN).unwrap_or_default()).next().is_none() {
            depends_on.when.sync = !depends_on.entries.is_empty() && GroupKind::of(object).syncs();
        }
        if let Some(need) = depends_on.sidecar_need().filter(|_| matches!(depends_on.mode, Mode::Hold | Mode::Deny)) {
            return Err(BadInput(format!("{need} needs the sidecar gate; set {} to auto or sidecar", keys::MODE)));
        }
        Ok(depends_on)
    }

    /// The same for a workload whose pod template asks for `template`. A deadline there counts for the workload too.
    #[must_use]
    pub fn with_template(mut self, template: &Self) -> Self {
        self.for_pods = template.entries.iter().filter(|entry| !entry.needs_gate()).cloned().collect();
        self.for_pods.iter_mut().flat_map(|entry| &mut entry.alternatives).for_each(|it| it.is_for_pods = true);
        if self.entries.is_empty() && self.timeout.is_none() {
            (self.timeout, self.releases_on_timeout) = (template.timeout, template.releases_on_timeout);
        }
        self
    }

    pub fn has_entries(&self) -> bool {
        !self.entries.is_empty() || !self.for_pods.is_empty()
    }

    /// Only the bypass of an object, for when the rest cannot be read.
    pub fn bypass_of(object: &Value) -> Option<Self> {
        let reason = parse_bypass(annotation(object, keys::BYPASS)?).ok()?;
        let bypass_until = annotation(object, keys::BYPASS_UNTIL).map(parse_time).transpose().ok()?;
        Some(Self { bypass: Some(reason), bypass_until, ..Self::default() })
    }

    /// What is in force at `now`: without the bypass, if that has lapsed.
    pub fn at(&self, now: Timestamp) -> Cow<'_, Self> {
        match self.bypass_until {
            Some(until) if until <= now => Cow::Owned(Self { bypass: None, ..self.clone() }),
            _ => Cow::Borrowed(self),
        }
    }

    /// Why nothing of the object waits at `now`, its templates and probes included. None if its entries count.
    pub fn exemption(&self, now: Timestamp) -> Option<String> {
        self.at(now).bypass.clone().or_else(|| (self.mode == Mode::Warn).then(|| format!("{}: warn", keys::MODE)))
    }

    /// Whether an unmet entry makes the object wait at all.
    pub fn waits(&self) -> bool {
        self.has_entries() && self.bypass.is_none() && self.mode != Mode::Warn
    }

    /// The entries that a create, or an update, has to meet.
    pub fn entries_for(&self, is_update: bool) -> &[Entry] {
        if self.when.gates(is_update) { &self.entries } else { &[] }
    }

    /// What in it only a sidecar gate can do, in words.
    pub fn sidecar_need(&self) -> Option<String> {
        let probe = self.entries.iter().find(|entry| entry.needs_gate());
        let probe = probe.map(|entry| format!("depends-on entry {}", quoted(&entry.to_string())));
        let follow = || self.follow.then(|| keys::FOLLOW.to_owned());
        probe.or_else(follow).or_else(|| (self.mode == Mode::Sidecar).then(|| format!("{}: sidecar", keys::MODE)))
    }

    pub fn uses_sidecar(&self) -> bool {
        self.waits() && (self.when.create || self.when.update) && self.sidecar_need().is_some()
    }

    /// Whether it asks for deletion order, now or once its bypass has lapsed.
    pub fn protects(&self) -> bool {
        self.when.delete && !self.entries.is_empty() && (self.bypass.is_none() || self.bypass_until.is_some())
    }
}

fn parse_time(value: &str) -> Result<Timestamp, BadInput> {
    value.trim().parse().map_err(|_| {
        BadInput(format!(
            "{} is {}; write a time with its zone, such as 2030-01-31T18:00:00Z",
            keys::BYPASS_UNTIL,
            quoted(value)
        ))
    })
}

/// A chart that renders an empty value means no deadline.
fn parse_timeout(value: &str) -> Result<Option<Duration>, BadInput> {
    let timeout = parse_duration(value);
    if timeout.is_none() && !value.trim().is_empty() {
        return Err(BadInput(format!(
            "{} is {}; write a duration with its unit, such as 90s or 30m",
            keys::TIMEOUT,
            quoted(value)
        )));
    }
    Ok(timeout)
}

fn parse_on_timeout(value: &str) -> Result<bool, BadInput> {
    match value.trim().to_ascii_lowercase().as_str() {
        "wait" | "" => Ok(false),
        "release" => Ok(true),
        other => {
            let suggestion = did_you_mean(other, ["wait", "release"]);
            Err(BadInput(format!("{} is {}; {suggestion}write wait or release", keys::ON_TIMEOUT, quoted(value))))
        }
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
    let mut when = When { create: false, update: false, delete: false, sync: false };
    let words: Vec<String> = list_words(value).collect();
    for word in &words {
        match word.as_str() {
            "create" => when.create = true,
            "update" => when.update = true,
            "delete" => when.delete = true,
            "sync" => when.sync = true,
            other => {
                let suggestion = did_you_mean(other, ["create", "update", "delete", "sync"]);
                let (key, word) = (keys::WHEN, quoted(word));
                return Err(BadInput(format!(
                    "{key} has {word}; {suggestion}it takes any of create, update, delete and sync"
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

    fn depends_on(key: &str, value: &str) -> Result<DependsOn, BadInput> {
        DependsOn::of(&json!({"metadata": {"annotations": {"depends-on": "db", key: value, "other": "x"}}}))
    }

    #[test]
    fn settings_are_read_as_people_type_them() {
        assert_eq!(depends_on("depends-on/mode", " Deny\r\n").unwrap().mode, Mode::Deny);
        assert_eq!(depends_on("depends-on/bypass", " outage\n").unwrap().bypass.as_deref(), Some("outage"));
        let when = depends_on("depends-on/when", "- Delete\r\n- create,").unwrap().when;
        assert_eq!(when, When { create: true, update: false, delete: true, sync: false });
        assert_eq!(depends_on("depends-on/timeout", " 1H30m\r\n").unwrap().timeout, Some(Duration::from_secs(5400)));
        assert!(depends_on("depends-on/waiting-for", "anything").unwrap().waits());
        assert!(!depends_on("depends-on/mode", "warn").unwrap().waits());
    }

    #[test]
    fn bad_settings_are_refused() {
        for (key, value, expected) in [
            ("depends-on/mode", "hodl", "did you mean `hold`?"),
            ("depends-on/mod", "hold", "did you mean `depends-on/mode`?"),
            ("depends-on/when", "create,delte", "did you mean `delete`?"),
            ("depends-on/bypass", "False", "give a reason"),
            ("depends-on/timeout", "30", "with its unit"),
            ("depends-on/timeout", "-5m", "with its unit"),
            ("depends-on/on-timeout", "relase", "did you mean `release`?"),
            ("depends-on/bypass-until", "2030-01-31 18:00", "with its zone"),
            ("depends-on/follow", "always", "write \"true\" or \"false\""),
        ] {
            let error = depends_on(key, value).unwrap_err().0;
            assert!(error.contains(expected), "{key}={value}: {error}");
        }
    }
}
