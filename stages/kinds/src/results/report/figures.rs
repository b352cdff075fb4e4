//! The panels of a figure, and how many stand side by side on a screen and on paper.

use cutflow_api::Captioned;
use cutflow_api::prelude::*;
use cutflow_figure::Gallery;
use minijinja::{Value, context};

use super::page::{data_url, html};

/// In pixels, for a picture that does not state its size as cutflow does.
const USUAL_SIZE: [f64; 2] = [480.0, 360.0];
/// The millimetres that both A4 and Letter have for a figure, beside their margins and its caption.
const PAPER: [f64; 2] = [178.0, 205.0];
const PANEL_CAPTION_MILLIMETRES: f64 = 7.0;
/// Narrower panels could not be read, so a grid that needs more columns takes several pages.
const MAX_PRINTED_COLUMNS: usize = 4;

/// Another program's figure is an image, in which no script runs and no style escapes.
pub fn drawn(figures: &[Captioned], gallery: &mut Gallery) -> Value {
    let mut panels = Vec::new();
    let mut largest = [1.0_f64; 2];
    let elements = Vec::from_iter(figures.iter().map(|(_, svg)| gallery.inline(str::from_utf8(svg).ok()?)));
    // Panels of one axis that each have their own title or quantity need no `variable = pt` above them.
    let subjects = foldhash::HashSet::from_iter(elements.iter().flatten().filter_map(|svg| subject(svg)));
    let is_one_axis = figures.iter().all(|(caption, _)| !caption.contains(", "));
    let has_captions = !(figures.len() > 1 && subjects.len() == figures.len() && is_one_axis);
    for ((caption, svg), element) in figures.iter().zip(elements) {
        let [width, height] = element.as_deref().and_then(size).unwrap_or(USUAL_SIZE);
        largest = [largest[0].max(width), largest[1].max(height)];
        panels.push(match element {
            Some(element) => context! { caption, svg => html(element) },
            None => context! { caption, image => data_url("image/svg+xml", svg) },
        });
    }
    context! { width => largest[0], printed_columns => printed_columns(panels.len(), largest), panels, has_captions }
}

/// A user's own file, known by its content.
pub fn image(bytes: &[u8]) -> Result<Value> {
    let media_type = match bytes {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        _ if str::from_utf8(bytes).is_ok_and(|text| text.contains("<svg")) => "image/svg+xml",
        _ => bail!("it is not an SVG, PNG or JPEG file"),
    };
    let panels = [context! { image => data_url(media_type, bytes) }];
    Ok(context! { width => USUAL_SIZE[0], printed_columns => 1, panels })
}

fn attribute<'a>(svg: &'a str, name: &str) -> Option<&'a str> {
    let (tag, _) = svg.split_once('>')?;
    Some(tag.split_once(&format!(" {name}=\""))?.1.split_once('"')?.0)
}

fn size(svg: &str) -> Option<[f64; 2]> {
    Some([attribute(svg, "width")?.parse().ok()?, attribute(svg, "height")?.parse().ok()?])
}

/// A figure's title, or else the label of its x axis.
fn subject(svg: &str) -> Option<&str> {
    attribute(svg, "aria-label")?.rsplit(" against ").next()
}

/// The fewest columns in which the panels fit on one page.
fn printed_columns(panels: usize, [width, height]: [f64; 2]) -> usize {
    let fits = |&columns: &usize| {
        let row = PAPER[0] / columns as f64 * height / width + PANEL_CAPTION_MILLIMETRES;
        panels.div_ceil(columns) as f64 * row <= PAPER[1]
    };
    if panels == 1 { 1 } else { (2..MAX_PRINTED_COLUMNS).find(fits).unwrap_or(MAX_PRINTED_COLUMNS) }
}
