//! Finds programs where `tests/tools.sh` puts them.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

/// The folder with etcd, the control plane and kubectl.
pub(crate) fn k8s_bin() -> PathBuf {
    match (setting("K8S_BIN"), setting("K8S_VERSION")) {
        (Some(folder), _) => repository().join(folder),
        (None, Some(version)) => tools_dir().join(format!("k8s-{}/bin", version.display())),
        (None, None) => tools_dir().join("k8s/bin"),
    }
}

/// The path of `helm3`, `helm4`, `helmfile`, `opa`, `flux`, `redis-server` or a program of the control plane.
pub fn locate(program: &str) -> Result<PathBuf> {
    let path = match program {
        "helm3" | "helm4" => tools_dir().join(program).join("bin/helm"),
        "helmfile" | "opa" | "flux" => tools_dir().join(program).join("bin").join(program),
        "redis-server" => tools_dir().join("redis/bin").join(program),
        _ => k8s_bin().join(program),
    };
    let fix = match program {
        "opa" => "tests/tools.sh opa",
        "flux" | "redis-server" => "make controllers",
        _ => "make tools",
    };
    ensure!(path.is_file(), "{} is missing: run `{fix}`", path.display());
    Ok(path)
}

fn tools_dir() -> PathBuf {
    repository().join(setting("DEPGATE_TOOLS").unwrap_or_else(|| ".tools".into()))
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in tests/bed")
}

/// Empty counts as unset, as it does in the script.
fn setting(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
