//! Puts the `stdiff` command where maturin takes it into the wheel.
//!
//! maturin builds a module or a binary, and never both. It does add files from `OUT_DIR`, as
//! pyproject.toml asks it to, and an installer puts a wheel's `scripts` on the PATH.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The path of a command that is built already. build_backend.py sets it.
const PREBUILT: &str = "STDIFF_COMMAND";
/// maturin sets it. Without it, as under clippy, no wheel is being made.
const FOR_A_WHEEL: &str = "PYO3_BUILD_EXTENSION_MODULE";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    println!("cargo::rerun-if-env-changed={FOR_A_WHEEL}");
    if env::var_os(FOR_A_WHEEL).is_none() {
        return Ok(());
    }
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let command = match env::var_os(PREBUILT) {
        Some(path) => PathBuf::from(path),
        None => build_command(&out_dir.join("target"))?,
    };
    println!("cargo::rerun-if-changed={}", command.display());

    let version = env::var("CARGO_PKG_VERSION")?;
    let scripts = out_dir.join(format!("stdiff-{version}.data/scripts"));
    fs::create_dir_all(&scripts)?;
    fs::copy(command, scripts.join(file_name()?))?;
    Ok(())
}

/// The cargo that runs this script has locked its target folder, so this build needs another.
fn build_command(target_dir: &Path) -> Result<PathBuf, Box<dyn Error>> {
    for input in ["../src", "../Cargo.toml", "../Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let target = env::var("TARGET")?;
    let profile = env::var("PROFILE")?;
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "--locked", "--package=stdiff", "--bin=stdiff"]);
    cargo.arg("--target").arg(&target);
    cargo.arg("--target-dir").arg(target_dir);
    cargo.env("CARGO_BUILD_BUILD_DIR", target_dir);
    if profile == "release" {
        cargo.arg("--release");
    }
    if !cargo.status()?.success() {
        return Err("the stdiff command did not build".into());
    }
    Ok(target_dir.join(target).join(profile).join(file_name()?))
}

fn file_name() -> Result<&'static str, env::VarError> {
    if env::var("CARGO_CFG_TARGET_OS")? == "windows" {
        Ok("stdiff.exe")
    } else {
        Ok("stdiff")
    }
}
