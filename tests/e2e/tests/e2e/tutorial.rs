//! The commands of `docs/tutorial.md`, run as they stand.

use depgate_e2e::deploy::in_repository;
use depgate_e2e::*;

/// Each command, with the lines that the page shows after it.
fn steps(page: &str) -> Vec<(&str, Vec<&str>)> {
    let mut steps = Vec::new();
    for block in page.split("```console\n").skip(1) {
        for line in block.lines().take_while(|line| *line != "```") {
            match line.strip_prefix("$ ") {
                Some(command) => steps.push((command, Vec::new())),
                None => steps.last_mut().unwrap().1.push(line),
            }
        }
    }
    steps
}

/// `…` stands for any text, and columns may be of any width.
fn shows(output: &str, expected: &str) -> bool {
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    output.lines().map(squeezed).any(|line| expected.split('…').all(|part| line.contains(&squeezed(part))))
}

#[test]
fn each_command_prints_what_the_page_shows() {
    let cluster = Cluster::start_by_default();
    let page = std::fs::read_to_string(in_repository("docs/tutorial.md")).unwrap();
    assert!(steps(&page).len() > 10);
    for (command, expected) in steps(&page) {
        let run = || {
            let mut shell = cluster.plane.command("bash");
            shell.current_dir(in_repository("")).env_remove("HTTPS_PROXY").env_remove("https_proxy");
            let script = format!("PATH={}:$PATH; {command} 2>&1", depgate_binary().parent().unwrap().display());
            Run::new(shell, "-c").arg(script).finish()
        };
        let is_as_shown = |run: &Finished| {
            (run.code == Some(0)) != expected.iter().any(|line| line.starts_with("Error"))
                && expected.iter().all(|line| shows(&run.stdout, line))
        };
        // A reader takes longer between two commands than the cluster needs.
        let only_reads = ["depgate why", "kubectl get"].iter().any(|start| command.starts_with(start));
        let settled = only_reads.then(|| depgate_testbed::wait_for(command, || Some(run()).filter(is_as_shown)).ok());
        let ran = settled.flatten().unwrap_or_else(run);
        assert!(is_as_shown(&ran), "$ {command}\n{}\nexpected: {expected:#?}", ran.stdout);
    }
}
