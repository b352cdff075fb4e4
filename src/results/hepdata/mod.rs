//! A submission to HEPData: an archive of `submission.yaml`, a data file for each table, and the tables' figures.

mod table;
mod yaml;

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cutflow_api::{Conversion, PortType};
use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::IndexMap;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use super::export::blobs;
use crate::engine::Engine;
use crate::engine::data::store::Store;
use crate::engine::data::value::Value;
use crate::graph::PublishedObject;
use table::Variables;
use yaml::{quoted, tex_of_title, text_or_number};

/// HEPData's own limits.
pub const MAX_NAME_LETTERS: usize = 64;
const MAX_DATA_FILE_BYTES: usize = 10 << 20;
/// No more rows could fit in that.
const MAX_ROWS: u64 = 500_000;

pub fn is_record(file: &str) -> bool {
    file.to_lowercase().ends_with(".hepdata.tar.gz")
}

/// One table of a HEPData record.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct TableSpec {
    /// The output that has the numbers.
    pub table: Vec<String>,
    /// The figure that goes with it, or `[]` for none. By default the one `plot` of the table, or else its stage's own.
    pub figure: Option<Vec<String>>,
    /// Its caption, with TeX. By default a histogram's title, or else the table's name.
    description: Option<String>,
    /// Where the paper has it, such as `Figure 3`.
    location: Option<String>,
    /// The independent variables. `pt` also stands for the bins `pt_low` and `pt_high`. By default the bins, or else the
    /// columns before the first that has errors.
    x: Option<Vec<String>>,
    /// The dependent variables. By default all other columns.
    y: Option<Vec<String>>,
    /// Columns whose values each get their own dependent variables. By default those that come before the bins.
    by: Option<Vec<String>>,
    /// Headings in place of columns' names, with TeX and a unit: `{pt: '$p_T$ [GeV]'}`.
    headings: IndexMap<String, String>,
    /// What holds for every value: `{SQRT(S) [GeV]: 13000}`.
    qualifiers: IndexMap<String, String>,
    /// What HEPData's search finds it by.
    keywords: BTreeMap<Keyword, Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Keyword {
    Reactions,
    Observables,
    Cmenergies,
    Phrases,
}

impl TableSpec {
    /// An entry of a record, which is such a map or else just the table.
    pub fn as_map(entry: Json) -> serde_json::Map<String, Json> {
        match entry {
            Json::Object(map) => map,
            table => serde_json::Map::from_iter([("table".to_owned(), table)]),
        }
    }
}

pub struct Record {
    comment: String,
    tables: Vec<Table>,
    to_png: &'static Conversion,
}

struct Table {
    name: String,
    spec: Arc<TableSpec>,
    value: Arc<Value>,
    figure: Option<Arc<Value>>,
}

/// Finds what is wrong with a table before it has rows.
pub fn check(value: &Value, spec: &TableSpec) -> Result<()> {
    Variables::of(value.schema()?, spec).map(drop)
}

impl Record {
    /// A table's figure is the object after it.
    pub fn of(engine: &Engine<'_>, objects: &[PublishedObject]) -> Result<Self> {
        let mut tables: Vec<Table> = Vec::new();
        for PublishedObject { name, wire, hepdata } in objects {
            let value = engine.wire(wire)?.context("its stage is not done")?;
            match (hepdata, tables.last_mut()) {
                (None, Some(table)) => table.figure = Some(value),
                (spec, _) => {
                    let name = name.as_deref().unwrap_or(engine.stage_name(wire.sources[0].instance)).to_owned();
                    tables.push(Table { name, spec: spec.clone().unwrap_or_default(), value, figure: None });
                }
            }
        }
        let is_png = |conversion: &&Conversion| conversion.from == PortType::Figure && conversion.extension == "png";
        let to_png = engine.pipeline.program.conversions.iter().find(is_png).context("figures cannot be saved")?;
        Ok(Self { comment: engine.pipeline.description.trim().to_owned(), tables, to_png })
    }

