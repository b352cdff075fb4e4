//! Reads a text table a part at a time.
//!
//! The first lines give the [`Dialect`]. Chunks of lines are then parsed in parallel, each on the guess that it starts
//! a row and fits the types so far. Where the guess was wrong it is parsed again in its turn, so the result is that of
//! reading the chunks one by one.

pub(crate) mod cell;
mod chunks;
mod decimal;
mod dialect;
mod form;
mod geant4;
mod header;
mod json;
mod records;
mod rows;
mod sample;
mod typing;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use parking_lot::Mutex;

use crate::in_order::in_order;
use crate::recut::Recut;
use crate::{Frame, PART_ROWS, Schema, Type};
use chunks::{Chunks, count_lines};
use dialect::Dialect;
use rows::DataRows;
use typing::Typing;

/// A chunk stays in the processor's cache, unless it needs to be longer to hold some rows of a wide table.
const CHUNK_BYTES: usize = 1 << 18;
const CHUNK_BYTES_PER_COLUMN: usize = 1 << 11;
const MAX_CHUNK_BYTES: usize = 3 << 20;
const CHUNKS_PER_THREAD: usize = 8;
const MAX_COLUMNS: usize = 20_000;

/// What a user may say in place of having it worked out.
#[derive(Clone, Debug, Default)]
pub struct TextOptions {
    pub names: Option<Vec<String>>,
    pub separator: Option<u8>,
    /// If it is given, numbers may also have marks between their thousands.
    pub decimal_comma: Option<bool>,
    /// The number of lines to skip at the top.
    pub skip: usize,
    /// The types of some columns. Those that the file lacks are ignored.
    pub types: Schema,
    /// Stops soon after so many rows. The types are then those of these rows.
    pub limit: Option<usize>,
}

pub trait TextSink: Send {
    /// The columns to parse, of those that the file has. Their types are not known yet.
    fn wanted(&self, all: Schema) -> Result<Schema> {
        Ok(all)
    }

    fn part(&mut self, frame: Frame) -> Result<()>;

    /// A column proved wider than it began: forget the parts so far.
    fn start_again(&mut self);
}

impl TextSink for Vec<Frame> {
    fn part(&mut self, frame: Frame) -> Result<()> {
        self.push(frame);
        Ok(())
    }

    fn start_again(&mut self) {
        self.clear();
    }
}

/// Gives `sink` at least one part. Returns warnings, which the caller must show.
pub fn read_text(path: &Path, options: &TextOptions, sink: &mut dyn TextSink) -> Result<Vec<String>> {
    let mut chunks = Chunks::open(path, CHUNK_BYTES)?;
    let head = chunks.head(options.skip)?;
    if json::is_json(&head) {
        json::read(&Chunks::open(path, CHUNK_BYTES)?.rest_after(options.skip)?, options, sink)?;
        return Ok(Vec::new());
    }
    let dialect = Dialect::of(&head, options)?;
    let all: Schema = dialect.columns.iter().map(|column| (column.name.as_str(), Type::Text)).collect();
    let wanted = sink.wanted(all.clone())?;
    let typing = Typing::new(wanted.names().filter_map(|name| all.position(name)), &dialect);
    let typing = Mutex::new(Arc::new(typing));
    loop {
        chunks.bytes = (CHUNK_BYTES_PER_COLUMN * dialect.columns.len()).clamp(CHUNK_BYTES, MAX_CHUNK_BYTES);
        if Pass::new(&dialect, &typing, sink).read(&head[dialect.first_byte..], chunks, options.limit)? {
            return Ok(typing.lock().warnings(&dialect));
        }
        sink.start_again();
        chunks = Chunks::open(path, CHUNK_BYTES)?;
        chunks.head(options.skip)?;
    }
}

/// Reads a whole small file, and drops the warnings.
pub fn read_text_frame(path: &Path, options: &TextOptions) -> Result<Frame> {
    let mut parts = Vec::new();
    read_text(path, options, &mut parts)?;
    Frame::concat(parts[0].schema(), &parts)
}

/// One reading of the file.
struct Pass<'a> {
    dialect: &'a Dialect,
    typing: &'a Mutex<Arc<Typing>>,
    sink: &'a mut dyn TextSink,
    parts: Recut,
    rows: usize,
    open_row: Option<OpenRow>,
    /// Where `open_row` starts, or else the next chunk.
    line: u64,
    /// If so, the rest is read only to learn the types.
    has_widened: bool,
}

