//! `without`: which objects of a collection are in another, told by where each came from and never by its values.

use super::picks::Pick;
use super::records::{Record, SLOTS, Shape};
use super::{Compiled, Compiler, GeneralCall, position_in};
use crate::program::{Arithmetic, Domain, Operation, SOURCE_SHIFT, Value};
use crate::syntax::Comparison;
use crate::{Error, ValueType};

/// The objects that a record is made of.
#[derive(Default)]
struct Identity {
    /// An integer for each, from its collection of origin and its position there.
    ids: Vec<Value>,
    /// The collections of origin.
    origins: Vec<usize>,
}

impl Compiler<'_> {
    fn identity(&mut self, record: Record) -> Result<Identity, Error> {
        match self.shape(record) {
            Shape::Stored { prefix, .. } => {
                if SLOTS[..2].iter().all(|slot| self.has_members(&format!("{prefix}.{slot}"))) {
                    return Err(Error::Type(format!("`{prefix}` was combined in an earlier stage. {SAME_STAGE}")));
                }
                self.own_identity(record, &prefix)
            }
            Shape::Built { base: None, .. } => self.own_identity(record, &format!("#{}", record.0)),
            Shape::Built { base: Some(of), .. } => self.identity(of),
            Shape::Total(_) => Err(self.untraceable()),
            Shape::Picked { of, pick } => {
                let mut identity = self.identity(of)?;
                let located = self.locate_in_record(of, pick)?;
                for id in &mut identity.ids {
                    *id = self.picked(*id, located);
                }
                Ok(identity)
            }
            Shape::Combination(parts) => self.joint_identity(&parts),
            Shape::Sum(_, parts) => self.joint_identity(&parts),
            Shape::Concatenated(layout, parts) => {
                self.merged_identity(&parts, |compiler, ids| compiler.concatenated(&layout, ids))
            }
            Shape::Chosen(condition, parts) => {
                self.merged_identity(&parts, |compiler, ids| Some(compiler.choose(condition, ids[0], ids[1])))
            }
        }
    }

    fn own_identity(&mut self, record: Record, name: &str) -> Result<Identity, Error> {
        let origin = position_in(&mut self.origins, name);
        let mut id = self.int_constant((origin as i128) << SOURCE_SHIFT);
        if let Domain::Items(offsets) = self.record_domain(record)? {
            let starts = self.starts(offsets);
            let first = self.arithmetic(Arithmetic::Add, starts, id);
            id = self.emit(Operation::Runs, &[offsets, first], ValueType::Int, Domain::Items(offsets));
        }
        Ok(Identity { ids: vec![id], origins: vec![origin] })
    }

    /// Gives the identity of a record that is all of its parts, such as a sum.
    fn joint_identity(&mut self, parts: &[Record]) -> Result<Identity, Error> {
        let mut joint = Identity::default();
        for &part in parts {
            let identity = self.identity(part)?;
            joint.ids.extend(identity.ids);
            joint.origins.extend(identity.origins);
        }
        Ok(joint)
    }

    /// Gives the identity of a record that is one of its parts. A part that is made of fewer objects repeats its ids.
    fn merged_identity(
        &mut self,
        parts: &[Record],
        merge: impl Fn(&mut Self, &[Value]) -> Option<Value>,
    ) -> Result<Identity, Error> {
        let identities = parts.iter().map(|&part| self.identity(part)).collect::<Result<Vec<_>, _>>()?;
        let mut merged = Identity::default();
        for slot in 0..identities.iter().map(|identity| identity.ids.len()).max().unwrap_or(0) {
            let ids = Vec::from_iter(identities.iter().map(|identity| identity.ids[slot % identity.ids.len()]));
            let id = merge(self, &ids);
            merged.ids.push(id.ok_or_else(|| self.untraceable())?);
        }
        merged.origins = identities.into_iter().flat_map(|identity| identity.origins).collect();
        Ok(merged)
    }

    fn untraceable(&self) -> Error {
        Error::Type(format!("`{}` cannot trace the objects in a `sum`. Give it the collection itself", self.source))
    }
}

const SAME_STAGE: &str = "Columns do not say which object each was, so use `without` in the `select` that defines both";

pub fn without(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Result<Compiled, Error> {
    let (all, from) = compiler.collection(call, &call.arguments[0])?;
    let own = compiler.identity(all)?;
    let no = compiler.constant(Operation::Bool(false), ValueType::Bool);
    let mut is_used = compiler.spread(no, Domain::Items(from));
    for argument in &call.arguments[1..] {
        compiler.refuse_nested(call, argument)?;
        let used = compiler.identity(call.record(argument)?)?;
        if !used.origins.iter().any(|origin| own.origins.contains(origin)) {
            let cause =
                format!("`{}` is not known to be made of objects of `{}`", argument.expr, call.arguments[0].expr);
            return Err(Error::Type(format!("{cause}. {SAME_STAGE}. To remove overlaps, use `min_delta_r`")));
        }
        for used_id in used.ids {
            let pairs = compiler.offsets(used_id).map(|offsets| compiler.against_each(Domain::Items(from), offsets));
            let used_id = pairs.map_or(used_id, |pairs| compiler.picked(used_id, pairs));
            for &own_id in &own.ids {
                let mut is_same = compiler.compare(Comparison::Equal, own_id, used_id);
                if pairs.is_some() {
                    is_same = compiler.reduce(Operation::Any, is_same);
                }
                is_used = compiler.each(Operation::Or, &[is_used, is_same], ValueType::Bool);
            }
        }
    }
    // An object that is missing uses none.
    let is_used = compiler.if_null(is_used, no);
    let is_free = compiler.not(is_used);
    let kept = compiler.kept(from, is_free);
    Ok(compiler.picked_record(all, Pick::Located(kept)).into())
}
