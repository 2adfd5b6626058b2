//! `depgate-bed` leaves nothing behind, however it ends.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use depgate_testbed::{Daemon, wait_for};

const BED: &str = env!("CARGO_BIN_EXE_depgate-bed");

/// The pid and parent pid of every process but zombies, which a container without an init never reaps.
fn live_processes() -> Vec<(u32, u32)> {
    let read = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        fields.next().filter(|&state| state != "Z")?;
        Some((pid, fields.next()?.parse().ok()?))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(read).collect()
}

#[test]
fn sigkill_leaves_no_process_and_no_folder() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut bed = Daemon::spawn(Command::new(BED), &log).unwrap();
    let kubeconfig = wait_for("the bed to print its kubeconfig", || {
        let output = fs::read_to_string(&log).unwrap();
        assert!(bed.is_running(), "{output}");
        Some(PathBuf::from(output.split_once("export KUBECONFIG=\"")?.1.split_once('"')?.0))
    });
    let scratch = kubeconfig.unwrap().parent().unwrap().to_owned();
    let children: Vec<_> =
        live_processes().into_iter().filter_map(|(pid, parent)| (parent == bed.pid()).then_some(pid)).collect();
    assert_eq!(children.len(), 9, "four daemons, their watchdogs and the folder's");
    assert!(scratch.is_dir());

    bed.kill();

    wait_for("the children to end", || live_processes().iter().all(|(pid, _)| !children.contains(pid)).then_some(()))
        .unwrap();
    assert!(!scratch.exists());
}

#[test]
fn a_command_sees_the_cluster_and_sets_the_exit_code() {
    let script = r#"kubectl get nodes -o name && dirname "$KUBECONFIG" && exit 7"#;
    let output = Command::new(BED).args(["--", "sh", "-c", script]).output().unwrap();
    assert_eq!(output.status.code(), Some(7), "{output:?}");
    let (node, scratch) = str::from_utf8(&output.stdout).unwrap().trim().split_once('\n').unwrap();
    assert_eq!(node, "node/stand-in");
    assert!(!Path::new(scratch).exists());
}

#[test]
fn missing_tools_are_reported_with_the_fix() {
    let empty = tempfile::tempdir().unwrap();
    let output = Command::new(BED).env("DEPGATE_TOOLS", empty.path()).env_remove("K8S_BIN").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("kubectl is missing: run `make tools`"), "{output:?}");
}
