//! Any text, as the input of `depgate import`.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    depgate_fuzz::check_import(text);
});
