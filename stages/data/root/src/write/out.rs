//! Lays out numbers, texts, objects and keys as ROOT stores them.

use crate::cursor::{HAS_BYTE_COUNT, LONG_TEXT};
use crate::directory::LARGE_KEY;
use crate::tree::buffer::NEW_CLASS;

/// Where the top folder's key lies.
pub const BEGIN: u64 = 100;
/// The first of January 2000, for every file, so that equal tables give equal bytes.
pub const DATE: u32 = 5 << 26 | 1 << 22 | 1 << 17;
/// What ROOT sets in every living object.
const OBJECT_BITS: u32 = 0x0300_0000;

#[derive(Default)]
pub struct Out(pub Vec<u8>);

macro_rules! numbers {
    ($($number:ident),+) => {$(
        pub fn $number(&mut self, value: $number) -> &mut Self {
            self.bytes(&value.to_be_bytes())
        }
    )+};
}

impl Out {
    numbers!(u8, u16, u32, u64, f32, f64);

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn zeros(&mut self, count: usize) -> &mut Self {
        self.bytes(&vec![0; count])
    }

    pub fn count(&mut self, count: usize) -> &mut Self {
        self.u32(count as u32)
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        match u8::try_from(text.len()) {
            Ok(length) if length < LONG_TEXT => self.u8(length),
            _ => self.u8(LONG_TEXT).count(text.len()),
        };
        self.bytes(text.as_bytes())
    }

    fn counted(&mut self, content: impl FnOnce(&mut Self)) -> &mut Self {
        let start = self.u32(0).0.len();
        content(self);
        let count = (self.0.len() - start) as u32 | HAS_BYTE_COUNT;
        self.0[start - 4..start].copy_from_slice(&count.to_be_bytes());
        self
    }

    pub fn object(&mut self, version: u16, members: impl FnOnce(&mut Self)) -> &mut Self {
        self.counted(|out| members(out.u16(version)))
    }

    /// A pointer with its target in its place.
    pub fn pointer_to(&mut self, class: &str, target: impl FnOnce(&mut Self)) -> &mut Self {
        self.counted(|out| target(out.u32(NEW_CLASS).bytes(class.as_bytes()).u8(0)))
    }

    pub fn object_base(&mut self) -> &mut Self {
        self.object_base_with_id(0)
    }

    pub fn object_base_with_id(&mut self, id: usize) -> &mut Self {
        self.u16(1).count(id).u32(OBJECT_BITS)
    }

    pub fn named(&mut self, name: &str, title: &str) -> &mut Self {
        self.object(1, |out| _ = out.object_base().text(name).text(title))
    }

    /// `TAttLine`, `TAttFill` and `TAttMarker`, with ROOT's defaults.
    pub fn drawing_style(&mut self) -> &mut Self {
        self.object(2, |line| _ = line.u16(602).u16(1).u16(1)).fill_style();
        self.object(2, |marker| _ = marker.u16(1).u16(1).f32(1.0))
    }

    pub fn fill_style(&mut self) -> &mut Self {
        self.object(2, |fill| _ = fill.u16(0).u16(1001))
    }

    /// A `TArrayD`.
    pub fn doubles(&mut self, values: impl ExactSizeIterator<Item = f64>) -> &mut Self {
        self.count(values.len());
        self.0.reserve(values.len() * size_of::<f64>());
        for value in values {
            self.f64(value);
        }
        self
    }

    /// A `TList`.
    pub fn list(&mut self, count: usize, mut item: impl FnMut(&mut Self, usize)) -> &mut Self {
        self.object(5, |out| {
            out.object_base().text("").count(count);
            for index in 0..count {
                item(out, index);
                // An item's options for drawing.
                out.text("");
            }
        })
    }

    /// A `TObjArray`.
    pub fn array(&mut self, count: usize, mut item: impl FnMut(&mut Self, usize)) -> &mut Self {
        self.object(3, |out| {
            out.object_base().text("").count(count).u32(0);
            for index in 0..count {
                item(out, index);
            }
        })
    }
}

/// What stands before each record. Positions always take eight bytes, so that files of any size are alike.
#[derive(Clone, Copy)]
pub struct Label<'a> {
    pub class: &'a str,
    pub name: &'a str,
    pub title: &'a str,
    /// The position of its folder's key.
    pub folder: u64,
    /// The length of what a basket adds to its key.
    pub extra: usize,
}

impl Label<'_> {
    /// The key, up to what a basket adds.
    pub fn key(&self, position: u64, stored: usize, length: usize) -> Out {
        const FIXED_BYTES: usize = 34;
        let mut names = Out::default();
        names.text(self.class).text(self.name).text(self.title);
        let own = FIXED_BYTES + names.0.len() + self.extra;
        let mut key = Out::default();
        key.count(own + stored).u16(LARGE_KEY + 4).count(length).u32(DATE).u16(own as u16).u16(1);
        key.u64(position).u64(if position == BEGIN { 0 } else { self.folder }).bytes(&names.0);
        key
    }

    pub fn length(&self) -> usize {
        self.key(0, 0, 0).0.len() + self.extra
    }
}
