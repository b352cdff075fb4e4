//! Checks expressions against an input's columns, and notes which columns they read.

use cutflow_expr::{Error, Expr};
use cutflow_table::{Computation, Field, Schema, Type};

use super::Plan;

impl Plan<'_> {
    /// Declares that tasks evaluate `expr` on an input. Gives the result's field, named as the expression reads.
    pub fn expression(&mut self, input: &str, expr: &Expr, at: &str) -> Option<Field> {
        self.expression_in(input, self.schema(input), expr, at)
    }

    /// As [`Self::expression`], for one that must give numbers or booleans.
    pub fn number(&mut self, input: &str, expr: &Expr, at: &str) -> Option<Field> {
        let field = self.expression(input, expr, at)?;
        let advice = if field.ty.is_list() { ". Pick an item, as in `x[0]`, or use `explode`" } else { "" };
        let usable = field.ty.is_number() || field.ty == Type::Bool;
        self.require(usable, at, format_args!("`{expr}` is {}, where a number is wanted{advice}", field.ty));
        usable.then_some(field)
    }

    /// As [`Self::expression`], for one that must be a condition.
    pub fn condition(&mut self, input: &str, expr: &Expr, at: &str) {
        self.condition_in(input, self.schema(input), expr, at);
    }

    /// As [`Self::expression`], where `visible` may also hold columns that the stage computes. Those that `input` has
    /// are read: give "" if none are.
    pub fn expression_in(&mut self, input: &str, visible: &Schema, expr: &Expr, at: &str) -> Option<Field> {
        self.expression_after(input, visible, &Computation::default(), expr, at)
    }

    pub fn condition_in(&mut self, input: &str, visible: &Schema, expr: &Expr, at: &str) {
        self.condition_after(input, visible, &Computation::default(), expr, at);
    }

    /// Checks the definitions of a computation on `schema`, and gives the columns of each. It declares no reading.
    ///
    /// `places` has the setting to blame for each.
    pub fn definitions(
        &mut self,
        input: &str,
        schema: &Schema,
        computation: &Computation<'_>,
        places: &[String],
    ) -> Vec<Vec<Field>> {
        let checked = computation.defined_fields(schema, &self.callables());
        let mut all = Vec::new();
        for (index, (&(name, expr), fields)) in computation.define.iter().zip(checked).enumerate() {
            let at = &places[index];
            self.check_names(input, schema, &computation.define[..index], expr, at);
            // A faulty definition still makes its column, so that one mistake is reported once.
            all.push(fields.unwrap_or_else(|error| {
                let before = Computation { define: computation.define[..index].to_vec(), ..computation.clone() };
                self.report(input, schema, &before, expr, error, at);
                vec![Field::new(name, Type::I64)]
            }));
        }
        all
    }

    /// As [`Self::expression_in`], for one that may use the definitions of a computation on `schema`.
    pub fn expression_after(
        &mut self,
        input: &str,
        schema: &Schema,
        computation: &Computation<'_>,
        expr: &Expr,
        at: &str,
    ) -> Option<Field> {
        let mistakes = self.mistakes.len();
        self.check_names(input, schema, &computation.define, expr, at);
        let mut compiler = computation.compiler(schema, &self.callables());
        let checked = schema.field_of(&mut compiler, expr);
        let field = checked.map_err(|error| self.report(input, schema, computation, expr, error, at)).ok()?;
        let stored = compiler.stored_column(expr).ok().flatten();
        for column in compiler.finish().inputs().chain(stored.as_deref()) {
            if self.schema(input).has(column) {
                self.read(input, column, at);
            }
        }
        (self.mistakes.len() == mistakes).then_some(field)
    }

    pub fn condition_after(
        &mut self,
        input: &str,
        schema: &Schema,
        computation: &Computation<'_>,
        expr: &Expr,
        at: &str,
    ) {
        let Some(field) = self.expression_after(input, schema, computation, expr, at) else { return };
        if field.ty.expr_type().is_none() {
            self.mistake(at, format_args!("`{expr}` is {}, not a condition", field.ty));
        } else if let Err(error) = computation.compiler(schema, &self.callables()).cut(expr) {
            self.mistake(at, error);
        }
    }

    /// What goes by an expression's text alone.
    fn check_names(&mut self, input: &str, schema: &Schema, definitions: &[(&str, &Expr)], expr: &Expr, at: &str) {
        self.note_calls(input, expr, at);
        if expr.uses_pi() && (schema.has("pi") || definitions.iter().any(|(name, _)| *name == "pi")) {
            self.mistake(
                at,
                "`pi` is both a column and a constant: write the column in backticks, and the constant as acos(-1)",
            );
        }
    }

    fn report(
        &mut self,
        input: &str,
        schema: &Schema,
        computation: &Computation<'_>,
        expr: &Expr,
        error: Error,
        at: &str,
    ) {
        let first = match error {
            // It has been reported where it is.
            Error::InDefinition(_) if !self.mistakes.is_empty() => return,
            Error::UnknownColumn(column) => column,
            other => return self.mistake(at, other),
        };
        if let Some(field) = schema.get(&first) {
            return self.mistake(at, format_args!("column `{first}` is {}, which an expression cannot use", field.ty));
        }
        let mut visible = schema.clone();
        visible.fields.extend(computation.define.iter().map(|(name, _)| Field::new(*name, Type::I64)));
        self.unknown_column(input, &first, &visible, at);
        // The compiler stops at the first, but all are to be found at once.
        let mut compiler = computation.compiler(schema, &[]);
        for name in expr.columns().into_iter().skip_while(|name| *name != first).skip(1) {
            if let Err(Error::UnknownColumn(_)) = compiler.stored_column(&Expr::column(name)) {
                self.unknown_column(input, name, &visible, at);
            }
        }
    }
}
