//! Evaluates expressions on a frame, whose columns are read where they lie.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context, Result};
use cutflow_expr::{Array, Bitmap, Bits, Compiler, Evaluated, Expr, Program, Results, Slice, Texts, Truth};
use polars_arrow::array::{BooleanArray, ListArray, PrimitiveArray, Utf8ViewArray, View};

use crate::{Column, Frame, Mask, Passing, Type};

/// Expressions that are computed in one pass, with what they have in common computed once.
#[derive(Default)]
pub struct Computation<'a> {
    /// Names for the other expressions to use. Each may use those before it, and may hide a column.
    pub define: Vec<(&'a str, &'a Expr)>,
    pub cuts: Vec<&'a Expr>,
    pub values: Vec<&'a Expr>,
}

pub struct Computed {
    /// For each cut, the rows that pass it and all before it.
    pub cuts: Vec<Passing>,
    /// With every row, passing or not. See [`Frame::evaluate`] for their types.
    pub values: Vec<Column>,
}

impl Frame {
    pub fn compute(&self, computation: &Computation<'_>) -> Result<Computed> {
        let types = |name: &str| self.schema().expr_type(name);
        let mut compiler = Compiler::new(&types).calling(self.callables());
        for (name, expr) in &computation.define {
            compiler.define(name, expr)?;
        }
        for cut in &computation.cuts {
            compiler.cut(cut)?;
        }
        let mut stored = Vec::new();
        for expr in &computation.values {
            let column = compiler.stored_column(expr).map(|name| self.column(name)).transpose()?;
            if column.is_none() {
                compiler.output(expr)?;
            }
            stored.push(column.cloned());
        }
        self.run(&compiler.finish(), |outputs| {
            let mut outputs = outputs.into_iter();
            let cuts = outputs.by_ref().take(computation.cuts.len()).map(passing).collect();
            let values = stored.into_iter().filter_map(|stored| stored.or_else(|| outputs.next().map(column)));
            Computed { cuts, values: values.collect() }
        })
    }

    /// A bare column keeps its type. Anything else is bool, i64, f64 or text, or a list of one of those.
    pub fn evaluate(&self, expr: &Expr) -> Result<Column> {
        if let Some(name) = expr.as_column() {
            return self.column(name).cloned();
        }
        self.run_one(|compiler| compiler.output(expr).map(drop), column)
    }

