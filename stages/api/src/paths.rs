//! Turns the paths and globs of a setting into files.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cutflow_expr::nearest_name;

use crate::secrets;
use crate::settings::Mistake;

const SCHEMES: [&str; 9] = ["https", "http", "davs", "dav", "s3", "root", "roots", "xroot", "xroots"];
const WILDCARDS: [char; 3] = ['*', '?', '['];
const GLOB_OPTIONS: glob::MatchOptions =
    glob::MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };
/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Whether a path names a file on a server. The engine fetches those.
pub fn is_address(path: &str) -> bool {
    path.split_once("://").is_some_and(|(scheme, _)| SCHEMES.contains(&scheme))
}

/// The files that the setting `at` names, each glob's in the bytewise order of their paths.
///
/// A file that is named again, by any path or link, keeps only its first place.
pub fn files(folder: &Path, patterns: &[String], at: &str) -> Result<Vec<PathBuf>, Mistake> {
    Ok(distinct(expand_all(folder, patterns, at)?))
}

/// As [`files`], for the settings `path` and `list`, of which the second names text files that list more.
pub fn listed_files(folder: &Path, paths: &[String], lists: &[String]) -> Result<Vec<PathBuf>, Mistake> {
    let mut files = expand_all(folder, paths, "path")?;
    for (index, lists) in lists.iter().enumerate() {
        let mistake = |error: anyhow::Error| Mistake::new(format!("list.{index}"), format!("{error:#}"));
        for list in FileList::read_all(folder, lists).map_err(mistake)? {
            for (line, pattern) in &list.entries {
                let place = || format!("{}, line {line}", list.path.display());
                files.extend(expand(list.folder(), pattern).with_context(place).map_err(mistake)?);
            }
        }
    }
    Ok(distinct(files))
}

/// The paths and globs in the lists that a path or a glob names, from `folder`. A list that cannot be read has none.
pub fn patterns_in_lists(folder: &Path, lists: &str) -> Vec<String> {
    let mut patterns = Vec::new();
    for list in FileList::read_all(folder, lists).unwrap_or_default() {
        let from_folder = list.folder().strip_prefix(folder).unwrap_or(list.folder());
        for (_, pattern) in &list.entries {
            let is_relative = !pattern.contains("://") && !pattern.starts_with("~/");
            patterns.push(if is_relative { from_folder.join(pattern).display().to_string() } else { pattern.clone() });
        }
    }
    patterns
}

/// A text file with a path, a glob or a URL on each line.
struct FileList {
    path: PathBuf,
    /// Each with the number of its line.
    entries: Vec<(usize, String)>,
}

impl FileList {
    fn read_all(folder: &Path, pattern: &str) -> Result<Vec<Self>> {
        ensure!(!is_address(pattern), "a list must be on this machine, though the files in it need not be");
        expand(folder, pattern)?.into_iter().map(|file| Self::read(file.path)).collect()
    }

    fn read(path: PathBuf) -> Result<Self> {
        let not_a_list = || format!("{} is not a text file of paths. A data file goes in `path`", path.display());
        let mut entries = Vec::new();
        let lines = BufReader::new(std::fs::File::open(&path).with_context(|| path.display().to_string())?).lines();
        for (index, line) in lines.enumerate() {
            let line = line.with_context(not_a_list)?;
            ensure!(!line.contains('\0'), not_a_list());
            let line = line.trim_start_matches('\u{feff}');
            let entry = line.split_once(" #").map_or(line, |(entry, _)| entry).trim();
            // ROOT and CMSSW write a local file as a URL.
            let entry = entry.strip_prefix("file://").or_else(|| entry.strip_prefix("file:")).unwrap_or(entry);
            if !entry.is_empty() && !entry.starts_with('#') {
                entries.push((index + 1, entry.to_owned()));
            }
        }
        ensure!(!entries.is_empty(), "{} lists no file", path.display());
        Ok(Self { path, entries })
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }
}

fn distinct(named: Vec<File>) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = Vec::new();
    let mut addresses = HashSet::new();
    let mut by_inode: HashMap<Inode, Vec<usize>> = HashMap::new();
    for File { path, metadata } in named {
        let Some(metadata) = metadata else {
            if addresses.insert(path.clone()) {
                files.push(path);
            }
            continue;
        };
        // Some network file systems give two files one inode number, so it alone proves nothing.
        let is_same = |&earlier: &usize| metadata.nlink() > 1 || resolve(&files[earlier]) == resolve(&path);
        let alike = by_inode.entry(Inode::of(&metadata)).or_default();
        if !alike.iter().any(is_same) {
            alike.push(files.len());
            files.push(path);
        }
    }
    files
}

/// As [`files`], with every name of a file, for a stage to which the names matter.
pub fn names(folder: &Path, patterns: &[String], at: &str) -> Result<Vec<PathBuf>, Mistake> {
    Ok(expand_all(folder, patterns, at)?.into_iter().map(|file| file.path).collect())
}

struct File {
    path: PathBuf,
    /// Absent for a URL.
    metadata: Option<Metadata>,
}

/// What the links to one file have in common.
#[derive(PartialEq, Eq, Hash)]
struct Inode {
    device: u64,
    number: u64,
    size: u64,
    modified: [i64; 2],
}

impl Inode {
    fn of(file: &Metadata) -> Self {
        Self { device: file.dev(), number: file.ino(), size: file.len(), modified: [file.mtime(), file.mtime_nsec()] }
    }
}

