//! Any text, as the input of `depgate import`.
#![no_main]

libfuzzer_sys::fuzz_target!(init: depgate::manifests::hide_parser_panics(), |text: &str| {
    depgate_fuzz::check_import(text);
});
