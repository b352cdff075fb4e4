//! Turns the paths and globs of a setting into files.

use std::path::{Path, PathBuf};

use crate::settings::Mistake;
use anyhow::{Result, bail, ensure};
use cutflow_expr::nearest_name;

/// Whether a path names a file on a server. The engine fetches those.
pub fn is_address(path: &str) -> bool {
    ["s3://", "https://", "http://"].iter().any(|scheme| path.starts_with(scheme))
}

/// The files that the setting `at` names, each glob's in the bytewise order of their paths.
pub fn files(folder: &Path, patterns: &[String], at: &str) -> Result<Vec<PathBuf>, Mistake> {
    let mut files = Vec::new();
    for (index, pattern) in patterns.iter().enumerate() {
        files.extend(
            expand(folder, pattern).map_err(|error| Mistake::new(format!("{at}.{index}"), format!("{error:#}")))?,
        );
    }
    Ok(files)
}

fn expand(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    if is_address(pattern) {
        return Ok(vec![pattern.into()]);
    }
    if let Some((scheme, _)) = pattern.split_once("://") {
        let copy = if scheme.ends_with("root") { " with `xrdcp`" } else { "" };
        bail!("only https://, http:// and s3:// addresses are read. Copy the file{copy}, and give its path");
    }
    let path = match (pattern.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(pattern),
    };
    let mut files = vec![path.clone()];
    if pattern.contains(['*', '?', '[']) && !path.exists() {
        // Only the pattern's own characters are special, not the folder's.
        let escaped = PathBuf::from(glob::Pattern::escape(&folder.to_string_lossy()))
            .join(path.strip_prefix(folder).unwrap_or(&path));
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        files = glob::glob_with(&escaped.to_string_lossy(), options)?.collect::<Result<_, _>>()?;
        files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        ensure!(!files.is_empty(), "no file matches {}{}", path.display(), advice(pattern, &path));
    }
    if let Some(file) = files.iter().find(|file| !file.is_file()) {
        match file.read_link() {
            _ if file.is_dir() => {
                bail!("{} is a folder. Name its files with a glob, such as *.parquet", file.display())
            }
            _ if file.exists() => bail!("{} is not a regular file", file.display()),
            Ok(target) => bail!("{} is a link to {}, which does not exist", file.display(), target.display()),
            Err(_) => bail!("there is no file {}{}", file.display(), advice(pattern, file)),
        }
    }
    Ok(files)
}

/// What may have been meant by a path that names no file.
fn advice(pattern: &str, path: &Path) -> String {
    if pattern.contains('$') {
        return ". The shell's variables are not expanded: use `~` or a parameter".to_owned();
    }
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    let nearest = nearest_name(&path.file_name().unwrap_or_default().to_string_lossy(), &names);
    nearest.map_or_else(String::new, |name| format!(". Did you mean `{name}`?"))
}
