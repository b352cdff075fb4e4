//! The pipeline file, read into its sections. Settings stay as written until an instance fills in their references.

mod advice;
mod bindings;
mod check;
mod include;
mod mistakes;
pub mod params;
mod redact;
mod resources;
pub mod schema;
mod syntax;
mod traps;
mod yaml;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
pub use bindings::{Bindings, Coordinate, Item};
pub use check::CheckSpec;
use cutflow_api::settings::{Mistake, Root, Setting, visit_references, whole_reference};
use cutflow_api::{Entry, PortType, Program};
use cutflow_expr::unknown_name;
use indexmap::IndexMap;
pub use mistakes::{Mistakes, Rendered};
pub use resources::{Resources, with_unit};
use serde_json::{Map, Value};
use yaml::YamlFile;
pub use yaml::float;

pub const DEFAULT_FILE: &str = "pipeline.yaml";
const SECTIONS: [&str; 6] = ["description", "include", "params", "stages", "publish", "checks"];
const STAGE_KEYS: [&str; 7] = ["uses", "in", "with", "foreach", "common", "description", "resources"];

pub struct Pipeline {
    pub program: &'static Program,
    pub path: PathBuf,
    pub description: String,
    pub params: Value,
    pub stages: IndexMap<String, StageSpec>,
    pub publish: Map<String, Value>,
    pub checks: Map<String, Value>,
    /// Found so far. They are reported together with those that planning finds.
    pub mistakes: Vec<Mistake>,
    value_inputs: foldhash::HashSet<String>,
    /// The paths after `$item.` that stand as a whole setting.
    item_settings: foldhash::HashSet<String>,
    sources: Vec<YamlFile>,
}

/// What a caller gives in place of a pipeline's files, or beside them.
pub trait Given: Sync {
    /// The text to take for a file, which then need not exist.
    fn text(&self, _path: &Path) -> Option<&str> {
        None
    }

    /// Changes the pipeline once its files are merged.
    fn amend(&self, _tree: &mut Value) {}
}

/// Gives nothing, so that a pipeline is what its files say.
pub struct OnDisk;

impl Given for OnDisk {}

pub struct StageSpec {
    /// Absent if it is misspelt.
    pub kind: Option<&'static Entry>,
    pub outputs: Vec<(Arc<str>, PortType)>,
    pub inputs: Value,
    pub with: Value,
    pub foreach: Value,
    /// The axes on which an item that one input lacks is left out.
    pub common: Value,
    pub resources: Value,
}

/// Whether a name on the command line is a pipeline's, and not a stage's.
pub fn is_pipeline_name(name: &Path) -> bool {
    name.extension().is_some_and(|extension| ["yaml", "yml"].iter().any(|end| extension.eq_ignore_ascii_case(end)))
}

/// What must follow a command for it to take this pipeline.
pub fn as_argument(path: &Path) -> String {
    if path == DEFAULT_FILE { String::new() } else { format!(" {}", path.display()) }
}

/// Fails with the pipelines that lie near a missing one.
pub fn require_file(path: &Path) -> Result<()> {
    if path.is_file() {
        return Ok(());
    }
    let siblings = Path::new(".").join(path).with_file_name("").read_dir().into_iter().flatten().flatten();
    let siblings = siblings.map(|entry| path.with_file_name(entry.file_name())).filter(|file| file.is_file());
    let mut near: Vec<String> =
        siblings.filter(|file| is_pipeline_name(file)).map(|file| file.display().to_string()).collect();
    near.sort();
    let name = path.display();
    match near.as_slice() {
        [] => bail!("there is no pipeline file {name}. Name one that ends in .yaml, or write one with `cutflow init`"),
        _ if path == DEFAULT_FILE => bail!("there is no {name} here. Name a pipeline: {}", near.join(", ")),
        _ => bail!(unknown_name("pipeline file", &name.to_string(), near)),
    }
}

impl Pipeline {
    pub fn load(program: &'static Program, path: &Path, assignments: &[String]) -> Result<Self> {
        Self::load_noting_files(program, path, assignments, &OnDisk, &mut Vec::new())
    }

