//! How many objects a record has in each row, found by reading as few of its members as can be.

use super::names::{SEPARATORS, member_name};
use super::records::{Record, Shape};
use super::{Compiled, Compiler};
use crate::program::{Domain, Value};
use crate::{Error, Expr, ExprType};

impl Compiler<'_> {
    /// What the record has one of in each row: `Rows`, or the items of a list.
    pub(super) fn record_domain(&mut self, record: Record) -> Result<Domain, Error> {
        let parts = match self.shape(record) {
            Shape::Stored { .. } => {
                let member = self.typical_member(record)?;
                let offsets = self.offsets(member).map(|offsets| self.offsets_at(offsets, 1));
                return Ok(offsets.map_or(Domain::Rows, Domain::Items));
            }
            Shape::Built { base: None, .. } => {
                let member = self.typical_member(record)?;
                return Ok(self.domain(member));
            }
            Shape::Picked { of, pick } => {
                let located = self.locate_in_record(of, pick)?;
                // Picking one list of several gives its items.
                let is_from_outer_list = self.depth(self.domain(located.from)) + 1 < self.known_depth(of)?;
                let member = if is_from_outer_list { self.typical_member(record)? } else { located.positions };
                return Ok(self.domain(member));
            }
            Shape::Total(of) => {
                let Domain::Items(offsets) = self.record_domain(of)? else { unreachable!("it is a sum of a list") };
                return Ok(self.domain(offsets));
            }
            Shape::Concatenated(layout, _) => return Ok(self.domain(layout.positions)),
            Shape::Built { base: Some(base), .. } => vec![base],
            Shape::Combination(parts) => parts,
            Shape::Sum(_, parts) | Shape::Chosen(_, parts) => parts.to_vec(),
        };
        let mut domain = match self.shape(record) {
            Shape::Chosen(condition, _) => self.domain(condition),
            _ => Domain::Rows,
        };
        for part in parts {
            let own = self.record_domain(part)?;
            domain = self.joint(domain, own);
        }
        Ok(domain)
    }

    /// How deep its lists lie, without reading a column to tell.
    fn known_depth(&mut self, record: Record) -> Result<usize, Error> {
        if matches!(self.shape(record), Shape::Stored { .. }) {
            return Ok(1);
        }
        let domain = self.record_domain(record)?;
        Ok(self.depth(domain))
    }

    /// The member that tells how many objects there are: the momentum, or else the first list by name.
    pub(super) fn typical_member(&mut self, record: Record) -> Result<Value, Error> {
        for coordinate in ["pt", "px"] {
            let member = self.spelt_member(record, coordinate)?;
            if let Some(value) = self.member_value(member)? {
                return Ok(value);
            }
        }
        let mut names = self.member_names(record)?;
        names.sort();
        let mut first = None;
        for name in names {
            let member = self.member_at(record, &name)?;
            let is_list = match &member {
                Some(Compiled::Term(term)) => self.offsets(term.value).is_some(),
                Some(Compiled::Column(column)) => match (self.column_type)(column) {
                    Some(column_type) => matches!(column_type, ExprType::List(_)),
                    None => continue,
                },
                Some(Compiled::Record(_)) | None => continue,
            };
            if is_list || first.is_none() {
                first = member;
            }
            if is_list {
                break;
            }
        }
        let refusal = Error::NoMembers(match self.shape(record) {
            Shape::Stored { prefix, .. } => Expr::column(&prefix),
            _ => self.source.clone(),
        });
        self.member_value(first)?.ok_or(refusal)
    }

    /// Reads a member of each record that was only named, as `Jet` is in `len(Jet[good])`. Else the name would mean
    /// nothing in a table of the program's inputs.
    pub(super) fn anchor_records(&mut self) {
        while let Some(shape) = self.records.shapes.get(self.records.anchored) {
            let record = Record(self.records.anchored);
            if let Shape::Stored { prefix, scope } = shape {
                let is_member = |name: &str| member_name(name, prefix, &SEPARATORS).is_some();
                if !self.program.inputs().any(is_member) && self.defined_members(prefix, *scope, &SEPARATORS).is_empty()
                {
                    // Files of two versions may share no member of `Muon_mva`, which was then only listed.
                    _ = self.typical_member(record);
                }
            }
            self.records.anchored += 1;
        }
    }
}
