//! `make chaos-bugs` is too slow for every change, so this keeps its patches from going stale.

use std::fs;
use std::process::Command;

use depgate_chaos::check::Rule;
use depgate_e2e::deploy::in_repository;

#[test]
fn each_rule_has_a_bug_and_each_bug_still_applies() {
    let mut patches = String::new();
    for patch in fs::read_dir(in_repository("tests/chaos/bugs")).unwrap() {
        let patch = patch.unwrap().path();
        let mut git = Command::new("git");
        git.current_dir(in_repository("")).args(["apply", "--check", "--unidiff-zero"]).arg(&patch);
        assert!(git.status().unwrap().success(), "put the bug of {} in again, and use `git diff -U0`", patch.display());
        patches += &fs::read_to_string(patch).unwrap();
    }
    for rule in Rule::ALL {
        assert!(patches.contains(&format!("\nRule: {}\n", rule.name())), "no bug breaks {rule:?}");
    }
}
