//! A Helm chart made of fixed manifests.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::{Namespace, Run};

/// A chart on disk, for the release of the same name.
pub struct Chart<'a> {
    namespace: &'a Namespace<'a>,
    name: String,
    /// Its folder.
    pub path: PathBuf,
}

impl<'a> Namespace<'a> {
    /// Writes a chart of `objects`, in place of any earlier one of that name.
    pub fn chart(&'a self, name: &str, objects: &[Value]) -> Chart<'a> {
        let path = self.cluster.plane.dir().join("charts").join(&self.name).join(name);
        let chart = Chart { namespace: self, name: name.into(), path };
        chart.file("Chart.yaml", &format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"));
        chart
            .file("templates/all.yaml", &objects.iter().map(|object| format!("---\n{object:#}\n")).collect::<String>());
        chart
    }

    /// `helm3` or `helm4`, in this namespace.
    pub fn helm(&self, helm: &str, arguments: &str) -> Run {
        Run::new(self.cluster.plane.command(helm), &format!("{arguments} -n {}", self.name))
    }
}

impl Chart<'_> {
    /// Writes one more file.
    pub fn file(&self, path: &str, text: &str) -> &Self {
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    /// `helm upgrade --install`.
    pub fn deploy(&self, helm: &str, flags: &str) -> Run {
        self.namespace.helm(helm, &format!("upgrade --install {flags} {}", self.name)).arg(self.path.display())
    }
}