    pub fn identity(&self) -> String {
        let tables = self.tables.iter().map(|table| {
            let titles = table.value.histogram.as_ref().map(|histogram| &histogram.layout.titles);
            (&table.name, &table.spec, titles)
        });
        format!("hepdata {:?} {:?}", self.comment, Vec::from_iter(tables))
    }

    pub fn write(&self, store: &Store, out: &mut dyn Write) -> Result<()> {
        let parts = self.tables.par_iter().enumerate().map(|(position, table)| {
            table.part(position + 1, store, self.to_png).with_context(|| format!("in the table `{}`", table.name))
        });
        let parts = parts.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
        let mut submission = format!("comment: {}\n", quoted(&self.comment));
        for part in &parts {
            submission += &part.document;
        }

        let mut archive = tar::Builder::new(GzEncoder::new(out, Compression::fast()));
        let files = parts.into_iter().flat_map(|part| part.files);
        for (name, bytes) in [("submission.yaml".to_owned(), submission.into_bytes())].into_iter().chain(files) {
            // It has no time and no owner, so equal runs publish equal bytes.
            let mut header = tar::Header::new_ustar();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o644);
            header.set_mtime(0);
            header.set_uid(0);
            header.set_gid(0);
            archive.append_data(&mut header, name, &bytes[..])?;
        }
        archive.into_inner()?.finish()?;
        Ok(())
    }
}

/// What one table adds to the archive.
struct ArchivePart {
    /// Its part of `submission.yaml`.
    document: String,
    files: Vec<(String, Vec<u8>)>,
}

impl Table {
    fn part(&self, number: usize, store: &Store, to_png: &Conversion) -> Result<ArchivePart> {
        let rows = self.value.rows();
        ensure!(rows <= MAX_ROWS, "its {rows} rows are more than HEPData takes. Publish a histogram of them");
        let variables = Variables::of(self.value.schema()?, &self.spec)?;
        let frame = store.head(&self.value, &variables.schema(self.value.schema()?), usize::MAX)?;
        let histograms = if self.value.histogram.is_some() { store.histograms(&self.value)? } else { Vec::new() };
        let data = variables.data_file(&frame, &self.spec, histograms.first())?;
        ensure!(data.len() <= MAX_DATA_FILE_BYTES, "its {rows} rows take more than the 10 MB that HEPData allows");

        let stem = format!("{number}_{}", self.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
        let title = histograms.first().and_then(|histogram| tex_of_title(&histogram.title));
        let description = self.spec.description.as_ref().or(title.as_ref()).unwrap_or(&self.name);
        let mut document = format!("---\nname: {}\ndescription: {}\n", quoted(&self.name), quoted(description.trim()));
        if let Some(location) = &self.spec.location {
            document += &format!("location: {}\n", quoted(location));
        }
        let mut keywords = Vec::new();
        for (keyword, values) in &self.spec.keywords {
            let values = Vec::from_iter(values.iter().map(|value| text_or_number(value))).join(", ");
            keywords.push(format!("{{name: {}, values: [{values}]}}", format!("{keyword:?}").to_lowercase()));
        }
        document += &format!("keywords: [{}]\ndata_file: \"{stem}.yaml\"\n", keywords.join(", "));

        let mut files = vec![(format!("{stem}.yaml"), data.into_bytes())];
        if let Some(figure) = &self.figure {
            let png = (to_png.convert)(blobs(store, figure)?)?;
            document += "additional_resources:\n";
            // HEPData shows the file whose name starts with `thumb_` beside the table.
            for (description, prefix) in [("Image file", ""), ("Thumbnail image file", "thumb_")] {
                document += &format!("- {{description: {description}, location: \"{prefix}{stem}.png\"}}\n");
                files.push((format!("{prefix}{stem}.png"), png.clone()));
            }
        }
        Ok(ArchivePart { document, files })
    }
}
