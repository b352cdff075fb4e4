//! Evaluates expressions on a frame, whose columns are read where they lie.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context, Result};
use cutflow_expr::{
    Array, Bitmap, Bits, Callable, Compiler, Error, Evaluated, Expr, Program, Results, Slice, Texts, Truth,
};
use polars_arrow::array::{BooleanArray, ListArray, PrimitiveArray, Utf8ViewArray, View};

use crate::{Column, Field, Frame, Mask, Passing, Schema, Type};

/// Expressions that are computed in one pass, with what they have in common computed once.
#[derive(Clone, Default)]
pub struct Computation<'a> {
    /// Names for the other expressions to use. Each may use those before it, and may hide a column. One that nothing
    /// needs is not compiled, so its columns may be absent.
    pub define: Vec<(&'a str, &'a Expr)>,
    pub cuts: Vec<&'a Expr>,
    pub values: Vec<&'a Expr>,
    /// The columns that random numbers follow from. With `None` they are refused.
    pub event: Option<&'a [String]>,
}

/// A computation for the columns of one schema.
struct Compiled {
    program: Program,
    /// For each value, the column that it only names. The others are the program's outputs after the cuts.
    stored: Vec<Option<String>>,
}

impl<'a> Computation<'a> {
    /// One that has the definitions, and no output yet.
    pub fn compiler(&self, schema: &'a Schema, callables: &[Callable]) -> Compiler<'a> {
        let mut compiler = schema.compiler().calling(callables).with_event(self.event);
        for (name, expr) in &self.define {
            compiler.declare(name, expr);
        }
        compiler
    }

    /// The columns that each definition gives: one or, for a record, one for each member.
    ///
    /// One that is faulty but serves only a branch that `where` rules out, such as a simulated weight in data, gives none.
    pub fn defined_fields(&self, schema: &Schema, callables: &[Callable]) -> Vec<Result<Vec<Field>, Error>> {
        let mut compiler = schema.compiler().calling(callables).with_event(self.event);
        let mut fields_of = |name: &str, expr: &Expr| {
            compiler.define(name, expr)?;
            let columns = compiler.flat_columns(name)?;
            columns.iter().map(|column| schema.field_of(&mut compiler, &Expr::column(column))).collect()
        };
        let mut all: Vec<Result<_, _>> = self.define.iter().map(|(name, expr)| fields_of(name, expr)).collect();
        for (index, (name, _)) in self.define.iter().enumerate().rev() {
            if all[index].is_ok() {
                continue;
            }
            // A definition that names a faulty one can be sound only by ruling it out.
            let is_user = |&later: &usize| self.define[later].1.columns().iter().any(|used| is_within(used, name));
            let users = Vec::from_iter((index + 1..all.len()).filter(is_user));
            if !users.is_empty() && users.iter().all(|&user| all[user].is_ok()) {
                all[index] = Ok(Vec::new());
            }
        }
        all
    }

    /// The columns that its cuts and values read. They come out the same from any frame that has these.
    pub fn reads(&self, schema: &Schema, callables: &[Callable]) -> Result<Vec<String>, Error> {
        let Compiled { program, stored } = self.compile(schema, callables)?;
        let mut columns = Vec::from_iter(program.inputs().map(str::to_owned));
        for column in stored.into_iter().flatten() {
            if !columns.contains(&column) {
                columns.push(column);
            }
        }
        Ok(columns)
    }

    fn compile(&self, schema: &Schema, callables: &[Callable]) -> Result<Compiled, Error> {
        let mut compiler = self.compiler(schema, callables);
        for cut in &self.cuts {
            compiler.cut(cut)?;
        }
        let mut stored = Vec::new();
        for expr in &self.values {
            let column = compiler.stored_column(expr)?;
            if column.is_none() {
                compiler.output(expr)?;
            }
            stored.push(column);
        }
        Ok(Compiled { program: compiler.finish(), stored })
    }
}

impl Schema {
    pub fn compiler(&self) -> Compiler<'_> {
        Compiler::of_table(self.names(), |name| self.expr_type(name))
    }

    /// What an expression gives, named as it reads. A bare column keeps its type and its unit.
    pub fn field_of(&self, compiler: &mut Compiler<'_>, expr: &Expr) -> Result<Field, Error> {
        let name = expr.as_column().map_or_else(|| expr.to_string(), str::to_owned);
        match compiler.stored_column(expr)?.and_then(|column| self.get(&column)) {
            Some(stored) => Ok(stored.renamed(name)),
            None => Ok(Field::new(name, compiler.output(expr)?.into())),
        }
    }

