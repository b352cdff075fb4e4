//! Bytes on their way into a file. A column's numbers go there from where they lie, without a copy.

use std::ops::Deref;

use crate::column::with_number;
use crate::{Column, Type};

pub enum FileBytes {
    Bytes(Vec<u8>),
    /// A column of numbers.
    Numbers(Column),
}

impl FileBytes {
    /// Eight to a byte, from its lowest bit.
    pub fn bits(flags: &[bool]) -> Self {
        let byte = |flags: &[bool]| flags.iter().rev().fold(0, |byte, &flag| byte << 1 | u8::from(flag));
        Self::Bytes(flags.chunks(8).map(byte).collect())
    }
}

impl Deref for FileBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Numbers(column) => with_number!(
                column.ty(),
                T => bytemuck::cast_slice(column.values::<T>().expect("it has this type")),
                unreachable!("it is a column of numbers")
            ),
        }
    }
}
