use super::*;
use crate::model::{Kind, Reference};

const FIRST: Wave = Wave { number: 0, meets_previous: false };

#[test]
fn a_seed_gives_one_plan_of_the_size_asked_for_with_its_steps_in_order() {
    for (objects, slices) in [(1, 1), (100, 1), (500, 9)] {
        let draw = |seed| FIRST.draw(&mut Rng::with_seed(seed), objects, slices);
        let scripts = draw(1);
        assert!(scripts == draw(1) && scripts != draw(2));
        assert_eq!(scripts.len(), objects);
        for Script { steps, .. } in &scripts {
            assert!(steps.is_sorted_by_key(|step| step.at) && steps.iter().all(|step| step.at < slices as f64));
        }
    }
}

#[test]
fn the_graphs_upgrade_roll_back_and_scale_each_kind_that_can() {
    let scripts = FIRST.draw(&mut Rng::with_seed(1), 4000, 5);
    for kind in Kind::ROLLING {
        let drawn =
            scripts.iter().map(|script| &script.intent).filter(|it| it.key.kind == kind && it.key.name.contains("-g"));
        let has = |is_meant: &dyn Fn([&Value; 3]) -> bool| {
            let mut runs = drawn.clone().flat_map(|intent| intent.versions.windows(3));
            runs.any(|run| is_meant([0, 1, 2].map(|index| &run[index]["spec"])))
        };
        assert!(has(&|[a, b, c]| a["template"] != b["template"] && a["template"] == c["template"]), "{kind:?}");
        assert_eq!(has(&|[_, b, c]| b["replicas"] == 0 && c["replicas"] != 0), kind.scales(), "{kind:?}");
    }
}

#[test]
fn only_waves_after_the_upgrade_have_what_the_previous_release_lets_through_in_an_outage() {
    for meets_previous in [true, false] {
        let scripts = Wave { meets_previous, ..FIRST }.draw(&mut Rng::with_seed(1), 200, 5);
        let has = |test: fn(&Intent) -> bool| scripts.iter().any(|script| test(&script.intent));
        assert_eq!([has(Intent::has_gated_pods), has(|it| it.protected().next().is_some())], [!meets_previous; 2]);
    }
}

#[test]
fn an_object_depends_on_no_later_one() {
    let scripts = FIRST.draw(&mut Rng::with_seed(1), 600, 5);
    for (index, script) in scripts.iter().enumerate() {
        for reference in script.intent.entries.iter().flatten() {
            let is_meant = |Script { intent, .. }: &Script| {
                let label = &intent.versions[0]["metadata"]["labels"]["group"];
                match reference {
                    Reference::Selected(group, _) => *label == group.label,
                    Reference::Release(group, members) => *label == group.label || members.contains(&intent.key),
                    Reference::Ready(key)
                    | Reference::Exists(key)
                    | Reference::Absent(key)
                    | Reference::Optional(key) => intent.key == *key,
                }
            };
            assert!(!scripts[index..].iter().any(is_meant), "{}: {reference:?}", script.intent.key);
        }
    }
}
