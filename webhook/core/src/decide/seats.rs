//! Which held requests keep one of the API server's seats.
//!
//! A priority level that has been quiet has lent most of its seats to others, and keeps about 55 until the API server
//! next shares them out, up to 10 s later. Some must stay free. Even a short hold on the last ones stops the level's
//! other clients: fair queuing charges a request only when it ends, so they queue behind the whole crowd.

use std::collections::HashMap;

use smol_str::SmolStr;

/// One part in this many of `maxHeld` is for requests that the API server counts a seat for.
const COUNTED_SHARE: usize = 5;

/// A request that is held, or wants to be.
pub struct Claim {
    pub namespace: SmolStr,
    /// False for a member of `system:masters`.
    pub is_counted: bool,
}

#[derive(Debug, Eq, PartialEq)]
pub enum Seat {
    Free,
    /// The held request at this index is told to call again.
    InPlaceOf(usize),
    /// With the limit that is reached.
    None(&'static str),
}

/// At a limit, the namespace that holds most gives up its oldest request, until the shares are even.
pub fn seat(held: &[&Claim], new: &Claim, max_held: usize) -> Seat {
    let counted = held.iter().filter(|claim| claim.is_counted).count();
    let is_among_counted = new.is_counted && counted >= max_held.div_ceil(COUNTED_SHARE);
    if held.len() < max_held && !is_among_counted {
        return Seat::Free;
    }
    let rivals = || held.iter().enumerate().filter(|(_, claim)| claim.is_counted || !is_among_counted);
    let mut shares: HashMap<&str, usize> = HashMap::new();
    rivals().for_each(|(_, claim)| *shares.entry(&claim.namespace).or_default() += 1);
    let share_of = |claim: &Claim| shares.get(claim.namespace.as_str()).copied().unwrap_or_default();
    match rivals().rev().max_by_key(|(_, claim)| share_of(claim)) {
        Some((index, claim)) if share_of(claim) > share_of(new) + 1 => Seat::InPlaceOf(index),
        _ => Seat::None(if held.len() >= max_held { "maxHeld" } else { "a fifth of maxHeld" }),
    }
}
