//! Says what was meant by a command line that went wrong in one of the usual ways.

use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::cli::arguments::Common;
use crate::cli::templates;
use crate::cli::terminal::say;
use cutflow_api::secrets;
use cutflow_core::pipeline::{DEFAULT_FILE, Pipeline, is_pipeline_name};

/// The cause of a failure, if one of the names on the command line is neither a stage nor a check.
pub fn stray_name(common: &Common) -> Option<String> {
    let path = common.pipeline();
    let pipeline = Pipeline::load(&crate::PROGRAM, path, &[]).ok();
    let template = |name: &Path| {
        let template = templates::named(name.file_stem()?.to_str()?).ok()?.name;
        Some(format!("there is no {} here. `cutflow init {template}` writes that template", name.display()))
    };
    if path != DEFAULT_FILE && !path.exists() {
        return template(path);
    }
    common.stages().iter().find_map(|name| {
        let stage = name.split(['.', '@']).next().unwrap_or_default();
        let is_known = |pipeline: &Pipeline| pipeline.stages.contains_key(stage) || pipeline.checks.contains_key(name);
        match name {
            _ if is_pipeline_name(name.as_ref()) => Some(format!("name one pipeline, before any stages: `{name} STAGE…`")),
            _ if pipeline.as_ref().is_some_and(is_known) || (pipeline.is_none() && path.exists()) => None,
            _ if name.contains('=') && !name.contains('@') => Some(format!("a parameter is set with `-S {name}`")),
            _ if Path::new(&format!("{name}.yaml")).is_file() => {
                Some(format!("there is no stage `{name}`. For the pipeline, write `{name}.yaml`"))
            }
            _ if Path::new(name).is_file() => Some(format!(
                "{name} is not a pipeline, whose name ends in .yaml. `cutflow init --from {name}` writes one that reads it"
            )),
            _ => template(name.as_ref()),
        }
    })
}

/// Ends the program for arguments that cannot be parsed. clap quotes them, and one may be a signed URL.
pub fn exit(error: clap::Error) -> ! {
    let error = with_tip(error);
    let message = error.to_string();
    if !error.use_stderr() || secrets::mask(&message) == message {
        error.exit();
    }
    say(message.trim_end());
    std::process::exit(error.exit_code())
}

/// Adds a tip where clap's own would mislead, or it has none.
fn with_tip(mut error: clap::Error) -> clap::Error {
    let text = |kind| error.get(kind).map(ToString::to_string);
    let takes_parameters = text(ContextKind::Usage).is_some_and(|usage| usage.contains("PIPELINE] STAGE"));
    let tip = match (error.kind(), text(ContextKind::InvalidSubcommand), text(ContextKind::InvalidArg)) {
        (ErrorKind::InvalidSubcommand, Some(word), _) if is_pipeline_name(word.as_ref()) => {
            format!("to run it, use 'cutflow run {word}'")
        }
        (ErrorKind::InvalidSubcommand, Some(word), _) if crate::PROGRAM.kind(&word).is_some() => {
            format!("'cutflow stages {word}' describes that kind of stage")
        }
        (ErrorKind::UnknownArgument, _, Some(flag)) if takes_parameters && flag.starts_with("--") => {
            format!("a parameter is set with '-S {}=VALUE'", &flag[2..])
        }
        _ => return error,
    };
    if error.get(ContextKind::SuggestedArg).is_none() {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}
