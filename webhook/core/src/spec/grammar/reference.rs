//! Reads one alternative: a target and the words after it. Errors name the cause and the fix.

use smol_str::SmolStr;
use url::Url;

use super::entry::{Goal, Reference, Target};
use crate::kube::labels::{Selector, is_dns_name, is_label_key, is_namespace_name};
use crate::text::{did_you_mean, lower_case, quoted};

const FORMS: &str = "write `name`, `kind/name` or `kind/namespace/name`";

pub fn parse(text: &str) -> Result<Reference, String> {
    let is_one_word = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
    if is_one_word {
        return Ok(Reference {
            target: parse_target(text)?,
            goal: Goal::Ready,
            optional: false,
            min: None,
            same: None,
        });
    }
    let words = words(text);
    let Some((target, words)) = words.split_first() else {
        return Err("`||` needs a reference on both sides".into());
    };
    let target = parse_target(target)?;
    let (mut goal, mut optional, mut min, mut same) = (None, None, None, None);
    for word in words {
        let (key, value) = word.split_once('=').map_or((word.as_str(), None), |(key, value)| (key, Some(value)));
        let repeated = match (key.to_ascii_lowercase().as_str(), value) {
            ("for", Some(value)) => goal.replace(parse_goal(value)?).is_some(),
            ("optional", None) => optional.replace(()).is_some(),
            ("min", Some(value)) => min.replace(parse_min(value)?).is_some(),
            ("same", Some(label)) if is_label_key(label) => same.replace(SmolStr::new(label)).is_some(),
            ("same", _) => return Err("`same=` takes a label key, as in `same=app.kubernetes.io/version`".into()),
            _ => return Err(unknown_word(word, key)),
        };
        if repeated {
            return Err(format!("{} is given twice; keep one, or write two entries", quoted(key)));
        }
    }
    if matches!(target, Target::Probe(_)) && !words.is_empty() {
        return Err("a probe takes no words; remove what follows the address".into());
    }
    let reference = Reference { target, goal: goal.unwrap_or(Goal::Ready), optional: optional.is_some(), min, same };
    check_combination(&reference)?;
    Ok(reference)
}

/// Splits at spaces, except inside braces and around `/`, `=` and `+`.
fn words(text: &str) -> Vec<String> {
    const JOINERS: [char; 3] = ['/', '=', '+'];
    let mut words: Vec<String> = Vec::new();
    for part in text.split_whitespace() {
        match words.last_mut() {
            Some(last) if last.contains("://") => words.push(part.into()),
            Some(last) if last.contains('{') && !last.contains('}') => *last = format!("{last} {part}"),
            Some(last) if last.ends_with(JOINERS) || part.starts_with(JOINERS) => last.push_str(part),
            _ => words.push(part.into()),
        }
    }
    words
}

fn unknown_word(word: &str, key: &str) -> String {
    let suggestion = did_you_mean(key, ["optional", "for", "min", "same"].into_iter().filter(|known| *known != key));
    format!(
        "unknown word {}; {suggestion}the words are `for=`, `optional`, `min=` and `same=`, \
         and entries are separated by commas or new lines",
        quoted(word)
    )
}

fn parse_target(text: &str) -> Result<Target, String> {
    if text.contains(':') && text.contains("://") {
        return parse_probe(text);
    }
    if let Some((path, selector)) = text.split_once('{') {
        return parse_selected(path, selector);
    }
    let mut parts = text.split('/');
    let (kind, namespace, name) = match [(); 4].map(|()| parts.next()) {
        [Some(name), None, ..] => (None, None, name),
        [kind, Some(name), None, _] => (kind, None, name),
        [kind, namespace, Some(name), None] => (kind, namespace, name),
        _ => return Err(format!("it has too many `/`; {FORMS}, with an API group as `kind.group`")),
    };
    if namespace == Some("*") || kind.is_some_and(|kind| kind.contains('+')) {
        return Err("`*` and `+` go only with a label selector, as in `deployment+job/*/{tier=backend}`".into());
    }
    let (kind, namespace) = (kind.map(parse_kind).transpose()?, namespace.map(parse_namespace).transpose()?);
    let is_name = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_' | b':' | b'@');
    if !name.starts_with(|first: char| first.is_ascii_alphanumeric()) || name.len() > 253 || !name.bytes().all(is_name)
    {
        return Err(format!("{} is not an object's name; {FORMS}, or `kind/{{key=value}}`", quoted(name)));
    }
    Ok(match kind.as_deref() {
        Some("helm") => Target::Release { namespace, name: lower_case(name) },
        _ => Target::Named { kind, namespace, name: name.into() },
    })
}

