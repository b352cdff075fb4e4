//! What a name stands for: a definition, a column, the record of the columns that start with it, or a member of one.
//!
//! Nothing is compiled or loaded before an output needs it, and each choice between columns takes the first that exists
//! in a fixed order. So a table that is cut down to a program's inputs compiles to the same program.

use super::records::{Member, Record, Shape};
use super::{AnyArgument, Compiled, Compiler, Term, position_in};
use crate::program::{Domain, Operation};
use crate::{Error, Expr, ExprType, ValueType};

/// What may stand between a record's name and a member's in the name of a column. The first wins.
pub(super) const SEPARATORS: [char; 2] = ['.', '_'];

#[derive(Clone)]
pub struct Definition {
    name: String,
    expr: Expr,
    compiled: Option<Compiled>,
}

/// What follows `prefix` and one of the separators in `name`.
pub(super) fn member_name<'n>(name: &'n str, prefix: &str, separators: &[char]) -> Option<&'n str> {
    name.strip_prefix(prefix)?.strip_prefix(separators).filter(|member| !member.is_empty())
}

impl Compiler<'_> {
    /// From here on, `name` stands for `expr`, which is compiled only if something needs it.
    pub fn declare(&mut self, name: &str, expr: &Expr) {
        self.definitions.push(Definition { name: name.to_owned(), expr: expr.clone(), compiled: None });
        self.scope = self.definitions.len();
    }

    /// As [`Self::declare`], but a mistake in `expr` is found at once.
    pub fn define(&mut self, name: &str, expr: &Expr) -> Result<(), Error> {
        let compiled = self.compile(expr);
        self.declare(name, expr);
        self.definitions[self.scope - 1].compiled = Some(compiled?);
        Ok(())
    }

    /// The column that `expr` only names, directly or through definitions and records. It needs no output.
    pub fn stored_column(&mut self, expr: &Expr) -> Result<Option<String>, Error> {
        if expr.as_column().is_none() {
            return Ok(None);
        }
        Ok(if let Compiled::Column(column) = self.compile(expr)? { Some(column) } else { None })
    }

    pub(super) fn name(&mut self, name: &str) -> Result<Compiled, Error> {
        for index in (0..self.scope).rev() {
            let defined = &self.definitions[index].name;
            if defined == name {
                return self.defined(index);
            }
            let Some(path) = member_name(name, defined, &['.']) else { continue };
            let owner = Expr::column(defined);
            match self.defined(index)? {
                Compiled::Record(record) => return self.required_member(record, &owner, path),
                // It had to exist to tell that it is no record.
                Compiled::Column(column) => drop(self.load(&column)),
                Compiled::Term(_) => {}
            }
        }
        if let Some(column) = self.column(name) {
            return Ok(column);
        }
        for (dot, _) in name.rmatch_indices('.') {
            if let Some(record) = self.stored_record(&name[..dot]) {
                return self.required_member(record, &Expr::column(&name[..dot]), &name[dot + 1..]);
            }
        }
        self.stored_record(name).map(Compiled::Record).ok_or_else(|| Error::UnknownColumn(name.to_owned()))
    }

    /// One that cannot be read gives way to the record of its parts.
    fn column(&self, name: &str) -> Option<Compiled> {
        let exists = (self.column_type)(name).is_some() || (self.columns.contains(&name) && !self.has_members(name));
        exists.then(|| Compiled::Column(name.to_owned()))
    }

    fn visible_names(&self) -> impl Iterator<Item = &str> {
        let defined = self.definitions[..self.scope].iter().map(|definition| definition.name.as_str());
        self.columns.iter().copied().chain(defined)
    }

    pub(super) fn has_members(&self, prefix: &str) -> bool {
        self.visible_names().any(|name| member_name(name, prefix, &SEPARATORS).is_some())
    }

    fn stored_record(&mut self, prefix: &str) -> Option<Record> {
        self.has_members(prefix).then(|| self.record(Shape::Stored { prefix: prefix.to_owned(), scope: self.scope }))
    }

    /// For a place where a number would make no sense. A split branch, as in Delphes and EDM4hep, has a column `Jet`
    /// that counts the objects whose members are `Jet.PT` and so on.
    pub(super) fn prefer_collection(&mut self, argument: &mut AnyArgument<'_>) {
        if let Compiled::Column(name) = &argument.compiled
            && argument.expr.as_column() == Some(name)
            && (self.column_type)(name) == Some(ValueType::Int.into())
            && self.columns.iter().any(|column| member_name(column, name, &['.']).is_some())
            && let Some(record) = self.stored_record(name)
        {
            argument.compiled = record.into();
        }
    }

    /// Does `work` with only the first `scope` definitions in sight.
    pub(super) fn within<T>(&mut self, scope: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, scope);
        let result = work(self);
        self.scope = outer;
        result
    }

    /// For a record, with the members that later definitions give it.
    pub(super) fn defined(&mut self, index: usize) -> Result<Compiled, Error> {
        let Definition { name, expr, compiled } = self.definitions[index].clone();
        let compiled = match compiled {
            Some(compiled) => compiled,
            None => self.within(index, |compiler| compiler.compile(&expr)).map_err(Error::in_definition)?,
        };
        self.definitions[index].compiled = Some(compiled.clone());
        let Compiled::Record(base) = compiled else { return Ok(compiled) };
        let mut members = Vec::new();
        for later in (index + 1..self.scope).rev() {
            if let Some(member) = member_name(&self.definitions[later].name, &name, &['.']) {
                members.push((member.to_owned(), Member::Defined(later)));
            }
        }
        if members.is_empty() {
            return Ok(compiled);
        }
        Ok(Compiled::Record(self.record(Shape::Built { base: Some(base), members })))
    }

    /// The definition or column `prefix.member` or `prefix_member`, or else the record of that name.
    pub(super) fn stored_member(&mut self, prefix: &str, member: &str) -> Result<Option<Compiled>, Error> {
        let names = SEPARATORS.map(|separator| format!("{prefix}{separator}{member}"));
        for name in &names {
            if let Some(index) = self.definitions[..self.scope].iter().rposition(|defined| defined.name == *name) {
                return self.defined(index).map(Some);
            }
            if let Some(column) = self.column(name) {
                return Ok(Some(column));
            }
        }
        Ok(names.iter().find_map(|name| self.stored_record(name)).map(Compiled::Record))
    }

    pub(super) fn stored_member_names(&self, prefix: &str) -> Vec<String> {
        let members = self.visible_names().filter_map(|name| member_name(name, prefix, &SEPARATORS));
        members.map(str::to_owned).collect()
    }

    /// The members that the first `scope` definitions give to the record `prefix`.
    pub(super) fn defined_members(&self, prefix: &str, scope: usize, separators: &[char]) -> Vec<String> {
        let members =
            self.definitions[..scope].iter().filter_map(|defined| member_name(&defined.name, prefix, separators));
        members.map(str::to_owned).collect()
    }

    pub(super) fn load(&mut self, column: &str) -> Result<Term, Error> {
        let mut column_type = (self.column_type)(column).ok_or_else(|| Error::UnknownColumn(column.to_owned()))?;
        let input = position_in(&mut self.program.inputs, column);
        let outer = std::mem::replace(&mut self.source, Expr::column(column));
        let mut domain = Domain::Rows;
        let value_type = loop {
            match column_type {
                ExprType::Value(value_type) => break value_type,
                ExprType::List(item) => {
                    let operation = Operation::LoadOffsets { input, level: self.depth(domain) };
                    domain = Domain::Items(self.emit(operation, &[], ValueType::Int, domain));
                    column_type = *item;
                }
            }
        };
        let value = self.emit(Operation::Load(input), &[], value_type, domain);
        self.source = outer;
        Ok(value.into())
    }
}
