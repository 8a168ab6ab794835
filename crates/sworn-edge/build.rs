//! With the feature `xdp`, compiles the switch's kernel program.

use std::env::var_os;
use std::error::Error;
use std::path::Path;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    const SOURCE: &str = "src/switch/xdp.c";
    println!("cargo::rerun-if-changed={SOURCE}\ncargo::rerun-if-env-changed=CLANG");
    if var_os("CARGO_FEATURE_XDP").is_none() {
        return Ok(());
    }
    let object = Path::new(&var_os("OUT_DIR").ok_or("cargo set no OUT_DIR")?).join("xdp.o");
    let mut clang = Command::new(var_os("CLANG").unwrap_or("clang".into()));
    clang.args([
        "-target", "bpfel", "-mcpu=v3", "-O2", "-g", "-Wall", "-Wextra", "-c", SOURCE, "-o",
    ]);
    let status =
        clang.arg(object).status().map_err(|why| format!("the feature xdp needs clang: {why}"))?;
    if status.success() { Ok(()) } else { Err(format!("clang failed on {SOURCE}").into()) }
}