    /// An expression's values as f64, with NaN for null.
    pub fn evaluate_floats(&self, expr: &Expr) -> Result<Cow<'_, [f64]>> {
        if let Some(name) = expr.as_column() {
            return self.floats(name);
        }
        self.run_one(
            |compiler| compiler.float_output(expr),
            |output| match output.values {
                Results::Float(values) => values.into(),
                _ => unreachable!("the output is compiled to floats"),
            },
        )
    }

    /// The rows for which a condition holds.
    pub fn cut(&self, condition: &Expr) -> Result<Passing> {
        self.run_one(|compiler| compiler.cut(condition), passing)
    }

    /// A condition row by row, for code that treats an unknown one in its own way.
    pub fn test(&self, condition: &Expr) -> Result<Vec<Truth>> {
        let truths = |output: Evaluated<'_>| {
            let holds = holds(&output);
            let truth = |row| match &output.valid {
                Some(valid) if !valid.get(row) => Truth::Unknown,
                _ => holds.get(row).into(),
            };
            (0..holds.len()).map(truth).collect()
        };
        self.run_one(|compiler| compiler.cut(condition), truths)
    }

    fn run_one<T>(
        &self,
        add_output: impl FnOnce(&mut Compiler<'_>) -> Result<(), cutflow_expr::Error>,
        finish: impl FnOnce(Evaluated<'_>) -> T,
    ) -> Result<T> {
        let types = |name: &str| self.schema().expr_type(name);
        let mut compiler = Compiler::new(&types).calling(self.callables());
        add_output(&mut compiler)?;
        self.run(&compiler.finish(), |mut outputs| finish(outputs.remove(0)))
    }

    /// The outputs borrow their texts, so `finish` is given them.
    fn run<T>(&self, program: &Program, finish: impl FnOnce(Vec<Evaluated<'_>>) -> T) -> Result<T> {
        let sources = program.inputs().map(|name| self.column(name).map(Source::new)).collect::<Result<Vec<_>>>()?;
        let arrays: Option<Vec<Array<'_>>> = sources.iter().map(Source::array).collect();
        Ok(finish(program.run(self.rows(), &arrays.context("internal error: a column is not of its type")?)?))
    }
}

/// Holds what an [`Array`] borrows.
struct Source {
    /// For a list column, its items.
    values: Column,
    lists: Option<Column>,
    texts: Option<ViewedTexts>,
}

impl Source {
    fn new(column: &Column) -> Self {
        // A null list counts as empty, whatever lies under it.
        if column.null_count() > 0
            && let Some(lists) = column.lists()
        {
            return Self::new(&Column::from_lists(&lists.offsets, lists.values));
        }
        let items = column.all_items();
        let lists = items.is_some().then(|| column.clone());
        let values = items.unwrap_or_else(|| column.clone());
        Self { texts: values.array().cloned().map(ViewedTexts), values, lists }
    }

    fn array(&self) -> Option<Array<'_>> {
        let column = &self.values;
        let values = match column.ty() {
            Type::Bool => Slice::Bool(bits(column.array::<BooleanArray>()?.values())),
            Type::I8 => Slice::I8(column.values()?),
            Type::I16 => Slice::I16(column.values()?),
            Type::I32 => Slice::I32(column.values()?),
            Type::I64 => Slice::I64(column.values()?),
            Type::U8 => Slice::U8(column.values()?),
            Type::U16 => Slice::U16(column.values()?),
            Type::U32 => Slice::U32(column.values()?),
            Type::U64 => Slice::U64(column.values()?),
            Type::F32 => Slice::F32(column.values()?),
            Type::F64 => Slice::F64(column.values()?),
            Type::Text => Slice::Text(self.texts.as_ref()?),
            Type::List(_) | Type::Unsupported(_) => return None,
        };
        let lists = self.lists.as_ref().and_then(Column::array::<ListArray<i64>>);
        let offsets = lists.map(|lists| lists.offsets().as_slice());
        Some(Array { values, valid: column.validity().map(bits), offsets })
    }
}

fn bits(bitmap: &polars_arrow::bitmap::Bitmap) -> Bits<'_> {
    let (bytes, offset, _) = bitmap.as_slice();
    Bits { bytes, offset }
}

struct ViewedTexts(Utf8ViewArray);

impl Texts for ViewedTexts {
    fn get(&self, position: usize) -> &str {
        self.0.value(position)
    }

    /// A view holds the length and the first bytes of its text, or all of a short one with zeros after it.
    fn equal(&self, positions: Range<usize>, text: &str) -> Bitmap {
        let views = &self.0.views()[positions.clone()];
        let wanted = View::new_from_bytes(text.as_bytes(), 0, 0);
        if wanted.is_inline() {
            return Bitmap::from_fn(views.len(), |index| views[index].as_u128() == wanted.as_u128());
        }
        let starts_alike = |view: View| view.length == wanted.length && view.prefix == wanted.prefix;
        Bitmap::from_fn(views.len(), |index| starts_alike(views[index]) && self.get(positions.start + index) == text)
    }
}

fn holds<'a>(output: &'a Evaluated<'_>) -> &'a Bitmap {
    let Results::Bool(holds) = &output.values else { unreachable!("a cut is compiled to a condition") };
    holds
}

fn passing(output: Evaluated<'_>) -> Passing {
    let unknown = output.valid.as_ref().map_or(0, |valid| valid.len() - valid.count_ones());
    Passing { mask: holds(&output).into(), unknown }
}

fn column(output: Evaluated<'_>) -> Column {
    let arrow = |bits: &Bitmap| Mask::from(bits).into_bitmap();
    let valid = output.valid.as_ref().map(arrow);
    let values = match output.values {
        Results::Bool(bits) => {
            Column::from_array(BooleanArray::from(arrow(&bits)).with_validity(valid).boxed(), Type::Bool)
        }
        Results::Int(values) => {
            Column::from_array(PrimitiveArray::from_vec(values).with_validity(valid).boxed(), Type::I64)
        }
        Results::Float(values) => {
            Column::from_array(PrimitiveArray::from_vec(values).with_validity(valid).boxed(), Type::F64)
        }
        Results::Text(values) => {
            Column::from_array(Utf8ViewArray::from_slice_values(values).with_validity(valid).boxed(), Type::Text)
        }
    };
    match output.offsets {
        Some(offsets) => Column::from_lists(&offsets, values),
        None => values,
    }
}
