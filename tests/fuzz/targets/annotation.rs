//! Any text, as the value of `depends-on`.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    depgate_fuzz::check_annotation(text);
});
