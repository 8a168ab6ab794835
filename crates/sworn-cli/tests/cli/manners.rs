//! What every command owes its user: help with an example, completions, plain text and quiet pipes.

use std::io::{PipeWriter, pipe};
use std::process::Command;

use crate::scene::{COUNT, Run, Scene, eventually, own_address, skip};

/// Each command and subcommand, with its help.
fn commands(scene: &Scene, parent: &str) -> Vec<(String, String)> {
    let help = scene.run(&format!("{parent} --help")).ok().out;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names =
        listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    let mut all =
        Vec::from_iter(names.flat_map(|name| commands(scene, format!("{parent} {name}").trim())));
    all.extend((!parent.is_empty()).then(|| (parent.into(), help)));
    all
}

/// A pipe whose reader has gone.
fn closed() -> PipeWriter {
    pipe().unwrap().1
}

#[test]
fn every_command_has_an_example_that_parses() {
    let scene = Scene::published();
    let (all, key) = (commands(&scene, ""), scene.key());
    assert!(all.iter().any(|(name, _)| name == "app enrol"));
    // With --help last, a flag or a value that does not parse is met first.
    let stand_in = r#"sworn() { if [[ $* == "key --data pub" ]]; then echo "$KEY"; else "$SWORN" "$@" --help >/dev/null; fi; }"#;
    for (name, help) in all {
        let (_, examples) =
            help.split_once("\nExample").unwrap_or_else(|| panic!("{name} has no example"));
        for line in examples.lines() {
            let example = &line[line.find("sworn ").unwrap()..];
            assert!(example.starts_with(&format!("sworn {name}")), "{name}: {example}");
            let example = example.split(" > ").next().unwrap();
            let mut bash = Command::new("bash");
            bash.arg("-c")
                .arg(format!("{stand_in}; {example}"))
                .env("SWORN", env!("CARGO_BIN_EXE_sworn"));
            Run::of(bash.env("KEY", &key).env("TOKEN", "token").current_dir(scene.path(""))).ok();

            // That would let a missing flag pass, so those of the usage line are looked for.
            let usage = help.lines().find(|line| line.starts_with("Usage: ")).unwrap();
            let mut required = usage.split(' ').filter(|word| word.starts_with("--"));
            assert!(required.all(|flag| example.contains(flag)), "{example}: {usage}");
        }
    }
}

#[test]
fn a_shell_completes_commands_and_flags() {
    let scene = Scene::new();
    for shell in ["zsh", "fish"] {
        assert!(scene.run(&format!("completions {shell}")).ok().out.contains("max-watchers"));
    }
    scene.write("script", scene.run("completions bash").ok().out);
    let complete = r#"source ./script; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _sworn sworn "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [("sworn gate", "gateway\n"), ("sworn mirror --con", "--config\n")] {
        let mut bash = Command::new("bash");
        bash.args(["-c", complete, "bash"]).args(typed.split(' ')).current_dir(scene.path(""));
        assert_eq!(Run::of(&mut bash).ok().out, offered);
    }
}

#[test]
fn no_color_leaves_a_terminal_plain() {
    if Command::new("script").arg("--version").output().is_err() {
        return skip("there is no `script` to give commands a terminal");
    }
    let scene = Scene::published();
    let is_styled = |commands: &str, no_color: &str| {
        let mut script = Command::new("script");
        script.args(["-qc", commands, "/dev/null"]).current_dir(scene.path("")).env_clear();
        script.env("TERM", "xterm").env("NO_COLOR", no_color).env("S", env!("CARGO_BIN_EXE_sworn"));
        let screen = Run::of(script.env("SHELL", "/bin/sh").env("SWORN_DATA", "pub")).out;
        assert!(screen.contains("Usage:"), "{screen}");
        let mut codes = screen.split("\x1b[").skip(1);
        codes.any(|code| {
            code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m')
        })
    };
    assert!(is_styled("$S --help", ""));
    let helps = commands(&scene, "")
        .into_iter()
        .map(|(name, _)| format!("$S {name} --help; $S {name} --wrong; "));
    let work = format!(
        "$S ingest sales.csv --stream sales; $S query '{COUNT}'; $S query wrong; $S check; $S estimate; \
         $S serve --listen 0 & sleep 0.5; kill $!; wait"
    );
    assert!(!is_styled(&(String::from_iter(helps) + &work), "1"));
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let scene = Scene::published();
    scene.write("people.csv", "who,total\nc1,5\nc2,6\n");
    scene.write("input", "SELECT * FROM sales;\nSELECT * FROM sales;");
    scene.run("ingest people.csv --stream people --data pub").ok();
    scene.sql("ALTER STREAM people SET (subject = 'who', purposes = 'analytics')").ok();
    let verify = format!("verify p --key {}", scene.key());
    let helps =
        Vec::from_iter(commands(&scene, "").into_iter().map(|(name, _)| format!("{name} --help")));
    let others = [
        ("query --data pub --proof p", Some("SELECT * FROM sales")),
        (
            "watch --data pub --from-start",
            Some("SELECT * FROM sales WINDOW SIZE 10, SLIDE EVERY 10"),
        ),
        ("sql --data pub", Some("SHOW POLICY")),
    ];
    let plain = [
        &verify,
        "--version",
        "sql --data pub",
        "ingest sales.csv --stream sales --data pub --receipt",
        "compare people.csv --stream people --data pub",
        "subject export c1 --data pub",
        "subject erase c2 --data pub",
        "app apply --preset blog --data pub",
        "app list --data pub",
        "app show blog --data pub",
        "key --data pub",
        "check --data pub",
        "backup copy --data pub",
        "estimate",
        "completions bash",
    ];
    let plain =
        plain.into_iter().chain(helps.iter().map(String::as_str)).map(|words| (words, None));
    for (words, sql) in others.into_iter().chain(plain) {
        let mut command = scene.command(words);
        command.args(sql).stdin(std::fs::File::open(scene.path("input")).unwrap());
        assert_eq!(
            command.stdout(closed()).stderr(closed()).status().unwrap().code(),
            Some(0),
            "{words}"
        );
    }
    assert_eq!(scene.command("query wrong").stderr(closed()).status().unwrap().code(), Some(2));
}

#[test]
fn a_server_outlives_the_reader_of_its_log() {
    let (scene, address) = (Scene::published(), own_address());
    let mut command = scene.command(&format!("serve --data pub --listen {address}"));
    let mut server = command.stdout(closed()).stderr(closed()).spawn().unwrap();
    let mut answer = None;
    eventually(|| {
        answer = Some(scene.ask(&format!("http://{address}"), COUNT)).filter(|run| run.code == 0);
        answer.is_some() || server.try_wait().unwrap().is_some()
    });
    let _ = (server.kill(), server.wait());
    assert_eq!(answer.expect("the server has ended").rows(), "1000");
}
