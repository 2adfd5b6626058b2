//! Turns the gate's container spec into commands that run without a container.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{Container, Pod, Probe};

use super::volumes;

/// The name of the one container that runs.
pub(super) const GATE: &str = "depends-on-gate";
/// The image's entrypoint.
const ENTRYPOINT: &str = "/depgate";

pub(super) fn gate_of(pod: &Pod) -> Option<&Container> {
    pod.spec.as_ref()?.init_containers.as_ref()?.iter().find(|container| container.name == GATE)
}

/// A container, with what stands for its image and its volumes.
pub(super) struct Sandbox {
    pub spec: Container,
    binary: PathBuf,
    volumes: PathBuf,
    env: BTreeMap<String, String>,
}

impl Sandbox {
    pub fn new(pod: &Pod, spec: &Container, binary: &Path, volumes: &Path) -> Result<Self> {
        ensure!(spec.restart_policy.as_deref() == Some("Always"), "{GATE} is not a native sidecar");
        let mut env = BTreeMap::new();
        for variable in spec.env.iter().flatten() {
            let value = match &variable.value_from {
                Some(source) => {
                    volumes::field(pod, &source.field_ref.as_ref().context("only a fieldRef is known")?.field_path)?
                }
                None => expand(variable.value.as_deref().unwrap_or_default(), &env),
            };
            env.insert(variable.name.clone(), value);
        }
        Ok(Self { spec: spec.clone(), binary: binary.to_owned(), volumes: volumes.to_owned(), env })
    }

    pub fn main_command(&self) -> Result<Command> {
        let command = self.spec.command.clone().unwrap_or_else(|| vec![ENTRYPOINT.to_owned()]);
        self.command(&[command, self.spec.args.clone().unwrap_or_default()].concat())
    }

    pub fn probe_command(&self, probe: &Probe) -> Result<Command> {
        self.command(probe.exec.as_ref().and_then(|exec| exec.command.as_ref()).context("only exec probes are run")?)
    }

    fn command(&self, words: &[String]) -> Result<Command> {
        let mut words = words.iter().map(|word| expand(word, &self.env));
        ensure!(words.next().as_deref() == Some(ENTRYPOINT), "the image has no program but {ENTRYPOINT}");
        let mut command = Command::new(&self.binary);
        command.args(words.map(|word| self.on_host(&word))).env_clear().envs(&self.env);
        Ok(command)
    }

    /// Points a `PATH` or `--flag=PATH` that lies in a mount at the volume's folder.
    fn on_host(&self, word: &str) -> String {
        let (flag, path) = word.split_at(word.find('=').filter(|_| word.starts_with("--")).map_or(0, |at| at + 1));
        let mounts = self.spec.volume_mounts.iter().flatten();
        let inside = mounts.filter_map(|mount| Some((mount, Path::new(path).strip_prefix(&mount.mount_path).ok()?)));
        match inside.max_by_key(|(mount, _)| mount.mount_path.len()) {
            Some((mount, rest)) => format!("{flag}{}", self.volumes.join(&mount.name).join(rest).display()),
            None => word.to_owned(),
        }
    }
}

/// `$$` gives `$`, and `$(NAME)` the variable. An unknown name stays as written.
fn expand(text: &str, env: &BTreeMap<String, String>) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        expanded.push_str(before);
        if let Some((name, after)) = after.strip_prefix('(').and_then(|inside| inside.split_once(')')) {
            expanded.push_str(&env.get(name).cloned().unwrap_or_else(|| format!("$({name})")));
            rest = after;
        } else {
            expanded.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_expand_unless_escaped_or_unknown() {
        let env = [("A".to_owned(), "$(A)1".to_owned())].into();
        assert_eq!(expand("$(A) $$(A) $$$(A) $(B) $A $$ $(A $", &env), "$(A)1 $(A) $$(A)1 $(B) $A $ $(A $");
    }
}
