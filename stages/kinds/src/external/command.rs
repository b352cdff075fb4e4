//! `command`: any other program as a stage.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use cutflow_api::settings::Setting;
use cutflow_table::write::{Format, write};

use super::environment::{Environment, Known};
use super::process::Launch;
use super::script::Script;
use super::search::Provided;
use super::software::{self, Software};
use super::{process, salt, tables};
use cutflow_api::prelude::*;
use cutflow_api::{Data, Dependency, NamedOutputs, PortType, Workplace, paths, secrets};

const INPUT_FOLDER: &str = "in";

/// Runs another program, in a scratch folder that holds only what the stage declares.
///
/// In `run`, `$in.NAME` is the file of an input (Parquet for a table), and `$out.NAME` the file of an output. Any other
/// value, such as `$params.x` or `$in.NAME.COLUMN`, is one argument whatever its characters, and a list is one for each
/// item. Other `$NAMES` are the shell's. The program's output goes to a log, whose end is shown if it fails.
/// `resources: {time: 30m}` on the stage sets a time limit.
///
/// The key covers `run`, `files`, the inputs, `env` and `versions`. It also covers each executable and each absolute path
/// that `run` or its scripts name, and the packages and modules of a Python among them.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    /// The command line, or several lines, for bash. The first failure stops it, also inside a pipe.
    #[schemars(with = "String")]
    pub(super) run: Script,
    /// The scripts and other files that it needs, as paths or globs. Each is copied to the same relative path in the
    /// scratch folder, or to its bare name if it lies outside the pipeline's folder.
    #[serde(default, skip_serializing)]
    pub(super) files: Vec<String>,
    /// A map from each output's name to the file that the program writes. Parquet, Arrow, ROOT and CSV files are
    /// tables to later stages, and SVG files are figures. Each is published as it is under its own extension. A sole output is the main one.
    pub(super) outputs: BTreeMap<String, String>,
    /// Its own software: `{conda: environment.yml}`, `{pip: requirements.txt}` or `{container: IMAGE}`. An environment
    /// is built once, in the cache, and its file and what was installed enter the key.
    #[serde(default, skip_serializing)]
    pub(super) environment: Option<Environment>,
    /// The environment variables that the result depends on. The program sees all the others too. Their values
    /// may be secrets, so they enter the key with a salt that is yours alone, or with `CUTFLOW_SALT`.
    #[serde(default)]
    pub(super) env: Vec<String>,
    /// A command, such as `pip freeze`, whose output says what else the result depends on. It runs in the pipeline's
    /// folder, once each time cutflow starts.
    #[serde(default, skip_serializing)]
    pub(super) versions: Option<String>,
    /// Runs the program once for each part of this input, so that each part is cached on its own. Every output must
    /// then be a table.
    pub(super) per_part: Option<String>,
}

/// A script's further variables, given the file of each input.
type Variables<'a> = &'a dyn Fn(&BTreeMap<&str, String>) -> Vec<(String, String)>;

/// How tables go to a program and come back.
pub struct Handover<'a> {
    pub format: Format,
    pub extension: &'a str,
    /// Whether a table's file is stored too, to be published as it is.
    pub keeps_files: bool,
    pub variables: Variables<'a>,
}

pub fn named_outputs(outputs: BTreeMap<String, String>) -> NamedOutputs {
    let holds = |file: &str| shape_of(file).map_or(PortType::Table, |shape| shape.holds());
    outputs.into_iter().map(|(name, file)| (name, holds(&file))).collect()
}

/// `None` for a table, whose columns are not known yet.
fn shape_of(file: &str) -> Option<Shape> {
    if tables::extension(file).is_some() {
        return None;
    }
    let extension = Path::new(file).extension().unwrap_or_default().to_string_lossy().to_lowercase();
    Some(match extension.as_str() {
        "svg" => Shape::Figure,
        "html" => Shape::Page,
        _ => Shape::File(extension),
    })
}

fn is_inside(path: &Path) -> bool {
    path.file_name().is_some() && path.components().all(|step| matches!(step, Component::Normal(_) | Component::CurDir))
}

/// Where a declared file goes in the scratch folder.
pub fn place(file: &Path, folder: &Path) -> PathBuf {
    file.strip_prefix(folder)
        .ok()
        .filter(|inside| is_inside(inside))
        .unwrap_or(Path::new(file.file_name().unwrap_or_default()))
        .to_owned()
}

