//! Invariant masses.

use cutflow_numeric::vectorised;

use super::block::{Buffers, Lanes, ValueBlock, both_valid};
use super::lists::gather_bits;
use super::loops::zip;

/// px, py, pz and energy, side by side so that one vector instruction fetches and adds them.
type Momentum = [f64; 4];

/// As in ROOT, a spacelike vector has a negative mass. One that only rounding makes so has none.
fn masses(results: &mut [f64], energies: &[f64], momenta_squared: &[f64]) {
    const ROUNDING: f64 = 32.0 * f64::EPSILON;
    zip(results, energies, momenta_squared, |energy, momentum_squared| {
        let square = energy * energy - momentum_squared;
        let is_rounding = (square < 0.0) & (-square < ROUNDING * momentum_squared);
        if is_rounding { 0.0 } else { square.abs().sqrt().copysign(square) }
    });
}

pub fn mass<'a>([energy, momentum_squared]: [&ValueBlock<'a>; 2], len: usize, buffers: &mut Buffers) -> ValueBlock<'a> {
    let mut results = buffers.floats(len);
    masses(&mut results, energy.floats(), momentum_squared.floats());
    let valid = both_valid(energy.valid.as_ref(), momentum_squared.valid.as_ref(), len);
    ValueBlock { lanes: Lanes::Float(results.into()), valid }
}

/// Each part is positions, and the four components to gather there.
pub fn gathered_mass<'a>(parts: &[[&ValueBlock<'a>; 5]], len: usize, buffers: &mut Buffers) -> ValueBlock<'a> {
    let positions = Vec::from_iter(parts.iter().map(|[positions, ..]| positions.positions()));
    let mut valid = None;
    // The parts of a subset have one table.
    let mut tables: Vec<Vec<Momentum>> = Vec::new();
    let mut table_of_each = Vec::new();
    for (index, [own_positions, components @ ..]) in parts.iter().enumerate() {
        valid = both_valid(valid.as_ref(), own_positions.valid.as_ref(), len);
        for known in components.iter().filter_map(|component| component.valid.as_ref()) {
            valid = both_valid(valid.as_ref(), Some(&gather_bits(known, &positions[index])), len);
        }
        if index == 0 || components.iter().zip(&parts[index - 1][1..]).any(|(own, last)| !std::ptr::eq(*own, *last)) {
            let [px, py, pz, energy] = components.map(ValueBlock::floats);
            let pairs = px.iter().zip(py).zip(pz.iter().zip(energy));
            tables.push(pairs.map(|((&px, &py), (&pz, &energy))| [px, py, pz, energy]).collect());
        }
        table_of_each.push(tables.len() - 1);
    }

    let sources =
        Vec::from_iter(table_of_each.iter().zip(&positions).map(|(&table, at)| (&tables[table][..], &at[..len])));
    let mut energies = buffers.floats(len);
    let mut squares = buffers.floats(len);
    vectorised!(_ => match sources[..] {
        // A known number of parts unrolls the loop.
        [a, b] => add_up(&[a, b], &mut energies, &mut squares),
        [a, b, c] => add_up(&[a, b, c], &mut energies, &mut squares),
        _ => add_up(&sources, &mut energies, &mut squares),
    });
    let mut results = buffers.floats(len);
    masses(&mut results, &energies, &squares);
    for used in [energies, squares] {
        buffers.free(Lanes::Float(used.into()).into());
    }
    ValueBlock::new(Lanes::Float(results.into()), valid)
}

/// Gives each sum's energy and the square of its momentum.
#[inline(always)]
fn add_up(sources: &[(&[Momentum], &[i64])], energies: &mut [f64], squares: &mut [f64]) {
    for (item, (energy, square)) in energies.iter_mut().zip(squares).enumerate() {
        // Adding to -0 changes no bit.
        let mut sum = [-0.0; 4];
        for (table, positions) in sources {
            // A position under a null may lie anywhere.
            let momentum = table.get(positions[item] as usize).unwrap_or(&[0.0; 4]);
            sum = std::array::from_fn(|component| sum[component] + momentum[component]);
        }
        *energy = sum[3];
        *square = sum[0] * sum[0] + sum[1] * sum[1] + sum[2] * sum[2];
    }
}
