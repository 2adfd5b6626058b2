//! Runs a client and checks what it said.

use std::io::Write;
use std::process::{Command, Stdio};
use std::thread::JoinHandle;

use serde_json::Value;

use crate::assert_has;

/// A command that has not started.
#[must_use]
pub struct Run {
    command: Command,
    input: String,
    is_racing: bool,
}

/// A command in the background.
pub struct Running(JoinHandle<Finished>);

/// A command that has ended.
#[derive(Debug)]
pub struct Finished {
    /// What was run.
    pub command: String,
    /// Its exit code.
    pub code: Option<i32>,
    /// What it printed.
    pub stdout: String,
    /// Its warnings and errors.
    pub stderr: String,
}

impl Run {
    /// `command`, with the words of `arguments` added.
    pub fn new(mut command: Command, arguments: &str) -> Self {
        command.args(arguments.split_whitespace());
        Self { command, input: String::new(), is_racing: false }
    }

    /// One more argument, which may hold spaces.
    pub fn arg(mut self, argument: impl ToString) -> Self {
        self.command.arg(argument.to_string());
        self
    }

    /// One more environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Its standard input.
    pub fn input(mut self, text: impl ToString) -> Self {
        self.input = text.to_string();
        self
    }

    /// Gives it `objects` as `-f -`.
    pub fn objects(self, objects: &[Value]) -> Self {
        self.arg("-f").arg("-").input(objects.iter().map(|object| format!("{object}\n")).collect::<String>())
    }

    /// Has it run again after a conflict. A replace needs this, since a controller may write between its read and
    /// its write. Any other conflict fails the test, since depgate may have caused it.
    pub fn racing_a_controller(mut self) -> Self {
        self.is_racing = true;
        self
    }

    /// Runs it to its end.
    pub fn finish(mut self) -> Finished {
        let retries = if self.is_racing { 4 } else { 0 };
        let lost_a_race = |run: &Finished| run.code != Some(0) && run.stderr.contains("the object has been modified");
        (0..retries).map(|_| self.once()).find(|run| !lost_a_race(run)).unwrap_or_else(|| self.once())
    }

    fn once(&mut self) -> Finished {
        let mut child =
            self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), self.input.clone());
        std::thread::spawn(move || stdin.write_all(input.as_bytes()));
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let command = format!("{:?}", self.command.get_args().collect::<Vec<_>>());
        Finished { command, code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Starts it, and kills it once `is_time` has returned.
    pub fn kill_after(mut self, is_time: impl FnOnce()) {
        let mut child = self.command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        is_time();
        child.kill().unwrap();
        child.wait().unwrap();
    }

    /// Starts it in the background.
    pub fn start(self) -> Running {
        Running(std::thread::spawn(|| self.finish()))
    }

    /// Runs it, and asserts success.
    #[track_caller]
    pub fn ok(self) -> Finished {
        self.finish().ok()
    }

    /// Runs it, and asserts that it fails and says each of `parts`.
    #[track_caller]
    pub fn fails(self, parts: &[&str]) -> Finished {
        self.finish().fails(parts)
    }

    /// Runs it, and reads the JSON that it prints.
    #[track_caller]
    pub fn json(self) -> Value {
        let finished = self.ok();
        serde_json::from_str(&finished.stdout).unwrap_or_else(|error| panic!("{error}: {finished:#?}"))
    }
}

impl Running {
    /// Whether it has not ended.
    pub fn is_running(&self) -> bool {
        !self.0.is_finished()
    }

    /// Waits for its end.
    pub fn finish(self) -> Finished {
        self.0.join().unwrap()
    }
}

impl Finished {
    /// Asserts success.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}\n{}{}", self.command, self.stdout, self.stderr);
        self
    }

    /// Asserts that it failed and said each of `parts`.
    #[track_caller]
    pub fn fails(self, parts: &[&str]) -> Self {
        assert_ne!(self.code, Some(0), "expected {parts:?} of {}\n{}{}", self.command, self.stdout, self.stderr);
        for part in parts {
            assert_has(&self.stderr, part);
        }
        self
    }
}
