//! The commands by which containers wait, each as the entries that mean the same. None where it is not sure.

use depgate_core::kube::labels::is_dns_name;
use depgate_core::spec::grammar;

pub fn is_shell(program: &str) -> bool {
    ["sh", "bash", "ash", "dash"].contains(&base_name(program))
}

fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program).trim_end_matches(".sh")
}

/// For a command that waits by itself, or a shell whose script does nothing else.
pub fn of_command(words: &[String]) -> Option<Vec<String>> {
    let (program, arguments) = words.split_first()?;
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let entries = match (base_name(program), &arguments[..]) {
        (_, [flags @ .., script]) if is_shell(program) && flags.last()?.ends_with('c') => of_script(script)?,
        ("k8s-wait-for" | "wait_for", _) => vec![k8s_wait_for(&arguments)?],
        ("kubectl", _) => kubectl(&arguments)?,
        ("wait-for-it" | "wait-for", _) if !arguments.contains(&"--") => {
            vec![format!("tcp://{}", sole(operands(&arguments, "-t --timeout"))?)]
        }
        ("wait4x", ["tcp", rest @ ..]) => {
            operands(rest, "-t --timeout -i --interval").iter().map(|it| format!("tcp://{it}")).collect()
        }
        ("dockerize", _) if operands(&arguments, "-wait -timeout -wait-retry-interval").is_empty() => {
            arguments.windows(2).filter(|pair| pair[0] == "-wait").map(|pair| pair[1].into()).collect()
        }
        _ => return None,
    };
    let is_sound =
        |entry: &String| !entry.contains(['$', '`']) && grammar::parse(entry).is_ok_and(|all| all.len() == 1);
    entries.iter().all(is_sound).then_some(entries)
}

fn of_script(script: &str) -> Option<Vec<String>> {
    let (mut entries, mut is_in_loop) = (Vec::new(), false);
    for statement in statements(script) {
        let mut words = without_discards(shlex::split(&statement)?);
        words.drain(..usize::from(words.first().is_some_and(|first| first == "do")));
        let all: Vec<&str> = words.iter().map(String::as_str).collect();
        match all[..] {
            _ if all.iter().any(|word| word.starts_with(['>', '<', '|', '&'])) => return None,
            [] | ["echo" | "printf" | "sleep" | "set" | "date" | ":" | "true", ..] => {}
            ["until", ref test @ ..] | ["while", "!", ref test @ ..] if !is_in_loop => {
                entries
                    .extend(of_test(test).map(|it| vec![it]).or_else(|| of_command(&words[all.len() - test.len()..]))?);
                is_in_loop = true;
            }
            ["done"] => is_in_loop = false,
            _ if is_in_loop => return None,
            _ => entries.extend(of_command(&words)?),
        }
    }
    Some(entries)
}

/// Cuts at each new line and `;` outside quotes and comments.
fn statements(script: &str) -> Vec<String> {
    let (mut all, mut current, mut quote) = (Vec::new(), String::new(), None);
    let script = script.replace("\\\n", " ");
    for character in script.chars() {
        match (character, quote) {
            ('\n', Some('#')) | ('\n' | ';', None) => {
                all.push(std::mem::take(&mut current));
                quote = None;
            }
            (_, Some('#')) => {}
            ('#', None) if current.is_empty() || current.ends_with(' ') => quote = Some('#'),
            _ => {
                if "'\"".contains(character) {
                    quote = quote.map_or(Some(character), |open| (open != character).then_some(open));
                }
                current.push(character);
            }
        }
    }
    all.push(current);
    all
}

/// Without `> /dev/null` and its like.
fn without_discards(mut words: Vec<String>) -> Vec<String> {
    while let Some(at) =
        words.iter().position(|word| word.ends_with("/dev/null") && !word.starts_with('-') || word.ends_with("2>&1"))
    {
        let takes_two = words[at] == "/dev/null"
            && at > 0
            && (words[at - 1].ends_with('>') || ["-o", "-O"].contains(&&*words[at - 1]));
        words.drain(at - usize::from(takes_two)..=at);
    }
    words
}

/// For a command that a loop repeats until it succeeds.
fn of_test(words: &[&str]) -> Option<String> {
    let (program, arguments) = words.split_first()?;
    let has_flag =
        |letter: char| arguments.iter().any(|it| it.starts_with('-') && !it.starts_with("--") && it.contains(letter));
    let is_url = |url: &&str| url.starts_with("http://") || url.starts_with("https://");
    match base_name(program) {
        "nc" | "ncat" | "netcat" if has_flag('z') && !has_flag('u') => {
            match operands(arguments, "-w -zw -vzw -zvw")[..] {
                [host, port] => Some(format!("tcp://{host}:{port}")),
                _ => None,
            }
        }
        "nslookup" | "host" => sole(operands(arguments, "")).map(|name| format!("dns://{name}")),
        "getent" if arguments.first() == Some(&"hosts") => {
            sole(arguments[1..].to_vec()).map(|name| format!("dns://{name}"))
        }
        "wget" if arguments.contains(&"--spider") || arguments.iter().any(|it| it.ends_with("O-")) => {
            sole(operands(arguments, "-T -t")).filter(is_url).map(Into::into)
        }
        // Without `-f`, curl takes any status.
        "curl" if has_flag('f') || arguments.contains(&"--fail") => {
            sole(operands(arguments, "-m --max-time --connect-timeout")).filter(is_url).map(Into::into)
        }
        _ => None,
    }
}

