//! What to do next about a mistake, where the rest of the pipeline shows what was meant.

use cutflow_api::settings::{COLUMN, Mistake, MistakeKind, Root, whole_reference};
use cutflow_expr::LISTED_NAMES;

use super::params::flatten;
use super::{Pipeline, as_argument};

/// `marked` is the text that the mistake points at.
pub fn advice(pipeline: &Pipeline, mistake: &Mistake, marked: &str) -> Option<String> {
    let (section, rest) = mistake.path.split_once('.')?;
    let marked = marked.trim_matches(['"', '\'']);
    match section {
        "stages" => for_stage(pipeline, rest, mistake, marked),
        "publish" if pipeline.stages.contains_key(rest) => {
            let file = pipeline.publish.get(rest)?.as_str()?;
            Some(format!("the file's name comes first: `{file}: {rest}`"))
        }
        "checks" if pipeline.checks.get(rest.strip_suffix(".stage")?)?.get("stage").is_none() => {
            Some("a check looks at the stage of its own name, unless it says `stage: NAME`".to_owned())
        }
        _ => None,
    }
}

fn for_stage(pipeline: &Pipeline, path: &str, mistake: &Mistake, marked: &str) -> Option<String> {
    let mut steps = path.split('.');
    let stage = pipeline.stages.get(steps.next()?)?;
    let mut params = Vec::new();
    flatten("", &pipeline.params, &mut params);
    let param = |wanted: &str| params.iter().find(|(name, _)| name == wanted);
    let unknown_column = mistake.unknown_name(COLUMN);
    let has_unlisted = matches!(mistake.kind, MistakeKind::Unknown { choices, .. } if choices > LISTED_NAMES);

    if let Some((name, _)) = unknown_column.and_then(|column| param(column.trim_start_matches("params."))) {
        Some(format!("for the parameter, write `$params.{name}`"))
    } else if let Some(whole) = whole_reference(marked).filter(|whole| whole.root == Root::Params) {
        param(whole.path).map(|(name, value)| format!("it is `{value}`. Change it under `params`, or with -S {name}=…"))
    } else if steps.next() == Some("in") && pipeline.folder().join(marked).is_file() {
        Some(format!("`in` names stages. A file is a stage of its own: `{{uses: read, with: {{path: {marked}}}}}`"))
    } else if unknown_column.is_some() && has_unlisted {
        let input = stage.inputs.as_str().filter(|input| !input.contains('$')).unwrap_or("STAGE");
        Some(format!("`cutflow show{} {input} --rows 1` prints the columns", as_argument(&pipeline.path)))
    } else if mistake.kind == MistakeKind::Missing {
        Some(format!("`cutflow stages {}` describes its settings, which go under `with`", stage.kind?.name))
    } else {
        None
    }
}
