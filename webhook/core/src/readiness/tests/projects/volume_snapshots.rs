use super::check;
use crate::state::verdict::State::{Failed, Ready, Waiting};

#[test]
fn a_snapshot_must_be_ready_to_use() {
    let cases = [
        ("VolumeSnapshot", "", Waiting),
        ("VolumeSnapshot", "status: {readyToUse: false}", Waiting),
        ("VolumeSnapshot", "status: {readyToUse: true}", Ready),
        ("VolumeSnapshotContent", "status: {readyToUse: false, error: {message: full}}", Failed),
        ("VolumeSnapshotClass", "", Ready),
    ];
    check("snapshot.storage.k8s.io/v1", &cases);
}
