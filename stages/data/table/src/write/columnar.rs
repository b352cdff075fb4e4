//! Writes Parquet, Arrow and ROOT files.

use std::io::{Seek, Write};

use anyhow::{Context, Result};
use polars_arrow::io::ipc::write as ipc;
use polars_arrow::record_batch::RecordBatch;
use polars_core::prelude::{ArrayRef, ArrowDataType, ArrowSchema, CompatLevel, PolarsResult, SchemaExt};
use polars_parquet::write as parquet;
use polars_parquet::write::{CompressedPage, DynIter, DynStreamingIterator, fallible_streaming_iterator};
use rayon::prelude::*;

use super::{Parts, in_blocks};
use crate::{Frame, PART_ROWS, Schema};

const MAX_ROOT_BYTES_IN_MEMORY: usize = 256 << 20;

/// Without Arrow's string views, which awkward cannot take.
fn for_any_reader() -> CompatLevel {
    CompatLevel::oldest()
}

fn arrow_schema(schema: &Schema, level: CompatLevel) -> Result<ArrowSchema> {
    Ok(Frame::empty(schema).to_polars()?.schema().to_arrow(level))
}

fn batch(block: &Frame, level: CompatLevel) -> Result<RecordBatch> {
    block.to_polars()?.iter_chunks(level, false).next().context("a table needs at least one column")
}

fn parquet_options() -> parquet::WriteOptions {
    let (compression, version) = (parquet::CompressionOptions::Snappy, parquet::Version::V1);
    parquet::WriteOptions { statistics: Default::default(), compression, version, data_page_size: None }
}

/// Measured values seldom repeat and come in no order, so a dictionary or a range of floats would only take time.
fn pages(array: &ArrayRef, ty: &parquet::ParquetType) -> Result<Vec<CompressedPage>> {
    let (mut options, mut encoding, mut item) = (parquet_options(), parquet::Encoding::RleDictionary, array.dtype());
    while let Some(inner) = item.inner_dtype() {
        item = inner;
    }
    if matches!(item, ArrowDataType::Float32 | ArrowDataType::Float64 | ArrowDataType::Boolean) {
        (options.statistics.min_value, options.statistics.max_value, encoding) =
            (false, false, parquet::Encoding::Plain);
    }
    let compress = |page: PolarsResult<_>| Ok(parquet::compress(page?, Vec::new(), options.compression)?);
    parquet::array_to_columns(array, ty.clone(), options, &[encoding])?.into_iter().flatten().map(compress).collect()
}

pub fn parquet(schema: &Schema, parts: Parts<'_>, out: &mut (dyn Write + Send)) -> Result<()> {
    let mut writer =
        parquet::FileWriter::try_new(out, arrow_schema(schema, CompatLevel::newest())?, parquet_options())?;
    let types = writer.parquet_schema().fields().to_vec();
    let encode = |block: Frame| {
        let batch = batch(&block, CompatLevel::newest())?;
        Ok((
            block.rows(),
            batch.arrays().par_iter().zip(&types).map(|(array, ty)| pages(array, ty)).collect::<Result<Vec<_>>>()?,
        ))
    };
    let mut put = |(rows, columns): (usize, Vec<Vec<CompressedPage>>)| {
        let streams = columns.iter().map(|pages| fallible_streaming_iterator::convert(pages.iter().map(Ok)));
        anyhow::Ok(writer.write(rows as u64, DynIter::new(streams.map(|pages| Ok(DynStreamingIterator::new(pages)))))?)
    };
    let mut is_empty = true;
    in_blocks(schema, parts, PART_ROWS, encode, |group| {
        is_empty = false;
        put(group)
    })?;
    // awkward cannot open a file that has no row group.
    if is_empty && !schema.fields.is_empty() {
        put(encode(Frame::empty(schema))?)?;
    }
    let described = parquet::schema_to_metadata_key(&arrow_schema(schema, for_any_reader())?);
    Ok(writer.end(Some(vec![described])).map(drop)?)
}

pub fn arrow(schema: &Schema, parts: Parts<'_>, out: &mut (dyn Write + Send)) -> Result<()> {
    let options = ipc::WriteOptions { compression: None };
    let mut writer = ipc::FileWriter::try_new(out, arrow_schema(schema, for_any_reader())?.into(), None, options)?;
    let encode = |block: Frame| {
        let mut encoded = ipc::EncodedData::default();
        ipc::encode_record_batch(&batch(&block, for_any_reader())?, &options, &mut encoded);
        Ok(encoded)
    };
    in_blocks(schema, parts, PART_ROWS, encode, |encoded| Ok(writer.write_encoded(&[], &encoded)?))?;
    Ok(writer.finish()?)
}

/// A ROOT file begins with where it ends, so it is put together aside.
pub fn root(schema: &Schema, parts: Parts<'_>, out: &mut dyn Write) -> Result<()> {
    let columns = schema.fields.iter().map(|field| Ok((field.name.as_str(), crate::root::branch_type(field)?)));
    let aside = tempfile::spooled_tempfile(MAX_ROOT_BYTES_IN_MEMORY);
    let mut writer = cutflow_root::Writer::new(aside, &columns.collect::<Result<Vec<_>>>()?)?;
    let convert = |block: Frame| {
        let arrays = block.columns().map(|(field, column)| crate::root::array(&field.name, column));
        Ok((block.rows(), arrays.collect::<Result<_>>()?))
    };
    in_blocks(schema, parts, PART_ROWS, convert, |(rows, arrays)| writer.add(rows, arrays))?;
    let mut file = writer.finish()?;
    file.rewind()?;
    Ok(std::io::copy(&mut file, out).map(drop)?)
}