impl Kind for Command {
    const NAME: &'static str = "command";
    const COSTLY: bool = true;
    const FILE_SETTINGS: &'static [&'static str] =
        &["files", "environment.conda", "environment.pip", "environment.container"];
    const INPUTS: &'static [Port] = &[];
    const OUTPUTS: &'static [Port] = &[];
    const ANY_INPUTS: bool = true;
    const STARTS_PROGRAMS: bool = true;

    fn named_outputs(with: Setting<'_>) -> Result<NamedOutputs, Mistake> {
        // Only `outputs` is read, since the rest may need an instance's `$item`.
        let outputs: BTreeMap<String, String> = with.read_key("outputs")?;
        if outputs.is_empty() {
            return Err(Mistake::new("outputs", "a command needs an output, such as {result: result.csv}"));
        }
        Ok(named_outputs(outputs))
    }

    fn files(&self, folder: &Path) -> Result<Vec<PathBuf>, Mistake> {
        if self.files.iter().any(|file| paths::is_address(file)) {
            return Err(Mistake::new("files", "only `read` takes a URL. Read it there, and give it with `in`"));
        }
        let mut files = paths::names(folder, &self.files, "files")?;
        if let Some(environment) = self.known_environment(folder)? {
            files.extend_from_slice(&environment.files);
        }
        Ok(files)
    }

    fn environment(&self, folder: &Path, environments: &Path) -> Result<Vec<Dependency>, Mistake> {
        let files = paths::names(folder, &self.files, "files")?;
        let (mut found, provided) = match self.known_environment(folder)? {
            Some(environment) => (environment.dependencies(environments), environment.provided(environments)),
            None => (Vec::new(), Provided::Nothing),
        };
        let mut places = BTreeMap::new();
        for (index, file) in files.iter().enumerate() {
            if let Some(other) = places.insert(place(file, folder), file).filter(|other| *other != file) {
                return Err(Mistake::new(
                    "files",
                    format!("{} and {} would be copied to one name", other.display(), file.display()),
                ));
            }
            found.push(Dependency::new(format!("files.{index}"), place(file, folder).to_string_lossy()));
        }
        let mistake_at = |at: &'static str| move |error: anyhow::Error| Mistake::new(at, format!("{error:#}"));
        for name in &self.env {
            let hash = match std::env::var_os(name) {
                Some(value) => salt::hash(value.as_encoded_bytes()).map_err(mistake_at("env"))?,
                None => "unset".to_owned(),
            };
            found.push(Dependency { name: format!("${name}"), value: hash, variable: Some(name.clone()) });
        }
        let source = self.run.source_without_files().map_err(|message| Mistake::new("run", message))?;
        let script = serde_json::to_string(&self.run).unwrap_or_default();
        for (index, secret) in secrets::behind(&script).iter().enumerate() {
            let hash = salt::hash(secret.as_bytes()).map_err(mistake_at("run"))?;
            found.push(Dependency::new(format!("hidden part {} of a URL", index + 1), hash));
        }
        for (name, hash) in &Software::in_key(&source, &files, &provided).map_err(mistake_at("run"))?.hashes {
            found.push(Dependency::new(name, hash));
        }
        if let Some(command) = &self.versions {
            let hash = software::versions(command, folder).map_err(mistake_at("versions"))?;
            let may_print_secret =
                secrets::has_placeholder(command) || self.env.iter().any(|name| command.contains(name));
            let hash =
                if may_print_secret { salt::hash(hash.as_bytes()).map_err(mistake_at("versions"))? } else { hash };
            found.push(Dependency::new("versions", hash));
        }
        Ok(found)
    }

    fn install(&self, workplace: &Workplace) -> Result<()> {
        self.known_environment(&workplace.folder)?.map_or(Ok(()), |environment| environment.install(workplace))
    }

    fn plan(&self, plan: &mut Plan<'_>) {
        let inputs: Vec<&str> = plan.inputs.iter().map(|input| input.name).collect();
        for name in self.run.inputs().chain(self.per_part.as_deref()).filter(|name| !inputs.contains(name)) {
            let at = if self.per_part.as_deref() == Some(name) { "per_part" } else { "run" };
            plan.mistakes.push(Mistake::unknown(at, "input", name, &inputs));
        }
        for name in self.run.outputs().filter(|name| !self.outputs.contains_key(*name)) {
            plan.mistakes.push(Mistake::unknown("run", "output", name, self.outputs.keys()));
        }
        for name in inputs.into_iter().filter(|name| !self.run.takes_only_values_of(name)) {
            plan.require(
                !name.contains('/'),
                "",
                format_args!("`{name}` cannot name a file. Give the inputs names, with a map in `in`"),
            );
            plan.read_all(name);
        }
        for (name, file) in &self.outputs {
            let at = format!("outputs.{name}");
            plan.require(
                is_inside(Path::new(file)),
                &at,
                "an output is a file inside the scratch folder, so its path is relative and has no `..`",
            );
            plan.require(
                self.per_part.is_none() || shape_of(file).is_none(),
                &at,
                "with `per_part`, every output is a table",
            );
            match shape_of(file) {
                Some(shape) => plan.output(name, shape),
                None => plan.open_output(name, None),
            }
        }
        if let Some(input) = &self.per_part {
            plan.require(
                plan.shape(input).is_none_or(|shape| shape.holds() == PortType::Table),
                "per_part",
                "only a table has parts",
            );
            plan.by_rows(input);
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let variables = |_: &BTreeMap<&str, String>| Vec::new();
        self.execute(
            task,
            &Handover { format: Format::Parquet, extension: "parquet", keeps_files: true, variables: &variables },
            out,
        )
    }
}

