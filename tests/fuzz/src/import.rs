//! `depgate import`, on one text.

use depgate::import::edited;
use depgate::manifests::Source;
use depgate_core::spec::grammar::parse;
use serde_json::Value;

/// An edit keeps every document, adds only entries that parse, and leaves a second run nothing. Whether there was one.
pub fn check_import(text: &str) -> bool {
    let changes = [false, true].map(|replaces| {
        let Ok(Some(new)) = edited(text, replaces) else { return false };
        let [before, after] = [text, &new].map(|text| Source::of(text.into(), "input").expect("it cannot be read"));
        assert_eq!(before.documents().count(), after.documents().count(), "{new}");
        for (old, new) in before.documents().zip(after.documents()) {
            assert!(bad_entries(&new.object) <= bad_entries(&old.object), "{}", new.object);
        }
        assert_eq!(edited(&new, replaces).expect("a second run fails"), None, "after the first:\n{new}");
        true
    });
    changes.contains(&true)
}

/// How many values of `depends-on` do not parse, at any depth.
fn bad_entries(value: &Value) -> usize {
    let is_bad = value["annotations"]["depends-on"].as_str().is_some_and(|text| parse(text).is_err());
    usize::from(is_bad) + value.as_object().into_iter().flatten().map(|(_, inner)| bad_entries(inner)).sum::<usize>()
}
