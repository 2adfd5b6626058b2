//! The OCI archive of `make image`, and the binary taken out of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use depgate_e2e::manifests::*;
use depgate_e2e::*;
use serde_json::{Value, json};

const RESIDENT_LIMIT_KIB: u64 = 8 * 1024;

fn run(program: impl AsRef<Path>, arguments: &str) -> Run {
    Run::new(Command::new(program.as_ref()), arguments)
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// The file that a descriptor names, once its type, size and digest are checked.
fn blob(layout: &Path, descriptor: &Value, media_type: &str) -> PathBuf {
    assert_eq!(descriptor["mediaType"], format!("application/vnd.oci.image.{media_type}"));
    let hash = descriptor["digest"].as_str().unwrap().strip_prefix("sha256:").unwrap();
    let path = layout.join("blobs/sha256").join(hash);
    assert_eq!(descriptor["size"], fs::metadata(&path).unwrap().len());
    assert_eq!(&run("sha256sum", "").arg(path.display()).ok().stdout[..64], hash);
    path
}

/// Checks the archive, and returns its binary.
fn unpack(archive: &Path, folder: &Path) -> PathBuf {
    let extract = |tar: &Path| run("tar", "-xvvf").arg(tar.display()).arg("-C").arg(folder.display()).ok().stdout;
    extract(archive);
    assert_eq!(read_json(&folder.join("oci-layout")), json!({"imageLayoutVersion": "1.0.0"}));
    let image = &read_json(&folder.join("index.json"))["manifests"][0];
    let name = image["annotations"]["io.containerd.image.name"].as_str().unwrap();
    assert!(name.ends_with(concat!("/library/depgate:", env!("CARGO_PKG_VERSION"))), "{name}");

    let manifest = read_json(&blob(folder, image, "manifest.v1+json"));
    let config = read_json(&blob(folder, &manifest["config"], "config.v1+json"));
    let [layer] = manifest["layers"].as_array().unwrap().as_slice() else { panic!("not one layer: {manifest:#}") };
    assert_eq!(config["rootfs"], json!({"type": "layers", "diff_ids": [layer["digest"]]}));
    assert_eq!(config["config"], json!({"User": "65532:65532", "Entrypoint": ["/depgate"]}));
    assert_has(include_str!("../../../../deploy/Dockerfile"), "USER 65532:65532\nENTRYPOINT [\"/depgate\"]\n");

    let files = extract(&blob(folder, layer, "layer.v1.tar"));
    assert!(files.lines().count() == 2 && files.lines().all(|file| file.starts_with("-rwxr-xr-x 0/0 ")), "{files}");
    folder.join("depgate")
}

fn peak_resident_kib(pid: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
#[ignore = "needs a release build; run `make test-image`"]
fn the_image_holds_static_binaries_that_gate_a_pod_in_under_8_mib() {
    let archive = PathBuf::from(std::env::var_os("DEPGATE_IMAGE").expect("run `make test-image`"));
    let cluster = Cluster::start(None, &[]);
    let folder = cluster.plane.dir().join("image");
    fs::create_dir(&folder).unwrap();
    let binary = unpack(&archive, &folder);

    let gate = binary.with_file_name("depgate-gate");
    for program in [&binary, &gate] {
        let linkage = run("ldd", "").arg(program.display()).finish();
        assert!(
            linkage.stdout.contains("statically linked") || linkage.stderr.contains("not a dynamic"),
            "{linkage:#?}"
        );
    }
    let again = folder.join("again.tar");
    run(concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/image.sh"), "")
        .arg(binary.display())
        .arg(again.display())
        .ok();
    assert!(fs::read(again).unwrap() == fs::read(archive).unwrap(), "the same binary gave another archive");

    // Every kind of probe, by name where there is one, so that all of the gate's code is resident.
    cluster.plane.run_gates_with(&binary);
    let (ns, port) = (cluster.namespace("image"), Port::closed());
    let tcp = port.entry().replace("127.0.0.1", "localhost");
    let https = format!("{}/readyz", cluster.plane.server_url());
    let http = format!("{} || {tcp}", port.entry().replace("tcp", "http"));
    let entries = format!("widget/db, dns://localhost, {https}, {http}");
    ns.apply(&[widget("db", false), pod("web").after(&entries).annotated("depends-on/follow", "true")]).ok();
    ns.assert_gate_waits("web", &["Warming", &format!("{tcp}: Connection refused")]);
    let _open = port.open();
    ns.apply(&[widget("db", true)]).ok();
    ns.wait_pod_ready("web");

    let pid = ns.wait_gate("web", "its process", |gate| gate.pid.is_some()).pid.unwrap();
    assert_eq!(fs::read_link(format!("/proc/{pid}/exe")).unwrap(), gate.canonicalize().unwrap());
    let peak = peak_resident_kib(pid);
    assert!(peak < RESIDENT_LIMIT_KIB, "the gate's peak was {peak} KiB");

    let asked = Instant::now();
    ns.pods_are("web", "succeeded");
    assert_eq!(ns.wait_gate("web", "its end", |gate| gate.exit_code.is_some()).exit_code, Some(0));
    println!("the gate's peak was {peak} KiB, and it ended {:?} after its pod was told to", asked.elapsed());
}
