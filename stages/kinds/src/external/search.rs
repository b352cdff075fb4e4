//! Finds the files outside its scratch folder that a command may use.
//!
//! It does not try to tell which word is a program. Every word that names an executable or, by an absolute path, any
//! file counts, so no wrapper can hide one: `timeout 60 fit`, `sh -c fit` and `xargs fit` all use `fit`. Shell scripts
//! among those files are searched in turn. A word that only happens to name a program costs a rerun if that changes.

use std::collections::BTreeSet;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::script::RenderedScript;
use super::words::{self, Variables};

/// How many scripts and quoted command lines may lie inside each other.
const MAX_DEPTH: usize = 6;
const MAX_SCRIPT_BYTES: u64 = 1 << 20;
const CODE_EXTENSIONS: [&str; 12] = ["sh", "bash", "py", "C", "cc", "cpp", "cxx", "R", "jl", "pl", "so", "jar"];
/// Commands whose arguments are not read.
const WRITERS: [&str; 6] = ["touch", "mv", "rm", "mkdir", "tee", "test"];
/// These hold no ordinary files.
const SYSTEM_FOLDERS: [&str; 3] = ["/dev", "/proc", "/sys"];

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Executable,
    Script,
    Data,
}

/// A container has its own of these.
const SOFTWARE_FOLDERS: [&str; 7] = ["/bin", "/etc", "/lib", "/lib64", "/opt", "/sbin", "/usr"];

/// What a command's environment has in place of the machine's own software.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provided {
    #[default]
    Nothing,
    Programs(BTreeSet<String>),
    System,
}

#[derive(Default)]
pub struct Found {
    /// In the order in which they are named.
    pub files: IndexMap<PathBuf, Role>,
    /// The lines of any script that may import a Python module.
    pub imports: BTreeSet<String>,
    /// Where the scripts make Python look for modules, besides `PYTHONPATH`.
    pub module_folders: BTreeSet<PathBuf>,
}

/// `declared` are the command's `files`, whose own content is in its key already.
pub fn search(source: &RenderedScript, declared: &[PathBuf], provided: &Provided) -> Found {
    let mut search = Search { provided: provided.clone(), ..Search::default() };
    search.variables.0.extend(source.variables.iter().cloned());
    search.shell_script(&source.text, Within { depth: 0, counts_data: true });
    for path in declared {
        let may_be_script =
            path.extension().is_none_or(|extension| ["sh", "bash", "py"].iter().any(|e| extension == *e));
        if may_be_script {
            search.inside(path, Within { depth: 1, counts_data: true });
        }
    }
    search.found.files.retain(|path, role| *role != Role::Data || !search.written.contains(path));
    search.found
}

#[derive(Default)]
struct Search {
    found: Found,
    provided: Provided,
    variables: Variables,
    /// The folders that the scripts add to `PATH`.
    program_folders: Vec<PathBuf>,
    /// The folders that the scripts change to, or lie in.
    working_folders: Vec<PathBuf>,
    written: BTreeSet<PathBuf>,
}

#[derive(Clone, Copy)]
struct Within {
    depth: usize,
    /// False in installed software, which names logs and the settings of one machine.
    counts_data: bool,
}

impl Search {
    fn shell_script(&mut self, script: &str, within: Within) {
        if within.depth > MAX_DEPTH {
            return;
        }
        self.note_imports(script);
        for command in words::commands(script) {
            let words: Vec<&str> = command.iter().map(String::as_str).collect();
            for (index, word) in words.iter().enumerate() {
                let before = &words[..index];
                let is_written = before.first().is_some_and(|first| WRITERS.contains(first))
                    || (before.first() == Some(&"cp") && index + 1 == words.len());
                match word.strip_prefix('>') {
                    Some(target) => _ = self.written.insert(self.variables.expand(target).into()),
                    None if is_written => _ = self.written.insert(self.variables.expand(word).into()),
                    None => self.word(word, before, within),
                }
            }
        }
    }

    fn note_imports(&mut self, script: &str) {
        let lines = script.lines().filter(|line| line.contains("import"));
        self.found.imports.extend(lines.map(|line| self.variables.expand(line)));
        for line in script.lines().filter(|line| line.contains("sys.path")) {
            let folders =
                words::commands(line).concat().into_iter().map(|word| PathBuf::from(self.variables.expand(&word)));
            self.found.module_folders.extend(folders.filter(|folder| folder.is_absolute() && folder.is_dir()));
        }
    }

    fn word(&mut self, word: &str, before: &[&str], within: Within) {
        let text = if let Some((name, value)) = words::assignment(word) {
            self.assign(name, value)
        } else if word.starts_with('-')
            && let Some((_option, value)) = word.split_once('=')
        {
            self.variables.expand(value)
        } else {
            self.variables.expand(word)
        };
        let previous = before.last().copied().unwrap_or_default();
        let is_sourced = matches!(previous, "source" | ".");
        match previous {
            "cd" | "pushd" => {
                self.working_folders.extend(self.places(&text).filter(|place| place.is_dir()).collect::<Vec<_>>())
            }
            "-m" => _ = self.found.imports.insert(format!("import {text}")),
            "activate" | "-n" | "--name" | "-p" | "--prefix" if before.iter().any(|word| is_conda(word)) => {
                self.program_folders.extend(self.conda_environments(&text));
            }
            _ => {}
        }
        let paths: Vec<PathBuf> =
            if text.contains('/') || is_sourced { self.places(&text).collect() } else { self.programs(&text) };
        for path in paths {
            self.file(path, is_sourced, within);
        }
        // It may be a command line for `sh -c`, or hold one in `$( )`.
        if text.contains([' ', '\t', ';', '|', '(', '`']) {
            self.shell_script(&text, Within { depth: within.depth + 1, ..within });
        }
    }

