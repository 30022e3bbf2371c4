//! Lays out the release binary on Linux so that a run pages in little of it.
//!
//! The kernel maps code 64 KB or more at a time, so the fifth of it that a run executes would
//! bring in nearly all. `hot-code.txt`, which `scripts/find-hot-code` writes, names that fifth,
//! and the linker puts it together. A name that is out of date only costs some memory.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=hot-code.txt");
    // `mold -run` changes the linker in this way.
    println!("cargo::rerun-if-env-changed=LD_PRELOAD");
    if variable("PROFILE") != "release" || variable("CARGO_CFG_TARGET_OS") != "linux" {
        return Ok(());
    }
    let folder = variable("OUT_DIR");
    let script = Path::new(&folder).join("hot-code.ld");
    let sections = |name| format!(".text.{name} .text.unlikely.{name}\n");
    let sections: String = include_str!("hot-code.txt").lines().map(sections).collect();
    fs::write(
        &script,
        format!("SECTIONS {{ .text.hot : {{ *({sections}) }} }} INSERT BEFORE .text;"),
    )?;

    // The second shrinks the table of relocations, which is read at every start, from 1 MB to 20 KB.
    // A binary that is built with it needs glibc 2.36.
    for flag in [format!("-T{}", script.display()), "-Wl,-z,pack-relative-relocs".to_owned()] {
        if works(&flag, folder.as_ref())? {
            println!("cargo::rustc-link-arg-bins={flag}");
        }
    }
    Ok(())
}

/// Whether a program that is linked with `flag` runs. Not every linker and C library knows both.
fn works(flag: &str, folder: &Path) -> io::Result<bool> {
    let (source, program) = (folder.join("probe.rs"), folder.join("probe"));
    fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(["--target", &variable("TARGET"), &format!("-Clink-arg={flag}"), "-o"]);
    let succeeds = |command: &mut Command| command.output().is_ok_and(|it| it.status.success());
    Ok(succeeds(rustc.args([&program, &source])) && succeeds(&mut Command::new(program)))
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
