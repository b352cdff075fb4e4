//! Chooses the branch that counts each list's items.
//!
//! A table's own `nJet` counts the lists `Jet` and `Jet_*`, as in NanoAOD, if it agrees with them. Any other list gets
//! a new branch.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};

use super::Branch;
use crate::{Array, Element, Type};

/// The branches of a tree with these columns. `first` are the columns' first entries.
pub fn branches(columns: &[(String, Type)], first: &[Array]) -> Result<Vec<Branch>> {
    let counts = own_counts(columns, first)?;
    let mut names: HashSet<String> = columns.iter().map(|(name, _)| name.clone()).collect();
    let mut branches = Vec::new();
    // By column. A counter must stand before its lists.
    let mut counters = HashMap::new();
    for (column, (name, ty)) in columns.iter().enumerate() {
        let own = if counts.contains(&Some(column)) { Some(column) } else { counts[column] };
        let counter = match own {
            Some(own) => Some(*counters.entry(own).or_insert_with(|| {
                let (name, ty) = &columns[own];
                // ROOT's readers take only these two as counters.
                let element = if ty.element == Element::U32 { Element::U32 } else { Element::I32 };
                branches.push(Branch { is_counter: true, ..Branch::new(name, element, own) });
                branches.len() - 1
            })),
            None if ty.depth > 0 => {
                let mut counter = format!("n{name}");
                while !names.insert(counter.clone()) {
                    counter.push('_');
                }
                branches.push(Branch { is_counter: true, ..Branch::new(&counter, Element::I32, column) });
                Some(branches.len() - 1)
            }
            None => None,
        };
        if own != Some(column) {
            branches.push(Branch { counter, ..Branch::new(name, ty.element, column) });
        }
    }
    Ok(branches)
}

/// For each list, the column that already counts it.
fn own_counts(columns: &[(String, Type)], first: &[Array]) -> Result<Vec<Option<usize>>> {
    use Element::*;
    let mut integers = HashMap::new();
    for (column, (name, ty)) in columns.iter().enumerate() {
        if let (Some(counted), 0) = (name.strip_prefix('n'), ty.depth)
            && !matches!(ty.element, Bool | F32 | F64 | Text)
        {
            integers.insert(counted, column);
        }
    }
    let mut counts = vec![None; columns.len()];
    let mut disagreements = Vec::new();
    for (list, (name, _)) in columns.iter().enumerate().filter(|(_, (_, ty))| ty.depth > 0) {
        let collections = name.rmatch_indices('_').map(|(end, _)| &name[..end]);
        for counted in std::iter::once(name.as_str()).chain(collections) {
            let Some(&count) = integers.get(counted) else { continue };
            match agree(&columns[count].0, &lengths(&first[count]), name, &first[list], 0) {
                Ok(()) => counts[list] = counts[list].or(Some(count)),
                Err(error) if counted != name && counts[list].is_none() => disagreements.push((count, error)),
                Err(_) => {}
            }
        }
    }
    // Whoever loops to `nJet` over shorter lists reads what is not there.
    if let Some((_, error)) = disagreements.into_iter().find(|(count, _)| !counts.contains(&Some(*count))) {
        bail!(error);
    }
    Ok(counts)
}

/// The lengths of some lists, or the values of a column that counts them.
pub fn lengths(array: &Array) -> Vec<usize> {
    match array.offsets.first() {
        Some(offsets) => offsets.windows(2).map(|pair| pair[1] - pair[0]).collect(),
        None => array.values.counts(),
    }
}

pub fn agree(counter: &str, counts: &[usize], list: &str, lists: &Array, first_row: u64) -> Result<()> {
    for (row, (&count, pair)) in (first_row..).zip(counts.iter().zip(lists.offsets[0].windows(2))) {
        let length = pair[1] - pair[0];
        ensure!(
            count == length,
            "`{counter}` is {count} in row {row}, where `{list}` has a length of {length}. In a ROOT file it would \
             pass for that list's counter. Define `{counter}: len({list})`, or drop or rename it"
        );
    }
    Ok(())
}
