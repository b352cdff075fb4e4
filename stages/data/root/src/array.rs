//! A column's type, and its decoded values.

use anyhow::{Result, bail};

/// Room is made for this many values at most before any have been read.
const MAX_RESERVED: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub element: Element,
    /// 0 for one value in each entry, 1 for a list, 2 for a list of lists.
    pub depth: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// For each depth, from the outermost: list `i` is the items `offsets[i]..offsets[i + 1]` of the next.
    pub offsets: Vec<Vec<usize>>,
    pub values: Values,
}

impl Array {
    pub(crate) fn new(ty: Type, entries: usize) -> Self {
        let mut offsets = vec![vec![0]; ty.depth];
        if let Some(outermost) = offsets.first_mut() {
            outermost.reserve(entries.min(MAX_RESERVED));
        }
        Self { offsets, values: Values::new(ty.element, entries.min(MAX_RESERVED)) }
    }

    pub(crate) fn push_list(&mut self, depth: usize, length: usize) {
        let offsets = &mut self.offsets[depth];
        offsets.push(offsets[offsets.len() - 1] + length);
    }
}

macro_rules! elements {
    ($($variant:ident $number:ty),+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Element { Bool, $($variant,)+ Text }

        #[derive(Clone, Debug, PartialEq)]
        pub enum Values { Bool(Vec<bool>), $($variant(Vec<$number>),)+ Text(Vec<String>) }

        impl Element {
            /// Gives the size of one value, or for text that of one character.
            pub(crate) fn bytes(self) -> usize {
                match self {
                    Self::Bool | Self::Text => 1,
                    $(Self::$variant => size_of::<$number>()),+
                }
            }
        }

        impl Values {
            pub(crate) fn new(element: Element, capacity: usize) -> Self {
                match element {
                    Element::Bool => Self::Bool(Vec::with_capacity(capacity)),
                    Element::Text => Self::Text(Vec::new()),
                    $(Element::$variant => Self::$variant(Vec::with_capacity(capacity))),+
                }
            }

            /// Makes room for a guess at how many more there are.
            pub(crate) fn reserve(&mut self, more: usize) {
                match self {
                    Self::Bool(values) => values.reserve(more.min(MAX_RESERVED)),
                    Self::Text(_) => {}
                    $(Self::$variant(values) => values.reserve(more.min(MAX_RESERVED))),+
                }
            }

            pub(crate) fn element(&self) -> Element {
                match self {
                    Self::Bool(_) => Element::Bool,
                    Self::Text(_) => Element::Text,
                    $(Self::$variant(_) => Element::$variant),+
                }
            }

            /// Appends the numbers in `bytes`, or one text.
            #[inline]
            pub(crate) fn extend<const BIG_ENDIAN: bool>(&mut self, bytes: &[u8]) {
                match self {
                    Self::Bool(values) => values.extend(bytes.iter().map(|&byte| byte != 0)),
                    Self::Text(values) => values.push(String::from_utf8_lossy(bytes).into_owned()),
                    $(Self::$variant(values) => values.extend(bytes.as_chunks().0.iter().map(|&number| {
                        if BIG_ENDIAN { <$number>::from_be_bytes(number) } else { <$number>::from_le_bytes(number) }
                    }))),+
                }
            }

            /// Numbers as lengths of lists. Booleans and texts give none.
            pub(crate) fn counts(&self) -> Vec<usize> {
                match self {
                    Self::Bool(_) | Self::Text(_) => Vec::new(),
                    $(Self::$variant(values) => values.iter().map(|&value| value as usize).collect()),+
                }
            }

            /// Big-endian. Texts have none.
            pub(crate) fn number_bytes(&self) -> Vec<u8> {
                match self {
                    Self::Bool(values) => values.iter().map(|&value| value.into()).collect(),
                    Self::Text(_) => Vec::new(),
                    $(Self::$variant(values) => values.iter().flat_map(|value| value.to_be_bytes()).collect()),+
                }
            }
        }
    };
}
elements!(I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64);

impl Values {
    /// Appends reals that the file stores in another precision.
    pub(crate) fn extend_reals(&mut self, reals: impl Iterator<Item = f64>) -> Result<()> {
        match self {
            Self::F32(values) => values.extend(reals.map(|real| real as f32)),
            Self::F64(values) => values.extend(reals),
            _ => bail!("it mixes fractions with other values"),
        }
        Ok(())
    }
}
