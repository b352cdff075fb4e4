//! Fingerprints the code that results depend on, so that a new program never trusts an old one's cache.

use std::io::Result;
use std::path::Path;

fn add(path: &Path, hasher: &mut blake3::Hasher) -> Result<()> {
    if path.is_dir() {
        let mut entries = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        entries.sort();
        let is_source = |name: &str| !name.starts_with('.') && !["tests", "examples", "target"].contains(&name);
        entries.retain(|entry| entry.file_name().and_then(|name| name.to_str()).is_some_and(is_source));
        return entries.iter().try_for_each(|entry| add(entry, hasher));
    }
    hasher.update(blake3::hash(&std::fs::read(path)?).as_bytes());
    Ok(())
}

fn main() -> Result<()> {
    let mut hasher = blake3::Hasher::new();
    // The engine counts too: it lays out the records, and cuts and stacks the tables.
    for path in ["stages", "src", "cache", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={path}");
        add(Path::new(path), &mut hasher)?;
    }
    println!("cargo::rustc-env=CUTFLOW_FINGERPRINT={}", hasher.finalize());

    // Tests on real files are listed as ignored where there are none.
    println!("cargo::rerun-if-env-changed=CUTFLOW_TEST_DATA\ncargo::rustc-check-cfg=cfg(test_data)");
    if std::env::var_os("CUTFLOW_TEST_DATA").is_some() {
        println!("cargo::rustc-cfg=test_data");
    }
    Ok(())
}
