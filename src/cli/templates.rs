//! The files of pipelines/, built into the program for `cutflow init`.

use anyhow::{Context, Result};
use cutflow_expr::unknown_name;

/// Each `NAME.yaml` and `NAME/…`, with its text. build.rs lists them.
const FILES: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/templates.rs"));

pub struct Template {
    pub name: &'static str,
    pub text: &'static str,
}

pub fn all() -> impl Iterator<Item = Template> {
    let pipelines = FILES.iter().filter(|(path, _)| !path.contains('/'));
    pipelines.filter_map(|&(path, text)| Some(Template { name: path.strip_suffix(".yaml")?, text }))
}

pub fn named(name: &str) -> Result<Template> {
    all()
        .find(|template| template.name == name.trim_end_matches(".yaml"))
        .with_context(|| unknown_name("template", name, all().map(|template| template.name)))
}

/// A line for each, as in the help.
pub fn list() -> String {
    all().map(|template| format!("  {:<16}{}\n", template.name, template.title())).collect()
}

impl Template {
    /// The first line of its description. Every start lists these, so the YAML is not parsed.
    pub fn title(&self) -> &'static str {
        let lines = self.text.lines().skip_while(|line| !line.starts_with("description:"));
        let mut lines = lines.map(|line| line.trim_start_matches("description:").trim_matches([' ', '|', '>']));
        lines.find(|line| !line.is_empty()).unwrap_or_default()
    }

    /// The files in its folder, by their paths from the pipeline, with their texts.
    pub fn companions(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        FILES.iter().copied().filter(|(path, _)| path.split_once('/').is_some_and(|(folder, _)| folder == self.name))
    }
}