fn parse_selected(path: &str, selector: &str) -> Result<Target, String> {
    let (kinds, namespace) = match path.split('/').collect::<Vec<_>>()[..] {
        [kinds, ""] => (kinds, None),
        [kinds, "*", ""] => (kinds, Some("*".into())),
        [kinds, namespace, ""] => (kinds, Some(parse_namespace(namespace)?)),
        _ => return Err("write a selector as `kind/{key=value}` or `kind/namespace/{key=value}`".into()),
    };
    let selector = selector.strip_suffix('}').ok_or("a selector must end at its `}`; put a space before any word")?;
    let kinds: Vec<SmolStr> = kinds.split('+').map(parse_kind).collect::<Result<_, _>>()?;
    if kinds.iter().any(|kind| kind == "helm") {
        return Err("a Helm release is named, not selected; write `helm/NAME`".into());
    }
    Ok(Target::Selected { kinds, namespace, selector: Selector::parse(selector)? })
}

fn parse_kind(text: &str) -> Result<SmolStr, String> {
    let kind = lower_case(text);
    if is_dns_name(&kind) { Ok(kind) } else { Err(format!("{} is not a kind; {FORMS}", quoted(text))) }
}

fn parse_namespace(text: &str) -> Result<SmolStr, String> {
    let name = lower_case(text);
    if is_namespace_name(&name) { Ok(name) } else { Err(format!("{} is not a namespace; {FORMS}", quoted(text))) }
}

fn parse_probe(text: &str) -> Result<Target, String> {
    const PROBES: &str = "write `tcp://host:port`, `http://host/path`, `https://host/path` or `dns://name`";
    let url = Url::parse(text).map_err(|cause| format!("{cause}; {PROBES}"))?;
    // Printed for the sidecar gate, a comma at the end would read as a separator.
    if url.as_str().ends_with(',') {
        return parse_probe(url.as_str().trim_end_matches(','));
    }
    let is_bare = matches!(url.path(), "" | "/") && url.query().is_none() && url.fragment().is_none();
    let fits = match url.scheme() {
        "http" | "https" => true,
        "tcp" => is_bare && url.port().is_some(),
        "dns" => is_bare && url.port().is_none(),
        _ => false,
    };
    if !url.username().is_empty() || url.password().is_some() {
        return Err("a probe takes no user or password, since anyone who reads the object would see it".into());
    }
    if fits && url.has_host() { Ok(Target::Probe(Box::new(url))) } else { Err(format!("it is not a probe; {PROBES}")) }
}

fn parse_goal(text: &str) -> Result<Goal, String> {
    let parts: Vec<&str> = text.split('=').collect();
    // Printed, a `/` at the end would join the next word.
    let is_word = |word: &str| {
        !word.is_empty()
            && !word.ends_with('/')
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
    };
    let condition = |name: &str, status: &str| Goal::Condition { name: name.into(), status: status.into() };
    let word = parts.first().map(|word| word.to_ascii_lowercase()).unwrap_or_default();
    Ok(match (word.as_str(), &parts[1..]) {
        ("ready", []) => Goal::Ready,
        ("exists", []) => Goal::Exists,
        ("absent", []) => Goal::Absent,
        ("succeeded", []) => Goal::Succeeded,
        ("failed", []) => Goal::Failed,
        ("finished", []) => Goal::Finished,
        ("condition", [name]) if is_word(name) => condition(name, "True"),
        ("condition", [name, status]) if is_word(name) && is_word(status) => condition(name, status),
        _ => {
            let suggestion = did_you_mean(&word, ["ready", "exists", "absent", "succeeded", "failed", "finished"]);
            return Err(format!(
                "cannot wait for {}; {suggestion}`for=` takes ready, exists, absent, succeeded, failed, finished \
                 or condition=Type",
                quoted(text)
            ));
        }
    })
}

fn parse_min(text: &str) -> Result<u32, String> {
    let min = text.parse().ok().filter(|min| *min > 0);
    min.ok_or_else(|| "`min=` takes a whole number from 1; to accept no match, write `optional`".into())
}

fn check_combination(reference: &Reference) -> Result<(), &'static str> {
    let Reference { target, goal, optional, min, same } = reference;
    if min.is_some() && !matches!(target, Target::Selected { .. }) {
        return Err("`min=` counts a selector's matches; remove it, or write `kind/{key=value} min=N`");
    }
    if *goal == Goal::Absent && (*optional || min.is_some() || same.is_some()) {
        return Err("`for=absent` takes no other word; remove the others");
    }
    if matches!(target, Target::Release { .. }) && !matches!(goal, Goal::Ready | Goal::Exists | Goal::Absent) {
        return Err("a Helm release takes `for=ready`, `for=exists` or `for=absent`");
    }
    Ok(())
}
