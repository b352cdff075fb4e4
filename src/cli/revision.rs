//! A repository as it was at a git revision, laid out in a temporary folder.
//!
//! Only the files that differ are written. The rest, untracked data included, are links into the work tree.

#![allow(clippy::disallowed_methods, reason = "it writes only in its own temporary folder")]

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use cutflow_core::pipeline::require_file;

const ABSENT_MODE: &[u8] = b"000000";
const LINK_MODE: &[u8] = b"120000";
const SUBMODULE_MODE: &[u8] = b"160000";

pub struct Checkout {
    pub pipeline: PathBuf,
    _folder: tempfile::TempDir,
}

fn git(folder: &Path, arguments: &[&OsStr]) -> Result<Vec<u8>> {
    let output = Command::new("git")
        .arg("--no-optional-locks")
        .args(arguments)
        .current_dir(folder)
        .output()
        .context("cannot start git")?;
    ensure!(output.status.success(), "git: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}

fn git_line(folder: &Path, arguments: &[&str]) -> Result<PathBuf> {
    Ok(OsStr::from_bytes(git(folder, &arguments.iter().map(OsStr::new).collect::<Vec<_>>())?.trim_ascii_end()).into())
}

pub fn checkout(pipeline: &Path, rev: &str) -> Result<Checkout> {
    require_file(pipeline)?;
    let pipeline = fs_err::canonicalize(pipeline)?;
    let top = git_line(pipeline.parent().unwrap_or(&pipeline), &["rev-parse", "--show-toplevel"])
        .context("--rev needs the pipeline to be in a git repository")?;
    let commit = git_line(&top, &["rev-parse", "--verify", "--end-of-options", &format!("{rev}^{{commit}}")]).ok();
    let commit = commit.with_context(|| format!("git knows no revision `{rev}` in {}", top.display()))?;
    let inside = pipeline.strip_prefix(&top)?;
    let spec = |path: &Path| [commit.as_os_str(), path.as_os_str()].join(OsStr::new(":"));
    git(&top, &["cat-file".as_ref(), "-e".as_ref(), &spec(inside)])
        .ok()
        .with_context(|| format!("{} is not in revision `{rev}`", inside.display()))?;

    // Pairs of ":<old mode> <new mode> …" and a path.
    let listing = git(&top, &["diff-index".as_ref(), "-z".as_ref(), commit.as_ref(), "--".as_ref()])?;
    let fields: Vec<&[u8]> = listing.split(|&byte| byte == 0).collect();
    let changed =
        fields.chunks_exact(2).filter_map(|pair| Some((Path::new(OsStr::from_bytes(pair[1])), pair[0].get(1..7)?)));
    let changed: BTreeMap<&Path, &[u8]> = changed.filter(|(_, mode)| *mode != SUBMODULE_MODE).collect();

    let folder = tempfile::tempdir()?;
    // Every folder down to the repository is mirrored too, so that a path may climb out of it.
    let mirror = |path: &Path| folder.path().join(path.strip_prefix("/").unwrap_or(path));
    let written: Vec<PathBuf> = changed.keys().map(|path| top.join(path)).collect();
    let folders: std::collections::BTreeSet<&Path> =
        written.iter().chain([&pipeline]).flat_map(|path| path.ancestors().skip(1)).collect();
    for &real in &folders {
        fs_err::create_dir_all(mirror(real))?;
        for entry in real.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
            if !folders.contains(entry.as_path()) && !written.contains(&entry) {
                fs_err::os::unix::fs::symlink(&entry, mirror(&entry))?;
            }
        }
    }
    for (path, mode) in changed.into_iter().filter(|(_, mode)| *mode != ABSENT_MODE) {
        let content = git(&top, &["cat-file".as_ref(), "--filters".as_ref(), &spec(path)])?;
        let target = mirror(&top.join(path));
        if mode == LINK_MODE {
            fs_err::os::unix::fs::symlink(OsStr::from_bytes(&content), target)
        } else {
            fs_err::write(target, content)
        }?;
    }
    Ok(Checkout { pipeline: mirror(&pipeline), _folder: folder })
}
