//! Picking from a list or a collection: `x[0]`, `x[mask]`, `x[1:3]` and `take`.

use super::records::{Record, Shape};
use super::{AnyArgument, Argument, Compiled, Compiler, GeneralCall, Term};
use crate::program::{Arithmetic, Domain, Operation, Value};
use crate::syntax::{Comparison, Node};
use crate::{Error, Expr, ValueType};

/// Which items to take. Until it is located it fits any list, so `Jet[0].eta` reads no other member of `Jet`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Pick {
    One(Position),
    /// By a list of positions.
    Several(Value),
    Slice(Option<Position>, Option<Position>),
    Located(Located),
}

/// A position within each list.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Position {
    value: Value,
    is_from_end: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Located {
    /// The offsets of the lists.
    pub from: Value,
    /// Among the items of all the lists.
    pub positions: Value,
    /// Whether most items are taken several times.
    pub repeats: bool,
}

impl Pick {
    pub fn repeats(self) -> bool {
        matches!(self, Self::Located(Located { repeats: true, .. }))
    }
}

impl Compiler<'_> {
    /// `list[index]`.
    pub(super) fn index(&mut self, list: &Expr, index: &Expr) -> Result<Compiled, Error> {
        let mut list = self.any_argument(list)?;
        self.prefer_collection(&mut list);
        let Node::Inner(index) = index.node() else {
            let own_offsets = if list.record().is_some() { None } else { Some(self.offsets_to_pick_from(&list)?) };
            let pick = self.pick(&list, own_offsets, index, 0)?;
            return self.picked_argument(&list, pick);
        };
        let offsets = self.offsets_to_pick_from(&list)?;
        if self.depth(Domain::Items(offsets)) < 2 {
            return Err(Error::Type(format!("`{}` is not a list of lists, so it takes one index", list.expr)));
        }
        let inner = self.offsets_at(offsets, 2);
        let pick = self.pick(&list, Some(inner), index, 1)?;
        let located = self.resolve(pick, inner);
        self.picked_argument(&list, Pick::Located(located))
    }

    /// One position may itself be a list that is `outer_depth` deep. A record has no `offsets` yet.
    fn pick(
        &mut self,
        list: &AnyArgument<'_>,
        offsets: Option<Value>,
        index: &Expr,
        outer_depth: usize,
    ) -> Result<Pick, Error> {
        if let Node::Slice(start, end) = index.node() {
            let start = start.as_ref().map(|start| self.bound(start, outer_depth)).transpose()?;
            let end = end.as_ref().map(|end| self.bound(end, outer_depth)).transpose()?;
            return Ok(Pick::Slice(start, end));
        }
        let index = self.argument(index)?;
        index.refuse_quotient()?;
        let value = index.term.value;
        let is_list = self.depth(self.domain(value)) > outer_depth;
        match self.value_type(value) {
            ValueType::Float | ValueType::Text => {
                Err(Error::Type(format!("`{}` is neither an integer nor a condition", index.expr)))
            }
            ValueType::Bool if !is_list => {
                Err(Error::Type(format!("`{}` is one condition, where a list of them is wanted", index.expr)))
            }
            // Ntuples write -1 for "no such item", so a computed position is never taken from the end.
            ValueType::Int if !is_list => {
                Ok(Pick::One(Position { value, is_from_end: matches!(index.expr.node(), Node::Int(..0)) }))
            }
            ValueType::Int if self.holds_positions(value) => Ok(Pick::Several(value)),
            ValueType::Int if !index.term.is_mask => Err(mask_or_positions(list.expr, index.expr)),
            ValueType::Bool | ValueType::Int => self.mask(list, offsets, &index).map(Pick::Located),
        }
    }

    fn bound(&mut self, expr: &Expr, outer_depth: usize) -> Result<Position, Error> {
        let bound = self.argument(expr)?;
        bound.refuse_quotient()?;
        let value = bound.term.value;
        if self.value_type(value) != ValueType::Int || self.depth(self.domain(value)) > outer_depth {
            return Err(Error::Type(format!("`{expr}` is not one integer, so it cannot end a slice")));
        }
        Ok(Position { value, is_from_end: matches!(expr.node(), Node::Int(..0) | Node::Negate(_)) })
    }

    /// Whether these come from `argsort`, and so are no mask.
    pub(super) fn holds_positions(&self, value: Value) -> bool {
        let instruction = &self.program.instructions[value.0];
        match instruction.operation {
            Operation::Gather => self.holds_positions(instruction.operands[0]),
            operation => operation == Operation::Argsort,
        }
    }

    fn mask(&mut self, list: &AnyArgument<'_>, offsets: Option<Value>, mask: &Argument<'_>) -> Result<Located, Error> {
        let conditions = self.condition(mask)?;
        let mut domain = self.domain(conditions);
        let depth = self.depth(domain);
        if offsets.is_some() || depth > 1 {
            let offsets = self.offsets_to_pick_from(list)?;
            if self.depth(Domain::Items(offsets)) < depth {
                let message = format!("`{}` is a list of lists, but `{}` is not", mask.expr, list.expr);
                return Err(Error::Type(format!("{message}. Put it in `any(…)` or `all(…)`")));
            }
            domain = self.joint(Domain::Items(self.offsets_at(offsets, depth)), domain);
        }
        let Domain::Items(from) = domain else { unreachable!("a mask is a list") };
        Ok(self.kept(from, conditions))
    }

    pub(super) fn kept(&mut self, from: Value, conditions: Value) -> Located {
        let kept = self.emit(Operation::KeptOffsets, &[from, conditions], ValueType::Int, self.domain(from));
        let positions = self.emit(Operation::KeptPositions, &[conditions], ValueType::Int, Domain::Items(kept));
        Located { from, positions, repeats: false }
    }

    /// The offsets of its innermost lists.
    pub(super) fn offsets_to_pick_from(&mut self, list: &AnyArgument<'_>) -> Result<Value, Error> {
        match self.argument_domain(list)? {
            Domain::Items(offsets) => Ok(offsets),
            _ => Err(Error::Type(format!("`{}` is not a list, so it has no items to pick", list.expr))),
        }
    }

    fn picked_argument(&mut self, list: &AnyArgument<'_>, pick: Pick) -> Result<Compiled, Error> {
        if let Some(record) = list.record()
            && matches!(self.shape(record), Shape::Stored { .. })
        {
            return Ok(self.picked_record(record, pick).into());
        }
        let offsets = self.offsets_to_pick_from(list)?;
        let level = if let Pick::Several(positions) = pick { self.depth(self.domain(positions)) } else { 1 };
        let located = self.resolve(pick, self.offsets_at(offsets, level));
        if let Some(record) = list.record() {
            return Ok(self.picked_record(record, Pick::Located(located)).into());
        }
        let term = self.plain(list)?.term;
        Ok(Compiled::Term(self.picked_term(&term, located)))
    }

    pub(super) fn picked_record(&mut self, of: Record, pick: Pick) -> Record {
        match self.shape(of) {
            // Only the combinations that are left are then summed.
            Shape::Combination(parts) if !pick.repeats() => {
                let parts = parts.into_iter().map(|part| self.picked_record(part, pick)).collect();
                self.record(Shape::Combination(parts))
            }
            _ => self.record(Shape::Picked { of, pick }),
        }
    }

    pub(super) fn locate_in_record(&mut self, record: Record, pick: Pick) -> Result<Located, Error> {
        if let Pick::Located(located) = pick {
            return Ok(located);
        }
        let offsets = self.record_offsets(record)?;
        Ok(self.resolve(pick, offsets))
    }

    /// That columns are lists is known only once one of them is read.
    pub(super) fn record_offsets(&mut self, record: Record) -> Result<Value, Error> {
        let name = if let Shape::Stored { prefix, .. } = self.shape(record) { prefix } else { self.source.to_string() };
        match self.record_domain(record)? {
            Domain::Items(offsets) => Ok(offsets),
            _ => Err(Error::Type(format!("`{name}` is not a list, so it has no items to pick"))),
        }
    }

    /// Finds the items in the lists with these offsets.
    pub(super) fn resolve(&mut self, pick: Pick, from: Value) -> Located {
        let positions = match pick {
            Pick::Located(located) => return located,
            Pick::One(position) => {
                let position = self.counted_from_start(position, from);
                self.locate(from, position)
            }
            Pick::Several(positions) => self.locate(from, positions),
            Pick::Slice(start, end) => {
                let zero = self.int_constant(0);
                let length = self.length(from);
                let mut within = |position: Position| {
                    let position = self.counted_from_start(position, from);
                    let position = self.arithmetic(Arithmetic::Max, position, zero);
                    self.arithmetic(Arithmetic::Min, position, length)
                };
                let start = start.map_or(zero, &mut within);
                let end = end.map_or(length, &mut within);
                let lengths = self.arithmetic(Arithmetic::Subtract, end, start);
                let list_starts = self.starts(from);
                let starts = self.arithmetic(Arithmetic::Add, list_starts, start);
                self.runs(starts, lengths)
            }
        };
        Located { from, positions, repeats: false }
    }

    fn counted_from_start(&mut self, position: Position, offsets: Value) -> Value {
        if !position.is_from_end {
            return position.value;
        }
        let length = self.length(offsets);
        self.arithmetic(Arithmetic::Add, length, position.value)
    }

    /// Makes positions within each row's list into positions among all items, or null where there is no such item.
    fn locate(&mut self, offsets: Value, position: Value) -> Value {
        let zero = self.int_constant(0);
        let length = self.length(offsets);
        let bounds =
            [self.compare(Comparison::AtLeast, position, zero), self.compare(Comparison::Less, position, length)];
        let exists = self.each(Operation::And, &bounds, ValueType::Bool);
        let start = self.starts(offsets);
        let among_all = self.arithmetic(Arithmetic::Add, start, position);
        self.keep_if(among_all, exists)
    }

    pub(super) fn picked_term(&mut self, term: &Term, located: Located) -> Term {
        Term { value: self.picked(term.value, located), limit: None, ..term.clone() }
    }

    /// A value that all the items of a list share is picked too, and an item that is a list is picked whole.
    pub(super) fn picked(&mut self, value: Value, located: Located) -> Value {
        let from = Domain::Items(located.from);
        if let Some(inner) = self.offsets(value)
            && self.depth(self.domain(value)) > self.depth(from)
        {
            let [starts, lengths] = [self.starts(inner), self.length(inner)].map(|each| self.picked(each, located));
            let positions = self.runs(starts, lengths);
            return self.gather(value, positions);
        }
        let value = self.spread(value, from);
        let instruction = self.program.instructions[value.0].clone();
        if instruction.operation != Operation::Gather || located.repeats {
            return self.gather_from(value, from, located.positions);
        }
        // Picking from the positions spares gathering the items that are not picked, and serves every member.
        let mut operands = instruction.operands;
        operands[1] = super::with_stack(|| self.picked(operands[1], located));
        self.emit(Operation::Gather, &operands, instruction.value_type, self.domain(operands[1]))
    }
}

fn mask_or_positions(list: &Expr, index: &Expr) -> Error {
    let not_zero = Node::Compare(index.clone(), vec![(Comparison::Unequal, Node::Int(0).into())]);
    let as_mask: Expr = Node::Index(list.clone(), not_zero.into()).into();
    Error::Ambiguous(format!(
        "`{index}` is a list of integers, which ROOT takes for a mask and Python for positions. Write `{as_mask}` or \
         `{}`",
        Expr::call("take", [list, index])
    ))
}

pub fn take(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Result<Compiled, Error> {
    let positions = compiler.plain(&call.arguments[1])?;
    positions.refuse_quotient()?;
    // With one integer, ROOT's gives so many items and NumPy's the item there.
    if compiler.value_type(positions.term.value) != ValueType::Int || compiler.offsets(positions.term.value).is_none() {
        return Err(Error::Type(format!(
            "`take` needs a list of positions, which `{}` is not. For one item or for a mask, write `x[…]`",
            positions.expr
        )));
    }
    compiler.picked_argument(&call.arguments[0], Pick::Several(positions.term.value))
}
