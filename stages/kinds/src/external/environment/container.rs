//! Apptainer images that are already on this machine.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use cutflow_api::prelude::*;
use cutflow_cache::entries;

use super::recipe::one_file;
use super::{Known, Origin};
use crate::external::software::shortened;

pub fn local(folder: &Path, image: &str) -> Result<Known> {
    ensure!(!image.ends_with(".def"), "this is a recipe. Make an image of it with `apptainer build`, and name that");
    let home = image.strip_prefix("~/").and_then(|inside| Some(std::env::home_dir()?.join(inside)));
    let path = home.unwrap_or_else(|| folder.join(image));
    if path.is_dir() {
        let path = fs_err::canonicalize(path)?;
        let hash = Some(hash_folder(&path));
        return Ok(Known { files: Vec::new(), origin: Origin::Image { path, hash } });
    }
    ensure!(
        path.exists() || !image.contains(':'),
        "there is no file {image}. For an image in a registry, write `docker://{image}`"
    );
    let file = one_file(folder, image)?;
    let path = std::path::absolute(&file)?;
    Ok(Known { files: vec![file], origin: Origin::Image { path, hash: None } })
}

/// Fails if a folder no longer has the hash that entered the key.
pub fn confirm(path: &Path, hash: Option<&str>) -> Result<()> {
    let is_same = hash.is_none_or(|hash| hash == hash_folder(path));
    ensure!(is_same, "{} changed while cutflow was running. Run again", path.display());
    Ok(())
}

/// Hashes the files' names, sizes and times, since reading a whole system at each start would take too long.
fn hash_folder(path: &Path) -> String {
    let mut hasher = blake3::Hasher::new();
    if path.starts_with("/cvmfs") {
        // Listing it would fetch every catalogue, and there an image's real path has its digest.
        hasher.update(path.as_os_str().as_encoded_bytes());
    } else {
        add_folder(path, &mut hasher);
    }
    shortened(hasher.finalize())
}

fn add_folder(folder: &Path, hasher: &mut blake3::Hasher) {
    let mut listed = Vec::from_iter(entries(folder));
    listed.sort_by_cached_key(std::fs::DirEntry::file_name);
    for entry in listed {
        hasher.update(entry.file_name().as_encoded_bytes()).update(b"\0");
        match entry.metadata() {
            Ok(file) if file.is_dir() => add_folder(&entry.path(), hasher),
            Ok(file) => {
                let stamp = [file.size() as i64, file.mode().into(), file.mtime(), file.mtime_nsec()];
                hasher.update(bytemuck::bytes_of(&stamp));
            }
            Err(_) => {}
        }
        hasher.update(b"/");
    }
}
