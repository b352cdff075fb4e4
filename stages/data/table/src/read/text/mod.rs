//! Reads a text table a part at a time.
//!
//! Chunks of lines are parsed in parallel, each on the guess that it starts a row and fits the types so far. Where the
//! guess was wrong it is parsed again in its turn, so the result is that of reading the chunks one by one.

mod chunks;
mod dialect;
mod rows;
mod typing;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use parking_lot::Mutex;

use crate::in_order::in_order;
use crate::recut::Recut;
use crate::{Frame, PART_ROWS, Schema, Type};
use chunks::{Chunks, count_lines, plain};
use dialect::Dialect;
pub use dialect::TextOptions;
use rows::Rows;
use typing::Typing;

/// A chunk stays in the processor's cache, unless it needs to be longer to hold some rows of a wide table.
const CHUNK_BYTES: usize = 1 << 18;
const CHUNK_BYTES_PER_COLUMN: usize = 1 << 11;
const MAX_CHUNK_BYTES: usize = 3 << 20;
const CHUNKS_PER_THREAD: usize = 8;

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

/// Gives `sink` at least one part. Returns a warning for each column that a stray word made text.
pub fn read_text(path: &Path, options: &TextOptions, sink: &mut dyn TextSink) -> Result<Vec<String>> {
    let open = || {
        let mut chunks = Chunks::open(path, CHUNK_BYTES)?;
        chunks.skip_lines(options.skip)?;
        anyhow::Ok((plain(chunks.read()?), chunks))
    };
    let (head, mut chunks) = open()?;
    let dialect = Dialect::of(&head, options)?;
    let all: Schema = dialect.names.iter().map(|name| (name.as_str(), Type::Text)).collect();
    let wanted = sink.wanted(all.clone())?;
    let typing = Typing::new(wanted.names().filter_map(|name| all.position(name)), &dialect, options);
    let typing = Mutex::new(Arc::new(typing));
    loop {
        chunks.bytes = (CHUNK_BYTES_PER_COLUMN * dialect.names.len()).clamp(CHUNK_BYTES, MAX_CHUNK_BYTES);
        if Pass::new(&dialect, &typing, sink).read(&head[dialect.first_byte..], chunks, options.limit)? {
            return Ok(typing.lock().warnings.clone());
        }
        sink.start_again();
        (_, chunks) = open()?;
    }
}

/// Reads a whole small file.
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
    /// The start of a row whose quote is still open, and the quote's line.
    open: Option<(Vec<u8>, u64)>,
    /// Where `open` starts, or else the next chunk.
    line: u64,
    /// If so, the rest is read only to learn the types.
    has_widened: bool,
}

/// A chunk that was parsed ahead of its turn, with the typing that it fitted and its number of lines.
struct Guess(Arc<Typing>, Frame, u64);

fn guess(text: &[u8], dialect: &Dialect, typing: Arc<Typing>) -> Option<Guess> {
    let rows = Rows::of(text, dialect.separator, dialect.names.len(), 1).ok().filter(|rows| rows.open.is_none())?;
    let mut after = Typing::clone(&typing);
    let frame = after.parse(&rows, dialect).ok()?;
    (after == *typing).then(|| Guess(typing, frame, count_lines(text)))
}

impl<'a> Pass<'a> {
    fn new(dialect: &'a Dialect, typing: &'a Mutex<Arc<Typing>>, sink: &'a mut dyn TextSink) -> Self {
        let (parts, line) = (Recut::into_parts_of(PART_ROWS), dialect.first_line);
        Self { dialect, typing, sink, parts, rows: 0, open: None, line, has_widened: false }
    }

    /// False if the sink's parts are of no use, because a type had to widen.
    fn read(mut self, head: &[u8], mut chunks: Chunks, limit: Option<usize>) -> Result<bool> {
        let (dialect, typing) = (self.dialect, self.typing);
        self.add(head, None)?;
        while self.rows < limit.unwrap_or(1)
            && let Some(chunk) = chunks.next()
        {
            self.add(&plain(chunk?), None)?;
        }
        if limit.is_none_or(|limit| self.rows < limit) {
            let parse = |chunk| {
                let (text, typing) = (plain(chunk), typing.lock().clone());
                Ok((guess(&text, dialect, typing), text))
            };
            let at_once = CHUNKS_PER_THREAD * rayon::current_num_threads();
            in_order(chunks, at_once, parse, |(guess, text)| self.add(&text, guess))?;
            if let Some((_, line)) = self.open {
                bail!("a quote on line {line} is never closed");
            }
        }
        if !self.has_widened {
            let schema = typing.lock().schema(dialect);
            let last = self.parts.rest().or((self.rows == 0).then(Vec::new));
            last.map(|pieces| self.sink.part(Frame::concat(&schema, &pieces)?)).transpose()?;
        }
        Ok(!self.has_widened)
    }

    fn add(&mut self, text: &[u8], guess: Option<Guess>) -> Result<()> {
        let typing = self.typing.lock().clone();
        let frame = match (guess, self.open.take()) {
            (Some(Guess(fitted, frame, lines)), None) if Arc::ptr_eq(&fitted, &typing) => {
                self.line += lines;
                frame
            }
            (_, None) => self.parse(text, &typing)?,
            (_, Some((start, _))) => self.parse(&[&start, text].concat(), &typing)?,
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
        let rows = Rows::of(text, self.dialect.separator, self.dialect.names.len(), self.line)?;
        self.open = rows.open.map(|(start, line)| (text[start..].to_vec(), line));
        self.line += count_lines(&text[..rows.open.map_or(text.len(), |(start, _)| start)]);
        let mut typing = before.clone();
        let frame = typing.parse(&rows, self.dialect)?;
        self.has_widened |= self.rows > 0 && typing.ranks != before.ranks;
        if typing != *before {
            *self.typing.lock() = Arc::new(typing);
        }
        Ok(frame)
    }
}
