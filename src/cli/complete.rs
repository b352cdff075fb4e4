//! Shell completion. At each Tab the shell calls the program, with the words so far as its arguments.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::PROGRAM;
use anyhow::Result;
use clap_complete::engine::ValueCompleter;
use clap_complete::env::{Bash, EnvCompleter, Fish, Zsh};
use clap_complete::{CompletionCandidate, PathCompleter};

use crate::cli::templates;
use cutflow_core::pipeline::params::flatten;
use cutflow_core::pipeline::{DEFAULT_FILE, Pipeline, is_pipeline_name};

/// Set when the program is called to complete.
pub const VARIABLE: &str = "CUTFLOW_COMPLETE";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub fn script(shell: Shell) -> Result<Vec<u8>> {
    let shell: &dyn EnvCompleter = match shell {
        Shell::Bash => &Bash,
        Shell::Zsh => &Zsh,
        Shell::Fish => &Fish,
    };
    let mut script = Vec::new();
    shell.write_registration(VARIABLE, "cutflow", "cutflow", "cutflow", &mut script)?;
    Ok(script)
}

fn candidate(value: String, help: &str) -> CompletionCandidate {
    CompletionCandidate::new(value).help(Some(help.to_owned().into()))
}

pub fn templates() -> Vec<CompletionCandidate> {
    templates::all().map(|template| candidate(template.name.to_owned(), template.title())).collect()
}

pub fn kinds() -> Vec<CompletionCandidate> {
    PROGRAM.kinds().map(|kind| CompletionCandidate::new(kind.name)).collect()
}

fn named_pipeline() -> Option<PathBuf> {
    std::env::args_os().map(PathBuf::from).find(|word| is_pipeline_name(word) && word.is_file())
}

fn pipeline() -> Option<Pipeline> {
    Pipeline::load(&crate::PROGRAM, &named_pipeline().unwrap_or(DEFAULT_FILE.into()), &[]).ok()
}

pub fn parameters() -> Vec<CompletionCandidate> {
    let mut all = Vec::new();
    if let Some(pipeline) = pipeline() {
        flatten("", &pipeline.params, &mut all);
    }
    all.iter().map(|(name, value)| candidate(format!("{name}="), value)).collect()
}

/// Pipeline files until one is named, then its stages, and after a dot their outputs. `show` also takes data files.
pub fn pipelines_and_stages(typed: &OsStr) -> Vec<CompletionCandidate> {
    let is_given = |command: &str| std::env::args_os().any(|word| word == command);
    let mut found = Vec::new();
    if let (Some(pipeline), Some(typed)) = (pipeline(), typed.to_str()) {
        let mut names: Vec<(String, &str)> = Vec::new();
        if is_given("check") {
            names.extend(pipeline.checks.keys().map(|name| (name.clone(), "check")));
        } else {
            for (name, stage) in &pipeline.stages {
                names.push((name.clone(), stage.kind.map_or("", |kind| kind.name)));
                if typed.contains('.') {
                    names
                        .extend(stage.outputs.iter().map(|(output, holds)| (format!("{name}.{output}"), holds.name())));
                }
            }
        }
        names.retain(|(name, _)| name.starts_with(typed));
        found.extend(names.into_iter().map(|(name, help)| candidate(name, help)));
    }
    if named_pipeline().is_none_or(|path| path == typed) {
        let takes_data = is_given("show");
        let is_wanted = move |path: &Path| path.is_file() && (takes_data || is_pipeline_name(path));
        found.extend(PathCompleter::any().filter(is_wanted).complete(typed));
    }
    found
}
