//! Reads more of an object than its record has.

use serde::de::DeserializeOwned;
use smol_str::SmolStr;

use crate::evaluate::evaluation::Shortfall;
use crate::state::question::Question;
use crate::state::record::Record;
use crate::state::world::{Blind, World};

/// None if the object has changed or gone since `record`: the answer would not be about the state that was judged.
pub fn read<T: DeserializeOwned>(world: &dyn World, record: &Record, question: Question) -> Result<Option<T>, Blind> {
    let answer = serde_json::from_value::<(SmolStr, T)>(world.read(record, &question)?).ok();
    Ok(answer.filter(|(version, _)| *version == record.version).map(|(_, answer)| answer))
}

/// For such an object. The watch brings its next version.
pub fn just_written() -> Shortfall {
    Shortfall::behind("it is being written")
}
