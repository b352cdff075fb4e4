//! Records: values with named members.
//!
//! A record is no instruction. It only says how to compile each of its members, and that is done when the member is
//! asked for. `Jet[Jet.pt > 30].eta` thus becomes the instructions of `Jet_eta[Jet_pt > 30]`, and reads no other column.

use std::collections::{HashMap, HashSet};

use super::concat::Concatenation;
use super::names::{SEPARATORS, member_name};
use super::picks::Pick;
use super::vectors::{self, POLAR};
use super::{Compiled, Compiler, Term};
use crate::program::{Arithmetic, Domain, Value};
use crate::{Error, Expr, unknown_name};

const MAX_FLAT_COLUMNS: usize = 2000;

/// The members of a combination.
pub const SLOTS: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

/// A position in [`Records::shapes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Record(pub(super) usize);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Shape {
    /// The columns, and the first `scope` definitions, whose names start with `prefix`.
    Stored {
        prefix: String,
        scope: usize,
    },
    /// These members, of which the first of a name counts, and the others of `base`.
    Built {
        base: Option<Record>,
        members: Vec<(String, Member)>,
    },
    Picked {
        of: Record,
        pick: Pick,
    },
    /// Has these as the members in [`SLOTS`], and is their sum.
    Combination(Vec<Record>),
    /// The sum or the difference of two four-vectors.
    Sum(Arithmetic, [Record; 2]),
    /// The sum of the four-vectors in each list.
    Total(Record),
    Concatenated(Concatenation, Vec<Record>),
    /// The first where a condition holds, and the second where it fails.
    Chosen(Value, [Record; 2]),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Member {
    /// The definition at this position.
    Defined(usize),
    Computed(Value),
}

#[derive(Clone, Default)]
pub struct Records {
    shapes: Vec<Shape>,
    known: HashMap<Shape, Record>,
    members: HashMap<(Record, String), Option<Compiled>>,
    /// How many [`Compiler::anchor_records`] has seen.
    anchored: usize,
}

