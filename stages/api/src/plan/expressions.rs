//! Checks expressions against an input's columns, and notes which columns they read.

use cutflow_expr::{Compiler, Error, Expr};
use cutflow_table::{Field, Schema, Type};

use super::Plan;

impl Plan<'_> {
    /// Declares that tasks evaluate `expr` on an input. Gives the result's field, named as the expression reads.
    pub fn expression(&mut self, input: &str, expr: &Expr, at: &str) -> Option<Field> {
        self.expression_in(input, self.schema(input), expr, at)
    }

    /// As [`Self::expression`], for one that must give numbers or booleans.
    pub fn number(&mut self, input: &str, expr: &Expr, at: &str) -> Option<Field> {
        let field = self.expression(input, expr, at)?;
        let advice = if field.ty.is_list() { ". Pick an item, as in `x[0]`, or use `explode` in `read`" } else { "" };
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
        let mistakes = self.mistakes.len();
        self.note_calls(expr, at);
        for column in expr.columns() {
            match visible.get(column) {
                None => self.unknown_column(input, column, visible, at),
                Some(field) if field.ty.item_type().is_none() && expr.as_column().is_none() => {
                    self.mistake(at, format_args!("column `{column}` is {}, which an expression cannot use", field.ty));
                }
                Some(_) if self.schema(input).has(column) => drop(self.read(input, column, at)),
                Some(_) => {}
            }
        }
        if visible.has("pi") && expr.uses_pi() {
            self.mistake(
                at,
                "`pi` is both a column and a constant: write the column in backticks, and the constant as acos(-1)",
            );
        }
        match expr.as_column() {
            _ if self.mistakes.len() > mistakes => None,
            Some(column) => visible.get(column).cloned(),
            None => {
                let types = |name: &str| visible.expr_type(name);
                let ty = self.checked(Compiler::new(&types).calling(&self.callables()).output(expr), at)?.into();
                Some(Field::new(expr.to_string(), ty))
            }
        }
    }

    pub fn condition_in(&mut self, input: &str, visible: &Schema, expr: &Expr, at: &str) {
        match self.expression_in(input, visible, expr, at) {
            Some(field) if field.ty.item_type().is_none() => {
                self.mistake(at, format_args!("`{expr}` is {}, not a condition", field.ty))
            }
            Some(_) => drop(
                self.checked(Compiler::new(&|name| visible.expr_type(name)).calling(&self.callables()).cut(expr), at),
            ),
            None => {}
        }
    }

    fn checked<T>(&mut self, result: Result<T, Error>, at: &str) -> Option<T> {
        result.map_err(|error| self.mistake(at, error)).ok()
    }
}