fn expand_all(folder: &Path, patterns: &[String], at: &str) -> Result<Vec<File>, Mistake> {
    let mut files = Vec::new();
    for (index, pattern) in patterns.iter().enumerate() {
        match expand(folder, pattern) {
            Ok(found) => files.extend(found),
            Err(error) => return Err(Mistake::new(format!("{at}.{index}"), format!("{error:#}"))),
        }
    }
    Ok(files)
}

fn expand(folder: &Path, pattern: &str) -> Result<Vec<File>> {
    if is_address(pattern) {
        return Ok(vec![File { path: secrets::reveal(pattern).into(), metadata: None }]);
    }
    let known = "only https://, davs://, root:// and s3:// URLs are read. Copy the file, and give its path";
    ensure!(!pattern.contains("://"), known);
    let local = LocalPattern::new(folder, pattern);
    let mut paths = vec![local.path()];
    if local.is_glob() {
        paths = local.matches()?.collect::<Result<_, _>>()?;
        paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        ensure!(!paths.is_empty(), "no file matches {}{}", local.path().display(), advice(pattern, &local.path()));
    }
    paths.into_iter().map(|path| regular_file(pattern, path)).collect()
}

fn regular_file(pattern: &str, path: PathBuf) -> Result<File> {
    let name = path.display();
    match path.metadata() {
        Ok(metadata) if metadata.is_file() => Ok(File { path, metadata: Some(metadata) }),
        Ok(metadata) if metadata.is_dir() => bail!("{name} is a folder. Name its files with a glob, such as *.parquet"),
        Ok(_) => bail!("{name} is not a regular file"),
        Err(_) => match path.read_link() {
            Ok(target) => bail!("{name} is a link to {}, which does not exist", target.display()),
            Err(_) => bail!("there is no file {name}{}", advice(pattern, &path)),
        },
    }
}

/// A path or a glob on this machine.
struct LocalPattern {
    /// The steps before the first wildcard. Those of the pipeline's folder are never special.
    start: PathBuf,
    /// The other steps. There are none in a plain path.
    rest: PathBuf,
}

impl LocalPattern {
    fn new(folder: &Path, pattern: &str) -> Self {
        let pattern = &*secrets::reveal(pattern);
        let (mut start, pattern) = match (pattern.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => (home, rest),
            _ => (folder.to_owned(), pattern),
        };
        let Some(wildcard) = pattern.find(WILDCARDS) else {
            return Self { start: start.join(pattern), rest: PathBuf::new() };
        };
        let (plain, rest) = pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
        start.push(plain);
        Self { start, rest: rest.into() }
    }

    fn path(&self) -> PathBuf {
        if self.rest.as_os_str().is_empty() { self.start.clone() } else { self.start.join(&self.rest) }
    }

    /// A file's own name may hold a wildcard's character.
    fn is_glob(&self) -> bool {
        !self.rest.as_os_str().is_empty() && !self.path().exists()
    }

    fn matches(&self) -> Result<glob::Paths> {
        let escaped = PathBuf::from(glob::Pattern::escape(&self.start.to_string_lossy())).join(&self.rest);
        Ok(glob::glob_with(&escaped.to_string_lossy(), GLOB_OPTIONS)?)
    }
}

/// The files that some paths and globs name, by any link, and those that they would name once they are made.
#[derive(Default)]
pub struct NamedFiles {
    /// Each one's device and inode number.
    existing: HashSet<[u64; 2]>,
    missing: HashSet<PathBuf>,
    /// Each with the folder that it starts from.
    globs: Vec<(PathBuf, glob::Pattern)>,
}

impl NamedFiles {
    pub fn add_path(&mut self, path: &Path) {
        if let Ok(file) = path.metadata() {
            self.existing.insert([file.dev(), file.ino()]);
        } else {
            self.missing.insert(resolve(path));
        }
    }

    pub fn add_pattern(&mut self, folder: &Path, pattern: &str) {
        if pattern.contains("://") {
            return;
        }
        let local = LocalPattern::new(folder, pattern);
        if !local.is_glob() {
            return self.add_path(&local.path());
        }
        for path in local.matches().into_iter().flatten().flatten() {
            self.add_path(&path);
        }
        if let Ok(glob) = glob::Pattern::new(&local.rest.to_string_lossy()) {
            self.globs.push((resolve(&local.start), glob));
        }
    }

    pub fn contains(&self, path: &Path) -> bool {
        if let Ok(file) = path.metadata() {
            return self.existing.contains(&[file.dev(), file.ino()]);
        }
        let path = resolve(path);
        let matches = |(start, glob): &(PathBuf, glob::Pattern)| {
            path.strip_prefix(start).is_ok_and(|rest| glob.matches_path_with(rest, GLOB_OPTIONS))
        };
        self.missing.contains(&path) || self.globs.iter().any(matches)
    }
}

/// The absolute path with no link and no `..` in it, also of a file that does not exist.
fn resolve(path: &Path) -> PathBuf {
    let mut links_left = MAX_LINKS;
    resolve_from(std::env::current_dir().unwrap_or_default(), path, &mut links_left)
}

fn resolve_from(mut resolved: PathBuf, path: &Path, links_left: &mut usize) -> PathBuf {
    for step in path.components() {
        match step {
            Component::CurDir => {}
            Component::ParentDir => {
                resolved.pop();
            }
            _ => match resolved.join(step).read_link() {
                Ok(target) if *links_left > 0 => {
                    *links_left -= 1;
                    resolved = resolve_from(resolved, &target, links_left);
                }
                _ => resolved.push(step),
            },
        }
    }
    resolved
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
