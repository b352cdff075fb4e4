//! `cutflow init`.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};

use super::Exit;
use crate::cli::arguments::{Init, Reading};
use crate::cli::starter::{self, Start};
use crate::cli::templates;
use crate::cli::terminal::{count, say};
use cutflow_core::pipeline::{DEFAULT_FILE, as_argument, is_pipeline_name, schema};
use cutflow_core::results::gate::Gate;
use cutflow_core::results::publish::default_folder;

const SCHEMA_FILE: &str = "cutflow.schema.json";

pub fn init(options: &Init) -> Result<Exit> {
    let path = &options.output;
    ensure!(
        is_pipeline_name(path),
        "a pipeline's name ends in .yaml, as in `-o {}`",
        path.join(DEFAULT_FILE).display()
    );
    let start = match options.from.as_slice() {
        [] if options.reading != Reading::default() => bail!("--tree, --histogram and --names go with `--from FILE`"),
        [] => from_template(&options.template, path)?,
        files => starter::from_files(files, &options.reading, path)?,
    };
    ensure!(
        path.symlink_metadata().is_err(),
        "{} is already there, and init overwrites nothing. Choose another name with `-o NAME.yaml`",
        path.display()
    );
    // The same template may have been written here before, under another name.
    let mut missing = Vec::new();
    for (name, text) in &start.companions {
        let file = path.with_file_name(name);
        match std::fs::read(&file) {
            Ok(found) => ensure!(
                found == text.as_bytes(),
                "{} is already there, and init overwrites nothing. Choose another folder with `-o FOLDER/{DEFAULT_FILE}`",
                file.display()
            ),
            Err(_) => missing.push((file, text)),
        }
    }

    let gate = Gate::without_pipeline();
    let create = |file: &Path, text: &str| gate.create(file, text.as_bytes());
    for (file, text) in &missing {
        create(file, text)?;
    }
    if !path.with_file_name(SCHEMA_FILE).exists() {
        create(&path.with_file_name(SCHEMA_FILE), &schema::text(&crate::PROGRAM))?;
    }
    create(path, &format!("# yaml-language-server: $schema={SCHEMA_FILE}\n{}", start.pipeline))?;

    let folder =
        if !missing.is_empty() { start.companions.first().and_then(|(name, _)| name.split_once('/')) } else { None };
    let others = folder.map_or_else(String::new, |(folder, _)| {
        format!(" and {} in {}/", count(missing.len(), "file"), path.with_file_name(folder).display())
    });
    say(format_args!("Wrote {}{others}. {}\n\n{}", path.display(), start.advice, next_steps(path, &start)));
    Ok(Exit::Success)
}

fn from_template(name: &str, path: &Path) -> Result<Start> {
    let template = templates::named(name).map_err(|error| match Path::new(name) {
        file if file.extension().is_some() && !is_pipeline_name(file) => {
            anyhow!("`{name}` is no template. For a data file, use `cutflow init --from {name}`")
        }
        folder if folder.is_dir() => {
            anyhow!("{error}\nTo write into that folder, use `-o {}`", folder.join(DEFAULT_FILE).display())
        }
        _ => error,
    })?;
    // Its comments name it.
    let old_name = format!("{}.yaml", template.name);
    let new_name = path.file_name().unwrap_or_default();
    let renamed = |text: &str| text.replace(&old_name, &new_name.to_string_lossy());
    let opening: String = renamed(template.text)
        .lines()
        .map_while(|line| line.strip_prefix("# "))
        .map(|line| format!("\n{line}"))
        .collect();
    Ok(Start {
        pipeline: renamed(template.text),
        companions: template.companions().map(|(name, text)| (name, renamed(text))).collect(),
        advice: format!("{}.{opening}", template.title()),
    })
}

fn next_steps(path: &Path, start: &Start) -> String {
    let argument = as_argument(path);
    let has = |part: &str| {
        start.companions.iter().map(|(_, text)| text).chain([&start.pipeline]).any(|text| text.contains(part))
    };
    let results = default_folder(path).join(if has("report.html:") { "report.html" } else { "" });
    let mut steps = vec![
        (format!("cutflow run{argument}"), format!("writes {}", results.display())),
        (format!("cutflow run{argument} --watch"), "runs again whenever you save".to_owned()),
    ];
    if has("\nchecks:") {
        steps.push((format!("cutflow check{argument}"), "fails if a result is not as `checks` says".to_owned()));
    }
    steps.push(("cutflow stages".to_owned(), "lists the kinds of stage".to_owned()));
    let width = steps[1].0.chars().count();
    steps.iter().fold("Next:".to_owned(), |text, (command, effect)| format!("{text}\n  {command:width$}   {effect}"))
}
