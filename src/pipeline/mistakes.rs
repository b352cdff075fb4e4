//! Shows mistakes at their places in the pipeline's files.

use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use cutflow_api::settings::Mistake;

use super::yaml::Source;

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
    let span = text.floor_char_boundary(span.start)..text.floor_char_boundary(span.end);
    let source = Snippet::source(text).path(&*path).annotation(AnnotationKind::Primary.span(span));
    let advice = advice.map(|advice| Level::HELP.message(advice));
    Renderer::plain().render(&[Level::ERROR.primary_title(message).element(source).elements(advice)])
}

/// Of the sources, which come with the winning one first, each mistake is shown in the one that has most of its path.
/// `advise` is given a mistake and the text that it marks.
pub fn render(sources: &[Source], mistakes: &[Mistake], advise: impl Fn(&Mistake, &str) -> Option<String>) -> Rendered {
    let mut placed: Vec<(usize, Range<usize>, &Mistake)> = Vec::new();
    let mut distinct: Vec<&Mistake> = Vec::new();
    for mistake in mistakes {
        // The instances of one stage repeat its mistakes, each in its own words.
        let cause = |mistake: &Mistake| mistake.message.split(" (in ").next().map(str::to_owned);
        if distinct.len() <= MAX_SHOWN
            && !distinct.iter().any(|seen| seen.path == mistake.path && cause(seen) == cause(mistake))
        {
            distinct.push(mistake);
        }
    }
    for &mistake in distinct.iter().take(MAX_SHOWN) {
        let places = sources.iter().map(|source| source.locate(&mistake.path, mistake.in_key)).enumerate();
        placed.extend(places.min_by_key(|(_, (_, left))| *left).map(|(source, (span, _))| (source, span, mistake)));
    }
    placed.sort_by_key(|(source, span, _)| (*source, span.start));
    let show = |(source, span, mistake): (usize, Range<usize>, &Mistake)| {
        let Source { path, text, .. } = &sources[source];
        let advice = advise(mistake, text.get(span.clone()).unwrap_or_default());
        snippet(path, text, span, &mistake.message, advice)
    };
    let mut shown: Vec<String> = placed.into_iter().map(show).collect();
    if distinct.len() > MAX_SHOWN {
        shown.push(format!("There are more mistakes than these {MAX_SHOWN}."));
    }
    Rendered(shown.join("\n\n"))
}
