//! Rules from the configuration file.

use serde_json::{Value, json};

use super::{WIDGET, object};
use crate::spec::rules::Rules;
use crate::state::verdict::State;
use crate::state::verdict::State::{Failed, Ready, Waiting};

fn parse(yaml: &str) -> Result<Rules, String> {
    serde_saphyr::from_str(yaml).map_err(|error| error.to_string())
}

fn with_current(current: &str) -> Result<Rules, String> {
    parse(&format!("- apiVersion: example.com/v1\n  kind: Widget\n  current: {}\n", json!(current)))
}

fn judge(current: &str, object: &Value) -> (State, String) {
    let verdict = with_current(current).unwrap().assess(object, true);
    (verdict.state, verdict.reason.into_owned())
}

#[test]
fn expressions_in_the_style_of_flux_work() {
    let widget = object(
        WIDGET,
        "metadata: {generation: 2}, spec: {replicas: 3}, data: {a: b}, status: {phase: Up, image: 'db:16', \
         load: 0.5, size: 3.0, ready: 3, conditions: [{type: Ready, status: 'True', observedGeneration: 2}]}",
    );
    for current in [
        "status.conditions.filter(c, c.type == 'Ready').all(c, c.status == 'True')",
        "status.conditions.exists(c, c.observedGeneration == metadata.generation)",
        "status.conditions.exists_one(c, c.type in ['Ready']) && status.conditions.map(c, c.type) == ['Ready']",
        "has(status.phase) && !has(status.error) && data.all(key, data[key] == 'b')",
        "status.?error.?code.orValue(0) == 0 && status.?phase == optional.of('Up')",
        "metadata.?labels[?'a/b'].orValue('') == '' && status['phase'] == 'Up'",
        "status.phase.lowerAscii() == 'up' && status.image.split(':')[1].matches('^[0-9]+$')",
        "status.load < 1 && status.size == spec.replicas && status.ready > 2.5 && status.ready - 1 == 2",
        "type(status.ready) == int && kind == 'Widget' && size(status) == 6",
        "status.missing == 1 || status.ready == 3",
    ] {
        assert_eq!(judge(current, &widget), (Ready, "meets its readiness rule".into()), "{current}");
    }
}

#[test]
fn every_extension_that_flux_turns_on_works() {
    let widget = object(
        WIDGET,
        "data: {a: aGk=}, status: {zones: [a, b], at: '2030-01-01T10:00:00Z', until: '2030-01-01T12:00:00Z', \
         every: 90m, part: {size: 2}}",
    );
    for current in [
        "sets.contains(status.zones, ['b']) && !sets.contains(status.zones, ['c']) && sets.contains([], [])",
        "sets.equivalent(status.zones, ['b', 'a', 'a']) && !sets.equivalent(status.zones, ['a'])",
        "sets.intersects(status.zones, ['c', 'a']) && !sets.intersects(status.zones, [])",
        "string(base64.decode(data.a)) == 'hi' && base64.encode(b'hi') == data.a",
        "timestamp(status.until) - timestamp(status.at) > duration(status.every)",
        "timestamp(status.at) + duration('2h') == timestamp(status.until) && timestamp(status.at).getHours() == 10",
        "duration(status.every).getMinutes() == 90",
        "status.?part.optMap(part, part.size + 1).orValue(0) == 3 && !status.?gone.optMap(x, x.y).hasValue()",
        "status.?part.optFlatMap(part, part.?size).value() == 2 && !status.?part.optFlatMap(p, p.?no).hasValue()",
        "status.?gone.or(status.?every).value() == '90m' && !optional.ofNonZeroValue('').hasValue()",
        "status.zones.first().value() == 'a' && status.zones.last().value() == 'b' && ![].last().hasValue()",
        "[status.?every, status.?gone].unwrapOpt() == ['90m'] && optional.unwrap([status.?gone]) == []",
        "[?status.?every, ?status.?gone] == ['90m']",
        "'%s of %d'.format(['a', 2]) == 'a of 2' && status.zones.join('-').reverse() == 'b-a'",
    ] {
        assert_eq!(judge(current, &widget), (Ready, "meets its readiness rule".into()), "{current}");
    }
    assert!(with_current("status.?a.optMap(1, 2)").unwrap_err().contains("takes a name and an expression"));
}

#[test]
fn guards_come_first_then_in_progress_failed_and_current() {
    let rules = parse("- {apiVersion: apps/v9, kind: Deployment, inProgress: spec.a, failed: spec.b, current: spec.c}");
    for (fields, state) in [
        ("spec: {a: true, b: true, c: true}", Waiting),
        ("spec: {a: false, b: true, c: true}", Failed),
        ("spec: {a: false, b: false, c: true}", Ready),
        ("spec: {a: false, b: false, c: false}", Waiting),
        ("spec: {b: false, c: true}", Waiting),
        ("spec: {a: false, b: false, c: true}, metadata: {generation: 2}, status: {observedGeneration: 1}", Waiting),
    ] {
        assert_eq!(
            rules.as_ref().unwrap().assess(&object("apps/v1/Deployment", fields), true).state,
            state,
            "{fields}"
        );
    }
}