impl Command {
    fn known_environment(&self, folder: &Path) -> Result<Option<Arc<Known>>, Mistake> {
        self.environment.as_ref().map(|environment| environment.known(folder)).transpose()
    }

    pub(super) fn execute(&self, task: &Task, handover: &Handover<'_>, out: &mut dyn Sink) -> Result<()> {
        let environment = self.known_environment(&task.workplace.folder)?;
        // The environment's files come last, and are not the program's.
        let not_declared = environment.as_ref().map_or(0, |environment| environment.files.len());
        let files = &task.files[..task.files.len().saturating_sub(not_declared)];
        fs_err::create_dir_all(&task.workplace.scratch)?;
        let scratch = tempfile::tempdir_in(&task.workplace.scratch)?;
        let create = |relative: &Path| {
            let path = scratch.path().join(relative);
            fs_err::create_dir_all(path.parent().unwrap_or(&path)).map(|()| path)
        };
        // Copies, so that a program that changes its input harms neither the original nor the cache.
        for file in files {
            fs_err::copy(file, create(&place(file, &task.workplace.folder))?)?;
        }
        let mut inputs = BTreeMap::new();
        for ((name, data), extension) in
            task.inputs.iter().zip(&task.extensions).filter(|((name, _), _)| !self.run.takes_only_values_of(name))
        {
            // It comes from a record, which may be someone else's.
            ensure!(!extension.contains('/'), "the cached input `{name}` has a path for its extension");
            let extension = if matches!(data, Data::Table { .. }) { handover.extension } else { extension };
            let relative = format!("{INPUT_FOLDER}/{name}.{extension}");
            write_input(name, data, &handover.format, &create(Path::new(&relative))?)?;
            inputs.insert(name.as_str(), relative);
        }
        for (name, file) in &self.outputs {
            ensure!(
                !create(Path::new(file))?.exists(),
                "output `{name}` is `{file}`, which is also one of the command's files or inputs"
            );
        }

        let source = self.run.source(|name| inputs[name].clone(), |name| self.outputs[name].clone());
        let mut source = source.map_err(anyhow::Error::msg)?;
        source.variables.extend((handover.variables)(&inputs));
        let run = |launch: &Launch| process::run(&source, scratch.path(), &task.workplace, launch);
        self.with_keyed_software(files, environment.as_deref(), &task.workplace.environments, run)?;
        for (name, file) in &self.outputs {
            let path = scratch.path().join(file);
            ensure!(
                path.is_file(),
                "the command did not write `{file}`, its output `{name}`{}",
                cutflow_api::log_tail(&task.workplace.log)
            );
            let Some(extension) = tables::extension(file) else {
                out.blob(name, fs_err::read(path)?)?;
                continue;
            };
            let is_table =
                tables::read(name, &path, extension, out).with_context(|| format!("the command's output `{file}`"))?;
            if handover.keeps_files || !is_table {
                out.file_bytes(name, extension, fs_err::read(path)?)?;
            }
        }
        Ok(())
    }

    /// Fails if the programs before or after `run` are not those of the key.
    fn with_keyed_software(
        &self,
        files: &[PathBuf],
        environment: Option<&Known>,
        environments: &Path,
        run: impl FnOnce(&Launch) -> Result<()>,
    ) -> Result<()> {
        let provided = environment.map_or(Provided::Nothing, |environment| environment.provided(environments));
        let launch = || environment.map_or(Ok(Launch::Host), |environment| environment.launch(environments, &self.env));
        let source = self.run.source_without_files().map_err(anyhow::Error::msg)?;
        let in_key = Software::in_key(&source, files, &provided)?;
        let before = Software::now(&source, files, &provided)?;
        before.confirm_content(&in_key)?;
        run(&launch()?)?;
        launch()?;
        Software::now(&source, files, &provided)?.confirm_content(&in_key)?;
        before.confirm_untouched()
    }
}

fn write_input(name: &str, data: &Data, format: &Format, path: &Path) -> Result<()> {
    let mut file = std::io::BufWriter::new(fs_err::File::create(path)?);
    match data {
        Data::Table { frame, .. } => write(format, frame.schema(), &mut std::iter::once(Ok(frame.clone())), &mut file)?,
        Data::Blobs(blobs) if blobs.len() == 1 => file.write_all(&blobs[0].1)?,
        Data::Blobs(blobs) => bail!("input `{name}` is a stack of {} figures, where a command takes one", blobs.len()),
    }
    Ok(file.flush()?)
}
