//! Shares one task's events among the threads, so that a few large tasks still use them all.

use std::ops::Range;

use anyhow::Result;
use cutflow_table::Frame;
use rayon::prelude::*;

/// More runs balance the threads better, and each costs the making of its frames.
const RUNS: usize = 16;

/// Gives `make` consecutive runs of `0..count`, at least one, and stacks each of its tables in their order.
pub fn in_runs<const N: usize>(
    count: usize,
    make: impl Fn(Range<usize>) -> Result<[Frame; N]> + Sync,
) -> Result<[Frame; N]> {
    let runs = count.clamp(1, RUNS);
    let made: Vec<_> =
        (0..runs).into_par_iter().map(|run| make(count * run / runs..count * (run + 1) / runs)).collect();
    // Only now, so that the error is always the first.
    stack(&made.into_iter().collect::<Result<Vec<_>>>()?)
}

/// Each of some tables, from its pieces. There is at least one.
pub fn stack<const N: usize>(pieces: &[[Frame; N]]) -> Result<[Frame; N]> {
    let mut tables = pieces[0].clone();
    tables.par_iter_mut().enumerate().try_for_each(|(index, table)| {
        let frames: Vec<Frame> = pieces.iter().map(|piece| piece[index].clone()).collect();
        Frame::concat(frames[0].schema(), &frames).map(|stacked| *table = stacked)
    })?;
    Ok(tables)
}
