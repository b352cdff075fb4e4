//! The names of a record's members: the columns that a definition gives, and the advice on a wrong one.

use foldhash::HashSet;

use super::records::{Record, SLOTS, Shape};
use super::vectors::{self, POLAR};
use super::{Compiled, Compiler};
use crate::program::Arithmetic;
use crate::{Error, Expr, unknown_name};

const MAX_FLAT_COLUMNS: usize = 2000;

impl Compiler<'_> {
    /// The columns that hold what `name` stands for: itself or, for a record, one for each member.
    pub fn flat_columns(&mut self, name: &str) -> Result<Vec<String>, Error> {
        let Compiled::Record(record) = self.compile(&Expr::column(name))? else { return Ok(vec![name.to_owned()]) };
        let mut columns = Vec::new();
        for path in self.member_names(record)? {
            match self.member_at(record, &path) {
                Ok(Some(Compiled::Column(column))) if (self.column_type)(&column).is_none() => {}
                Ok(Some(Compiled::Column(_) | Compiled::Term(_))) => columns.push(format!("{name}.{path}")),
                // A member that cannot be read is left out.
                Ok(_) | Err(Error::UnknownColumn(_) | Error::NoMembers(_)) => {}
                Err(error) => return Err(error),
            }
        }
        if columns.is_empty() {
            return Err(Error::Type(format!("`{name}` would have no members. {}", vectors::NEEDS)));
        }
        Ok(columns)
    }

    /// `owner` is the record's source.
    pub(super) fn required_member(&mut self, record: Record, owner: &Expr, path: &str) -> Result<Compiled, Error> {
        if let Some(member) = self.member_at(record, path)? {
            return Ok(member);
        }
        let wanted = owner.member(path).to_string();
        if vectors::is_derived(path.rsplit('.').next().unwrap_or(path)) {
            return Err(Error::Type(format!(
                "there is no column `{wanted}`, and it cannot be computed. {}",
                vectors::NEEDS
            )));
        }
        let names = self.member_names(record)?;
        let others = names.iter().filter(|name| *name != path).map(|name| owner.member(name).to_string());
        Err(Error::Type(unknown_name("column", &wanted, others)))
    }

    /// The refusal of a record where a value is wanted.
    pub(super) fn not_a_value(&mut self, record: Record, expr: &Expr) -> Error {
        let names = self.member_names(record).unwrap_or_default();
        let example = names.iter().find(|name| *name == "pt").or(names.first()).map_or("pt", String::as_str);
        Error::Type(format!(
            "`{expr}` is a record, where a value is wanted. Pick a member, as in `{}`",
            expr.member(example)
        ))
    }

    /// The paths of the members that are worth a column. Some may turn out not to exist.
    pub(super) fn member_names(&mut self, record: Record) -> Result<Vec<String>, Error> {
        let owned = |names: &[&str]| Vec::from_iter(names.iter().map(|&name| name.to_owned()));
        let summed = || [owned(&POLAR), owned(&["charge"])].concat();
        let mut names = match self.shape(record) {
            Shape::Stored { prefix, scope } => {
                let mut names = self.within(scope, |compiler| compiler.stored_member_names(&prefix));
                for defined in self.defined_members(&prefix, scope, &['.']) {
                    names.extend(self.inner_names(record, &defined)?);
                }
                names
            }
            Shape::Built { base, members } => {
                let mut names = base.map(|base| self.member_names(base)).transpose()?.unwrap_or_default();
                for (name, _) in members.iter().rev() {
                    names.push(name.clone());
                    names.extend(self.inner_names(record, name)?);
                }
                names
            }
            Shape::Picked { of, .. } => super::with_stack(|| self.member_names(of))?,
            Shape::Combination(parts) => {
                let mut names = summed();
                for slot in &SLOTS[..parts.len()] {
                    names.extend(self.inner_names(record, slot)?);
                }
                names
            }
            // Its energy may be negative.
            Shape::Sum(Arithmetic::Subtract, _) => [summed(), owned(&["energy"])].concat(),
            Shape::Sum(..) | Shape::Total(_) => summed(),
            Shape::Concatenated(_, parts) => [owned(&POLAR), self.member_names(parts[0])?, owned(&["source"])].concat(),
            Shape::Chosen(_, [yes, _]) => [owned(&POLAR), self.member_names(yes)?].concat(),
        };
        let mut seen = HashSet::default();
        names.retain(|name| seen.insert(name.clone()));
        if names.len() > MAX_FLAT_COLUMNS {
            return Err(Error::Type(format!(
                "a record has more members than the limit of {MAX_FLAT_COLUMNS}, with those of its members. Combine \
                 collections that have fewer, such as those that `p4` makes"
            )));
        }
        Ok(names)
    }

    /// The paths through a member that is a record.
    fn inner_names(&mut self, record: Record, name: &str) -> Result<Vec<String>, Error> {
        let Some(Compiled::Record(inner)) = self.own_member(record, name)? else { return Ok(Vec::new()) };
        Ok(self.member_names(inner)?.iter().map(|path| format!("{name}.{path}")).collect())
    }
}