#[test]
fn waiting_has_a_reason_that_quotes_no_value_in_an_error() {
    let broken = |cause| format!("`current` of its readiness rule {cause}");
    let unready = "status: {conditions: [{type: Ready, status: 'False', reason: NoDisk}]}";
    for (current, fields, reason) in [
        ("!has(status.error)", "", "status is not set yet".into()),
        ("status.phase == 'Up'", "status: {a: 1}", "status.phase is not set yet".into()),
        ("status.conditions.all(c, c.since > 0)", unready, "field since is not set yet".into()),
        ("false", unready, "condition Ready is False: NoDisk".into()),
        ("status.phase == 'Up'", "status: {phase: Down}", "does not meet its readiness rule: phase is Down".into()),
        ("spec.a", "spec: {a: hunter2}", broken("gives string, not true or false")),
        ("spec[spec.a]", "spec: {a: hunter2}", broken("looks up a key that is not set")),
        ("int(spec.a) > 0", "spec: {a: hunter2}", broken("gives int a value that it cannot take")),
        ("spec.a.all(x, x)", "spec: {a: hunter2}", broken("loops over something that is not a list or a map")),
        ("1 / spec.a > 0", "spec: {a: 0}", broken("divides by zero")),
        ("shiny(spec)", "spec: {a: 0}", broken("calls shiny, which is not a known function")),
    ] {
        assert_eq!(judge(current, &object(WIDGET, fields)), (Waiting, reason), "{current}");
    }
}

#[test]
fn a_bad_rule_is_refused_with_its_line() {
    let first = "- apiVersion: a.io/v1\n  kind: A\n  current: 'true'\n";
    for (rest, line, cause) in [
        ("  failed: status.phase ==\n", "line 4", "invalid CEL"),
        ("- apiVersion: a.io/v1\n  current: (a\n  kind: B\n", "line 5", "invalid CEL"),
        ("  ready: 'true'\n", "line 4", "unknown field `ready`"),
        ("- apiVersion: a.io\n  current: 'true'\n", "line 4", "is not an apiVersion"),
        ("- {apiVersion: a.io/v1, kind: B}\n", "line 4", "missing field `current`"),
        ("- {apiVersion: a.io/v2, kind: A, current: 'true'}\n", "line 4", "two rules for `A` of `a.io`"),
    ] {
        let error = parse(&format!("{first}{rest}")).unwrap_err();
        assert!(error.contains(line) && error.contains(cause), "{rest}: {error}");
    }
    assert!(with_current(&"a".repeat(4097)).unwrap_err().contains("shorten it to 4096"));
    assert!(with_current("a.all(b, b.all(c, c.all(d, d.all(e, e))))").unwrap_err().contains("more than 3 loops"));
}

#[test]
fn a_rule_without_a_kind_covers_the_rest_of_its_group() {
    let with = |current| {
        parse(&format!("[{{apiVersion: a.io/v1, current: {current}}}, {{apiVersion: a.io/v1, kind: A, current: a}}]"))
    };
    let (old, new) = (with("b").unwrap(), with("c").unwrap());
    assert!(old.covers("a.io", "B") && !old.covers("b.io", "A"));
    assert!(old.differs_for(&new, "a.io", "B") && !old.differs_for(&new, "a.io", "A"));
    assert!(old.differs_for(&Rules::default(), "a.io", "A"));
    assert_eq!(old, with("b").unwrap());
}

#[test]
fn work_is_bounded() {
    let mut widget = object(WIDGET, "");
    widget["spec"] = json!({"few": vec![1; 1000], "many": vec![1; 100_001]});
    assert_eq!(judge("spec.few.all(a, a == 1)", &widget).0, Ready);
    for (current, cause) in [
        ("spec.few.all(a, spec.few.all(b, spec.few.all(c, true))) || true", "loops over more than 50000 items"),
        ("size(spec.many) > 0", "reads more than 100000 values"),
    ] {
        let (state, reason) = judge(current, &widget);
        assert!(state == Waiting && reason.contains(cause), "{current}: {reason}");
    }
}

#[test]
fn deep_expressions_run_or_are_refused_within_a_small_stack() {
    let nest = || {
        let mut widget = object(WIDGET, "");
        widget["spec"] = (0..63).fold(json!(1), |inner, _| json!({"a": inner}));
        let shapes = [("(", ")"), ("[", "]"), ("{1:", "}"), ("dyn(", ")"), ("!(", ")"), ("false?1:", "")];
        let chains = ["+1", ".a", ".?a", "['a']", ".trim()", ".map(x,x)"].map(|link| ("", link));
        for (open, close) in shapes.into_iter().chain(chains) {
            let nested = |depth| format!("{}spec{} == spec", open.repeat(depth), close.repeat(depth));
            let accepted = (1..40).filter_map(|depth| with_current(&nested(depth)).ok());
            assert!(accepted.map(|rules| rules.assess(&widget, true)).filter(|it| !it.reason.is_empty()).count() > 5);
            let longest = with_current(&nested(4000 / (open.len() + close.len())));
            // Parentheses alone add no level to the tree.
            assert!(longest.is_err() || open == "(", "{open}{close}");
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(nest).unwrap().join().unwrap();
}

#[test]
fn the_line_is_right_inside_a_larger_file() {
    let first = "readiness:\n  - {apiVersion: a.io/v1, current: a}\n  - apiVersion: a.io/v1\n";
    for (rest, line) in [("    kind: A\n    current: (a\n", "line 5"), ("    current: a\n", "line 3")] {
        let file = serde_saphyr::from_str::<std::collections::HashMap<String, Rules>>(&format!("{first}{rest}"));
        let error = file.unwrap_err().to_string();
        assert!(error.lines().next().unwrap().contains(line), "{error}");
    }
}
