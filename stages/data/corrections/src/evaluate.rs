//! Takes a block of calls down a correction's tree.

use cutflow_expr::Takes;

use crate::input::InputValues;
use crate::tree::{Node, NodeId, Special, Tree};

/// Calls that ended at leaves of one form.
#[derive(Clone, Default)]
struct Batch {
    calls: Vec<u32>,
    /// For a formula, where each call's parameters start.
    parameters: Vec<u32>,
}

/// The first of some calls that have no value. Its cause is in words.
pub type Miss = Option<String>;

impl Tree {
    /// A call that the tree has no content for gives NaN.
    pub fn evaluate(&self, root: NodeId, inputs: &[InputValues<'_>], results: &mut [f64], miss: &mut Miss) {
        let mut formulas = vec![Batch::default(); self.formulas.len()];
        let mut specials = vec![Batch::default(); self.specials.len()];
        for (call, leaf) in self.leaves(root, inputs, results.len()).into_iter().enumerate() {
            match self.nodes[leaf as usize] {
                Node::Value(value) => results[call] = value,
                Node::Formula { formula, parameters } => {
                    formulas[formula as usize].calls.push(call as u32);
                    formulas[formula as usize].parameters.push(parameters);
                }
                Node::Special(special) => specials[special as usize].calls.push(call as u32),
                Node::Missing(parent) => {
                    results[call] = f64::NAN;
                    miss.get_or_insert_with(|| self.cause(parent, inputs, call));
                }
                Node::Binning(_) | Node::Category(_) => unreachable!("these are no leaves"),
            }
        }

        let mut store = |batch: &Batch, values: Vec<f64>| {
            for (&call, value) in batch.calls.iter().zip(values) {
                results[call as usize] = value;
            }
        };
        for (formula, batch) in self.formulas.iter().zip(&formulas).filter(|(_, batch)| !batch.calls.is_empty()) {
            store(batch, formula.evaluate(inputs, &batch.calls, &self.parameters, &batch.parameters));
        }
        for (special, batch) in self.specials.iter().zip(&specials).filter(|(_, batch)| !batch.calls.is_empty()) {
            let taken = inputs.iter().map(|input| input.take(&batch.calls)).collect();
            store(batch, self.evaluate_special(special, taken, batch.calls.len(), miss));
        }
    }

    /// The leaf at which each call ends.
    fn leaves(&self, mut shared: NodeId, inputs: &[InputValues<'_>], calls: usize) -> Vec<NodeId> {
        while let Node::Category(category) = &self.nodes[shared as usize]
            && inputs[category.input].is_constant()
        {
            shared = category.child(inputs[category.input].bits(0));
        }
        let mut places = match &self.nodes[shared as usize] {
            Node::Binning(binning) => binning.children(inputs, calls),
            _ => vec![shared; calls],
        };
        // A level at a time, so that the processor overlaps the searches of several calls.
        let mut has_moved = true;
        while has_moved {
            has_moved = false;
            for (call, place) in places.iter_mut().enumerate() {
                *place = match &self.nodes[*place as usize] {
                    Node::Binning(binning) => binning.child(inputs, call),
                    Node::Category(category) => category.child(inputs[category.input].bits(call)),
                    _ => continue,
                };
                has_moved = true;
            }
        }
        places
    }

    fn evaluate_special(
        &self,
        special: &Special,
        mut inputs: Vec<InputValues<'_>>,
        calls: usize,
        miss: &mut Miss,
    ) -> Vec<f64> {
        match special {
            &Special::Transform { input, rule, content } => {
                let mut rewritten = vec![0.0; calls];
                self.evaluate(rule, &inputs, &mut rewritten, miss);
                inputs[input] = match inputs[input] {
                    InputValues::Real(_) => InputValues::Real(rewritten.clone().into()),
                    InputValues::Integer(_) => {
                        InputValues::Integer(rewritten.iter().map(|value| value.round() as i64).collect())
                    }
                };
                let mut results = vec![0.0; calls];
                self.evaluate(content, &inputs, &mut results, miss);
                for (result, rewritten) in results.iter_mut().zip(rewritten) {
                    if rewritten.is_nan() {
                        *result = f64::NAN;
                    }
                }
                results
            }
            Special::Random { inputs: sources, distribution } => {
                let mut entropy = Vec::new();
                let draw = |call| {
                    entropy.clear();
                    entropy.extend(sources.iter().flat_map(|&source| inputs[source].bits(call).to_le_bytes()));
                    distribution.draw(&entropy)
                };
                (0..calls).map(draw).collect()
            }
            Special::Network(network) => network.evaluate(&inputs, calls),
        }
    }

    /// Why a binning or a category has no content for a call.
    fn cause(&self, node: NodeId, inputs: &[InputValues<'_>], call: usize) -> String {
        match &self.nodes[node as usize] {
            Node::Binning(binning) => {
                let value = |input: usize| inputs[input].real(call);
                let axis = binning.axes.iter().find(|axis| !axis.contains(value(axis.input)));
                let axis = axis.expect("the call is outside one axis");
                let name = &self.variables[axis.input].name;
                format!("`{name}` is {}, and the bins run from {} up to {}", value(axis.input), axis.low, axis.high)
            }
            Node::Category(category) => {
                let variable = &self.variables[category.input];
                let spell = |key: i64| match variable.takes {
                    Takes::Text => variable.keys.get(key as usize).map_or("another text", String::as_str).to_owned(),
                    _ => key.to_string(),
                };
                let keys = Vec::from_iter(category.content.iter().map(|&(key, _)| spell(key))).join(", ");
                let given = spell(inputs[category.input].bits(call));
                format!("`{}` is {given}, where the choices are {keys:.200}", variable.name)
            }
            _ => unreachable!("only binnings and categories lack content"),
        }
    }
}
