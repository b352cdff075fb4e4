//! The formats in which figures, models and pages are saved.

use anyhow::{Context, Result};
use cutflow_api::{Captioned, Conversion, PortType};

pub const CONVERSIONS: &[Conversion] = &[
    Conversion { from: PortType::Figure, extension: "svg", convert: |figures| Ok(svg(figures)?.into_bytes()) },
    Conversion {
        from: PortType::Figure,
        extension: "png",
        convert: |figures| Ok(cutflow_figure::to_png(&svg(figures)?)?),
    },
    Conversion {
        from: PortType::Figure,
        extension: "pdf",
        convert: |figures| Ok(cutflow_figure::to_pdf(&svg(figures)?)?),
    },
    Conversion { from: PortType::Model, extension: "json", convert: as_stored },
    Conversion {
        from: PortType::Model,
        extension: "onnx",
        convert: |models| Ok(cutflow_learn::to_onnx(&as_stored(models)?)?),
    },
    Conversion { from: PortType::Page, extension: "html", convert: as_stored },
];

fn as_stored(mut values: Vec<Captioned>) -> Result<Vec<u8>> {
    let (_, bytes) = values.pop().context("internal error: the value is empty")?;
    Ok(bytes)
}

/// Stacked figures make a captioned grid.
fn svg(figures: Vec<Captioned>) -> Result<String> {
    if figures.len() == 1 {
        return Ok(String::from_utf8(as_stored(figures)?)?);
    }
    let mut texts = Vec::new();
    for (caption, bytes) in figures {
        texts.push((caption, String::from_utf8(bytes)?));
    }
    Ok(cutflow_figure::grid(&texts))
}
