//! Puts rows in order, by sorting machine words that hold the leading bits of a key and the row's number.

use anyhow::{Context, Result};
use cutflow_expr::{Input, Values};
use rayon::prelude::*;

use crate::{Column, Frame};

const ROW_BITS: u32 = u32::BITS;
const SIGN: u64 = 1 << 63;
/// Fewer rows are not worth sharing between threads.
const MIN_SHARED_ROWS: usize = 1 << 15;

impl Frame {
    /// The rows in rising order of all columns. Ties keep their order. NaN comes after the numbers, and null last.
    pub fn sorted_rows(&self) -> Result<Vec<u32>> {
        self.first_sorted_rows(self.rows())
    }

    /// The first `limit` of [`Self::sorted_rows`].
    pub fn first_sorted_rows(&self, limit: usize) -> Result<Vec<u32>> {
        let keys = self.keys()?;
        let all = 0..self.rows() as u64;
        let mut rows: Vec<u64> = match keys.first() {
            Some(key) if limit < self.rows() => {
                let last = word_at(key, limit);
                all.filter(|&row| key[row as usize] <= last).collect()
            }
            _ => all.collect(),
        };
        sort(&mut rows, &keys);
        Ok(rows.into_iter().take(limit).map(|word| word as u32).collect())
    }

    fn keys(&self) -> Result<Vec<Vec<u64>>> {
        let columns: Vec<&Column> = self.columns().map(|(_, column)| column).collect();
        let keys: Vec<Vec<Vec<u64>>> = columns.into_par_iter().map(keys_of).collect::<Result<_>>()?;
        Ok(keys.into_iter().flatten().collect())
    }
}

/// The word that sorting would put at this position. Most words lose to the least ones so far, and are not copied.
fn word_at(words: &[u64], position: usize) -> u64 {
    let mut least = Vec::new();
    let mut bound = u64::MAX;
    for &word in words {
        if word < bound {
            least.push(word);
            if least.len() == 4 * (position + 16) {
                bound = *least.select_nth_unstable(position).1;
                least.truncate(position + 1);
            }
        }
    }
    if least.len() > position { *least.select_nth_unstable(position).1 } else { u64::MAX }
}

/// Words that rise as the values do. With nulls, a key that tells those apart comes first.
fn keys_of(column: &Column) -> Result<Vec<Vec<u64>>> {
    let Input { values, valid } =
        column.input().with_context(|| format!("rows cannot be sorted by a {}", column.ty()))?;
    let mut words: Vec<u64> = match values {
        Values::Bool(values) => values.iter().map(|&value| value.into()).collect(),
        Values::Int(values) => values.iter().map(|&value| value as u64 ^ SIGN).collect(),
        Values::Unsigned(values) => values.into_owned(),
        Values::Float(values) => values.iter().map(|&value| float_word(value)).collect(),
        Values::Text(texts) => {
            let mut distinct: Vec<&str> = texts.iter().map(AsRef::as_ref).collect();
            distinct.par_sort_unstable();
            distinct.dedup();
            texts.par_iter().map(|text| distinct.partition_point(|&other| other < &**text) as u64).collect()
        }
    };
    let Some(valid) = valid else { return Ok(vec![words]) };
    for (word, &valid) in words.iter_mut().zip(&valid) {
        *word *= u64::from(valid);
    }
    Ok(vec![valid.iter().map(|&valid| u64::from(!valid)).collect(), words])
}

fn float_word(value: f64) -> u64 {
    // Adding zero makes -0 into 0.
    let bits = (value + 0.0).to_bits();
    let word = if bits & SIGN == 0 { bits | SIGN } else { !bits };
    if value.is_nan() { u64::MAX } else { word }
}

fn row_of(word: u64) -> usize {
    word as u32 as usize
}

/// The low bits of `rows` are the rows' numbers, rising.
fn sort(rows: &mut [u64], keys: &[Vec<u64>]) {
    if rows.len() < 2 {
        return;
    }
    let Some((key, later_keys)) = keys.split_first() else { return };
    let of = |word: u64| key[row_of(word)];
    let (low, high) = rows.iter().fold((u64::MAX, 0), |(low, high), &word| (of(word).min(low), of(word).max(high)));
    let dropped_bits = ROW_BITS.saturating_sub((high - low).leading_zeros());
    for word in rows.iter_mut() {
        *word = (of(*word) - low) >> dropped_bits << ROW_BITS | u64::from(*word as u32);
    }
    sort_words(rows, rayon::current_num_threads());

    let tied = |a: &u64, b: &u64| a >> ROW_BITS == b >> ROW_BITS;
    let keys = if dropped_bits > 0 { keys } else { later_keys };
    if rows.len() < MIN_SHARED_ROWS {
        for ties in rows.chunk_by_mut(tied) {
            sort(ties, keys);
        }
    } else {
        rows.par_chunk_by_mut(tied).for_each(|ties| sort(ties, keys));
    }
}

/// The standard library's sort is twice as quick as rayon's on each thread.
fn sort_words(words: &mut [u64], threads: usize) {
    if threads == 1 || words.len() < MIN_SHARED_ROWS {
        return words.sort_unstable();
    }
    let (low, _, high) = words.select_nth_unstable(words.len() / 2);
    rayon::join(|| sort_words(low, threads.div_ceil(2)), || sort_words(high, threads.div_ceil(2)));
}
