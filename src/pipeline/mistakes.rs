//! Shows mistakes at their places in the pipeline's files.

use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use cutflow_api::secrets;
use cutflow_api::settings::Mistake;

use super::yaml::YamlFile;

const MAX_SHOWN: usize = 50;

/// Mistakes with paths from the top of the file, on their way to being shown.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.iter().map(Mistake::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Mistakes(pub Vec<Mistake>);

/// A message that is complete as it stands, `error:` and all.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Rendered(pub String);

pub fn snippet(path: &Path, text: &str, span: Range<usize>, message: &str, advice: Option<String>) -> String {
    let path = path.to_string_lossy();
    let text = &secrets::mask(text);
    let span = text.floor_char_boundary(span.start)..text.floor_char_boundary(span.end);
    let source = Snippet::source(text).path(&*path).annotation(AnnotationKind::Primary.span(span));
    let advice = advice.map(|advice| Level::HELP.message(advice));
    Renderer::plain().render(&[Level::ERROR.primary_title(message).element(source).elements(advice)])
}

/// Of the sources, which come with the winning one first, each mistake is shown in the one that has most of its path.
/// `advise` is given a mistake and the text that it marks.
pub fn render(
    sources: &[YamlFile],
    mistakes: &[Mistake],
    advise: impl Fn(&Mistake, &str) -> Option<String>,
) -> Rendered {
    // The instances of one stage repeat its mistakes.
    let mut seen = foldhash::HashSet::default();
    let distinct: Vec<&Mistake> = mistakes.iter().filter(|new| seen.insert((&new.path, &new.message))).collect();
    let mut placed: Vec<Placed<'_>> =
        distinct.iter().take(MAX_SHOWN).filter_map(|mistake| place(sources, mistake)).collect();
    placed.sort_by_key(|placed| (placed.source, placed.span.start));
    let mut shown = Vec::new();
    for Placed { source, span, mistake } in placed {
        let YamlFile { path, text, .. } = &sources[source];
        let advice = advise(mistake, text.get(span.clone()).unwrap_or_default());
        shown.push(snippet(path, text, span, &mistake.text(), advice));
    }
    if distinct.len() > MAX_SHOWN {
        shown.push(format!("There are more mistakes than these {MAX_SHOWN}."));
    }
    Rendered(shown.join("\n\n"))
}

struct Placed<'a> {
    /// A position among the sources.
    source: usize,
    span: Range<usize>,
    mistake: &'a Mistake,
}

fn place<'a>(sources: &[YamlFile], mistake: &'a Mistake) -> Option<Placed<'a>> {
    let places = sources.iter().map(|source| source.locate(&mistake.path, mistake.in_key)).enumerate();
    let (source, (span, _)) = places.min_by_key(|(_, (_, path_left))| *path_left)?;
    Some(Placed { source, span, mistake })
}
