//! Works on a stream's items in parallel, while the next are fetched and the last are put away in order.

use anyhow::Result;
use rayon::prelude::*;

/// Three batches of `at_once` items are in memory at most. The error is always that of the first item that has one.
pub fn in_order<T: Send, U: Send>(
    items: impl Iterator<Item = Result<T>> + Send,
    at_once: usize,
    work: impl Fn(T) -> Result<U> + Sync,
    mut take: impl FnMut(U) -> Result<()> + Send,
) -> Result<()> {
    let mut items = items.fuse();
    let mut fetched = Vec::new();
    let mut done = Vec::new();
    loop {
        let take_all = || done.into_iter().try_for_each(|result: Result<U>| take(result?));
        let fetch = || items.by_ref().take(at_once).collect::<Vec<_>>();
        let work_on_all = || fetched.into_par_iter().with_max_len(1).map(|item: Result<T>| work(item?)).collect();
        let taken;
        (taken, (fetched, done)) = rayon::join(take_all, || rayon::join(fetch, work_on_all));
        taken?;
        if fetched.is_empty() && done.is_empty() {
            return Ok(());
        }
    }
}
