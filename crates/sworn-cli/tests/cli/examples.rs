//! The examples, run as their readers would.

use std::process::Command;

use crate::scene::Run;

fn run(name: &str) {
    let dir = format!("{}/../../examples/{name}", env!("CARGO_MANIFEST_DIR"));
    let run = Run::of(
        Command::new("bash").arg(format!("{dir}/run")).env("SWORN", env!("CARGO_BIN_EXE_sworn")),
    )
    .ok();
    assert_eq!(
        run.out,
        std::fs::read_to_string(format!("{dir}/output.txt")).unwrap(),
        "{}",
        run.err
    );
}

#[test]
fn retail() {
    run("retail");
}

#[test]
fn vehicles() {
    run("vehicles");
}

#[test]
fn video() {
    run("video");
}
