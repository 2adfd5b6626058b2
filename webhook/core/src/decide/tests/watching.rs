use crate::decide::watching::*;
use crate::kube::labels::Selector;
use crate::kube::object::ObjectKey;
use crate::kube::object::well_known::POD;
use crate::kube::query::Query;

fn named(namespace: &str, number: usize) -> Query {
    Query::Named(ObjectKey::new(POD, namespace, &format!("p{number}")))
}

fn selected(namespace: Option<&str>, selector: &str) -> Query {
    Query::Matching { kind: POD, namespace: namespace.map(Into::into), selector: Selector::parse(selector).unwrap() }
}

#[test]
fn a_watch_is_as_narrow_as_its_query_until_there_are_too_many() {
    let (query, namespace, whole) = (named("a", 999), Query::all(POD, Some("a")), Query::all(POD, None));
    for (here, elsewhere, expected) in [(0, 0, &query), (31, 96, &query), (32, 0, &namespace), (1, 127, &whole)] {
        let others: Vec<Query> =
            (0..here).map(|it| named("a", it)).chain((0..elsewhere).map(|it| named("b", it))).collect();
        assert_eq!(&scope_for(&query, others.iter()), expected, "{here} and {elsewhere}");
    }
}

#[test]
fn the_size_of_a_kind_decides_between_one_watch_and_several() {
    for (objects, queries, expected) in [
        (0, 1, (true, false)),
        (500, 1, (true, false)),
        (501, 1, (false, false)),
        (1002, 1, (false, true)),
        (1002, 3, (true, false)),
        (100_000, 16, (false, true)),
        (100_000, 17, (false, false)),
    ] {
        assert_eq!((is_whole_cheaper(objects, queries), is_narrow_cheaper(objects, queries)), expected, "{objects}");
    }
}

#[test]
fn many_names_are_confirmed_by_a_list_unless_their_namespace_is_much_larger() {
    for (objects, names, expected) in [(7, 7, false), (8, 8, true), (10_000, 500, true), (100_000, 500, false)] {
        assert_eq!(is_list_cheaper(objects, names), expected, "{names} of {objects}");
    }
}

#[test]
fn a_scope_covers_only_the_queries_whose_whole_answer_it_holds() {
    let queries =
        [named("a", 1), named("b", 1), selected(Some("a"), "x"), selected(None, "x"), selected(Some("a"), "")];
    for (scope, expected) in [
        (named("a", 1), [true, false, false, false, false]),
        (selected(Some("a"), "x"), [false, false, true, false, false]),
        (selected(None, "x"), [false, false, true, true, false]),
        (selected(Some("a"), ""), [true, false, true, false, true]),
        (selected(None, ""), [true; 5]),
    ] {
        assert_eq!(queries.each_ref().map(|query| scope.covers(query)), expected, "{scope:?}");
    }
}