    /// Notes each file that it tries to read, even if it then fails.
    pub fn load_noting_files(
        program: &'static Program,
        path: &Path,
        assignments: &[String],
        given: &dyn Given,
        files: &mut Vec<PathBuf>,
    ) -> Result<Self> {
        files.push(path.to_owned());
        if given.text(path).is_none() {
            require_file(path)?;
        }
        let mut sources = Vec::new();
        let mut mistakes = Vec::new();
        let mut tree = include::read(path, given, &mut sources, files)?;
        given.amend(&mut tree);
        let assigned = assign_all(&mut tree, assignments);
        redact::redact(program, &mut tree);
        let mut top = entries(tree, "", &mut mistakes);
        // A key that starts with `x-` is a place to put anchors.
        top.retain(|key, _| !key.starts_with("x-"));
        let is_stage =
            |_: &str, value: &Value| value.get("uses").map(|_| "a stage. Indent it under `stages`".to_owned());
        mistakes.extend(unknown_keys(&top, &SECTIONS, is_stage));
        let description = top.get("description").map(params::spell).unwrap_or_default();
        let mut section = |name: &str| entries(top.remove(name).unwrap_or_default(), name, &mut mistakes);
        let params = Value::Object(section("params"));
        let stages = section("stages");
        let publish = section("publish");
        let checks = section("checks");
        if stages.is_empty() && mistakes.is_empty() {
            mistakes
                .push(Mistake::new("stages", "the pipeline has no `stages`. `cutflow init` writes one to start from"));
        }
        // Without a whole section, most further mistakes would only be its echo.
        if !mistakes.is_empty() {
            bail!(mistakes::render(&sources, &mistakes, |_, _| None));
        }
        assigned?;

        let mut value_inputs = foldhash::HashSet::default();
        let mut item_settings = foldhash::HashSet::default();
        for written in stages.values().chain([&params]) {
            note_item_settings(written, &mut item_settings);
            visit_references(written, &mut |reference| {
                if reference.root == Root::In {
                    value_inputs.extend(reference.path.split('.').next().map(str::to_owned));
                }
            });
        }
        let read_stage = |(name, spec): (String, Value)| {
            let spec = StageSpec::read(program, &name, spec, &params, &mut mistakes);
            (name, spec)
        };
        let stages = stages.into_iter().map(read_stage).collect();
        Ok(Self {
            program,
            path: path.to_owned(),
            description,
            params,
            stages,
            publish,
            checks,
            mistakes,
            value_inputs,
            item_settings,
            sources,
        })
    }

    /// What paths in the file are relative to.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// The pipeline file, and those that it includes.
    pub fn source_files(&self) -> impl Iterator<Item = &Path> {
        self.sources.iter().map(|source| source.path.as_path())
    }

    /// As [`Self::source_files`], each with the text that was read.
    pub fn source_texts(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.sources.iter().map(|source| (source.path.as_path(), source.text.as_str()))
    }

    /// A file's path as the pipeline would name it.
    pub fn relative(&self, file: &Path) -> String {
        file.strip_prefix(self.folder()).unwrap_or(file).to_string_lossy().into_owned()
    }

    /// Whether `$in` names an input so. It may stand in a parameter or an item, and so serve only some instances.
    pub fn takes_values_from(&self, input: &str) -> bool {
        self.value_inputs.contains(input)
    }

    /// Whether this field of an axis' items stands somewhere as a whole setting.
    pub fn is_a_setting(&self, axis: &str, field: &str) -> bool {
        self.item_settings.contains(&format!("{axis}.{field}"))
    }

    /// Gives an error that is made of mistakes their places in the file.
    pub fn locate(&self, error: anyhow::Error) -> anyhow::Error {
        match error.downcast::<Mistakes>() {
            Ok(Mistakes(found)) => {
                mistakes::render(&self.sources, &found, |mistake, marked| advice::advice(self, mistake, marked)).into()
            }
            Err(other) => other,
        }
    }
}

