//! A pod's volumes, as folders.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

const DATA: &str = "..data";

/// Makes a folder in `root` for each volume, and brings the downward-API files up to date.
pub(super) fn sync(root: &Path, pod: &Pod) -> Result<()> {
    for volume in pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten()) {
        let folder = root.join(&volume.name);
        fs::create_dir_all(&folder)?;
        let items = volume.downward_api.iter().flat_map(|source| source.items.iter().flatten());
        let files = items.filter_map(|item| Some((item.path.as_str(), item.field_ref.as_ref()?)));
        let files = files.map(|(name, source)| Ok((name, field(pod, &source.field_path)?)));
        swap_in(&folder, &files.collect::<Result<Vec<_>>>()?)?;
    }
    Ok(())
}

/// The value of a downward-API field. A missing annotation or label is empty.
pub(super) fn field(pod: &Pod, path: &str) -> Result<String> {
    let value = match path.strip_suffix("']").and_then(|path| path.split_once("['")) {
        Some(("metadata.annotations", key)) => pod.annotations().get(key).cloned(),
        Some(("metadata.labels", key)) => pod.labels().get(key).cloned(),
        None if path == "metadata.name" => pod.metadata.name.clone(),
        None if path == "metadata.namespace" => pod.namespace(),
        _ => bail!("the stand-in node does not know the field {path}"),
    };
    Ok(value.unwrap_or_default())
}

/// Each file is a symlink through `..data`, which is renamed to point at a new folder when any content changes.
fn swap_in(folder: &Path, files: &[(&str, String)]) -> Result<()> {
    if files.iter().all(|(name, text)| fs::read_to_string(folder.join(name)).is_ok_and(|old| old == *text)) {
        return Ok(());
    }
    let old = fs::read_link(folder.join(DATA)).ok();
    let new = PathBuf::from(format!("..{}", Timestamp::now().as_nanosecond()));
    fs::create_dir(folder.join(&new))?;
    for (name, text) in files {
        fs::write(folder.join(&new).join(name), text).with_context(|| format!("cannot write the file {name}"))?;
    }
    symlink(&new, folder.join("..data_tmp"))?;
    fs::rename(folder.join("..data_tmp"), folder.join(DATA))?;
    match old {
        Some(old) => fs::remove_dir_all(folder.join(old))?,
        None => files.iter().try_for_each(|(name, _)| symlink(Path::new(DATA).join(name), folder.join(name)))?,
    }
    Ok(())
}
