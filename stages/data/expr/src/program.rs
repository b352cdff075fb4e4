//! A compiled program: a list of typed instructions, each of which reads the results of earlier ones.
//!
//! `sum(pt[pt > 30])` is the offsets and the items of `pt`, a constant, a comparison, the offsets and the positions of
//! the items that are kept, a gather and a sum. The items of all rows lie end to end, so that the instructions which
//! serve rows serve items too. A function is built from these few operations, so a rule for each operation, such as
//! its gradient, covers the whole language.

use crate::functions::Function;
use crate::syntax::Comparison;
use crate::{Constant, Expr, Results, ValueType};

/// A position in one of several sources has the source's number above these bits.
pub const SOURCE_SHIFT: u32 = 40;

/// The result of the instruction at this position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub usize);

/// What a result has one value for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    /// One value for the whole run.
    Constant,
    Rows,
    /// The items of the lists with these offsets. The offsets' own domain is what has one list each.
    Items(Value),
}

/// An operation on two integers or on two floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    /// C's, with the sign of the dividend.
    Remainder,
    /// Makes C's remainder into Python's, given the divisor.
    SignOfDivisor,
    Power,
    Min,
    Max,
    BitAnd,
    BitOr,
    ShiftLeft,
    ShiftRight,
    Atan2,
    DeltaPhi,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extreme {
    Least,
    Greatest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Distribution {
    Uniform,
    Normal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Bool(bool),
    Int(i128),
    /// The float with these bits.
    Float(u64),
    /// A position in [`Program::texts`].
    Text(usize),
    /// The values of the input at this position.
    Load(usize),
    /// Whether the texts of an input equal one of [`Program::texts`].
    LoadEquals {
        input: usize,
        text: usize,
    },
    /// A constant, once for each row or item.
    Repeat,
    /// A number or a condition, in the type of the result.
    Convert,
    Abs,
    /// From an energy and the square of a momentum.
    Mass,
    /// The mass of the sum of so many four-vectors, each from positions and the px, py, pz and energy to gather there.
    /// Further operands are checks. It has the bits that the single steps would give.
    GatheredMass(usize),
    /// Hashes a value into the state of a random stream.
    Mix,
    /// From the state of a stream.
    Draw(Distribution),
    Real(Function),
    Arithmetic(Arithmetic),
    Compare(Comparison),
    CompareTexts(Comparison),
    IsNan,
    IsFinite,
    IsNull,
    Not,
    And,
    Or,
    /// From a condition, the value where it holds and the value where it fails.
    Choose,
    /// Its operand, made null where a condition does not hold.
    KeepIf,
    /// From ROOT's meaning and Python's. The run is refused if an output depends on which is taken.
    Either,
    /// Calls the input at this position in [`Program::callables`]. A constant operand is not repeated.
    Call {
        callable: usize,
        wanted: crate::Wanted,
    },

    /// The offsets of an input's lists. The outermost are at level 0.
    LoadOffsets {
        input: usize,
        level: usize,
    },
    /// From lengths.
    OffsetsOf,
    /// As `OffsetsOf`, but the lengths of one row may add up to [`crate::MAX_COMBINATIONS`] at most.
    OffsetsOfCombinations,
    /// From offsets and starts: lists that count up from those.
    Runs,
    /// From the offsets of some sources: the positions of each row's items in all of them. See [`SOURCE_SHIFT`].
    Interleave,
    /// From the offsets of the subsets and of the lists: the position of one item of each subset.
    SubsetSlot {
        size: usize,
        slot: usize,
    },
    /// From the offsets of the tuples and of each source: the position of each tuple's item in this source.
    TupleSlot(usize),
    /// From two offsets, which must be equal.
    SameOffsets,
    /// From offsets and conditions, the offsets of the items that are kept.
    KeptOffsets,
    /// From conditions, the positions of the items that are kept.
    KeptPositions,
    /// From offsets, the row of each item.
    Owners,
    /// From values and positions. Further operands are checks that must be made first.
    Gather,
    /// From positions as `Interleave` gives them, the values of so many sources, and checks.
    GatherAmong(usize),
    /// From offsets, the position of each list's first item.
    Starts,
    /// From offsets.
    Length,
    /// From offsets and items, as are those below. For conditions, it counts those that hold.
    Sum,
    Product,
    Argsort,
    Any,
    /// The position of the first unknown item, or else of the first that is extreme.
    Find(Extreme),
}

/// Two that are equal are computed once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub operation: Operation,
    pub operands: Vec<Value>,
    /// `Int` for offsets.
    pub value_type: ValueType,
    pub domain: Domain,
}

impl Instruction {
    /// All that must be computed before it.
    pub fn needs(&self) -> impl Iterator<Item = Value> {
        let offsets = if let Domain::Items(offsets) = self.domain { Some(offsets) } else { None };
        self.operands.iter().copied().chain(offsets)
    }
}

/// Made by a [`crate::Compiler`].
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub(crate) instructions: Vec<Instruction>,
    /// For each instruction, the expression that first needed it, to name in an error.
    pub(crate) sources: Vec<Expr>,
    pub(crate) inputs: Vec<String>,
    pub(crate) texts: Vec<String>,
    pub(crate) callables: Vec<crate::Callable>,
    pub(crate) outputs: Vec<Value>,
}

impl Program {
    /// The columns that [`Self::run`] is to be given, in order.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().map(String::as_str)
    }

    /// The offsets of the lists that a value lies in, outermost first.
    pub(crate) fn offsets_around(&self, value: Value) -> Vec<Value> {
        let Domain::Items(offsets) = self.instructions[value.0].domain else { return Vec::new() };
        let mut around = self.offsets_around(offsets);
        around.push(offsets);
        around
    }

    /// Whether computing a value calls an input.
    pub(crate) fn calls_for(&self, value: Value) -> bool {
        let mut calls: Vec<bool> = Vec::new();
        for instruction in &self.instructions[..=value.0] {
            let is_call = matches!(instruction.operation, Operation::Call { .. });
            calls.push(is_call || instruction.needs().any(|operand| calls[operand.0]));
        }
        calls[value.0]
    }

    /// Its first output, for a program that needs no input. `None` if that is null or cannot be computed.
    pub(crate) fn constant(&self) -> Option<Constant> {
        let result = self.run(1, &[]).ok()?.remove(0);
        if result.valid.is_some() || !result.offsets.is_empty() {
            return None;
        }
        Some(match result.values {
            Results::Bool(values) => Constant::Bool(values.get(0)),
            Results::Int(values) => Constant::Int(values[0]),
            Results::Float(values) => Constant::Float(values[0]),
            Results::Text(values) => Constant::Text(values[0].to_owned()),
        })
    }
}
