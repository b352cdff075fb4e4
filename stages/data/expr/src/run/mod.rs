//! Runs a program on one block of rows after another, so that intermediate values stay in the processor's cache.

pub mod arithmetic;
mod block;
mod called;
mod inputs;
mod lists;
mod logic;
pub mod loops;
mod masses;
mod outputs;
mod positions;
mod random;

use std::ops::Range;

use block::{Buffers, CHECKED, Lanes, ValueBlock, both_valid};
use inputs::Inputs;
use positions::Subsets;

use crate::functions::Meaning;
use crate::program::{Domain, Operation, Value};
use crate::{Array, Bitmap, Error, Evaluated, MAX_COMBINATIONS, Program, ValueType};

const BLOCK_ROWS: usize = 2048;
/// Where lists are long, a block has as many rows as had about this many items in the block before.
const BLOCK_ITEMS: usize = 8192;
/// A block that turns out to have more is begun again with fewer rows. This is below the limit on combinations, so only
/// a block of one row can pass that.
const MAX_BLOCK_ITEMS: usize = 1 << 17;

/// Which operand [`Operation::Either`] takes.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Root,
    Python,
}

impl Program {
    /// Gives each output, in the order in which they were added. `arrays` has a column for each of [`Self::inputs`].
    pub fn run<'a>(&'a self, rows: usize, arrays: &[Array<'a>]) -> Result<Vec<Evaluated<'a>>, Error> {
        let mut in_python = Run::new(self, arrays, Dialect::Python);
        let outputs = in_python.outputs(rows)?;
        // A difference often leaves no trace, as in `n % 2 == 0` or `n > 0 && n % 10 == 1`.
        if let Some(ambiguity) = in_python.ambiguity
            && Run::new(self, arrays, Dialect::Root).outputs(rows)? != outputs
        {
            return Err(ambiguity);
        }
        Ok(outputs)
    }

    /// The instructions that the outputs need, in order.
    fn steps(&self) -> Vec<Step> {
        let mut is_needed = vec![false; self.instructions.len()];
        for output in &self.outputs {
            is_needed[output.0] = true;
            for offsets in self.offsets_around(*output) {
                is_needed[offsets.0] = true;
            }
        }
        let mut steps = Vec::new();
        for (position, instruction) in self.instructions.iter().enumerate().rev() {
            if !is_needed[position] {
                continue;
            }
            let mut frees = Vec::new();
            for value in instruction.needs() {
                // Going backwards, the first use that is met is the last that is run.
                if !is_needed[value.0] && self.instructions[value.0].domain != Domain::Constant {
                    frees.push(value);
                }
                is_needed[value.0] = true;
            }
            steps.push(Step { value: Value(position), frees });
        }
        steps.reverse();
        steps
    }
}

struct Step {
    value: Value,
    /// The values that no later step and no output reads.
    frees: Vec<Value>,
}

/// How a block went.
struct Progress {
    /// In any value that was computed.
    most_items: usize,
    is_complete: bool,
}

struct Run<'a> {
    program: &'a Program,
    inputs: Inputs<'a>,
    dialect: Dialect,
    /// Each instruction's result, while it is needed.
    blocks: Vec<Option<ValueBlock<'a>>>,
    buffers: Buffers,
    subsets: Subsets,
    /// The first place where ROOT and Python differed.
    ambiguity: Option<Error>,
}

