//! Thrift's compact protocol, in which Parquet stores its footer and the headers of its pages.

use anyhow::{Context, Result, bail, ensure};

pub const TOO_SHORT: &str = "a record ends before its content does, so the file is damaged";
const MAX_NESTING: usize = 32;

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const STRUCT: u8 = 12;

/// Takes so many bytes from the front.
pub fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Result<&'a [u8]> {
    bytes.split_off(..count).context(TOO_SHORT)
}

/// Takes an integer that is stored seven bits to a byte.
#[inline]
pub fn varint(bytes: &mut &[u8]) -> Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first().context(TOO_SHORT)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    bail!("an integer is too long, so the file is damaged")
}

/// As [`varint`], where 0, -1, 1, -2 are stored as 0, 1, 2, 3.
pub fn zigzag(bytes: &mut &[u8]) -> Result<i64> {
    let word = varint(bytes)?;
    Ok((word >> 1) as i64 ^ -((word & 1) as i64))
}

/// The next value of some bytes. One of its methods must be called to get past it.
pub struct Value<'a, 'b> {
    bytes: &'b mut &'a [u8],
    kind: u8,
    depth: usize,
}

impl<'a, 'b> Value<'a, 'b> {
    pub fn record(bytes: &'b mut &'a [u8]) -> Self {
        Self { bytes, kind: STRUCT, depth: 0 }
    }

    pub fn bool(self) -> Result<bool> {
        ensure!(matches!(self.kind, TRUE | FALSE), "a flag is damaged");
        Ok(self.kind == TRUE)
    }

    pub fn integer<T: TryFrom<i64>>(self) -> Result<T> {
        let value = match self.kind {
            BYTE => take(self.bytes, 1)?[0].into(),
            I16 | I32 | I64 => zigzag(self.bytes)?,
            _ => bail!("an integer is damaged"),
        };
        T::try_from(value).ok().context("an integer is out of range, so the file is damaged")
    }

    fn binary(self) -> Result<&'a [u8]> {
        ensure!(self.kind == BINARY, "a text is damaged");
        let length = varint(self.bytes)?;
        take(self.bytes, length as usize)
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.binary()?).into_owned())
    }

    pub fn list<T>(self, mut item: impl FnMut(Value<'a, '_>) -> Result<T>) -> Result<Vec<T>> {
        ensure!(matches!(self.kind, LIST | SET) && self.depth < MAX_NESTING, "a list is damaged");
        let header = take(self.bytes, 1)?[0];
        let count = if header >> 4 == 15 { varint(self.bytes)? } else { u64::from(header >> 4) };
        // A flag takes a byte of its own only in a list.
        let kind = if matches!(header & 15, TRUE | FALSE) { BYTE } else { header & 15 };
        (0..count).map(|_| item(Value { bytes: self.bytes, kind, depth: self.depth + 1 })).collect()
    }

    /// Calls `field` with each field of a record, and its number.
    pub fn fields(self, mut field: impl FnMut(i64, Value<'a, '_>) -> Result<()>) -> Result<()> {
        ensure!(self.kind == STRUCT && self.depth < MAX_NESTING, "a record is damaged");
        let mut number: i64 = 0;
        loop {
            let header = take(self.bytes, 1)?[0];
            number = match header >> 4 {
                _ if header == 0 => return Ok(()),
                0 => zigzag(self.bytes)?,
                step => number.wrapping_add(step.into()),
            };
            field(number, Value { bytes: self.bytes, kind: header & 15, depth: self.depth + 1 })?;
        }
    }

    pub fn skip(self) -> Result<()> {
        match self.kind {
            TRUE | FALSE => Ok(()),
            BYTE | I16 | I32 | I64 => self.integer::<i64>().map(drop),
            DOUBLE => take(self.bytes, 8).map(drop),
            BINARY => self.binary().map(drop),
            LIST | SET => self.list(|item| item.skip()).map(drop),
            _ => self.fields(|_, value| value.skip()),
        }
    }
}
