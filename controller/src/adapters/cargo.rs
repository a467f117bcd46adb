//! Compiling an author's crate into a component.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::{Value, json};
use wit_component::ComponentEncoder;

use crate::error::{Context, Error, Result};

const TARGET: &str = "wasm32-unknown-unknown";
/// Names a rustc for components alone, where the usual one lacks the target.
const RUSTC_VARIABLE: &str = "METASQUAD_WASM_RUSTC";
const PROFILE: &str = "component";
/// Components are committed and installed, so size comes first.
const PROFILE_SETTINGS: [&str; 6] =
    ["inherits='release'", "opt-level='s'", "lto=true", "codegen-units=1", "panic='abort'", "strip=true"];
/// Enough for a usual check, if the crate has the SDK's `allocator` feature.
const INITIAL_HEAP_BYTES: usize = 128 << 10;

/// A rustc that has the wasm target.
pub struct Toolchain {
    rustc: OsString,
    sysroot: PathBuf,
}

impl Toolchain {
    /// The toolchain that cargo would use in `folder`.
    pub fn find(folder: &Path) -> Result<Self> {
        let rustc = [RUSTC_VARIABLE, "RUSTC"].into_iter().find_map(env::var_os).unwrap_or_else(|| "rustc".into());
        let query = ["--print", "sysroot", "--print", "target-libdir", "--target", TARGET];
        let printed = Command::new(&rustc).args(query).current_dir(folder).output().at("run", &rustc);
        let printed = printed.map_err(|error| error.with_hint("install Rust from https://rustup.rs"))?;
        if !printed.status.success() {
            return Err(Error::failed(String::from_utf8_lossy(&printed.stderr).trim()).about(rustc.display()));
        }
        let stdout = String::from_utf8_lossy(&printed.stdout);
        let lines: Vec<&str> = stdout.lines().collect();
        match lines[..] {
            [sysroot, libraries] if Path::new(libraries).is_dir() => Ok(Self { rustc, sysroot: sysroot.into() }),
            _ => Err(Error::not_found(format!("{} does not have the {TARGET} target", rustc.display())).with_hint(format!(
                "run `rustup target add {TARGET}`. Without rustup, run `micromamba create -p DIR -c conda-forge rust \
                 rust-std-{TARGET}` and set {RUSTC_VARIABLE}=DIR/bin/rustc"
            ))),
        }
    }

    /// Builds the crate in `folder`. The compiler's messages go to our stderr.
    pub fn build(&self, folder: &Path) -> Result<Vec<u8>> {
        let module = self.compile(folder)?;
        let bytes = fs::read(&module).at("read", &module)?;
        let wrapped = ComponentEncoder::default().module(&bytes).and_then(|encoder| encoder.validate(true).encode());
        wrapped.at("make a component of", &module)
    }

    fn compile(&self, folder: &Path) -> Result<PathBuf> {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.args(["build", "--lib", "--profile", PROFILE, "--target", TARGET]);
        cargo.args(["--message-format", "json-render-diagnostics"]);
        for setting in PROFILE_SETTINGS {
            cargo.arg("--config").arg(format!("profile.{PROFILE}.{setting}"));
        }
        let mut flags = self.remap_path_flags();
        flags.push(format!("-Clink-arg=--initial-heap={INITIAL_HEAP_BYTES}"));
        cargo.arg("--config").arg(format!("target.{TARGET}.rustflags={}", json!(flags)));
        let output = cargo.current_dir(folder).env("RUSTC", &self.rustc).stderr(Stdio::inherit()).output();
        let output = output.doing("run cargo")?;
        if !output.status.success() {
            return Err(Error::failed(format!("cargo could not build {}", folder.display())));
        }
        last_wasm_file(&output.stdout).ok_or_else(|| {
            Error::invalid(format!("{} builds no .wasm file", folder.display()))
                .with_hint("write crate-type = [\"cdylib\"] under [lib] in its Cargo.toml")
        })
    }

    /// Panic messages hold source paths, which would otherwise name the author's folders.
    fn remap_path_flags(&self) -> Vec<String> {
        let flag = |from: &Path, to: &str| format!("--remap-path-prefix={}={to}", from.display());
        let mut flags = Vec::new();
        if let Some(home) = cargo_home()
            && let Ok(registries) = fs::read_dir(home.join("registry/src"))
        {
            for registry in registries.flatten() {
                flags.push(flag(&registry.path(), "crates"));
            }
        }
        flags.push(flag(&self.sysroot, "rust"));
        flags
    }
}

fn cargo_home() -> Option<PathBuf> {
    match env::var_os("CARGO_HOME") {
        Some(home) => Some(home.into()),
        None => Some(dirs::home_dir()?.join(".cargo")),
    }
}

/// The last `.wasm` file that cargo's JSON messages name. Dependencies are built first, so it is the crate's own.
fn last_wasm_file(messages: &[u8]) -> Option<PathBuf> {
    let mut last = None;
    for message in serde_json::Deserializer::from_slice(messages).into_iter::<Value>().flatten() {
        let Some(files) = message["filenames"].as_array() else { continue };
        for file in files.iter().filter_map(Value::as_str) {
            if file.ends_with(".wasm") {
                last = Some(PathBuf::from(file));
            }
        }
    }
    last
}