type Found = Result<Option<Compiled>, Error>;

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

    pub(super) fn record(&mut self, shape: Shape) -> Record {
        let Records { shapes, known, .. } = &mut self.records;
        *known.entry(shape).or_insert_with_key(|shape| {
            shapes.push(shape.clone());
            Record(shapes.len() - 1)
        })
    }

    pub(super) fn shape(&self, record: Record) -> Shape {
        self.records.shapes[record.0].clone()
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

    /// A member, or a member's member such as `a.pt`.
    fn member_at(&mut self, record: Record, path: &str) -> Found {
        if let Some(member) = self.member(record, path)? {
            return Ok(Some(member));
        }
        let Some((first, rest)) = path.split_once('.') else { return Ok(None) };
        match self.member(record, first)? {
            Some(Compiled::Record(inner)) => self.member_at(inner, rest),
            _ => Ok(None),
        }
    }

    /// A member that the record has, or a coordinate that follows from those.
    pub(super) fn member(&mut self, record: Record, name: &str) -> Found {
        match self.own_member(record, name)? {
            Some(member) => Ok(Some(member)),
            None => self.coordinate(record, name),
        }
    }

    pub(super) fn own_member(&mut self, record: Record, name: &str) -> Found {
        let key = (record, name.to_owned());
        if let Some(known) = self.records.members.get(&key) {
            return Ok(known.clone());
        }
        let member = super::with_stack(|| self.compile_member(record, name))?;
        self.records.members.insert(key, member.clone());
        Ok(member)
    }

    fn compile_member(&mut self, record: Record, name: &str) -> Found {
        match self.shape(record) {
            Shape::Stored { prefix, scope } => self.within(scope, |compiler| compiler.stored_member(&prefix, name)),
            Shape::Built { base, members } => self.built_member(base, &members, name),
            Shape::Picked { of, pick } => self.picked_member(of, pick, name),
            Shape::Combination(parts) => match SLOTS.iter().zip(&parts).find(|(slot, _)| **slot == name) {
                Some((_, &part)) => Ok(Some(Compiled::Record(part))),
                None => self.summed_member(Arithmetic::Add, &parts, name),
            },
            Shape::Sum(arithmetic, parts) => self.summed_member(arithmetic, &parts, name),
            Shape::Total(of) => self.total_member(of, name),
            Shape::Concatenated(layout, _) if name == "source" => Ok(Some(self.source_of_each(&layout).into())),
            Shape::Concatenated(layout, parts) => Ok(match self.common_member(&parts, name)? {
                Common::None => None,
                Common::Records(members) => Some(self.record(Shape::Concatenated(layout, members)).into()),
                Common::Values(members) => self.concatenated(&layout, &members).map(Compiled::from),
            }),
            Shape::Chosen(condition, parts) => Ok(match self.common_member(&parts, name)? {
                Common::None => None,
                Common::Records(members) => {
                    Some(self.record(Shape::Chosen(condition, [members[0], members[1]])).into())
                }
                Common::Values(members) => Some(self.choose(condition, members[0], members[1]).into()),
            }),
        }
    }

    fn built_member(&mut self, base: Option<Record>, members: &[(String, Member)], name: &str) -> Found {
        match members.iter().find(|(own, _)| own == name) {
            Some(&(_, Member::Defined(index))) => {
                return self.within(index, |compiler| compiler.defined(index)).map(Some);
            }
            Some(&(_, Member::Computed(value))) => return Ok(Some(value.into())),
            None => {}
        }
        let Some(base) = base else { return Ok(None) };
        if !vectors::is_derived(name) || !members.iter().any(|(own, _)| vectors::is_given_by(own)) {
            return self.own_member(base, name);
        }
        // A new `pt` must move `px`, so only the coordinates that are the base's columns are taken from it.
        if self.member_names(base)?.iter().any(|own| own == name) { self.member(base, name) } else { Ok(None) }
    }

    fn picked_member(&mut self, of: Record, pick: Pick, name: &str) -> Found {
        // Coordinates are computed where the objects are fewest: before they are combined, and after they are cut.
        let member = if pick.repeats() { self.member(of, name)? } else { self.own_member(of, name)? };
        let term = match member {
            None => return Ok(None),
            Some(Compiled::Record(inner)) => {
                let pick = Pick::Located(self.locate_in_record(of, pick)?);
                return Ok(Some(self.picked_record(inner, pick).into()));
            }
            Some(Compiled::Column(column)) => self.load(&column)?,
            Some(Compiled::Term(term)) => term,
        };
        let located = match (self.offsets(term.value), pick) {
            (Some(offsets), _) => self.resolve(pick, self.offsets_at(offsets, 1)),
            // One object that is combined with others counts as a list of one.
            (None, Pick::Located(located)) if located.repeats => located,
            (None, _) => {
                let offsets = self.record_offsets(of)?;
                self.resolve(pick, offsets)
            }
        };
        Ok(Some(Compiled::Term(self.picked_term(&term, located))))
    }

    /// A member's value, unless there is none or it is a record.
    pub(super) fn member_value(&mut self, member: Option<Compiled>) -> Result<Option<Value>, Error> {
        Ok(match member {
            Some(Compiled::Column(column)) => Some(self.load(&column)?.value),
            Some(Compiled::Term(Term { value, .. })) => Some(value),
            Some(Compiled::Record(_)) | None => None,
        })
    }

    /// The members of one name, if all these have one and they are of a kind.
    fn common_member(&mut self, parts: &[Record], name: &str) -> Result<Common, Error> {
        let mut records = Vec::new();
        let mut values = Vec::new();
        for &part in parts {
            match self.member(part, name)? {
                None => return Ok(Common::None),
                Some(Compiled::Record(record)) => records.push(record),
                member => values.extend(self.member_value(member)?),
            }
        }
        if values.is_empty() {
            return Ok(Common::Records(records));
        }
        if !records.is_empty() {
            return Ok(Common::None);
        }
        Ok(self.in_one_type(&values).map_or(Common::None, Common::Values))
    }

    /// The paths of the members that are worth a column. Some may turn out not to exist.
    fn member_names(&mut self, record: Record) -> Result<Vec<String>, Error> {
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
        let mut seen = HashSet::new();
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
                    Some(column_type) => matches!(column_type, crate::ExprType::List(_)),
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
        let refusal = Error::NoMembers(self.source.clone());
        self.member_value(first)?.ok_or(refusal)
    }

    /// Reads a member of each record that was only named, as `Jet` is in `len(Jet[good])`. Else the name would mean
    /// nothing in a table of the program's inputs.
    pub(super) fn anchor_records(&mut self) -> Result<(), Error> {
        while let Some(shape) = self.records.shapes.get(self.records.anchored) {
            let record = Record(self.records.anchored);
            if let Shape::Stored { prefix, scope } = shape {
                let is_member = |name: &str| member_name(name, prefix, &SEPARATORS).is_some();
                if !self.program.inputs().any(is_member) && self.defined_members(prefix, *scope, &SEPARATORS).is_empty()
                {
                    match self.typical_member(record) {
                        // Files of two versions may share no member of `Muon_mva`, which is then only listed.
                        Ok(_) | Err(Error::NoMembers(_)) => {}
                        Err(error) => return Err(error),
                    }
                }
            }
            self.records.anchored += 1;
        }
        Ok(())
    }
}

enum Common {
    None,
    Records(Vec<Record>),
    Values(Vec<Value>),
}