impl<'a> Run<'a> {
    fn new(program: &'a Program, arrays: &[Array<'a>], dialect: Dialect) -> Self {
        Self {
            program,
            inputs: Inputs { arrays: arrays.to_vec(), texts: &program.texts },
            dialect,
            blocks: vec![None; program.instructions.len()],
            buffers: Buffers::default(),
            subsets: Subsets::default(),
            ambiguity: None,
        }
    }

    fn outputs(&mut self, rows: usize) -> Result<Vec<Evaluated<'a>>, Error> {
        let Program { instructions, outputs, sources, .. } = self.program;
        let is_constant = |step: &Step| instructions[step.value.0].domain == Domain::Constant;
        let (constants, steps): (Vec<Step>, Vec<Step>) = self.program.steps().into_iter().partition(is_constant);
        self.take_steps(&constants, &(0..1))?;

        let lists = Vec::from_iter(outputs.iter().map(|&output| self.program.offsets_around(output)));
        let mut results = Vec::new();
        for (output, lists) in outputs.iter().zip(&lists) {
            results.push(Evaluated::start(instructions[output.0].value_type, lists.len(), rows));
        }
        let mut start = 0;
        let mut block_rows = BLOCK_ROWS;
        while start < rows {
            let block = start..rows.min(start + block_rows);
            let progress = self.take_steps(&steps, &block)?;
            block_rows = (block.len() * BLOCK_ITEMS / progress.most_items.max(1)).clamp(1, BLOCK_ROWS);
            if !progress.is_complete {
                continue;
            }
            for ((result, &output), lists) in results.iter_mut().zip(outputs).zip(&lists) {
                let offsets = Vec::from_iter(lists.iter().map(|&offsets| read(&self.blocks, offsets).offsets()));
                let appended = result.append(read(&self.blocks, output), &offsets, &self.inputs);
                appended.ok_or_else(|| Error::Overflow(sources[output.0].clone()))?;
            }
            for &output in outputs {
                self.free(output);
            }
            start = block.end;
        }
        Ok(results)
    }

    fn take_steps(&mut self, steps: &[Step], rows: &Range<usize>) -> Result<Progress, Error> {
        let mut most_items = 0;
        for step in steps {
            let block = self.execute(step.value, rows)?;
            most_items = most_items.max(block.len());
            if most_items > MAX_BLOCK_ITEMS && rows.len() > 1 {
                return Ok(Progress { most_items, is_complete: false });
            }
            self.blocks[step.value.0] = Some(block);
            for &value in &step.frees {
                self.free(value);
            }
        }
        Ok(Progress { most_items, is_complete: true })
    }

    fn free(&mut self, value: Value) {
        if let Some(block) = self.blocks[value.0].take() {
            self.buffers.free(block);
        }
    }

    fn execute(&mut self, value: Value, rows: &Range<usize>) -> Result<ValueBlock<'a>, Error> {
        let Self { program, inputs, blocks, buffers, subsets, .. } = self;
        let instruction = &program.instructions[value.0];
        let operand = |index: usize| read(blocks, instruction.operands[index]);
        let pair = || [operand(0), operand(1)];
        let offsets_from =
            |first: usize| Vec::from_iter((first..instruction.operands.len()).map(|at| operand(at).offsets()));
        let overflow = || Error::Overflow(program.sources[value.0].clone());
        let len = match instruction.domain {
            Domain::Constant | Domain::Rows => rows.len(),
            Domain::Items(offsets) => read(blocks, offsets).len(),
        };
        Ok(match instruction.operation {
            Operation::Bool(value) => Lanes::Bool(Bitmap::filled(1, value)).into(),
            Operation::Int(value) => Lanes::narrowest(vec![value]).into(),
            Operation::Float(bits) => Lanes::Float(vec![f64::from_bits(bits)].into()).into(),
            Operation::Text(text) => Inputs::constant_text(text).into(),
            Operation::Load(input) => inputs.load(input, rows, buffers),
            Operation::LoadEquals { input, text } => inputs.equals(input, rows, text),
            Operation::Repeat => logic::repeat(operand(0), len, buffers),
            Operation::Convert => {
                logic::convert(operand(0), instruction.value_type, len, buffers).ok_or_else(overflow)?
            }
            Operation::Abs => {
                let values = loops::map(buffers.floats(len), operand(0).floats(), f64::abs);
                ValueBlock { lanes: Lanes::Float(values.into()), valid: operand(0).valid.clone() }
            }
            Operation::Mass => masses::mass(pair(), len, buffers),
            Operation::GatheredMass(parts) => {
                let parts = Vec::from_iter((0..parts).map(|part| std::array::from_fn(|at| operand(5 * part + at))));
                masses::gathered_mass(&parts, len, buffers)
            }
            Operation::Mix => random::mixed(pair(), program.instructions[instruction.operands[1].0].value_type, inputs),
            Operation::Draw(distribution) => random::draw(distribution, operand(0), buffers),
            Operation::Real(function) => {
                let (Meaning::Real(apply) | Meaning::Rising(apply)) = function.meaning() else {
                    unreachable!("{CHECKED}")
                };
                let mut values = buffers.floats(len);
                values.copy_from_slice(operand(0).floats());
                apply(&mut values);
                ValueBlock { lanes: Lanes::Float(values.into()), valid: operand(0).valid.clone() }
            }
            Operation::Arithmetic(arithmetic) if instruction.value_type == ValueType::Float => {
                arithmetic::of_floats(arithmetic, pair(), len, buffers)
            }
            Operation::Arithmetic(arithmetic) => {
                arithmetic::of_integers(arithmetic, pair(), len, buffers).ok_or_else(overflow)?
            }
            Operation::Compare(comparison) => logic::compare(comparison, pair(), len),
            Operation::CompareTexts(comparison) => {
                let [left, right] = pair();
                let holds = logic::compare_slices(comparison, &inputs.texts(left), &inputs.texts(right), len);
                ValueBlock::new(Lanes::Bool(holds), both_valid(left.valid.as_ref(), right.valid.as_ref(), len))
            }
            Operation::IsNan => logic::test_floats(operand(0), f64::is_nan),
            Operation::IsFinite => logic::test_floats(operand(0), f64::is_finite),
            Operation::IsNull => Lanes::Bool(operand(0).valid_bits(len).not()).into(),
            Operation::Not => logic::not(operand(0)),
            Operation::And => logic::and(pair()),
            Operation::Or => logic::or(pair()),
            Operation::Choose => logic::choose([operand(0), operand(1), operand(2)], len, buffers),
            Operation::KeepIf => {
                let valid = both_valid(operand(0).valid.as_ref(), Some(operand(1).holds()), len);
                ValueBlock::new(buffers.copy(&operand(0).lanes), valid)
            }
            Operation::Call { callable, wanted } => {
                let arguments = Vec::from_iter((0..instruction.operands.len()).map(operand));
                called::call(&program.callables[callable], wanted, &arguments, len, inputs, buffers)
            }
            Operation::Either => {
                if self.ambiguity.is_none() {
                    self.ambiguity = ambiguity(program, value, pair());
                }
                let taken = operand(if self.dialect == Dialect::Root { 0 } else { 1 });
                ValueBlock { lanes: buffers.copy(&taken.lanes), valid: taken.valid.clone() }
            }

            Operation::LoadOffsets { input, level } => inputs.offsets(input, level, rows),
            Operation::OffsetsOf => positions::offsets_of(operand(0)),
            Operation::OffsetsOfCombinations => {
                let offsets = positions::offsets_of(operand(0));
                if rows.len() == 1 && offsets.len() > MAX_COMBINATIONS {
                    return Err(Error::Combinations(program.sources[value.0].clone(), offsets.len()));
                }
                offsets
            }
            Operation::Runs => positions::runs(operand(0).offsets(), &operand(1).positions(), buffers),
            Operation::Interleave => positions::interleave(&offsets_from(0), buffers),
            Operation::SubsetSlot { size, slot } => subsets.slot(size, slot, pair().map(ValueBlock::offsets), buffers),
            Operation::TupleSlot(slot) => positions::tuple_slot(slot, operand(0).offsets(), &offsets_from(1), buffers),
            Operation::SameOffsets => {
                check_lengths(program, &instruction.operands, pair().map(ValueBlock::offsets))?;
                operand(0).clone()
            }
            Operation::KeptOffsets => Lanes::Offsets(operand(1).holds().ones_before(operand(0).offsets())).into(),
            Operation::KeptPositions => lists::kept_positions(operand(0).holds(), len, buffers),
            Operation::Owners => lists::owners(operand(0).offsets(), len, buffers),
            Operation::Gather => lists::gather(pair(), buffers),
            Operation::GatherAmong(sources) => {
                positions::gather_among(operand(0), &Vec::from_iter((1..=sources).map(operand)), buffers)
            }
            Operation::Starts => lists::starts(operand(0).offsets(), buffers),
            Operation::Length => lists::lengths(operand(0).offsets(), buffers),
            Operation::Sum => lists::sum(operand(0).offsets(), operand(1), buffers).ok_or_else(overflow)?,
            Operation::Product => lists::product(operand(0).offsets(), operand(1), buffers).ok_or_else(overflow)?,
            Operation::Argsort => positions::argsort(operand(0).offsets(), operand(1), buffers),
            Operation::Any => lists::any(operand(0).offsets(), operand(1)),
            Operation::Find(extreme) => lists::find(extreme, operand(0).offsets(), operand(1), buffers),
        })
    }
}

