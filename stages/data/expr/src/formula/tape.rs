//! Runs a graph: first what depends on the parameters alone, and then the rest on one block of rows after another.

use std::cell::RefCell;
use std::ops::Range;

use cutflow_numeric::{exp, ln, map_f64, vectorised};

use super::graph::{Binary, Graph, Id, Node, Unary};
use crate::functions::Meaning;
use crate::program::Arithmetic;
use crate::run::{arithmetic::of_slices, loops::zip};
use crate::syntax::Comparison;
use cutflow_numeric::bessel::polygamma;

/// The registers of a formula and its derivatives then fit in the processor's nearest cache.
const BLOCK_ROWS: usize = 256;

/// Where a node's values are.
#[derive(Clone, Copy, Debug)]
enum Place {
    /// One for all rows, at the node's position.
    Scalar,
    Variable(usize),
    Register(usize),
}

#[derive(Debug)]
pub struct Tape {
    nodes: Vec<Node>,
    places: Vec<Place>,
    scalar_steps: Vec<Id>,
    /// The nodes that are computed for each row, each with the register that takes its result.
    row_steps: Vec<(Id, usize)>,
    registers: usize,
    outputs: Vec<Id>,
}

#[derive(Default)]
struct Scratch {
    scalars: Vec<f64>,
    registers: Vec<Vec<f64>>,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

impl Tape {
    pub fn new(graph: &Graph, outputs: &[Id]) -> Self {
        let needed = graph.needed_by(outputs);
        let ids = || (0..graph.nodes.len()).filter(|&id| needed[id]);
        let mut last_use = vec![0; graph.nodes.len()];
        for id in ids() {
            for &operand in graph.nodes[id].operands() {
                last_use[operand] = id;
            }
        }
        for &output in outputs {
            last_use[output] = Id::MAX;
        }

        let mut tape = Self {
            nodes: graph.nodes.clone(),
            places: vec![Place::Scalar; graph.nodes.len()],
            scalar_steps: Vec::new(),
            row_steps: Vec::new(),
            registers: 0,
            outputs: outputs.to_vec(),
        };
        let mut spare: Vec<usize> = Vec::new();
        for id in ids() {
            let operands = graph.nodes[id].operands();
            if let Node::Variable(variable) = graph.nodes[id] {
                tape.places[id] = Place::Variable(variable);
            } else if operands.iter().all(|&operand| matches!(tape.places[operand], Place::Scalar)) {
                tape.scalar_steps.push(id);
            } else {
                let register = spare.pop().unwrap_or(tape.registers);
                tape.registers = tape.registers.max(register + 1);
                tape.places[id] = Place::Register(register);
                tape.row_steps.push((id, register));
            }
            for &operand in operands {
                if let Place::Register(register) = tape.places[operand]
                    && last_use[operand] == id
                    && !spare.contains(&register)
                {
                    spare.push(register);
                }
            }
        }
        tape
    }

    pub fn run(&self, variables: &[&[f64]], parameters: &[f64], out: &mut [f64]) {
        SCRATCH.with_borrow_mut(|scratch| {
            scratch.scalars.resize(self.nodes.len().max(scratch.scalars.len()), 0.0);
            while scratch.registers.len() < self.registers {
                scratch.registers.push(vec![0.0; BLOCK_ROWS]);
            }
            for &id in &self.scalar_steps {
                let mut result = [0.0];
                apply(self.nodes[id], &mut result, parameters, &|operand| &scratch.scalars[operand..=operand]);
                scratch.scalars[id] = result[0];
            }
            let rows = out.len() / self.outputs.len();
            for start in (0..rows).step_by(BLOCK_ROWS) {
                let block = start..rows.min(start + BLOCK_ROWS);
                for &(id, register) in &self.row_steps {
                    let mut result = std::mem::take(&mut scratch.registers[register]);
                    let values = |operand| self.values(operand, scratch, variables, &block);
                    apply(self.nodes[id], &mut result[..block.len()], parameters, &values);
                    scratch.registers[register] = result;
                }
                for (run, &id) in out.chunks_mut(rows).zip(&self.outputs) {
                    match self.values(id, scratch, variables, &block) {
                        &[value] => run[block.clone()].fill(value),
                        values => run[block.clone()].copy_from_slice(values),
                    }
                }
            }
        });
    }

