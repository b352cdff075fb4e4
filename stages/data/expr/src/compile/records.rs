//! Records: values with named members.
//!
//! A record is no instruction. It only says how to compile each of its members, and that is done when the member is
//! asked for. `Jet[Jet.pt > 30].eta` thus becomes the instructions of `Jet_eta[Jet_pt > 30]`, and reads no other column.

use foldhash::HashMap;

use super::concat::Concatenation;
use super::picks::Pick;
use super::{Compiled, Compiler, Term, vectors};
use crate::Error;
use crate::program::{Arithmetic, Value};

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
    pub(super) shapes: Vec<Shape>,
    known: HashMap<Shape, Record>,
    members: HashMap<(Record, String), Option<Compiled>>,
    /// How many [`Compiler::anchor_records`] has seen.
    pub(super) anchored: usize,
}

type Found = Result<Option<Compiled>, Error>;

impl Compiler<'_> {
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

    /// A member, or a member's member such as `a.pt`.
    pub(super) fn member_at(&mut self, record: Record, path: &str) -> Found {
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
                None if name == "mass" => self.gathered_mass(&parts),
                None => self.summed_member(Arithmetic::Add, &parts, name),
            },
            Shape::Sum(arithmetic, parts) => self.summed_member(arithmetic, &parts, name),
            Shape::Total(of) => self.total_member(of, name),
            Shape::Concatenated(layout, _) if name == "source" => Ok(Some(self.source_of_each(&layout).into())),
            Shape::Concatenated(layout, parts) => Ok(match self.common_member(&parts, name)? {
                CommonMember::None => None,
                CommonMember::Records(members) => Some(self.record(Shape::Concatenated(layout, members)).into()),
                CommonMember::Values(members) => self.concatenated(&layout, &members).map(Compiled::from),
            }),
            Shape::Chosen(condition, parts) => Ok(match self.common_member(&parts, name)? {
                CommonMember::None => None,
                CommonMember::Records(members) => {
                    Some(self.record(Shape::Chosen(condition, [members[0], members[1]])).into())
                }
                CommonMember::Values(members) => Some(self.choose(condition, members[0], members[1]).into()),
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
    fn common_member(&mut self, parts: &[Record], name: &str) -> Result<CommonMember, Error> {
        let mut records = Vec::new();
        let mut values = Vec::new();
        for &part in parts {
            match self.member(part, name)? {
                None => return Ok(CommonMember::None),
                Some(Compiled::Record(record)) => records.push(record),
                member => values.extend(self.member_value(member)?),
            }
        }
        if values.is_empty() {
            return Ok(CommonMember::Records(records));
        }
        if !records.is_empty() {
            return Ok(CommonMember::None);
        }
        Ok(self.in_one_type(&values).map_or(CommonMember::None, CommonMember::Values))
    }
}

enum CommonMember {
    None,
    Records(Vec<Record>),
    Values(Vec<Value>),
}
