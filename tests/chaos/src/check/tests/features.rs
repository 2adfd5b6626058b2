use super::*;
use crate::manifest::deadline;
use crate::model::Chain;

fn with_extras(name: &str, extras: &Value) -> Intent {
    let intent = intent(name, &on_a(), 2);
    Intent { versions: intent.versions.into_iter().map(|version| version.with(extras.clone())).collect(), ..intent }
}

#[test]
fn a_deadline_lets_through_only_once_it_has_passed_and_only_with_release() {
    for (on_timeout, words, early, by_deadline) in [
        ("release", "send park wait run", 0, 1),
        ("release", "send park wait run pod", 0, 1),
        ("release", "send park run", 1, 0),
        ("release", "send park +a wait run", 0, 0),
        ("wait", "send park wait run", 1, 0),
        // A parked create counts from the creation, and a parked update from its own write.
        ("release", "send park wait next send park run", 0, 1),
        ("release", "+a send run wait -a next send park run", 1, 0),
        ("release", "send park wait gone send park run", 1, 0),
    ] {
        let intent = with_extras("deployment-x", &deadline(30, on_timeout));
        let (violations, counts) = never_early(&play(&intent, words).0, &[intent], &[], &[]);
        assert_eq!((violations.len(), counts.by_deadline), (early, by_deadline), "{on_timeout}: {words}");
    }
    for (on_timeout, outstanding) in [("release", 1), ("wait", 0)] {
        let intent = with_extras("widget-x", &deadline(30, on_timeout));
        assert_eq!(released(&play(&intent, "next send park").0, &[intent]).0.len(), outstanding, "{on_timeout}");
    }
}

#[test]
fn a_cache_may_lag_by_so_much_and_no_more() {
    for (words, early, stale) in [
        ("+a send run", 0, 0),
        ("+a -a wait -b send run", 0, 1),
        ("+a wait wait -a send run", 0, 1),
        ("+a -a wait wait -b send run", 1, 0),
        ("-a send run", 1, 0),
    ] {
        let intent = intent("widget-x", &on_a(), 1);
        let (history, lag) = (play(&intent, words).0, Some(Duration::from_secs(70)));
        let (violations, counts) = never_early_with_lag(&history, &[intent], &[], &[], lag);
        assert_eq!((violations.len(), counts.on_stale_knowledge), (early, stale), "{words}");
    }
}

#[test]
fn a_pod_whose_own_entry_never_holds_stays_gated() {
    for (words, early) in [("send run gated", 0), ("send run gated pod", 1), ("send run pod", 1)] {
        let intent = Intent { entries: Vec::new(), ..with_extras("deployment-x", &json!({}).pods_after("never")) };
        assert_eq!(never_early(&play(&intent, words).0, &[intent], &[], &[]).0.len(), early, "{words}");
    }
}

#[test]
fn a_sidecar_gate_holds_its_pod_until_it_is_signalled_or_lets_it_start() {
    let sidecar = json!({"spec": {"initContainers": [{"name": "depends-on-gate"}]}});
    for (change, is_waiting) in [
        (json!({}), true),
        (json!({}).annotated("depends-on/signal", "ready"), false),
        (json!({"status": {"conditions": [{"type": "Initialized", "status": "True"}]}}), false),
        (json!({"spec": {"initContainers": null}}), false),
    ] {
        let pod = manifest("pod-x", &[], 0, true).labelled(PARKED, "true").with(sidecar.clone()).with(change.clone());
        assert_eq!(State::of(Kind::Pod, &pod).unwrap().is_waiting, is_waiting, "{change}");
    }
}

#[test]
fn a_helm_release_is_ready_with_its_latest_revision_and_all_its_members() {
    let revisions = Group { kind: Kind::Secret, namespace: "n".into(), label: "secret-".into() };
    let entry = vec![Release(revisions, vec![key("widget-a")])];
    for (writes, holds, has_held) in [
        (&[("secret-1", true), ("widget-a", true)][..], true, true),
        (&[("secret-1", true), ("widget-a", false)], false, false),
        (&[("secret-1", true)], false, false),
        (&[("widget-a", true)], false, false),
        (&[("secret-2", false), ("secret-1", true), ("widget-a", true)], false, false),
        (&[("secret-1", false), ("secret-2", true), ("widget-a", true)], true, true),
        (&[("secret-1", true), ("secret-2", false), ("widget-a", true)], false, true),
    ] {
        let mut history = History::default();
        writes
            .iter()
            .for_each(|(name, is_ready)| push(&mut history, key(name), Some(manifest(name, &[], 0, *is_ready))));
        let now = history.revision();
        assert_eq!(
            (history.holds_at(&entry, now), history.held_between(&entry, 0, now + 1)),
            (holds, has_held),
            "{writes:?}"
        );
    }
}

/// Here `(` and `)` bound an outage.
#[test]
fn nothing_is_deleted_before_its_protector() {
    for (when, words, expected) in [
        ("create,update,delete", "+a send run gone xa", 0),
        ("create,update,delete", "+a send run xa", 1),
        ("create,update,delete", "-a send park xa", 1),
        ("create,update,delete", "+a send run ( xa ) gone", 1),
        ("create,update", "+a send run xa", 0),
    ] {
        let intent = with_extras("widget-x", &json!({}).annotated("depends-on/when", when));
        assert_eq!(deletion_order(&play(&intent, words).0, &[intent]).len(), expected, "{when}: {words}");
    }
}

/// `a1` says that the Kustomization `a` has applied commit 1. `b` depends on it, and the latest commit is 1.
#[test]
fn a_sync_comes_after_its_dependencys_and_does_come() {
    let link = |name: &str| Key { kind: Kind::Kustomization, ..key(&format!("configmap-{name}")) };
    let chains = [Chain { links: vec![link("a"), link("b")] }];
    for (words, early, outstanding) in
        [("a0 b0 a1 b1", 0, 0), ("a1 b0 b1", 0, 0), ("a0 b0 a1", 0, 1), ("a0 b1 a1", 1, 0), ("b0", 1, 2)]
    {
        let mut history = History::default();
        for (name, commit) in words.split(' ').map(|word| word.split_at(1)) {
            let marker = format!("configmap-{name}");
            push(&mut history, key(&marker), Some(manifest(&marker, &[], commit.parse().unwrap(), true)));
            push(&mut history, link(name), Some(ready().labelled("version", "0")));
        }
        let found = (syncs_in_order(&history, &chains).0.len(), syncs_done(&history, &chains, 1).len());
        assert_eq!(found, (early, outstanding), "{words}");
    }
}
