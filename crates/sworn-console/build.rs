//! Puts the page that opens links into the binary, if `SWORN_WEB` names the folder that has it.

fn main() {
    println!("cargo::rerun-if-env-changed=SWORN_WEB\ncargo::rustc-check-cfg=cfg(has_page)");
    if std::env::var_os("SWORN_WEB").is_some() {
        println!("cargo::rustc-cfg=has_page");
    }
}
