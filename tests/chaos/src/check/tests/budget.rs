use super::super::purpose::Purpose;
use super::*;

fn waiting(reason: usize) -> Value {
    parked(Kind::Widget, manifest("widget-x", &on_a(), 0, true))
        .annotated("depends-on/waiting-for", &reason.to_string())
}

#[test]
fn a_write_is_depgates_by_what_it_changes() {
    let observed = |generation: u8| json!({"status": {"observedGeneration": generation}});
    let old = waiting(0).with(observed(2));
    for (change, purpose) in [
        (json!({}).annotated("depends-on/waiting-for", "1"), Some(Purpose::Marks)),
        (json!({}).annotated("depends-on/met", "job/a"), Some(Purpose::Marks)),
        (json!({}).annotated("depends-on/waiting-for", "1").annotated(SENT_AT, "7"), None),
        (json!({}).labelled(PARKED, "releasing"), Some(Purpose::Release)),
        (json!({"metadata": {"labels": {PARKED: null}}}), Some(Purpose::Release)),
        (json!({}).annotated("depends-on/signal", "ready"), Some(Purpose::Signal)),
        (observed(1), Some(Purpose::Upkeep)),
        (observed(3), None),
    ] {
        assert_eq!(Purpose::of(&old, &old.clone().with(change.clone())), purpose, "{change}");
    }
}

/// A number is that many new reasons at once, and `5s` lets that time pass. `kill` is an outage, `lead` a new leader and
/// `anew` a new object of the same name.
#[test]
fn each_purpose_has_thirty_writes_at_once_and_then_one_every_five_seconds() {
    for (words, is_over) in [
        ("30", false),
        ("31", true),
        ("30 5s 1 5s 1", false),
        ("30 5s 2", true),
        ("30 150s 30", false),
        ("1 1000s 31", true),
        ("30 kill 30", false),
        ("30 lead 30", false),
        ("30 lead 31", true),
        ("kill lead 31", true),
        ("30 anew 30", false),
    ] {
        let (mut history, mut outages, mut now, mut uid) = (History::default(), Vec::new(), Duration::ZERO, 0);
        let write = |history: &mut History, uid: u8| {
            let object = waiting(history.revision() as usize).with(json!({"metadata": {"uid": uid.to_string()}}));
            push(history, key("widget-x"), Some(object));
        };
        write(&mut history, uid);
        for word in words.split(' ') {
            push(&mut history, key("widget-other"), None);
            match (word, word.strip_suffix('s')) {
                ("kill", _) => outages.push(history.revision()..=history.revision()),
                ("lead", _) => history.lead("the other replica"),
                ("anew", _) => uid += 1,
                (_, Some(seconds)) => now += Duration::from_secs(seconds.parse().unwrap()),
                (count, None) => (0..count.parse().unwrap()).for_each(|_: u8| write(&mut history, uid)),
            }
            history.set_clock(now);
        }
        assert_eq!(within_budget(&history, &outages).0.len(), usize::from(is_over), "{words}");
    }
}
