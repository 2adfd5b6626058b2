//! Hands `depgate gate` over to the small program `depgate-gate`, if that lies beside this one as in the image.
//!
//! Pods do not name that program, so that they also run with a `gateImage` from before it existed.

/// Returns only if this process is to go on itself.
#[cfg(unix)]
pub fn hand_over() {
    use std::os::unix::process::CommandExt;
    let mut words = std::env::args_os().skip(1);
    if words.next().is_some_and(|command| command == "gate")
        && let Ok(own) = std::env::current_exe()
    {
        let _ = std::process::Command::new(own.with_file_name("depgate-gate")).args(words).exec();
    }
}

#[cfg(not(unix))]
pub fn hand_over() {}
