//! The annotation parser.

use depgate_core::spec::grammar::{MAX_BYTES, MAX_ENTRIES, parse, references};

/// An error is plain text, and entries keep to the limit and print as text that means the same. Whether `text` parses.
pub fn check_annotation(text: &str) -> bool {
    let entries = match parse(text) {
        Ok(entries) => entries,
        Err(error) => {
            assert!(!error.0.is_empty() && !error.0.contains(char::is_control), "{error:?}");
            return false;
        }
    };
    assert!(references(&entries).count() <= MAX_ENTRIES);
    let printed: String = entries.iter().map(|entry| format!("{entry}\n")).collect();
    // Escapes can make a URL longer.
    if printed.len() <= MAX_BYTES {
        assert_eq!(parse(&printed), Ok(entries), "{text:?} prints as {printed:?}");
    }
    true
}
