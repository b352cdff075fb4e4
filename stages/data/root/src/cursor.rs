//! Reads from a slice of bytes, and fails where it ends.

use anyhow::{Context, Result};

pub const TOO_SHORT: &str = "a record ends before its content does, so the file is damaged";
/// Set in the length that precedes most objects.
pub const HAS_BYTE_COUNT: u32 = 0x4000_0000;
/// A text's length is one byte, or this byte and then four.
pub const LONG_TEXT: u8 = 255;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    bytes: &'a [u8],
    position: usize,
}

macro_rules! numbers {
    ($($name:ident: $number:ident::$convert:ident),+) => {$(
        #[inline]
        pub fn $name(&mut self) -> Result<$number> {
            let bytes = self.rest().first_chunk().context(TOO_SHORT)?;
            self.position += size_of::<$number>();
            Ok($number::$convert(*bytes))
        }
    )+};
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    numbers!(
        u8: u8::from_be_bytes, u16: u16::from_be_bytes, u32: u32::from_be_bytes, u64: u64::from_be_bytes,
        f64: f64::from_be_bytes,
        little_u16: u16::from_le_bytes, little_u32: u32::from_le_bytes, little_u64: u64::from_le_bytes
    );

    pub fn position(&self) -> usize {
        self.position
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position..]
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let taken = self.rest().get(..length).context(TOO_SHORT)?;
        self.position += length;
        Ok(taken)
    }

    /// The next `length` bytes, as a cursor that keeps counting positions from the same start.
    pub fn split(&mut self, length: usize) -> Result<Self> {
        let position = self.position;
        self.take(length)?;
        Ok(Self { bytes: &self.bytes[..self.position], position })
    }

    /// A position in the file, which takes eight bytes in files over 2 GB.
    pub fn seek(&mut self, large: bool) -> Result<u64> {
        if large { self.u64() } else { self.u32().map(u64::from) }
    }

    pub fn text_bytes(&mut self) -> Result<&'a [u8]> {
        let length = match self.u8()? {
            LONG_TEXT => self.u32()? as usize,
            short => short.into(),
        };
        self.take(length)
    }

    pub fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.text_bytes()?).into_owned())
    }

    /// Whether the length of an object comes next, and not a version.
    pub fn is_at_length(mut self) -> bool {
        self.u32().is_ok_and(|word| word & HAS_BYTE_COUNT != 0)
    }

    /// Passes one object. Gives its class's version and its members.
    pub fn object(&mut self) -> Result<(u16, Self)> {
        let length = self.u32()?.checked_sub(HAS_BYTE_COUNT).context("an object has no length, so it is damaged")?;
        let mut members = self.split(length as usize)?;
        Ok((members.u16()?, members))
    }
}
