//! What an installer really put in a folder, read from the records that it left there.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use cutflow_api::prelude::*;
use cutflow_cache::{Builds, entries};

use crate::external::software::shortened;

#[derive(Serialize, Deserialize)]
pub struct Installed {
    /// The environment's folder, or the image's file. Programs in the first have this path written into them.
    pub prefix: PathBuf,
    /// Versions by names such as `numpy` and `conda:numpy`. None holds a machine's path.
    pub packages: BTreeMap<String, String>,
    pub programs: BTreeSet<String>,
    /// What makes each installer choose the same again.
    pub conda_pins: Vec<String>,
    pub pip_pins: Vec<String>,
    records: BTreeSet<PathBuf>,
}

/// One for each package, by their paths from the prefix.
fn records(prefix: &Path) -> BTreeSet<PathBuf> {
    let mut folders = vec![prefix.join("conda-meta")];
    for library in entries(&prefix.join("lib")).filter(|entry| entry.file_type().is_ok_and(|file| file.is_dir())) {
        folders.push(library.path().join("site-packages"));
    }
    let mut records = BTreeSet::new();
    for path in folders.iter().flat_map(|folder| entries(folder)).map(|entry| entry.path()) {
        if path.extension().is_some_and(|extension| extension == "json" || extension == "dist-info") {
            records.extend(path.strip_prefix(prefix).map(Path::to_owned));
        }
    }
    records
}

impl Installed {
    pub fn noted(builds: &Builds) -> Option<Self> {
        serde_json::from_slice(&builds.note()?).ok()
    }

    pub fn in_prefix(prefix: &Path) -> Result<Self> {
        let programs = entries(&prefix.join("bin")).map(|entry| entry.file_name().to_string_lossy().into_owned());
        let mut installed = Self {
            prefix: prefix.to_owned(),
            packages: BTreeMap::new(),
            programs: programs.collect(),
            conda_pins: Vec::new(),
            pip_pins: Vec::new(),
            records: records(prefix),
        };
        if prefix.is_file() {
            let hash = blake3::Hasher::new().update_reader(fs_err::File::open(prefix)?)?.finalize();
            installed.packages.insert("image".to_owned(), shortened(hash));
        }
        let settings = std::fs::read_to_string(prefix.join("pyvenv.cfg")).unwrap_or_default();
        if let Some(version) = settings.lines().find_map(|line| line.strip_prefix("version = ")) {
            let platform = format!("{version} {}-{}", std::env::consts::OS, std::env::consts::ARCH);
            installed.packages.insert("Python".to_owned(), platform);
        }
        for record in installed.records.clone() {
            let stem = record.file_stem().unwrap_or_default().to_string_lossy();
            if record.starts_with("conda-meta") {
                installed.add_conda_package(&stem);
            } else {
                installed.add_pip_package(&stem, &prefix.join(&record));
            }
        }
        Ok(installed)
    }

    /// `stem` is as in `xgboost-cpu-2.1.0-py312_0`.
    fn add_conda_package(&mut self, stem: &str) {
        if let [build, version, name] = Vec::from_iter(stem.rsplitn(3, '-'))[..] {
            self.packages.insert(format!("conda:{name}"), format!("{version} {build}"));
            self.conda_pins.push(format!("{name}={version}={build}"));
        }
    }

    /// The hashes of its files tell apart two commits of a repository that have one version.
    fn add_pip_package(&mut self, stem: &str, record: &Path) {
        let read = |name: &str| std::fs::read_to_string(record.join(name)).unwrap_or_default();
        let Some((name, version)) = stem.split_once('-') else { return };
        if read("INSTALLER").trim() == "conda" {
            return;
        }
        let files = read("RECORD");
        // Scripts and the installer's notes hold the environment's path.
        let is_own = |line: &&str| line.contains("sha256=") && !line.starts_with("..") && !line.starts_with(stem);
        let hash = blake3::hash(String::from_iter(BTreeSet::from_iter(files.lines().filter(is_own))).as_bytes());
        self.packages.insert(name.to_owned(), format!("{version} {}", &hash.to_hex()[..8]));
        self.pip_pins.push(format!("{name}=={version}"));
    }

    /// Whether it has the same packages as when it was built, and still the interpreter that it links to.
    pub fn is_intact(&self) -> bool {
        let has_python = !self.programs.contains("python3") || self.prefix.join("bin/python3").exists();
        self.prefix.exists() && has_python && records(&self.prefix) == self.records
    }

    /// A build is of no use once its cache has been moved or copied.
    pub fn is_sound_in(&self, build: &Path) -> bool {
        let built_in = self.prefix.parent().and_then(|folder| folder.canonicalize().ok());
        built_in.is_some() && built_in == build.canonicalize().ok() && self.is_intact()
    }
}
