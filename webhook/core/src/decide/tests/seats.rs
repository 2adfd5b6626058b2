use crate::decide::seats::{Claim, Seat, seat};

/// The letter is the namespace. A capital is a member of `system:masters`.
fn claim(letter: char) -> Claim {
    Claim { namespace: letter.to_lowercase().to_string().into(), is_counted: letter.is_lowercase() }
}

#[test]
fn namespaces_get_even_shares_of_the_limit_that_is_reached() {
    for (held, new, max_held, expected) in [
        ("aaa", 'a', 20, Seat::Free),
        ("aaaa", 'a', 20, Seat::None("a fifth of maxHeld")),
        ("aaaa", 'A', 20, Seat::Free),
        ("aaaa", 'b', 20, Seat::InPlaceOf(0)),
        ("baaa", 'b', 20, Seat::InPlaceOf(1)),
        ("bbaa", 'b', 20, Seat::None("a fifth of maxHeld")),
        ("abbc", 'a', 20, Seat::None("a fifth of maxHeld")),
        ("abbc", 'd', 20, Seat::InPlaceOf(1)),
        ("abcd", 'e', 20, Seat::None("a fifth of maxHeld")),
        ("CCCCCaaab", 'b', 20, Seat::InPlaceOf(5)),
        ("AAA", 'A', 3, Seat::None("maxHeld")),
        ("AAA", 'b', 3, Seat::InPlaceOf(0)),
        ("", 'a', 1, Seat::Free),
        ("", 'A', 0, Seat::None("maxHeld")),
    ] {
        let claims: Vec<Claim> = held.chars().map(claim).collect();
        assert_eq!(seat(&Vec::from_iter(&claims), &claim(new), max_held), expected, "{new} beside {held}");
    }
}
