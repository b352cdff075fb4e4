//! `python`: a function in a file as a stage. It is a `command` whose script is written for it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cutflow_api::prelude::*;
use cutflow_api::settings::Setting;
use cutflow_api::{Dependency, NamedOutputs, Workplace, secrets};
use cutflow_table::write::Format;
use serde_json::{Value, json};

use super::command::{self, Command, Handover};
use super::environment::Environment;
use super::script::Script;

const CALLER: &str = include_str!("call_function.py");

/// Calls a function in a Python file, which is given tables and returns one.
///
/// Each input goes to the parameter of its name, or a sole one to the first. A table comes as what the parameter is
/// annotated with: a Polars or pandas `DataFrame`, an awkward `Array`, a pyarrow `Table` or a `Path`. By default it is
/// Polars'. The function may return any of those tables, or a dict of arrays. In all else it is a `command`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Function {
    /// The Python file.
    #[serde(skip_serializing)]
    script: String,
    /// The name of the function in it.
    function: String,
    /// Further keyword arguments.
    #[serde(default, serialize_with = "as_json")]
    arguments: BTreeMap<String, Value>,
    /// The modules and other files that it needs, as for `command`.
    #[serde(default, skip_serializing)]
    files: Vec<String>,
    /// A map from each output's name to a file's name, whose extension says what it is. The function then returns a
    /// dict with these keys, or a sole output itself. By default there is one table.
    #[serde(default)]
    outputs: BTreeMap<String, String>,
    /// Its own software, as for `command`. By default it runs on the `python3` of the PATH.
    #[serde(default, skip_serializing)]
    environment: Option<Environment>,
    /// The environment variables that the result depends on, as for `command`.
    #[serde(default)]
    env: Vec<String>,
    /// Calls the function once for each part of this input, in parallel, and caches each part on its own.
    per_part: Option<String>,
}

/// In a key's plain text, `1` and `"1"` would be the same.
fn as_json<S: serde::Serializer>(arguments: &BTreeMap<String, Value>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(arguments.iter().map(|(name, value)| (name, value.to_string())))
}

fn or_one_table(outputs: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    if outputs.is_empty() {
        BTreeMap::from([("table".to_owned(), "returned.arrow".to_owned())])
    } else {
        outputs.clone()
    }
}

/// The texts that a command's key would follow: absolute paths, and URLs with secrets.
fn followed_words(value: &Value, words: &mut Vec<String>) {
    match value {
        Value::String(text) if text.starts_with('/') || secrets::has_placeholder(text) => words.push(text.clone()),
        Value::Array(items) => {
            for item in items {
                followed_words(item, words);
            }
        }
        Value::Object(entries) => {
            for entry in entries.values() {
                followed_words(entry, words);
            }
        }
        _ => {}
    }
}

impl Function {
    fn command(&self) -> Command {
        let mut words = Vec::new();
        for value in self.arguments.values() {
            followed_words(value, &mut words);
        }
        let mut files = self.files.clone();
        files.insert(0, self.script.clone());
        Command {
            run: Script::default().text("python3 -c \"$CUTFLOW_CALLER\" ").words(words),
            files,
            outputs: or_one_table(&self.outputs),
            environment: self.environment.clone(),
            env: self.env.clone(),
            versions: None,
            per_part: self.per_part.clone(),
        }
    }

    /// Any mention counts, since the file may import the function or make it.
    fn find_in(&self, file: &Path) -> Result<(), Mistake> {
        let source = fs_err::read(file).map_err(|error| Mistake::new("script", error))?;
        let source = String::from_utf8_lossy(&source);
        let name = &self.function;
        let is_break = |letter: char| !letter.is_alphanumeric() && letter != '_';
        if source.split(is_break).any(|word| word == name) {
            return Ok(());
        }
        let defined = source.lines().filter_map(|line| line.strip_prefix("def ")?.split(is_break).next());
        Err(Mistake::unknown("function", "function", name, defined))
    }
}

impl Kind for Function {
    const NAME: &'static str = "python";
    const COSTLY: bool = true;
    const FILE_SETTINGS: &'static [&'static str] =
        &["script", "files", "environment.conda", "environment.pip", "environment.container"];
    const INPUTS: &'static [Port] = &[];
    const OUTPUTS: &'static [Port] = &[];
    const ANY_INPUTS: bool = true;
    const STARTS_PROGRAMS: bool = true;

    fn named_outputs(with: Setting<'_>) -> Result<NamedOutputs, Mistake> {
        Ok(command::named_outputs(or_one_table(&with.read_key("outputs")?)))
    }

    fn files(&self, folder: &Path) -> Result<Vec<PathBuf>, Mistake> {
        let file = super::environment::one_file(folder, &self.script).map_err(|error| Mistake::new("script", error))?;
        self.find_in(&file)?;
        // The user's own list does not have the function's file, so positions in it differ.
        cutflow_api::paths::names(folder, &self.files, "files")?;
        self.command().files(folder)
    }

    fn environment(&self, folder: &Path, environments: &Path) -> Result<Vec<Dependency>, Mistake> {
        Kind::environment(&self.command(), folder, environments)
    }

    fn install(&self, workplace: &Workplace) -> Result<()> {
        self.command().install(workplace)
    }

    fn plan(&self, plan: &mut Plan<'_>) {
        for name in Vec::from_iter(plan.inputs.iter().map(|input| input.name)) {
            let at = format!("arguments.{name}");
            plan.require(!self.arguments.contains_key(name), &at, "an input has this name too");
        }
        self.command().plan(plan);
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let command = self.command();
        let variables = |inputs: &BTreeMap<&str, String>| {
            let call = json!({
                "file": command::place(&task.files[0], &task.workplace.folder).to_string_lossy(),
                "function": self.function,
                "inputs": inputs,
                "arguments": self.arguments,
                "outputs": command.outputs,
            });
            vec![("CUTFLOW_CALLER".to_owned(), CALLER.to_owned()), ("CUTFLOW_CALL".to_owned(), call.to_string())]
        };
        // A table that has no file's name need not be kept as a file too.
        let keeps_files = !self.outputs.is_empty();
        command.execute(
            task,
            &Handover { format: Format::Arrow, extension: "arrow", keeps_files, variables: &variables },
            out,
        )
    }
}
