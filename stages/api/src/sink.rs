//! Where a task puts what it makes.

use std::ops::Range;

use anyhow::Result;
use cutflow_table::read::View;
use cutflow_table::{Field, Frame, Mask, Scalar, Schema};
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Some rows of a frame that a task was given.
pub enum Rows {
    All,
    Range(Range<usize>),
    Mask(Mask),
    /// In this order. A row may be listed more than once.
    List(Vec<u32>),
}

/// Each call stores its data at once, so a task that makes many parts holds only one. The engine cuts up a large part.
pub trait Sink: Send {
    /// Adds a part to a table.
    fn table(&mut self, output: &str, part: Frame) -> Result<()>;

    /// Adds a part that is `rows` of an input's frame, or with no `input` of the leading one's, with the columns of
    /// `added`. The output's other columns are handed on by reference, whether the task read them or not.
    ///
    /// In `Kind::merge`, rows are counted through the whole input. Of inputs that are split by events, only the
    /// leading one can be passed on.
    fn pass_rows(&mut self, output: &str, input: Option<&str>, rows: Rows, added: Frame) -> Result<()>;

    /// Adds a row for each item of the lists that [`crate::defined::DefinedColumns::exploded`] names. `lengths` has their
    /// length in each of these `rows` of the leading input.
    fn pass_items(&mut self, output: &str, rows: &[u32], lengths: &[u32]) -> Result<()>;

    /// Makes a table of the task's file, whose columns are decoded when a later stage reads them.
    fn file(&mut self, output: &str, view: View, schema: Schema, rows: usize);

    /// In `Kind::merge`, gives this constant column to all parts of an open table that lack it.
    fn fill(&mut self, output: &str, column: Field, value: Scalar);

    /// Gives the task's rows a number that tells their file by its content. See [`crate::events::MARK`].
    fn mark(&mut self, mark: u64);

    /// Keeps these columns of an open table only as part of its events' id.
    fn hide(&mut self, columns: Vec<String>);

    /// Sets a model, a figure or a page.
    fn blob(&mut self, output: &str, bytes: Vec<u8>) -> Result<()>;

    /// Says what the blob of an [open](crate::Plan::open_blob) output has turned out to be.
    fn shape(&mut self, output: &str, shape: crate::Shape);

    /// Gives an open output the file that it came as, which is published byte for byte under a name with that
    /// extension. An output that gets no rows is then a plain file. If several tasks give one, none is kept.
    fn file_bytes(&mut self, output: &str, extension: &str, bytes: Vec<u8>) -> Result<()>;

    fn partial_bytes(&mut self, bytes: Vec<u8>) -> Result<()>;

    /// A line for the run's summary, shown also when the stage is cached.
    fn warn(&mut self, message: String);

    /// Forgets all that the task has made so far.
    fn clear(&mut self);
}

impl dyn Sink + '_ {
    /// [`Sink::pass_rows`] of the leading input: these rows, or else all.
    pub fn pass(&mut self, output: &str, rows: Option<Vec<u32>>, added: Frame) -> Result<()> {
        self.pass_rows(output, None, rows.map_or(Rows::All, Rows::List), added)
    }

    /// [`Sink::pass_rows`] of the leading input's rows that pass the mask. `added` has only those.
    pub fn filter(&mut self, output: &str, mask: Mask, added: Frame) -> Result<()> {
        self.pass_rows(output, None, Rows::Mask(mask), added)
    }

    /// Hands a value to the kind's steps. A kind that has steps calls this once, in `merge` or in its only task.
    pub fn state<T: Serialize>(&mut self, value: &T) -> Result<()> {
        self.blob(crate::STATE, postcard::to_stdvec(value)?)
    }

    /// Hands a value to `Kind::merge`. Put in it whatever else `merge` needs, such as units.
    pub fn partial<T: Serialize>(&mut self, value: &T) -> Result<()> {
        self.partial_bytes(postcard::to_stdvec(value)?)
    }

    /// As [`Self::pass`] of all `rows`, for a task that sees a whole table. `added` gives one part's new columns.
    pub fn pass_in_parts(
        &mut self,
        output: &str,
        rows: usize,
        added: impl Fn(Range<usize>) -> Frame + Sync,
    ) -> Result<()> {
        for parts in Vec::from_iter(cutflow_table::parts(rows)).chunks(rayon::current_num_threads()) {
            let frames: Vec<Frame> = parts.par_iter().cloned().map(&added).collect();
            for (part, frame) in parts.iter().zip(frames) {
                self.pass_rows(output, None, Rows::Range(part.clone()), frame)?;
            }
        }
        Ok(())
    }
}

/// What a stage's tasks gave to `Sink::partial`, in their order. Each is fetched from the cache when it is asked for.
pub struct Partials<'a> {
    count: usize,
    fetch: &'a (dyn Fn(usize) -> Result<Vec<u8>> + Sync),
}

impl<'a> Partials<'a> {
    pub fn new(count: usize, fetch: &'a (dyn Fn(usize) -> Result<Vec<u8>> + Sync)) -> Self {
        Self { count, fetch }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bytes(&self, position: usize) -> Result<Vec<u8>> {
        (self.fetch)(position)
    }

    /// All at once, on all threads.
    pub fn all_bytes(&self) -> Result<Vec<Vec<u8>>> {
        (0..self.count).into_par_iter().with_min_len(64).map(self.fetch).collect()
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.each().collect()
    }

    /// One at a time, for values that are large.
    pub fn each<T: DeserializeOwned>(&self) -> impl Iterator<Item = Result<T>> {
        (0..self.count).map(|position| Ok(postcard::from_bytes(&self.bytes(position)?)?))
    }
}