fn read<'b, 'a>(blocks: &'b [Option<ValueBlock<'a>>], value: Value) -> &'b ValueBlock<'a> {
    blocks[value.0].as_ref().expect("a value is kept until its last use")
}

fn check_lengths(program: &Program, lists: &[Value], [one, other]: [&[usize]; 2]) -> Result<(), Error> {
    if one == other {
        return Ok(());
    }
    let source = |index: usize| program.sources[lists[index].0].clone();
    let unequal = lists::ranges(one).zip(lists::ranges(other)).find(|(one, other)| one != other);
    let (one, other) = unequal.expect("the offsets differ");
    Err(Error::Lengths(source(0), one.len(), source(1), other.len()))
}

/// The refusal to give if the first difference between two meanings turns out to matter.
fn ambiguity(program: &Program, either: Value, [in_root, in_python]: [&ValueBlock<'_>; 2]) -> Option<Error> {
    if matches!((&in_root.lanes, &in_python.lanes), (Lanes::Int(one), Lanes::Int(other)) if one == other) {
        return None;
    }
    let roots = in_root.wide();
    let pythons = in_python.wide();
    let position = (0..roots.len()).find(|&at| in_root.is_valid(at) && roots[at] != pythons[at])?;
    let spelling = |index: usize| &program.sources[program.instructions[either.0].operands[index].0];
    Some(Error::Ambiguous(format!(
        "in one row `{}` is {} in ROOT and {} in Python. Write `{}` for ROOT's or `{}` for Python's",
        program.sources[either.0],
        roots[position],
        pythons[position],
        spelling(0),
        spelling(1)
    )))
}