    /// Sets the columns that the definition `name` gives. A record hides the column and the members that had its name.
    pub fn define(&mut self, name: &str, fields: Vec<Field>) {
        if fields.iter().any(|field| field.name != name) {
            self.fields.retain(|field| !is_within(&field.name, name));
        }
        for field in fields {
            self.set(field);
        }
    }
}

pub struct Computed {
    /// For each cut, the rows that pass it and all before it.
    pub cuts: Vec<Passing>,
    /// With every row, passing or not. See [`Frame::evaluate`] for their types.
    pub values: Vec<Column>,
}

impl Frame {
    pub fn compute(&self, computation: &Computation<'_>) -> Result<Computed> {
        let compiled = computation.compile(self.schema(), self.callables())?;
        let mut stored = Vec::new();
        for name in &compiled.stored {
            stored.push(name.as_ref().map(|name| self.column(name)).transpose()?.cloned());
        }
        self.run(&compiled.program, |outputs| {
            let mut outputs = outputs.into_iter();
            let cuts = outputs.by_ref().take(computation.cuts.len()).map(passing).collect();
            let values = stored.into_iter().filter_map(|stored| stored.or_else(|| outputs.next().map(column)));
            Computed { cuts, values: values.collect() }
        })
    }

    /// A bare column keeps its type. Anything else is bool, i64, f64 or text, or a list of one of those.
    pub fn evaluate(&self, expr: &Expr) -> Result<Column> {
        if let Some(name) = expr.as_column().filter(|name| self.schema().has(name)) {
            return self.column(name).cloned();
        }
        Ok(self.compute(&Computation { values: vec![expr], ..Computation::default() })?.values.remove(0))
    }

    /// An expression's values as f64, with NaN for null.
    pub fn evaluate_floats(&self, expr: &Expr) -> Result<Cow<'_, [f64]>> {
        if let Some(name) = expr.as_column().filter(|name| self.schema().has(name)) {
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
        add_output: impl FnOnce(&mut Compiler<'_>) -> Result<(), Error>,
        finish: impl FnOnce(Evaluated<'_>) -> T,
    ) -> Result<T> {
        let mut compiler = self.schema().compiler().calling(self.callables());
        add_output(&mut compiler)?;
        self.run(&compiler.finish(), |mut outputs| finish(outputs.remove(0)))
    }

    /// The outputs borrow their texts, so `finish` is given them.
    fn run<T>(&self, program: &Program, finish: impl FnOnce(Vec<Evaluated<'_>>) -> T) -> Result<T> {
        let columns =
            program.inputs().map(|name| self.column(name).map(LentColumn::new)).collect::<Result<Vec<_>>>()?;
        let arrays: Option<Vec<Array<'_>>> = columns.iter().map(LentColumn::array).collect();
        Ok(finish(program.run(self.rows(), &arrays.context("internal error: a column is not of its type")?)?))
    }
}

/// Whether `name` is `outer` or one of its members.
fn is_within(name: &str, outer: &str) -> bool {
    name.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Holds what an [`Array`] borrows.
struct LentColumn {
    /// For a list column, its innermost items.
    values: Column,
    /// Each level of lists, outermost first.
    lists: Vec<Column>,
    texts: Option<ViewedTexts>,
}

impl LentColumn {
    fn new(column: &Column) -> Self {
        // A null list counts as empty, whatever lies under it.
        if column.null_count() > 0
            && let Some(lists) = column.lists()
        {
            return Self::new(&Column::from_lists(&lists.offsets, lists.values));
        }
        let Some(items) = column.all_items() else {
            return Self { texts: column.array().cloned().map(ViewedTexts), values: column.clone(), lists: Vec::new() };
        };
        let mut lent = Self::new(&items);
        lent.lists.insert(0, column.clone());
        lent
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
        let offsets = self.lists.iter().map(|lists| Some(lists.array::<ListArray<i64>>()?.offsets().as_slice()));
        Some(Array { values, valid: column.validity().map(bits), offsets: offsets.collect::<Option<_>>()? })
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
    output.offsets.iter().rev().fold(values, |items, offsets| Column::from_lists(offsets, items))
}
