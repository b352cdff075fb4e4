//! What an environment's file asks for, and the script that installs it.

use std::path::{Path, PathBuf};

use cutflow_api::prelude::*;
use cutflow_api::{paths, secrets};
use cutflow_cache::Hash;
use serde_yaml::Value;

use super::installed::Installed;
use crate::external::script::{RenderedScript, Script};

const DEFAULT_CHANNEL: &str = "conda-forge";
const ARCHIVES: [&str; 3] = [".whl", ".tar.gz", ".zip"];

/// Each script gets the prefix as `$1`, and the installer's arguments after it.
const CONDA: &str = r#"
for tool in micromamba mamba conda "${MAMBA_EXE-}" "${CONDA_EXE-}" ""; do
    if command -v "$tool" > /dev/null; then break; fi
done
[ -n "$tool" ] || { echo "None of micromamba, mamba and conda is on the PATH."; exit 127; }
"$tool" create --yes --quiet --prefix "$@"
"#;
/// Installing a pip of its own takes seconds, so that is left for when the machine's is missing or older than 22.3.
const VENV: &str = r#"
python3 -m venv --without-pip "$1"
pip=(python3 -m pip --python "$1/bin/python3")
if ! "${pip[@]}" --version > /dev/null 2>&1; then
    python3 -m venv "$1"
    unset pip
fi
"#;
const PIP: &str = r#"
[ -n "${pip-}" ] || pip=("$1/bin/python3" -m pip)
unset PYTHONPATH PIP_TARGET PIP_PREFIX
PIP_USER=0 "${pip[@]}" install --no-input --no-compile --disable-pip-version-check "${@:2}"
"#;
const PULL: &str = r#"
"$(command -v apptainer || command -v singularity || echo apptainer)" pull "$@"
"#;

pub struct Recipe {
    /// The hash covers all that the recipe asks for.
    pub hash: Hash,
    /// The file, and those that it names.
    pub files: Vec<PathBuf>,
    /// Where the installers run.
    pub folder: PathBuf,
    request: Request,
}

