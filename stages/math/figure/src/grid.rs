//! Puts finished figures together: in one captioned grid, or on one web page.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::canvas::{Anchor, Canvas, GLYPH_OPENING, OPENING, Px};
use crate::markup::literal;

const CAPTION_SIZE: f64 = 15.0;
const CAPTION_HEIGHT: f64 = 26.0;
const EMPTY_SIZE: [f64; 2] = [480.0, 360.0];

/// Figures that share one copy of each letter's outline.
#[derive(Default)]
pub struct Gallery(Canvas);

impl Gallery {
    /// The figure as an element of the page, or `None` if another program drew it.
    pub fn inline(&mut self, svg: &str) -> Option<String> {
        let (head, rest) = svg.strip_prefix(OPENING)?.split_once("<defs>\n")?;
        let (definitions, body) = rest.split_once("</defs>\n")?;
        let code = |line: &str| u32::from_str_radix(line.strip_prefix(GLYPH_OPENING)?.split_once('"')?.0, 16).ok();
        self.0.letters.extend(definitions.lines().filter_map(code));
        Some([OPENING, head, body].concat())
    }

    /// An invisible element that the page must hold once.
    pub fn definitions(&self) -> String {
        format!(
            r#"<svg width="0" height="0" style="position:absolute" aria-hidden="true">{}</svg>"#,
            self.0.definitions()
        )
    }
}

/// One figure of all the `(caption, svg)` items, in rows. Captions are plain text.
pub fn grid(items: &[(String, String)]) -> String {
    let sizes: Vec<[f64; 2]> = items.iter().map(|(_, svg)| size(svg).unwrap_or(EMPTY_SIZE)).collect();
    let [width, height] = sizes.iter().fold([1.0, 1.0], |[w, h], size| [size[0].max(w), size[1].max(h)]);
    let columns = crate::usual_columns(items.len());
    let mut gallery = Gallery::default();
    for (i, ((caption, svg), size)) in items.iter().zip(sizes).enumerate() {
        let x = (i % columns) as f64 * width;
        let y = (i / columns) as f64 * (height + CAPTION_HEIGHT) + CAPTION_HEIGHT;
        let element = gallery.inline(svg).unwrap_or_else(|| image(svg, size));
        gallery.0.raw(format_args!(r#"<g transform="translate({} {})">{element}</g>"#, Px(x), Px(y)));
        let at = [x + 0.5 * size[0], y - 4.0];
        gallery.0.fitted_label(&literal(caption), at, CAPTION_SIZE, Anchor::MIDDLE, size[0] - 20.0);
    }
    let rows = items.len().div_ceil(columns).max(1);
    gallery.0.finish(columns as f64 * width, rows as f64 * (height + CAPTION_HEIGHT), "A grid of figures")
}

fn size(svg: &str) -> Option<[f64; 2]> {
    if let Some(ours) = svg.strip_prefix(OPENING) {
        let mut values = ours.split('"').skip(1).step_by(2).map(|value| value.parse().ok());
        return Some([values.next()??, values.next()??]);
    }
    let size = crate::export::parse(svg).ok()?.size();
    Some([size.width().into(), size.height().into()])
}

/// Another program's figure, as an image so that its ids and styles stay its own.
fn image(svg: &str, [width, height]: [f64; 2]) -> String {
    let width = Px(width);
    let height = Px(height);
    let data = BASE64_STANDARD.encode(svg);
    format!(r#"<image width="{width}" height="{height}" href="data:image/svg+xml;base64,{data}"/>"#)
}