    /// Returns the value.
    fn assign(&mut self, name: &str, value: &str) -> String {
        let items: Vec<String> = value.split(':').map(|item| self.variables.expand(item)).collect();
        let value = if name.ends_with("PATH") { items.join(":") } else { self.variables.expand(value) };
        let folders = std::env::split_paths(&value).filter(|folder| folder.is_absolute());
        match name {
            "PATH" => {
                let inherited: Vec<PathBuf> =
                    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
                self.program_folders.extend(folders.filter(|folder| !inherited.contains(folder)));
            }
            "PYTHONPATH" => self.found.module_folders.extend(folders),
            _ => {}
        }
        self.variables.0.insert(name.to_owned(), value.clone());
        value
    }

    /// Where a path may lead. One that starts with `/` may be what is left of `$(dirname "$0")/tool`.
    fn places(&self, path: &str) -> impl Iterator<Item = PathBuf> {
        let within_folders = self.working_folders.iter().map(move |folder| folder.join(path.trim_start_matches('/')));
        Some(PathBuf::from(path)).filter(|path| path.is_absolute()).into_iter().chain(within_folders)
    }

    /// The first of that name on the inherited `PATH`, and any in the folders that the scripts bring in.
    fn programs(&self, name: &str) -> Vec<PathBuf> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let inherited = match &self.provided {
            Provided::Programs(programs) if programs.contains(name) => None,
            Provided::System => None,
            _ => std::env::split_paths(&path).map(|folder| folder.join(name)).find(|path| is_executable(path)),
        };
        let added = self.program_folders.iter().map(|folder| folder.join(name)).filter(|path| is_executable(path));
        let scripts = self.places(name).filter(|path| has_code_extension(path));
        inherited.into_iter().chain(added).chain(scripts).collect()
    }

    /// The folders in which the programs of a conda environment may be, given its name or path.
    fn conda_environments(&self, environment: &str) -> Vec<PathBuf> {
        let conda = PathBuf::from(self.variables.get("CONDA_EXE"));
        let mut roots = Vec::from_iter(conda.ancestors().nth(2).map(Path::to_owned));
        roots.extend(["$MAMBA_ROOT_PREFIX", "~/.conda", "~/micromamba"].map(|root| self.variables.expand(root).into()));
        roots.iter().map(|root| root.join("envs").join(environment).join("bin")).collect()
    }

    fn file(&mut self, path: PathBuf, is_sourced: bool, within: Within) {
        let hidden = if self.provided == Provided::System { &SOFTWARE_FOLDERS[..] } else { &[] };
        let is_ordinary = !SYSTEM_FOLDERS.iter().chain(hidden).any(|folder| path.starts_with(folder));
        // An empty file is a marker, which comes and goes.
        let has_content = path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
        if !path.is_absolute() || !is_ordinary || !has_content || self.found.files.contains_key(&path) {
            return;
        }
        let role = if is_sourced || has_code_extension(&path) {
            Role::Script
        } else if is_executable(&path) {
            Role::Executable
        } else if within.counts_data {
            Role::Data
        } else {
            return;
        };
        self.found.files.insert(path.clone(), role);
        if role == Role::Data {
            return;
        }
        let real = path.canonicalize().unwrap_or_else(|_| path.clone());
        let folder = real.with_file_name("");
        let folders_before = self.working_folders.len();
        self.working_folders.push(folder.clone());
        if path.extension().is_some_and(|extension| extension == "py") {
            self.found.module_folders.insert(folder);
        }
        let within = Within { depth: within.depth + 1, counts_data: false };
        match read_script(&path) {
            Some(script) if is_sourced => self.shell_script(&script, within),
            Some(_) => self.inside(&path, within),
            None => {}
        }
        self.working_folders.truncate(folders_before);
    }

    /// Searches a script that is run, and so cannot change its caller's variables.
    fn inside(&mut self, path: &Path, within: Within) {
        let Some(script) = read_script(path) else { return };
        let variables = self.variables.clone();
        let interpreter = script.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default();
        self.shell_script(interpreter, within);
        let names_shell =
            interpreter.split([' ', '/']).any(|word| ["sh", "bash", "dash", "zsh", "ksh"].contains(&word));
        let is_shell = match path.extension() {
            _ if !interpreter.is_empty() => names_shell,
            Some(extension) => extension == "sh" || extension == "bash",
            None => true,
        };
        if is_shell {
            self.shell_script(&script, within);
        } else {
            self.note_imports(&script);
            for line in script.lines().filter(|line| line.contains("subprocess.") || line.contains("system(")) {
                self.shell_script(line, within);
            }
        }
        self.variables = variables;
    }
}

fn is_conda(word: &str) -> bool {
    word.ends_with("conda") || word.ends_with("mamba")
}

fn is_executable(path: &Path) -> bool {
    path.is_absolute() && path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn has_code_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| CODE_EXTENSIONS.iter().any(|code| extension == *code))
}

/// `None` for a binary or a large file.
fn read_script(path: &Path) -> Option<String> {
    const TELLING_BYTES: u64 = 256;
    let mut file = std::fs::File::open(path).ok()?;
    let mut bytes = Vec::new();
    file.by_ref().take(TELLING_BYTES).read_to_end(&mut bytes).ok()?;
    if bytes.contains(&0) || file.metadata().ok()?.len() > MAX_SCRIPT_BYTES {
        return None;
    }
    file.read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
