//! Joins the blocks of an output.

use super::block::{Lanes, ValueBlock};
use super::inputs::Inputs;
use crate::{Bitmap, Evaluated, Results, ValueType};

impl<'a> Evaluated<'a> {
    /// An empty one, with room for a value in each row.
    pub(super) fn start(value_type: ValueType, depth: usize, rows: usize) -> Self {
        let values = match value_type {
            ValueType::Bool => Results::Bool(Bitmap::default()),
            ValueType::Int => Results::Int(Vec::with_capacity(rows)),
            ValueType::Float => Results::Float(Vec::with_capacity(rows)),
            ValueType::Text => Results::Text(Vec::with_capacity(rows)),
        };
        Self { values, valid: None, offsets: vec![vec![0]; depth] }
    }

    fn len(&self) -> usize {
        match &self.values {
            Results::Bool(values) => values.len(),
            Results::Int(values) => values.len(),
            Results::Float(values) => values.len(),
            Results::Text(values) => values.len(),
        }
    }

    /// `None` if an integer does not fit.
    pub(super) fn append(&mut self, block: &ValueBlock<'a>, offsets: &[&[usize]], inputs: &Inputs<'a>) -> Option<()> {
        let start = self.len();
        match (&mut self.values, &block.lanes) {
            (Results::Bool(all), _) => all.append(block.holds()),
            (Results::Text(all), _) => all.extend(inputs.texts(block)),
            (Results::Float(all), _) => extend(all, block.floats(), block, f64::NAN),
            (Results::Int(all), Lanes::Int(values)) => extend(all, values, block, 0),
            (Results::Int(all), _) => {
                for (position, &value) in block.wide().iter().enumerate() {
                    all.push(if block.is_valid(position) { value.try_into().ok()? } else { 0 });
                }
            }
        }
        let added = self.len() - start;
        if self.valid.is_some() || block.valid.as_ref().is_some_and(|valid| !valid.is_full()) {
            self.valid.get_or_insert_with(|| Bitmap::filled(start, true)).append(&block.valid_bits(added));
        }
        for (all, offsets) in self.offsets.iter_mut().zip(offsets) {
            let before = all[all.len() - 1];
            all.extend(offsets[1..].iter().map(|offset| before + offset));
        }
        Some(())
    }
}

fn extend<T: Copy>(all: &mut Vec<T>, values: &[T], block: &ValueBlock<'_>, under_null: T) {
    let start = all.len();
    all.extend_from_slice(values);
    if let Some(valid) = &block.valid {
        valid.not().visit_ones(|position| all[start + position] = under_null);
    }
}
