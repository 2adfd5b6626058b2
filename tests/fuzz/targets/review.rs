//! Any bytes, as the body of a review.
#![no_main]

use std::sync::LazyLock;

use depgate_fuzz::Handler;

static HANDLER: LazyLock<Handler> = LazyLock::new(|| Handler::start().expect("cannot start the handler"));

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    HANDLER.check(body);
});
