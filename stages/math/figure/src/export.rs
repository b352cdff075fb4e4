//! Turns an SVG into PNG or PDF, with the built-in font alone.

use std::sync::{Arc, LazyLock};

use resvg::tiny_skia::{Color, Pixmap, Transform};
use resvg::usvg::{self, fontdb};

use crate::canvas::{HIDDEN, OPENING};
use crate::font;

/// Pixels of a PNG for each of the SVG's: over 400 dpi across a journal's column.
const MAGNIFICATION: f32 = 3.0;
/// A larger picture is magnified less, which bounds the memory at 160 MB.
const MAX_PIXELS: f32 = 4e7;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the figure is not valid SVG: {0}")]
    Svg(#[from] usvg::Error),
    #[error("the figure cannot be written as {0}: {1}")]
    Conversion(&'static str, String),
}

static FONTS: LazyLock<Arc<fontdb::Database>> = LazyLock::new(|| {
    let mut fonts = fontdb::Database::new();
    fonts.load_font_source(fontdb::Source::Binary(Arc::new(font::fallback())));
    // A family that is not found falls back on the serif one.
    fonts.set_serif_family(font::FAMILY);
    Arc::new(fonts)
});

pub(crate) fn parse(svg: &str) -> Result<usvg::Tree, Error> {
    let mut options = usvg::Options { fontdb: FONTS.clone(), ..Default::default() };
    // A linked file would be an input that no key covers.
    options.image_href_resolver.resolve_string = Box::new(|_, _| None);
    Ok(usvg::Tree::from_str(svg, &options)?)
}

pub fn to_png(svg: &str) -> Result<Vec<u8>, Error> {
    let tree = parse(&without_hidden_text(svg))?;
    let width = tree.size().width();
    let height = tree.size().height();
    let scale = MAGNIFICATION.min((MAX_PIXELS / (width * height)).sqrt());
    let mut pixels = Pixmap::new((width * scale).round() as u32, (height * scale).round() as u32)
        .ok_or_else(|| Error::Conversion("PNG", format!("its size is {width} by {height}")))?;
    pixels.fill(Color::WHITE);
    resvg::render(&tree, Transform::from_scale(scale, scale), &mut pixels.as_mut());
    encode(&pixels).map_err(|error| Error::Conversion("PNG", error.to_string()))
}

/// A picture cannot be searched, so the invisible copy of each label need not be set.
fn without_hidden_text(svg: &str) -> String {
    if !svg.starts_with(OPENING) {
        return svg.to_owned();
    }
    let mut visible = String::with_capacity(svg.len());
    for line in svg.split_inclusive('\n') {
        match line.rsplit_once("<text font-size=") {
            Some((label, copy)) if copy.contains(HIDDEN) && copy.ends_with("</text></g>\n") => {
                visible.extend([label, "</g>\n"]);
            }
            _ => visible.push_str(line),
        }
    }
    visible
}

/// The picture is opaque, so it needs no alpha channel.
fn encode(pixels: &Pixmap) -> Result<Vec<u8>, png::EncodingError> {
    let colours: Vec<[u8; 3]> =
        pixels.pixels().iter().map(|pixel| [pixel.red(), pixel.green(), pixel.blue()]).collect();
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, pixels.width(), pixels.height());
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_filter(png::FilterType::Up);
    encoder.set_compression(png::Compression::Default);
    encoder.write_header()?.write_image_data(colours.as_flattened())?;
    Ok(bytes)
}

pub fn to_pdf(svg: &str) -> Result<Vec<u8>, Error> {
    svg2pdf::to_pdf(&parse(svg)?, Default::default(), svg2pdf::PageOptions { dpi: 96.0 })
        .map(|pdf| sort_resources(&pdf))
        .map_err(|error| Error::Conversion("PDF", error.to_string()))
}

/// svg2pdf lists resources (`/gs0 12 0 R`) in a hash map's order. Sorting those lines moves no object's offset.
fn sort_resources(pdf: &[u8]) -> Vec<u8> {
    let is_resource = |line: &[u8]| match line.trim_ascii_start() {
        [b'/', b'a'..=b'z', b'a'..=b'z', rest @ .., b'R', b'\n'] => {
            rest.iter().all(|&c| c == b' ' || c.is_ascii_digit())
        }
        _ => false,
    };
    let mut lines: Vec<&[u8]> = pdf.split_inclusive(|&byte| byte == b'\n').collect();
    for resources in lines.chunk_by_mut(|a, b| is_resource(a) && is_resource(b)) {
        resources.sort_unstable();
    }
    lines.concat()
}