enum Request {
    /// `conda` and `pip` are the two installers' arguments. An explicit list needs no pins.
    Conda {
        conda: Vec<String>,
        is_explicit: bool,
        pip: Vec<String>,
    },
    Pip {
        arguments: Vec<String>,
    },
    Pull {
        url: String,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CondaFile {
    #[serde(default, rename = "name")]
    _name: Value,
    #[serde(default, rename = "prefix")]
    _prefix: Value,
    #[serde(default)]
    channels: Vec<String>,
    dependencies: Vec<Value>,
}

pub fn one_file(folder: &Path, name: &str) -> Result<PathBuf> {
    ensure!(!name.contains("://"), "{name} must be a file on this machine");
    let files = paths::names(folder, &[name.to_owned()], "").map_err(|mistake| anyhow::anyhow!(mistake.message))?;
    match <[_; 1]>::try_from(files) {
        Ok([file]) => Ok(file),
        Err(files) => bail!("`{name}` names {} files, where one is wanted", files.len()),
    }
}

fn file_name(file: &Path) -> String {
    format!("./{}", file.file_name().unwrap_or_default().to_string_lossy())
}

impl Recipe {
    pub fn pip(folder: &Path, name: &str) -> Result<Self> {
        let file = one_file(folder, name)?;
        let mut files = Vec::new();
        add_requirements(&file, &file.with_file_name(""), &mut files)?;
        Self::of_files(files, Request::Pip { arguments: vec!["-r".to_owned(), file_name(&file)] })
    }

    pub fn conda(folder: &Path, name: &str) -> Result<Self> {
        let file = one_file(folder, name)?;
        let text = fs_err::read_to_string(&file)?;
        let mut files = vec![file.clone()];
        if text.lines().any(|line| line.trim() == "@EXPLICIT") {
            let conda = vec!["--file".to_owned(), file_name(&file)];
            return Self::of_files(files, Request::Conda { conda, is_explicit: true, pip: Vec::new() });
        }
        let CondaFile { mut channels, dependencies, .. } = serde_yaml::from_str(&text)
            .with_context(|| format!("{name} must have `dependencies`, and may have `channels`"))?;
        channels.retain(|channel| channel != "nodefaults");
        if channels.is_empty() {
            channels.push(DEFAULT_CHANNEL.to_owned());
        }
        // Only the file says where packages come from, and not each user's own settings.
        let mut conda = vec!["--override-channels".to_owned()];
        conda.extend(channels.iter().map(|channel| format!("--channel={channel}")));
        let mut pip = Vec::new();
        for dependency in dependencies {
            if let Some(package) = dependency.as_str() {
                conda.push(package.to_owned());
                continue;
            }
            let lines = dependency.get("pip").and_then(|pip| serde_yaml::from_value::<Vec<String>>(pip.clone()).ok());
            for line in lines.with_context(|| format!("in {name}, a dependency is a package, or `pip:` with a list"))? {
                add_requirement(&line, &file, &file.with_file_name(""), &mut files)?;
                if line.starts_with('-') {
                    pip.extend(line.splitn(2, ' ').map(|word| word.trim().to_owned()));
                } else {
                    pip.push(line);
                }
            }
            conda.push("pip".to_owned());
        }
        Self::of_files(files, Request::Conda { conda, is_explicit: false, pip })
    }

    pub fn pull(url: &str) -> Self {
        let hash = Hash::of(secrets::reveal(url).as_bytes());
        Self { hash, files: Vec::new(), folder: PathBuf::new(), request: Request::Pull { url: url.to_owned() } }
    }

    fn of_files(files: Vec<PathBuf>, request: Request) -> Result<Self> {
        let mut recipe = Self { hash: Hash::of(b""), folder: files[0].with_file_name(""), files, request };
        let mut lines = vec![format!("{} {} {}", recipe.tool(), std::env::consts::OS, std::env::consts::ARCH)];
        for file in &recipe.files {
            lines.push(blake3::Hasher::new().update_reader(fs_err::File::open(file)?)?.finalize().to_string());
        }
        recipe.hash = Hash::of_pieces(&lines);
        Ok(recipe)
    }

    pub fn tool(&self) -> &'static str {
        match self.request {
            Request::Conda { .. } => "conda",
            Request::Pip { .. } => "pip",
            Request::Pull { .. } => "container",
        }
    }

    pub fn is_image(&self) -> bool {
        matches!(self.request, Request::Pull { .. })
    }

    /// The script that installs into `prefix`, with the versions of an `earlier` build if there is one.
    pub fn script(&self, prefix: &Path, earlier: Option<&Installed>) -> Result<RenderedScript> {
        let text = |path: &Path| path.to_str().map(str::to_owned).context("the cache's path is not UTF-8");
        let mut pip_pins = Vec::new();
        if let Some(earlier) = earlier {
            let file = prefix.with_file_name("pins.txt");
            fs_err::write(&file, earlier.pip_pins.join("\n"))?;
            pip_pins = vec!["-c".to_owned(), text(&file)?];
        }
        let mut steps = Vec::new();
        match &self.request {
            Request::Conda { conda, is_explicit, pip } => {
                let mut arguments = conda.clone();
                if !is_explicit && let Some(earlier) = earlier {
                    arguments.extend_from_slice(&earlier.conda_pins);
                }
                steps.push((CONDA, arguments));
                if !pip.is_empty() {
                    steps.push((PIP, [&pip[..], &pip_pins].concat()));
                }
            }
            Request::Pip { arguments } => {
                steps.extend([(VENV, Vec::new()), (PIP, [&arguments[..], &pip_pins].concat())]);
            }
            Request::Pull { url } => steps.push((PULL, vec![url.clone()])),
        }
        let mut script = Script::default().text("unset pip\n");
        for (step, arguments) in steps {
            script = script.text("set -- ").words([vec![text(prefix)?], arguments].concat()).text(step);
        }
        script.source_without_files().map_err(anyhow::Error::msg)
    }
}

/// Adds a requirements file and those that it names. `folder` is where pip runs.
fn add_requirements(file: &Path, folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    let real = fs_err::canonicalize(file)?;
    if files.iter().any(|known| known.canonicalize().is_ok_and(|known| known == real)) {
        return Ok(());
    }
    files.push(file.to_owned());
    for line in String::from_utf8_lossy(&fs_err::read(file)?).lines() {
        add_requirement(line.split(" #").next().unwrap_or_default().trim(), file, folder, files)?;
    }
    Ok(())
}

fn add_requirement(line: &str, file: &Path, folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    let place = || format!("`{}` in {}", secrets::mask(line), file.display());
    let after = |options: &[&str]| {
        options.iter().find_map(|option| line.strip_prefix(option)).map(|rest| rest.trim_start_matches([' ', '=']))
    };
    if let Some(name) = after(&["--requirement", "--constraint", "-r", "-c"]) {
        let named = one_file(&file.with_file_name(""), name).with_context(place)?;
        return add_requirements(&named, folder, files);
    }
    let target = after(&["--editable", "-e"]).unwrap_or(line);
    let target = target.split([';', '[']).next().unwrap_or_default().trim();
    let target = target.split_once("file://").or(target.split_once("@ ")).map_or(target, |(_, path)| path.trim());
    if line.starts_with('#')
        || (line.starts_with('-') && after(&["--editable", "-e"]).is_none())
        || target.contains(':')
    {
        return Ok(());
    }
    if ARCHIVES.iter().any(|extension| target.ends_with(extension)) {
        files.push(one_file(folder, target).with_context(place)?);
    } else if target.starts_with('.') || target.contains('/') || line.starts_with('-') {
        bail!("{} is a folder, whose edits would not be seen. Name its sources in `files`, or build a wheel", place());
    }
    Ok(())
}
