//! Fingerprints the code that results depend on, so that a new program never trusts an old one's cache, and lists the
//! templates that are built in.

#![allow(clippy::disallowed_methods, reason = "it writes only in cargo's folder")]

use std::io::Result;
use std::path::{Path, PathBuf};

/// A folder's entries that are sources, sorted.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut entries = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    entries.sort();
    let is_source =
        |name: &str| !name.starts_with('.') && !["tests", "examples", "target", "__pycache__"].contains(&name);
    entries.retain(|entry| entry.file_name().and_then(|name| name.to_str()).is_some_and(is_source));
    Ok(entries)
}

/// The sources at or under a path. A change among them builds the program again.
fn watched(path: &Path) -> Result<Vec<PathBuf>> {
    println!("cargo::rerun-if-changed={}", path.display());
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    Ok(entries(path)?.iter().map(|entry| watched(entry)).collect::<Result<Vec<_>>>()?.concat())
}

/// Each pipelines/NAME.yaml and the files in pipelines/NAME/, as a Rust array of paths and texts.
///
/// pipelines/ itself is not watched, since running a pipeline writes there.
fn templates() -> Result<String> {
    let mut items = String::new();
    for pipeline in entries(Path::new("pipelines"))?.iter().filter(|path| path.extension() == Some("yaml".as_ref())) {
        for path in [pipeline, &pipeline.with_extension("")].into_iter().filter(|path| path.exists()) {
            for file in watched(path)? {
                let name: PathBuf = file.iter().skip(1).collect();
                items += &format!("({name:?}, {:?}),\n", std::fs::read_to_string(&file)?);
            }
        }
    }
    Ok(format!("[{items}]"))
}

fn main() -> Result<()> {
    let mut hasher = blake3::Hasher::new();
    // The engine lays out the records and cuts the tables, and what `results` makes is remembered too.
    for path in ["stages", "src/engine", "src/results", "cache", "Cargo.lock"] {
        for file in watched(Path::new(path))? {
            hasher.update(blake3::hash(&std::fs::read(file)?).as_bytes());
        }
    }
    println!("cargo::rustc-env=CUTFLOW_FINGERPRINT={}", hasher.finalize());

    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it"));
    std::fs::write(out.join("templates.rs"), templates()?)?;

    // Tests on real files are listed as ignored where there are none.
    println!("cargo::rerun-if-env-changed=CUTFLOW_TEST_DATA\ncargo::rustc-check-cfg=cfg(test_data)");
    if std::env::var_os("CUTFLOW_TEST_DATA").is_some() {
        println!("cargo::rustc-cfg=test_data");
    }
    Ok(())
}