    /// One for each row of the block, or one for all.
    fn values<'a>(&self, id: Id, scratch: &'a Scratch, variables: &[&'a [f64]], block: &Range<usize>) -> &'a [f64] {
        match self.places[id] {
            Place::Scalar => &scratch.scalars[id..=id],
            Place::Variable(variable) => &variables[variable][block.clone()],
            Place::Register(register) => &scratch.registers[register][..block.len()],
        }
    }
}

fn apply<'a>(node: Node, out: &mut [f64], parameters: &[f64], values: &impl Fn(Id) -> &'a [f64]) {
    match node {
        Node::Constant(bits) => out.fill(f64::from_bits(bits)),
        Node::Parameter(parameter) => out.fill(parameters[parameter]),
        Node::Variable(_) => unreachable!("a variable is read where it lies"),
        Node::Unary(unary, [x]) => apply_unary(unary, out, values(x)),
        Node::Binary(binary, [a, b]) => apply_binary(binary, out, values(a), values(b)),
        Node::Choose(operands) => {
            let [condition, yes, no] = operands.map(values);
            for (row, result) in out.iter_mut().enumerate() {
                let holds = at(condition, row);
                *result = if holds.is_nan() { holds } else { at(if holds == 0.0 { no } else { yes }, row) };
            }
        }
    }
}

#[inline(always)]
fn at(values: &[f64], row: usize) -> f64 {
    values[row.min(values.len() - 1)]
}

fn apply_unary(unary: Unary, out: &mut [f64], x: &[f64]) {
    match unary {
        Unary::Real(function) => {
            let (Meaning::Real(kernel) | Meaning::Rising(kernel)) = function.meaning() else {
                unreachable!("other functions are built from instructions");
            };
            out.copy_from_slice(x);
            kernel(out);
        }
        Unary::Abs => zip(out, x, x, |x, _| x.abs()),
        Unary::Truncate => zip(out, x, x, |x, _| x.trunc()),
        Unary::IsNan => zip(out, x, x, |x, _| f64::from(x.is_nan())),
        Unary::IsFinite => zip(out, x, x, |x, _| f64::from(x.is_finite())),
        Unary::Polygamma(order) => zip(out, x, x, |x, _| polygamma(order, x)),
    }
}

fn apply_binary(binary: Binary, out: &mut [f64], a: &[f64], b: &[f64]) {
    let known = |a: f64, b: f64, holds: bool| if a.is_nan() || b.is_nan() { f64::NAN } else { f64::from(holds) };
    match binary {
        Binary::Arithmetic(Arithmetic::Power) => powers(out, a, b),
        Binary::Arithmetic(arithmetic) => of_slices(arithmetic, out, a, b),
        Binary::Chain => zip(out, a, b, |a, b| if (a == 0.0) | (b == 0.0) { 0.0 } else { a * b }),
        Binary::And => zip(out, a, b, |a, b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b }),
        Binary::Or => zip(out, a, b, |a, b| if a == 1.0 || b == 1.0 { 1.0 } else { a + b }),
        Binary::Compare(Comparison::Less) => zip(out, a, b, |a, b| known(a, b, a < b)),
        Binary::Compare(Comparison::AtMost) => zip(out, a, b, |a, b| known(a, b, a <= b)),
        Binary::Compare(Comparison::Greater) => apply_binary(Binary::Compare(Comparison::Less), out, b, a),
        Binary::Compare(Comparison::AtLeast) => apply_binary(Binary::Compare(Comparison::AtMost), out, b, a),
        Binary::Compare(Comparison::Equal) => zip(out, a, b, |a, b| known(a, b, a == b)),
        Binary::Compare(Comparison::Unequal) => zip(out, a, b, |a, b| known(a, b, a != b)),
    }
}

/// Computes powers by `exp` and `ln` on vectors where the base allows it, which is ten times as fast as `pow`.
fn powers(out: &mut [f64], base: &[f64], exponent: &[f64]) {
    let mut logarithms = [0.0; BLOCK_ROWS];
    let logarithms = &mut logarithms[..base.len()];
    logarithms.copy_from_slice(base);
    vectorised!(simd => map_f64(simd, logarithms, #[inline(always)] |x| ln(simd, x)));
    zip(out, logarithms, exponent, |logarithm, exponent| logarithm * exponent);
    vectorised!(simd => map_f64(simd, out, #[inline(always)] |x| exp(simd, x)));
    for (row, result) in out.iter_mut().enumerate() {
        if result.is_nan() {
            *result = libm::pow(at(base, row), at(exponent, row));
        }
    }
}
