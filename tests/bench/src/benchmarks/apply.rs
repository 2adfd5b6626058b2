//! A stack of CRDs, their operator and custom resources that depend on it, from nothing until all is ready.

use std::ffi::OsStr;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::client::{JSON, parse};
use crate::report::{Row, Table, Target, Unit};
use crate::site::Site;
use crate::stats::{Samples, turns};
use crate::{Settings, objects};

const KINDS: usize = 2;
const RESOURCES: usize = 20;

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum Arm {
    Apply,
    ByHand,
    Control,
}

pub async fn measure(site: &Site, settings: &Settings) -> Result<Table> {
    let (rounds, mut samples) = (settings.size(5, 1), Samples::new());
    for (turn, arm) in turns(&[Arm::Apply, Arm::ByHand, Arm::Control], rounds).into_iter().enumerate() {
        let namespace = format!("stack-{turn}");
        site.namespace(&namespace).await?;
        let kind = |number: usize| format!("Stack{turn}Part{}", number % KINDS);
        let resource = |number: usize| {
            let mut resource = objects::after(objects::widget(&format!("part-{number}"), true), "deployment/operator");
            resource["kind"] = kind(number).into();
            resource
        };
        let mut operator = objects::deployment("operator");
        (operator["apiVersion"], operator["kind"]) = (json!("apps/v1"), json!("Deployment"));
        let crds = write(site, "crds", (0..KINDS).map(|number| objects::definition(&kind(number))))?;
        let (operator, resources) =
            (write(site, "operator", [operator])?, write(site, "parts", (0..RESOURCES).map(resource))?);

        let run = |mut command: Command, words: &str| succeed(command.args(words.split(' ')).args(["-n", &namespace]));
        let kubectl = |words: &str| run(site.plane.command("kubectl"), words);
        let started = Instant::now();
        if arm == Arm::Apply {
            let mut depgate = site.plane.command(&settings.depgate.to_string_lossy());
            depgate.env_remove("HTTPS_PROXY").env_remove("https_proxy");
            run(depgate, &format!("apply --wait -f {resources} -f {operator} -f {crds}"))?;
        } else {
            kubectl(&format!("apply --server-side -f {crds} -f {operator}"))?;
            kubectl(&format!("wait --for=condition=Established -f {crds}"))?;
            kubectl("rollout status deployment/operator")?;
            kubectl(&format!("apply --server-side -f {resources}"))?;
        }
        samples.add(arm, started.elapsed().as_secs_f64());

        let operator = parse(&site.api.get(&format!("{}/operator", objects::deployments(&namespace)), JSON).await?)?;
        let parts = parse(&site.api.get(&objects::custom(&kind(0), &namespace), JSON).await?)?;
        let versions = parts["items"].as_array().into_iter().flatten().map(|part| objects::version(&part["metadata"]));
        let (versions, ready) = (versions.collect::<Result<Vec<_>>>()?, objects::version(&operator["metadata"])?);
        ensure!(
            versions.len() == RESOURCES / KINDS,
            "only {} custom resources of one kind were stored",
            versions.len()
        );
        ensure!(
            versions.iter().all(|version| *version > ready),
            "a custom resource came before its operator was ready"
        );
    }
    let by_hand = samples.median(Arm::ByHand);
    let row = Row::new(
        format!("{KINDS} CRDs, an operator and {RESOURCES} resources"),
        Unit::Seconds,
        samples.median(Arm::Apply),
    );
    let row = row.beside("kubectl in the right order", by_hand).control(samples.median(Arm::Control) / by_hand);
    Ok(Table { rows: vec![row.target(Target::Within(1.5))], note: format!("The median of {rounds} stacks.") })
}

/// Gives the file's path.
fn write(site: &Site, name: &str, objects: impl IntoIterator<Item = Value>) -> Result<String> {
    let path = site.file(&format!("{name}.json"));
    std::fs::write(&path, objects.into_iter().map(|object| format!("{object}\n")).collect::<String>())?;
    Ok(path.display().to_string())
}

fn succeed(command: &mut Command) -> Result<()> {
    let output = command.output()?;
    let words = command.get_args().collect::<Vec<_>>().join(OsStr::new(" "));
    ensure!(output.status.success(), "{} failed: {}", words.display(), String::from_utf8_lossy(&output.stderr));
    Ok(())
}
