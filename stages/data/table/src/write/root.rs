//! Writes ROOT files.

use std::io::{BufReader, Seek, Write};

use anyhow::Result;
use tempfile::SpooledData;

use super::{Parts, in_blocks};
use crate::{Frame, PART_ROWS, Schema};

const MAX_BYTES_IN_MEMORY: usize = 256 << 20;

/// A ROOT file begins with where it ends, so it is put together aside.
pub fn write(schema: &Schema, parts: Parts<'_>, out: &mut dyn Write) -> Result<()> {
    let columns = schema.fields.iter().map(|field| Ok((field.name.as_str(), crate::root::branch_type(field)?)));
    let aside = tempfile::spooled_tempfile(MAX_BYTES_IN_MEMORY);
    let mut writer = cutflow_root::Writer::new(aside, &columns.collect::<Result<Vec<_>>>()?)?;
    let convert = |block: Frame| {
        let arrays = block.columns().map(|(field, column)| crate::root::array(&field.name, column));
        Ok((block.rows(), arrays.collect::<Result<_>>()?))
    };
    in_blocks(schema, parts, PART_ROWS, convert, |(rows, arrays)| writer.add(rows, arrays))?;
    match writer.finish()?.into_inner() {
        SpooledData::InMemory(bytes) => out.write_all(bytes.get_ref())?,
        SpooledData::OnDisk(mut file) => {
            file.rewind()?;
            std::io::copy(&mut BufReader::with_capacity(1 << 20, file), out)?;
        }
    }
    Ok(())
}
