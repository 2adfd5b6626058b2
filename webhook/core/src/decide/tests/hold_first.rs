use std::time::Duration;

use serde_json::{Value, json};

use super::{at, create, dependent, dry_run, new_image, update, world};
use crate::decide::hold::Action::{Admit, Deny, Hold as Held, HoldOnce};
use crate::decide::hold::Hold;
use crate::decide::hold_first::{first_look, later_look};
use crate::decide::validate::validate;
use crate::decide::{Confirm, submission};
use crate::evaluate::unready_webhooks;
use crate::state::wait::Wait;
use crate::testing::{merged, object};

fn hold() -> Hold {
    Hold { since: at(0), limit: Duration::from_secs(20), stalled_since: None }
}

/// An operator whose webhook is for everything, with its pod and no endpoint.
fn operator(webhook: Value) -> Vec<Value> {
    let everything = json!({"apiGroups": ["*"], "apiVersions": ["v1"], "resources": ["*"], "operations": ["*"]});
    let client = json!({"caBundle": "Y2E=", "service": {"namespace": "op", "name": "hook"}});
    let webhook = merged(json!({"name": "w", "clientConfig": client, "rules": [everything]}), webhook);
    vec![
        object("ValidatingWebhookConfiguration/operator", json!({"webhooks": [webhook]})),
        object("Service/op/hook", json!({"spec": {"selector": {"app": "hook"}}})),
        object("Pod/op/hook", json!({"metadata": {"labels": {"app": "hook"}}})),
        object("Namespace/n", json!({"metadata": {"labels": {"team": "a"}}})),
        object("Deployment/n/starting", json!({})),
    ]
}

fn endpoint() -> Value {
    let labels = json!({"kubernetes.io/service-name": "hook"});
    object("EndpointSlice/op/hook", json!({"metadata": {"labels": labels}, "endpoints": [{"addresses": ["a"]}]}))
}

#[test]
fn a_write_is_held_for_its_entries_and_for_the_webhooks_that_will_judge_it() {
    let (down, up) = (operator(json!({})), [operator(json!({})), vec![endpoint()]].concat());
    let no_pod: Vec<Value> = down.iter().filter(|it| it["kind"] != "Pod").cloned().collect();
    let new = |kind, entries, settings| create(dependent(kind, entries, settings));
    let label = json!({"metadata": {"labels": {"a": "b"}}});
    for (row, request, others, action, seconds) in [
        ("met", new("ConfigMap", "cm/here", ""), &up, Admit, 20),
        ("unmet", new("ConfigMap", "deploy/starting", ""), &up, Held, 20),
        ("stalled", new("ConfigMap", "cm/gone", ""), &up, Held, 1),
        ("to be parked", new("Deployment", "cm/gone", ""), &up, Admit, 20),
        ("asks to be held", new("Deployment", "cm/gone", "mode=hold"), &up, Held, 1),
        ("a dry run", dry_run(new("ConfigMap", "cm/gone", "")), &up, Admit, 20),
        ("met, webhook down", new("ConfigMap", "cm/here", ""), &down, HoldOnce, 20),
        ("stalled, webhook down", new("ConfigMap", "cm/gone", ""), &down, Held, 1),
        ("to be parked, webhook down", new("Deployment", "cm/gone", ""), &down, Held, 20),
        ("to be parked, webhook stalled too", new("Deployment", "cm/gone", ""), &no_pod, Held, 1),
        ("a dry run, webhook down", dry_run(new("ConfigMap", "cm/gone", "")), &down, Held, 20),
        ("deny mode", new("ConfigMap", "cm/gone", "mode=deny"), &down, Deny, 1),
        ("deny mode, met", new("ConfigMap", "cm/here", "mode=deny"), &down, Admit, 20),
        ("warn mode", new("ConfigMap", "cm/gone", "mode=warn"), &down, Admit, 20),
        ("a bypass", new("ConfigMap", "cm/gone", "bypass=now"), &down, Admit, 20),
        ("no new content", update(dependent("ConfigMap", "cm/gone", ""), label), &down, Admit, 20),
        ("outside when", update(dependent("Job", "cm/gone", "when=create"), new_image()), &down, Admit, 20),
    ] {
        let world = world(others);
        let write = submission::read(&world, &request, &request.object).outcome.unwrap();
        let (first, later) = (first_look(&world, &write, &hold()), later_look(&world, &write, &hold(), at(0)));
        assert_eq!((first.outcome.action, first.confirm == Confirm::Nothing), (action, action == Admit), "{row}");
        assert_eq!((later.outcome.action, later.recheck_after), (action, Some(Duration::from_secs(seconds))), "{row}");
    }
}

#[test]
fn only_a_webhook_that_would_fail_this_write_is_waited_for() {
    let rule = |change: Value| {
        let rule =
            json!({"apiGroups": [""], "apiVersions": ["v2"], "resources": ["configmaps"], "operations": ["CREATE"]});
        json!({"rules": [merged(rule, change)]})
    };
    let condition = |expression: &str| json!({"matchConditions": [{"name": "c", "expression": expression}]});
    let not_in = |value: &str| json!({"matchExpressions": [{"key": "team", "operator": "NotIn", "values": [value]}]});
    let waits = "has no ready endpoint";
    for (webhook, is_serving, expected) in [
        (json!({}), false, waits),
        (json!({}), true, ""),
        (json!({"clientConfig": {"caBundle": null}}), true, "has no CA bundle"),
        (json!({"clientConfig": {"service": {"name": "gone"}}}), true, "has no Service"),
        (json!({"clientConfig": {"service": null, "url": "https://a.example"}}), false, ""),
        (json!({"failurePolicy": "Ignore"}), false, ""),
        (rule(json!({})), false, waits),
        (merged(rule(json!({})), json!({"matchPolicy": "Exact"})), false, ""),
        (rule(json!({"resources": ["*/*"]})), false, waits),
        (rule(json!({"resources": ["configmaps/status", "*/scale", "pods"]})), false, ""),
        (rule(json!({"apiGroups": ["apps"]})), false, ""),
        (rule(json!({"operations": ["UPDATE"]})), false, ""),
        (rule(json!({"scope": "Cluster"})), false, ""),
        (json!({"namespaceSelector": not_in("b")}), false, waits),
        (json!({"namespaceSelector": not_in("a")}), false, ""),
        (json!({"objectSelector": {"matchLabels": {"inject": "true"}}}), false, ""),
        (condition("object.metadata.name == 'x' && request.operation == 'CREATE'"), false, waits),
        (condition("!('system:masters' in request.userInfo.groups)"), false, ""),
        (condition("authorizer.group('').resource('pods').check('get').allowed()"), false, waits),
    ] {
        let world = world(&[operator(webhook.clone()), Vec::from_iter(is_serving.then(endpoint))].concat());
        let blockers = unready_webhooks(&world, &create(dependent("ConfigMap", "cm/here", "")));
        let reason = blockers.first().map_or("", |blocker| blocker.reason.trim_start_matches("webhook w "));
        assert_eq!(reason, expected, "{webhook}");
    }
}

#[test]
fn the_last_step_takes_the_word_of_the_first_for_a_job_that_has_expired() {
    let (world, request) = (world(&[]), create(dependent("ConfigMap", "job/expired", "")));
    let mut write = submission::read(&world, &request, &request.object).outcome.unwrap();
    assert!(write.needs_shared_wait());
    for (passed, action) in [(false, Held), (true, Admit)] {
        write.wait = Some(Wait { since: at(0), seen: at(0), passed });
        assert_eq!(validate(&world, &write).outcome.action, action);
    }
}
