//! One column's values, held in a Polars column of one chunk and seen as typed slices.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use bytemuck::TransparentWrapper;
use cutflow_expr::{Input, Values};
use polars_arrow::array::{Array, BooleanArray, ListArray, PrimitiveArray, Utf8ViewArray};
use polars_arrow::bitmap::Bitmap;
use polars_arrow::offset::OffsetsBuffer;
use polars_arrow::types::NativeType;
use polars_core::frame::column::Column as PolarsColumn;
use polars_core::prelude::*;

use crate::{Scalar, Type};

/// Cheap to clone and to slice.
#[derive(Clone, Debug, TransparentWrapper)]
#[repr(transparent)]
pub struct Column(PolarsColumn);

pub trait Number: NativeType {
    const TYPE: Type;
}

macro_rules! numbers {
    ($($native:ty: $variant:ident),+) => {$(
        impl Number for $native {
            const TYPE: Type = Type::$variant;
        }
    )+};
}
numbers!(i8: I8, i16: I16, i32: I32, i64: I64, u8: U8, u16: U16, u32: U32, u64: U64, f32: F32, f64: F64);

/// Evaluates `$number` with `$T` as the native type of a numeric `$ty`, and else `$other`.
macro_rules! with_number {
    ($ty:expr, $T:ident => $number:expr, $other:expr) => {
        with_number!(@ $ty, $T, $number, $other, I8 i8 I16 i16 I32 i32 I64 i64 U8 u8 U16 u16 U32 u32 U64 u64 F32 f32 F64 f64)
    };
    (@ $ty:expr, $T:ident, $number:expr, $other:expr, $($variant:ident $native:ty)+) => {
        match $ty {
            $(Type::$variant => {
                type $T = $native;
                $number
            })+
            _ => $other,
        }
    };
}
pub(crate) use with_number;

/// A list column: row `i` is `values[offsets[i]..offsets[i + 1]]`.
#[derive(Clone, Debug)]
pub struct Lists {
    pub offsets: Vec<usize>,
    pub values: Column,
}

impl Lists {
    pub fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row]..self.offsets[row + 1]
    }
}

pub(crate) fn polars_type(ty: &Type) -> DataType {
    match ty {
        Type::Bool => DataType::Boolean,
        Type::I8 => DataType::Int8,
        Type::I16 => DataType::Int16,
        Type::I32 => DataType::Int32,
        Type::I64 => DataType::Int64,
        Type::U8 => DataType::UInt8,
        Type::U16 => DataType::UInt16,
        Type::U32 => DataType::UInt32,
        Type::U64 => DataType::UInt64,
        Type::F32 => DataType::Float32,
        Type::F64 => DataType::Float64,
        Type::Text => DataType::String,
        Type::List(element) => DataType::List(Box::new(polars_type(element))),
        Type::Unsupported(_) => DataType::Null,
    }
}

/// A type that lives as long as the program, so that a column can lend it without holding it.
struct LastingType {
    ty: Type,
    list: OnceLock<Box<LastingType>>,
}

impl LastingType {
    fn of(dtype: &DataType) -> &'static Self {
        macro_rules! lasting {
            ($ty:expr) => {{
                static LASTING: LastingType = LastingType { ty: $ty, list: OnceLock::new() };
                &LASTING
            }};
        }
        match dtype {
            DataType::Boolean => lasting!(Type::Bool),
            DataType::Int8 => lasting!(Type::I8),
            DataType::Int16 => lasting!(Type::I16),
            DataType::Int32 => lasting!(Type::I32),
            DataType::Int64 => lasting!(Type::I64),
            DataType::UInt8 => lasting!(Type::U8),
            DataType::UInt16 => lasting!(Type::U16),
            DataType::UInt32 => lasting!(Type::U32),
            DataType::UInt64 => lasting!(Type::U64),
            DataType::Float32 => lasting!(Type::F32),
            DataType::Float64 => lasting!(Type::F64),
            DataType::String => lasting!(Type::Text),
            DataType::List(item) => {
                let item = Self::of(item);
                item.list.get_or_init(|| Box::new(Self { ty: Type::list(item.ty.clone()), list: OnceLock::new() }))
            }
            _ => {
                static UNREADABLE: OnceLock<LastingType> = OnceLock::new();
                let ty = || Type::Unsupported("unreadable values".to_owned());
                UNREADABLE.get_or_init(|| Self { ty: ty(), list: OnceLock::new() })
            }
        }
    }
}