fn k8s_wait_for(arguments: &[&str]) -> Option<String> {
    let (kind, goal) = match *arguments.first()? {
        "job" => ("job", " for=succeeded"),
        "job-we" => ("job", " for=finished"),
        kind @ ("pod" | "service") => (kind, ""),
        _ => return None,
    };
    let target = target(sole(operands(&arguments[1..], "-n --namespace -l --selector")), arguments)?;
    Some(format!("{kind}/{target}{goal}"))
}

fn kubectl(arguments: &[&str]) -> Option<Vec<String>> {
    let words = operands(arguments, "-n --namespace -l --selector --for --timeout");
    let (goal, objects) = match (&words[..], value(arguments, "--for", "--for").map(str::to_ascii_lowercase).as_deref())
    {
        _ if value(arguments, "--context", "--kubeconfig").is_some() => return None,
        (["rollout", "status", objects @ ..], None) => (String::new(), objects),
        (["wait", objects @ ..], Some("create")) => (" for=exists".into(), objects),
        (["wait", objects @ ..], Some("delete")) => (" for=absent".into(), objects),
        (["wait", objects @ ..], Some(_)) => (format!(" for={}", value(arguments, "--for", "--for")?), objects),
        _ => return None,
    };
    let named: Vec<(&str, Option<&str>)> = match objects {
        [kind] if !kind.contains('/') => vec![(kind, None)],
        [kind, names @ ..] if !kind.contains('/') => names.iter().map(|name| (*kind, Some(*name))).collect(),
        _ => {
            objects.iter().map(|it| it.split_once('/').map(|(kind, name)| (kind, Some(name)))).collect::<Option<_>>()?
        }
    };
    named.into_iter().map(|(kind, name)| Some(format!("{kind}/{}{goal}", target(name, arguments)?))).collect()
}

/// `[NAMESPACE/]NAME` or `[NAMESPACE/]{SELECTOR}`.
fn target(name: Option<&str>, arguments: &[&str]) -> Option<String> {
    let namespace = value(arguments, "-n", "--namespace").map(|namespace| format!("{namespace}/")).unwrap_or_default();
    match (name, value(arguments, "-l", "--selector")) {
        (Some(name), None) if is_dns_name(name) => Some(format!("{namespace}{name}")),
        (None, Some(selector)) => Some(format!("{namespace}{{{selector}}}")),
        _ => None,
    }
}

/// A flag's value, whether it is the next word, follows `=`, or follows a short flag at once.
fn value<'a>(arguments: &[&'a str], short: &str, long: &str) -> Option<&'a str> {
    arguments.iter().enumerate().find_map(|(index, word)| {
        match word.strip_prefix(long).or_else(|| word.strip_prefix(short))? {
            "" => arguments.get(index + 1).copied(),
            rest => Some(rest.strip_prefix('=').unwrap_or(rest)),
        }
    })
}

/// The words that are neither flags nor the values of the space-separated `flags`.
fn operands<'a>(arguments: &[&'a str], flags: &str) -> Vec<&'a str> {
    let is_value = |index: usize| index > 0 && flags.split(' ').any(|flag| flag == arguments[index - 1]);
    arguments
        .iter()
        .enumerate()
        .filter(|(index, word)| !word.starts_with('-') && !is_value(*index))
        .map(|(_, word)| *word)
        .collect()
}

fn sole(words: Vec<&str>) -> Option<&str> {
    words.first().copied().filter(|_| words.len() == 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_converted_only_if_nothing_else_happens() {
        for (script, expected) in [
            ("until nc -z -v -w30 db 5432; do echo 'waiting; still'; sleep 2; done;", "tcp://db:5432"),
            (
                "set -e\n# it's up\nwhile ! nc -zw 1 a 1 > /dev/null 2>&1\ndo\n  sleep 1\ndone\nuntil nslookup b; do sleep 1; done",
                "tcp://a:1, dns://b",
            ),
            ("until wget -q --spider --timeout=2 http://a/ping 2>/dev/null; do sleep 1; done", "http://a/ping"),
            ("until curl -sf -o /dev/null https://a:8443/up; do sleep 1; done", "https://a:8443/up"),
            (
                "kubectl wait --for=condition=Complete job/a job/b -n x --timeout=5m",
                "job/x/a for=condition=Complete, job/x/b for=condition=Complete",
            ),
            ("until kubectl rollout status sts db; do sleep 1; done", "sts/db"),
            ("wait_for.sh job -lapp=migrate", "job/{app=migrate} for=succeeded"),
            ("/wait-for-it.sh db:5432 -t 60", "tcp://db:5432"),
            ("dockerize -wait tcp://a:1 -wait http://b -timeout 1m", "tcp://a:1, http://b"),
            ("until curl http://a; do sleep 1; done", ""),
            ("until nc -z $HOST 1; do sleep 1; done", ""),
            ("until nc -z a 1; do sleep 1; done; migrate", ""),
            ("until nc -z a 1; do restart; done", ""),
            ("until nc -z a 1; do sleep 1; done; echo done > /shared/flag", ""),
            ("until nc -z a 1 && nc -z b 2; do sleep 1; done", ""),
            ("until pg_isready -h db; do sleep 1; done", ""),
            ("wait-for-it db:1 -- migrate", ""),
        ] {
            let entries = of_command(&["/bin/sh", "-ec", script].map(String::from));
            assert_eq!(entries.unwrap_or_default().join(", "), expected, "{script}");
        }
    }
}
