//! Installing the program as its users do. Each way takes the files as they are now, committed or not.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell::{self, cargo};

/// Proves that the packaged crate holds all that it needs. Returns the program.
pub fn from_archive(repository: &Path, prefix: &Path) -> Result<PathBuf> {
    shell::run(
        cargo().args(["package", "--package", "metasquad", "--no-verify", "--allow-dirty", "--target-dir"]).arg(prefix),
    )?;
    let mut packaged = prefix.join("package").read_dir()?.flatten().map(|entry| entry.path());
    let archive = packaged.find(|path| path.extension().is_some_and(|ending| ending == "crate"));
    let archive = archive.context("cargo packaged nothing")?;
    shell::run(Command::new("tar").arg("-xzmf").arg(&archive).current_dir(prefix))?;
    let source = prefix.join(archive.file_stem().unwrap_or_default());
    shell::run(install(repository, prefix).arg("--path").arg(&source))?;
    fs::remove_dir_all(source)?;
    Ok(prefix.join("bin/metasquad"))
}

/// Proves the same of what git holds, links included. Returns the program.
pub fn from_git(repository: &Path, prefix: &Path) -> Result<PathBuf> {
    let source = prefix.join("metasquad.git");
    commit_working_files(repository, &source)?;
    let url = format!("file://{}", source.display());
    shell::run(install(repository, prefix).args(["--git", &url, "metasquad"]))?;
    Ok(prefix.join("bin/metasquad"))
}

/// The same build for every source, so that dependencies are compiled once. Optimising would prove no more.
fn install(repository: &Path, prefix: &Path) -> Command {
    let mut install = cargo();
    install.args(["install", "--locked", "--debug", "--features", "temporal", "--root"]).arg(prefix);
    install.arg("--target-dir").arg(repository.join("target"));
    // The archive lacks the workspace's profiles. Cargo reads them from a config file too, and ignores the other tables.
    install.arg("--config").arg(repository.join("Cargo.toml"));
    install
}

/// Makes `bare` a repository of one commit. The checkout's own may be shallow, and cargo could not fetch from that.
fn commit_working_files(repository: &Path, bare: &Path) -> Result<()> {
    shell::run(Command::new("git").args(["init", "--quiet", "--bare", "--template="]).arg(bare))?;
    let (list, mut files) = (bare.join("working-files"), Command::new("git"));
    files.current_dir(repository).args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
    fs::write(&list, shell::read(&mut files)?)?;
    let git = || {
        let mut git = Command::new("git");
        git.current_dir(repository).env("GIT_DIR", bare).env("GIT_WORK_TREE", repository);
        git.args(["-c", "user.name=xtask", "-c", "user.email=xtask@localhost", "-c", "core.hooksPath=/dev/null"]);
        git
    };
    shell::run(git().args(["update-index", "--add", "--remove", "-z", "--stdin"]).stdin(File::open(list)?))?;
    shell::run(git().args(["commit", "--quiet", "--no-gpg-sign", "--message", "The working files"]))
}