impl Column {
    pub(crate) fn from_series(series: Series, ty: Type) -> Self {
        debug_assert_eq!(*series.dtype(), polars_type(&ty));
        Self::of_series(series)
    }

    pub(crate) fn of_series(series: Series) -> Self {
        let series = if series.n_chunks() == 1 { series } else { series.rechunk() };
        Self(PolarsColumn::Series(series.into()))
    }

    pub(crate) fn series(&self) -> &Series {
        self.0.as_materialized_series()
    }

    pub(crate) fn chunk(&self) -> &dyn Array {
        &*self.series().chunks()[0]
    }

    pub(crate) fn from_array(array: Box<dyn Array>, ty: Type) -> Self {
        Self::from_series(Series::from_arrow(PlSmallStr::EMPTY, array).expect("every `Type` is one of Polars'"), ty)
    }

    pub(crate) fn array<A: 'static>(&self) -> Option<&A> {
        self.chunk().as_any().downcast_ref()
    }

    pub fn nulls(ty: &Type, rows: usize) -> Self {
        Self::from_series(Series::full_null(PlSmallStr::EMPTY, rows, &polars_type(ty)), ty.clone())
    }

    /// A list column. `offsets` starts at 0 and ends at the number of `values`.
    pub fn from_lists(offsets: &[usize], values: impl Into<Column>) -> Self {
        let values: Column = values.into();
        let offsets: Vec<i64> = offsets.iter().map(|&offset| offset as i64).collect();
        let elements = values.chunk().to_boxed();
        let dtype = ListArray::<i64>::default_datatype(elements.dtype().clone());
        let offsets = OffsetsBuffer::try_from(offsets).expect("offsets do not decrease");
        Self::from_array(ListArray::new(dtype, offsets, elements, None).boxed(), Type::list(values.ty().clone()))
    }

    /// Makes a column of type `ty`. A cell of another type is null.
    pub fn from_scalars(ty: &Type, cells: &[Scalar]) -> Result<Self> {
        fn gather<T>(cells: &[Scalar], pick: impl Fn(&Scalar) -> Option<T>) -> Vec<Option<T>> {
            cells.iter().map(pick).collect()
        }
        let integer = |cell: &Scalar| if let Scalar::Int(value) = cell { Some(*value) } else { None };
        let column: Self = match ty {
            Type::Bool => gather(cells, |cell| if let Scalar::Bool(value) = cell { Some(*value) } else { None }).into(),
            Type::Text => gather(cells, |cell| (*cell != Scalar::Null).then(|| cell.to_string())).into(),
            Type::List(item) => {
                let mut offsets = vec![0];
                let mut items = Vec::new();
                for cell in cells {
                    if let Scalar::List(own) = cell {
                        items.extend_from_slice(own);
                    }
                    offsets.push(items.len());
                }
                let valid = Vec::from_iter(cells.iter().map(|cell| matches!(cell, Scalar::List(_))));
                Self::from_lists(&offsets, Self::from_scalars(item, &items)?).with_valid(&valid)
            }
            Type::U64 => gather(cells, |cell| u64::try_from(integer(cell)?).ok()).into(),
            _ if ty.is_whole() => gather(cells, |cell| i64::try_from(integer(cell)?).ok()).into(),
            _ => gather(cells, Scalar::as_float).into(),
        };
        column.cast(ty)
    }

    /// Makes null the rows where `valid` is false.
    pub fn with_valid(self, valid: &[bool]) -> Self {
        if !valid.contains(&false) {
            return self;
        }
        Self::from_array(self.chunk().with_validity(Some(Bitmap::from(valid))), self.ty().clone())
    }

    pub fn ty(&self) -> &Type {
        &LastingType::of(self.0.dtype()).ty
    }

    pub fn len(&self) -> usize {
        self.series().len()
    }

    /// About how much memory its values take.
    pub fn bytes(&self) -> usize {
        self.series().estimated_size()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn null_count(&self) -> usize {
        self.series().null_count()
    }

    /// False where a row is null. Absent if none is.
    pub fn valid(&self) -> Option<Vec<bool>> {
        self.validity().map(|bits| bits.iter().collect())
    }

    pub(crate) fn validity(&self) -> Option<&Bitmap> {
        if self.null_count() == 0 { None } else { self.chunk().validity() }
    }

    /// The values, if they are of exactly this type. What lies under a null is arbitrary.
    pub fn values<T: Number>(&self) -> Option<&[T]> {
        self.array::<PrimitiveArray<T>>().map(|array| array.values().as_slice())
    }

    /// The values as `T`. A null, or a value that an integer type cannot hold, is an error.
    pub fn numbers<T: Number>(&self) -> Result<Cow<'_, [T]>> {
        if let Some(row) = self.valid().and_then(|valid| valid.iter().position(|valid| !valid)) {
            bail!("{} values are missing, the first in row {row} of its part", self.null_count());
        }
        match self.values() {
            Some(values) => Ok(values.into()),
            None => Ok(self.cast(&T::TYPE)?.values().context("a cast gives its type")?.to_vec().into()),
        }
    }

    /// The values as f64, with NaN for null.
    pub fn floats(&self) -> Result<Cow<'_, [f64]>> {
        if let (Some(values), 0) = (self.values(), self.null_count()) {
            return Ok(values.into());
        }
        let input = if *self.ty() == Type::Text { None } else { self.input() };
        Ok(input.with_context(|| format!("it is {}, not a number", self.ty()))?.into_floats().into())
    }

    /// The values of a boolean column, with false for null.
    pub fn bools(&self) -> Option<Vec<bool>> {
        let array = self.array::<BooleanArray>()?;
        Some(if self.null_count() == 0 {
            array.values_iter().collect()
        } else {
            array.iter().map(|b| b == Some(true)).collect()
        })
    }

    /// The values of a text column, with "" for null.
    pub fn texts(&self) -> Option<Vec<&str>> {
        let array = self.array::<Utf8ViewArray>()?;
        Some(match self.null_count() {
            0 => array.values_iter().collect(),
            _ => array.iter().map(Option::unwrap_or_default).collect(),
        })
    }

    /// All that a list column's offsets point into, which may be more than the items of its rows.
    pub(crate) fn all_items(&self) -> Option<Self> {
        let Type::List(item) = self.ty() else { return None };
        Some(Self::from_array(self.array::<ListArray<i64>>()?.values().clone(), (**item).clone()))
    }

    /// The rows of a list column, with an empty list for null.
    pub fn lists(&self) -> Option<Lists> {
        let array = self.array::<ListArray<i64>>()?;
        let all = self.all_items()?;
        let bounds = array.offsets().as_slice();
        let first = bounds[0] as usize;
        let last = bounds[array.len()] as usize;
        if self.null_count() == 0 {
            let offsets = bounds.iter().map(|&bound| bound as usize - first).collect();
            return Some(Lists { offsets, values: all.slice(first..last) });
        }
        let mut offsets = vec![0];
        let mut kept = Vec::new();
        for row in 0..array.len() {
            if array.is_valid(row) {
                kept.extend(bounds[row] as u32..bounds[row + 1] as u32);
            }
            offsets.push(kept.len());
        }
        Some(Lists { offsets, values: all.take(&kept) })
    }

    /// The whole column in one of five wide types.
    pub fn input(&self) -> Option<Input<'_>> {
        let values = match self.ty() {
            Type::Bool => Values::Bool(self.bools()?.into()),
            Type::Text => Values::Text(self.texts()?.into_iter().map(Cow::Borrowed).collect()),
            Type::I64 => Values::Int(self.values()?.into()),
            Type::U64 => Values::Unsigned(self.values()?.into()),
            Type::F64 => Values::Float(self.values()?.into()),
            Type::F32 => Values::Float(self.values::<f32>()?.iter().map(|&value| f64::from(value)).collect()),
            #[allow(clippy::unnecessary_cast)]
            ty => {
                with_number!(ty, T => Values::Int(self.values::<T>()?.iter().map(|&value| value as i64).collect()), return None)
            }
        };
        Some(Input { values, valid: self.valid() })
    }

    pub fn get(&self, row: usize) -> Scalar {
        match self.series().get(row) {
            Ok(AnyValue::Boolean(value)) => Scalar::Bool(value),
            Ok(AnyValue::String(text)) => Scalar::Text(text.to_owned()),
            Ok(AnyValue::Float32(value)) => Scalar::Float(value.into()),
            Ok(AnyValue::Float64(value)) => Scalar::Float(value),
            Ok(AnyValue::List(_)) => {
                Scalar::List(self.slice(row..row + 1).lists().map_or_else(Vec::new, |lists| lists.values.scalars()))
            }
            value => value.ok().and_then(|value| value.extract()).map_or(Scalar::Null, Scalar::Int),
        }
    }

    pub fn scalars(&self) -> Vec<Scalar> {
        (0..self.len()).map(|row| self.get(row)).collect()
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self::of_series(self.series().slice(rows.start as i64, rows.len()))
    }

    /// The given rows, which must exist, in the given order.
    pub fn take(&self, rows: &[u32]) -> Self {
        Self::of_series(self.series().take_slice(rows).expect("rows are within the column"))
    }

    /// As [`Self::take`], with a null for each `None`.
    pub fn take_or_null(&self, rows: &[Option<u32>]) -> Self {
        let rows = IdxCa::from_slice_options(PlSmallStr::EMPTY, rows);
        Self::of_series(self.series().take(&rows).expect("rows are within the column"))
    }

    /// Columns of type `ty`, end to end.
    pub fn concat(ty: &Type, columns: impl IntoIterator<Item = Self>) -> Result<Self> {
        let mut columns = columns.into_iter();
        let mut series = columns.next().unwrap_or_else(|| Self::nulls(ty, 0)).0.take_materialized_series();
        for column in columns {
            series.append_owned(column.0.take_materialized_series())?;
        }
        Ok(Self::from_series(series, ty.clone()))
    }

    /// Converts the values to another type. It fails if an integer would change, or a fraction become an integer.
    pub fn cast(&self, ty: &Type) -> Result<Self> {
        if *self.ty() == *ty {
            return Ok(self.clone());
        }
        let failure = || format!("some of its {} values do not fit {ty}", self.ty());
        let series = self.series().strict_cast(&polars_type(ty)).ok().with_context(failure)?;
        let may_round =
            (self.ty().is_float() && ty.is_whole()) || (matches!(self.ty(), Type::I64 | Type::U64) && ty.is_float());
        ensure!(!may_round || series.cast(self.series().dtype())?.equals_missing(self.series()), failure());
        Ok(Self::from_series(series, ty.clone()))
    }
}

impl<T: Number> From<Vec<T>> for Column {
    fn from(values: Vec<T>) -> Self {
        Self::from_array(PrimitiveArray::from_vec(values).boxed(), T::TYPE)
    }
}

macro_rules! optional {
    ($($value:ty),+) => {$(
        impl From<Vec<Option<$value>>> for Column {
            fn from(values: Vec<Option<$value>>) -> Self {
                let valid: Vec<bool> = values.iter().map(Option::is_some).collect();
                Self::from(values.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>()).with_valid(&valid)
            }
        }
    )+};
}
optional!(bool, i32, i64, u64, f64, String);

impl From<Vec<bool>> for Column {
    fn from(values: Vec<bool>) -> Self {
        Self::from_array(BooleanArray::from_slice(values).boxed(), Type::Bool)
    }
}

macro_rules! texts {
    ($($text:ty),+) => {$(
        impl From<Vec<$text>> for Column {
            fn from(values: Vec<$text>) -> Self {
                Self::from_array(Utf8ViewArray::from_slice_values(values).boxed(), Type::Text)
            }
        }
    )+};
}
texts!(String, &str, Cow<'_, str>);