impl StageSpec {
    fn read(program: &Program, name: &str, spec: Value, params: &Value, mistakes: &mut Vec<Mistake>) -> Self {
        let at = format!("stages.{name}");
        let before = mistakes.len();
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-') {
            mistakes.push(Mistake::new(&at, "a stage's name is made of letters, digits, `_` and `-`").at_key());
        }
        let mut spec = entries(spec, &at, mistakes);
        let is_setting = |key: &str, _: &Value| {
            let kind = program.kind(spec.get("uses")?.as_str()?)?;
            let settings = (kind.schema)(&mut Default::default()).to_value();
            settings["properties"].get(key).map(|_| format!("a setting of `{}`. Indent it under `with`", kind.name))
        };
        mistakes.extend(unknown_keys(&spec, &STAGE_KEYS, is_setting).map(|mistake| mistake.under(&at)));
        let mut take = |key: &str| spec.remove(key).unwrap_or_default();
        let uses = take("uses");
        let mut stage = Self {
            kind: None,
            outputs: Vec::new(),
            inputs: take("in"),
            with: take("with"),
            foreach: take("foreach"),
            common: take("common"),
            resources: take("resources"),
        };
        // After a misspelt key, what is missing is only its echo.
        if mistakes.len() == before {
            mistakes.extend(stage.find_kind(program, &uses, params).err().map(|mistake| mistake.under(&at)));
        }
        stage
    }

    fn find_kind(&mut self, program: &Program, uses: &Value, params: &Value) -> Result<(), Mistake> {
        if uses.is_null() {
            return Err(Mistake::new("", "`uses` is missing. `cutflow stages` lists the kinds"));
        }
        let bindings = Bindings { params, coordinates: &[] };
        let name: String = bindings.read(uses).map_err(|mistake| mistake.under("uses"))?;
        let unknown = || Mistake::unknown("uses", "kind of stage", &name, program.kinds().map(|kind| kind.name));
        let kind = program.kind(&name).ok_or_else(unknown)?;
        let outputs =
            (kind.named_outputs)(Setting::new(&self.with, &bindings)).map_err(|mistake| mistake.under("with"))?;
        self.kind = Some(kind);
        self.outputs = outputs.into_iter().map(|(name, holds)| (name.into(), holds)).collect();
        Ok(())
    }
}

fn note_item_settings(value: &Value, paths: &mut foldhash::HashSet<String>) {
    let inner: Vec<&Value> = match value {
        Value::String(text) => {
            let whole = whole_reference(text).filter(|whole| whole.root == Root::Item);
            return paths.extend(whole.map(|whole| whole.path.to_owned()));
        }
        Value::Array(items) => items.iter().collect(),
        Value::Object(entries) => entries.values().collect(),
        _ => return,
    };
    for value in inner {
        note_item_settings(value, paths);
    }
}

fn assign_all(tree: &mut Value, assignments: &[String]) -> Result<()> {
    let mut none = Value::Object(Map::new());
    let params = tree.get_mut("params").filter(|params| params.is_object()).unwrap_or(&mut none);
    for assignment in assignments {
        let shown = || format!("-S {}", cutflow_api::secrets::mask(assignment));
        params::assign(params, assignment).with_context(shown)?;
    }
    Ok(())
}

fn entries(value: Value, at: &str, mistakes: &mut Vec<Mistake>) -> Map<String, Value> {
    match value {
        Value::Object(entries) => return entries,
        Value::Null => {}
        Value::Array(_) => mistakes.push(Mistake::new(at, "expected lines of `name: value`, with no dash before them")),
        _ => mistakes.push(Mistake::new(at, "expected lines of `name: value`, with a space after the colon")),
    }
    Map::new()
}

/// `misplaced` says what an entry is, if it belongs a level further in.
fn unknown_keys(
    entries: &Map<String, Value>,
    valid: &[&str],
    misplaced: impl Fn(&str, &Value) -> Option<String>,
) -> impl Iterator<Item = Mistake> {
    entries.iter().filter(|(key, _)| !valid.contains(&key.as_str())).map(move |(key, value)| {
        match misplaced(key, value) {
            Some(what) => Mistake::new(key, format!("`{key}` is {what}")).at_key(),
            None => Mistake::unknown(key, "key", key, valid).at_key(),
        }
    })
}