/// The start of a row whose quoted cell goes on in the next chunk.
struct OpenRow {
    text: Vec<u8>,
    quote_line: u64,
}

/// A chunk that was parsed ahead of its turn.
struct Guess {
    /// The typing that it fitted.
    typing: Arc<Typing>,
    frame: Frame,
    lines: u64,
}

impl Guess {
    fn of(text: &[u8], dialect: &Dialect, typing: Arc<Typing>) -> Option<Self> {
        let rows = DataRows::of(text, dialect, 1).ok()?;
        let mut after = Typing::clone(&typing);
        let frame = after.parse(&rows, dialect).ok()?;
        let fits = rows.records.unfinished.is_none() && after == *typing;
        fits.then(|| Self { typing, frame, lines: count_lines(text) })
    }
}

impl<'a> Pass<'a> {
    fn new(dialect: &'a Dialect, typing: &'a Mutex<Arc<Typing>>, sink: &'a mut dyn TextSink) -> Self {
        let parts = Recut::into_parts_of(PART_ROWS);
        Self { dialect, typing, sink, parts, rows: 0, open_row: None, line: dialect.first_line, has_widened: false }
    }

    /// False if the sink's parts are of no use, because a type had to widen.
    fn read(mut self, head: &[u8], mut chunks: Chunks, limit: Option<usize>) -> Result<bool> {
        let dialect = self.dialect;
        let typing = self.typing;
        self.add(head, None)?;
        while self.rows < limit.unwrap_or(1)
            && let Some(chunk) = chunks.next()
        {
            self.add(&chunk?, None)?;
        }
        if limit.is_none_or(|limit| self.rows < limit) {
            let guess = |text: Vec<u8>| {
                let typing = typing.lock().clone();
                Ok((Guess::of(&text, dialect, typing), text))
            };
            let at_once = CHUNKS_PER_THREAD * rayon::current_num_threads();
            in_order(chunks, at_once, guess, |(guess, text)| self.add(&text, guess))?;
            if let Some(row) = &self.open_row {
                bail!("a quote on line {} is never closed", row.quote_line);
            }
        }
        let mut finished = Typing::clone(&typing.lock());
        finished.finish(dialect);
        let schema = finished.schema(dialect);
        self.adopt(finished);
        if self.has_widened {
            return Ok(false);
        }
        let rest = self.parts.rest();
        if rest.is_some() || self.rows == 0 {
            self.sink.part(Frame::concat(&schema, &rest.unwrap_or_default())?)?;
        }
        Ok(true)
    }

    fn add(&mut self, text: &[u8], guess: Option<Guess>) -> Result<()> {
        let typing = self.typing.lock().clone();
        let frame = match (guess, self.open_row.take()) {
            (Some(guess), None) if Arc::ptr_eq(&guess.typing, &typing) => {
                self.line += guess.lines;
                guess.frame
            }
            (_, None) => self.parse(text, &typing)?,
            (_, Some(row)) => self.parse(&[&row.text, text].concat(), &typing)?,
        };
        self.rows += frame.rows();
        if !self.has_widened {
            for pieces in self.parts.add(&frame) {
                self.sink.part(Frame::concat(frame.schema(), &pieces)?)?;
            }
        }
        Ok(())
    }

    fn parse(&mut self, text: &[u8], before: &Typing) -> Result<Frame> {
        let rows = DataRows::of(text, self.dialect, self.line)?;
        let mut finished = text;
        if let Some(unfinished) = rows.records.unfinished {
            finished = &text[..unfinished.start];
            self.open_row =
                Some(OpenRow { text: text[unfinished.start..].to_vec(), quote_line: unfinished.quote_line });
        }
        self.line += count_lines(finished);
        let mut typing = before.clone();
        let frame = typing.parse(&rows, self.dialect)?;
        self.adopt(typing);
        Ok(frame)
    }

    fn adopt(&mut self, typing: Typing) {
        let mut current = self.typing.lock();
        self.has_widened |= self.rows > 0 && !typing.has_same_forms(&current);
        if typing != **current {
            *current = Arc::new(typing);
        }
    }
}
