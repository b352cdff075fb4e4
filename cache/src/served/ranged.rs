//! Turns a reader's many small reads into a few requests, which run side by side and ahead of it.
//!
//! The reader says which ranges it will want: the baskets of its branches. When it misses one, a window of the wanted
//! ranges from there on is fetched, of all its columns at once. When it is half way through that window, the next is
//! asked for, which is twice as large. So 200 baskets of 20 kB take a few round trips, not 200.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use cutflow_blocks::ReadAt;
use parking_lot::Mutex;

use super::{ServedFile, xrootd};

const MAX_PIECE_BYTES: u64 = 512 << 10;
/// A reader may look this far from the start of a shorter range, as for the key of a ROOT basket.
const MIN_PIECE_BYTES: u64 = 256;
const MAX_WINDOW_BYTES: u64 = 16 << 20;
/// For bytes that are read again, which are mostly those of a basket that two parts share.
const REPEATED_WINDOW_BYTES: u64 = 1 << 20;
/// What is fetched for a small read that was not announced, in the hope that the next follows it.
const GUESSED_BYTES: u64 = 16 << 10;
/// Each format has its table of contents at its end. This share of a file, within limits, mostly holds it.
const TAIL_SHARE: u64 = 100;
const MAX_TAIL_BYTES: u64 = 512 << 10;
/// A request takes further ranges until it has so many bytes. Several then share the link.
const REQUEST_BYTES: u64 = 1 << 20;
const REQUESTS_AT_ONCE: usize = 48;
/// A gap of this size costs no more than the headers of another range.
const FREE_GAP_BYTES: u64 = 256;
/// What is held of the pieces that have been read in full, and of the others. A part may have hundreds of columns.
const MAX_READ_BYTES: u64 = 16 << 20;
const UNREAD_BYTES_PER_THREAD: u64 = 128 << 20;

fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}

struct FilePiece {
    range: Range<u64>,
    /// Set when its request ends.
    bytes: OnceLock<Result<Vec<u8>, String>>,
}

#[derive(Clone, Copy)]
struct Window {
    start: u64,
    bytes: u64,
}

struct Held {
    piece: Arc<FilePiece>,
    /// When it was last read, or else asked for.
    time: u64,
    /// How many of its bytes are still to be read, if each is read once.
    unread: u64,
    /// What to fetch when it is read.
    next: Option<Window>,
}

#[derive(Default)]
struct RangeCache {
    /// The ends of the announced ranges, by their starts. They do not overlap.
    wanted: BTreeMap<u64, u64>,
    /// By their starts. They do not overlap either.
    held: BTreeMap<u64, Held>,
    /// The ends of the pieces that were read and dropped, by their starts. Reading ahead passes over them.
    spent: BTreeMap<u64, u64>,
    clock: u64,
}

impl RangeCache {
    fn want(&mut self, mut range: Range<u64>) {
        while let Some((&start, &end)) = self.wanted.range(..=range.end).next_back()
            && end >= range.start
        {
            self.wanted.remove(&start);
            range = start.min(range.start)..end.max(range.end);
        }
        self.wanted.insert(range.start, range.end);
    }

    fn holder(&mut self, position: u64) -> Option<&mut Held> {
        let (_, held) = self.held.range_mut(..=position).next_back()?;
        held.piece.range.contains(&position).then_some(held)
    }

    /// The end of the dropped piece that held a position.
    fn spent_until(&self, position: u64) -> Option<u64> {
        self.spent.range(..=position).next_back().map(|(_, &end)| end).filter(|&end| end > position)
    }

    /// Adds pieces for what has never been fetched of a range.
    fn claim_new(&mut self, range: Range<u64>, claimed: &mut Vec<Arc<FilePiece>>) {
        let mut start = range.start;
        while start < range.end {
            if let Some(end) = self.spent_until(start) {
                start = end;
                continue;
            }
            let end = self.spent.range(start..range.end).next().map_or(range.end, |(&next, _)| next);
            self.claim(start..end, claimed);
            start = end;
        }
    }

    /// Adds pieces for what is not held of a range, which the caller must fetch.
    fn claim(&mut self, range: Range<u64>, claimed: &mut Vec<Arc<FilePiece>>) {
        let mut start = range.start;
        while start < range.end {
            if let Some(held) = self.holder(start) {
                start = held.piece.range.end;
                continue;
            }
            let next_held = self.held.range(start..).next().map_or(u64::MAX, |(&next, _)| next);
            let end = range.end.min(next_held).min(start + MAX_PIECE_BYTES);
            let piece = Arc::new(FilePiece { range: start..end, bytes: OnceLock::new() });
            self.held.insert(start, Held { piece: piece.clone(), time: self.clock, unread: end - start, next: None });
            claimed.push(piece);
            start = end;
        }
    }

    fn wanted_from(&self, position: u64) -> impl Iterator<Item = Range<u64>> {
        let first = self.wanted.range(..=position).next_back().map_or(0, |(&start, _)| start);
        let ranges = self.wanted.range(first..).map(move |(&start, &end)| start.max(position)..end);
        ranges.filter(|range| !range.is_empty())
    }

    fn claim_window(&mut self, window: Window, skips_spent: bool, claimed: &mut Vec<Arc<FilePiece>>) {
        let mut ranges = Vec::new();
        let mut room = window.bytes;
        let mut middle = None;
        for range in self.wanted_from(window.start) {
            let taken = range.start..range.end.min(range.start + room);
            let to_middle = room.saturating_sub(window.bytes / 2);
            if to_middle < length(&taken) {
                middle.get_or_insert(taken.start + to_middle);
            }
            room -= length(&taken);
            ranges.push(taken);
            if room == 0 {
                break;
            }
        }
        let end = ranges.last().map_or(window.start, |last| last.end);
        for range in ranges {
            if skips_spent {
                self.claim_new(range, claimed);
            } else {
                self.claim(range, claimed);
            }
        }
        if room == 0
            && let Some(held) = middle.and_then(|middle| self.holder(middle))
        {
            held.next = Some(Window { start: end, bytes: MAX_WINDOW_BYTES.min(2 * window.bytes) });
        }
    }

    /// Drops the pieces that have lain longest, of those that have been read in full or of the others.
    fn trim(&mut self, is_read: bool, max_bytes: u64) {
        let mut pieces = Vec::new();
        for held in self.held.values().filter(|held| (held.unread == 0) == is_read) {
            pieces.push((held.time, held.piece.range.clone()));
        }
        pieces.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
        let mut bytes = 0;
        for (_, range) in pieces {
            bytes += length(&range);
            if bytes > max_bytes {
                self.held.remove(&range.start);
                if is_read {
                    self.spent.insert(range.start, range.end);
                }
            }
        }
    }
}

/// Pieces that are asked for as one range, with the small gaps between them.
struct Span {
    range: Range<u64>,
    pieces: Vec<Arc<FilePiece>>,
}

/// `pieces` are in the order of the file.
fn requests(pieces: Vec<Arc<FilePiece>>, ranges_per_request: usize) -> Vec<Vec<Span>> {
    let mut spans: Vec<Span> = Vec::new();
    for piece in pieces {
        // Where each range costs a request, up to twice the bytes are the lesser cost.
        let max_gap = if ranges_per_request == 1 { length(&piece.range).max(FREE_GAP_BYTES) } else { FREE_GAP_BYTES };
        let joins = |span: &&mut Span| {
            piece.range.start - span.range.end <= max_gap && piece.range.end - span.range.start <= REQUEST_BYTES
        };
        match spans.last_mut().filter(joins) {
            Some(span) => {
                span.range.end = piece.range.end;
                span.pieces.push(piece);
            }
            None => spans.push(Span { range: piece.range.clone(), pieces: vec![piece] }),
        }
    }
    let mut requests: Vec<Vec<Span>> = Vec::new();
    let mut bytes = 0;
    for span in spans {
        if requests.last().is_none_or(|last| last.len() == ranges_per_request || bytes >= REQUEST_BYTES) {
            requests.push(Vec::new());
            bytes = 0;
        }
        bytes += length(&span.range);
        let last = requests.len() - 1;
        requests[last].push(span);
    }
    requests
}

/// What the threads that fetch share with the reader.
struct Connection {
    file: Arc<ServedFile>,
    handle: xrootd::Handle,
}

impl Connection {
    /// Settles every piece, with its bytes or with an error.
    fn fetch(&self, pieces: Vec<Arc<FilePiece>>) {
        let requests = requests(pieces, self.file.ranges_per_request());
        let helpers = requests.len().min(REQUESTS_AT_ONCE).saturating_sub(1);
        let waiting = Mutex::new(requests.into_iter());
        let next = || waiting.lock().next();
        let work = || {
            while let Some(spans) = next() {
                self.request(spans);
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..helpers {
                // Fewer threads only take longer.
                let _ = std::thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
    }

    fn request(&self, spans: Vec<Span>) {
        let ranges = Vec::from_iter(spans.iter().map(|span| span.range.clone()));
        match self.file.fetch(&self.handle, &ranges) {
            Ok(Some(answers)) => {
                for (span, bytes) in spans.iter().zip(answers) {
                    for piece in &span.pieces {
                        let start = (piece.range.start - span.range.start) as usize;
                        let _ = piece.bytes.set(Ok(bytes[start..][..length(&piece.range) as usize].to_vec()));
                    }
                }
            }
            Ok(None) => self.fetch(spans.into_iter().flat_map(|span| span.pieces).collect()),
            Err(error) => {
                for piece in spans.iter().flat_map(|span| &span.pieces) {
                    let _ = piece.bytes.set(Err(error.to_string()));
                }
            }
        }
    }
}

pub struct RangedFile {
    connection: Arc<Connection>,
    first_window_bytes: u64,
    state: Mutex<RangeCache>,
}

impl RangedFile {
    pub fn new(file: Arc<ServedFile>, first_window_bytes: u64) -> Self {
        let connection = Arc::new(Connection { file, handle: Default::default() });
        Self { connection, first_window_bytes, state: Mutex::default() }
    }
}

impl ReadAt for RangedFile {
    fn length(&self) -> u64 {
        self.connection.file.size()
    }

    fn will_read(&self, ranges: &dyn Fn() -> Vec<Range<u64>>) {
        let ranges = ranges();
        let size = self.length();
        let mut state = self.state.lock();
        for range in ranges.into_iter().filter(|range| range.start < range.end.min(size)) {
            state.want(range.start..range.end.max(range.start + MIN_PIECE_BYTES).min(size));
        }
    }

    fn forget_ranges(&self) {
        self.state.lock().wanted.clear();
    }

    fn fetch_ahead(&self) {
        let mut claimed = Vec::new();
        self.state.lock().claim_window(Window { start: 0, bytes: self.first_window_bytes }, true, &mut claimed);
        if !claimed.is_empty() {
            self.start(claimed, true);
        }
    }

    fn read_at(&self, mut position: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        let end = position.saturating_add(buffer.len() as u64);
        if end > self.length() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        while position < end {
            let piece = self.piece_at(position..end);
            let bytes = piece.bytes.wait().as_ref().map_err(|error| io::Error::other(error.clone()))?;
            let bytes = &bytes[(position - piece.range.start) as usize..];
            let (front, rest) = buffer.split_at_mut(bytes.len().min((end - position) as usize));
            front.copy_from_slice(&bytes[..front.len()]);
            position += front.len() as u64;
            buffer = rest;
        }
        Ok(())
    }
}

impl RangedFile {
    /// The piece that holds the start of a read. It may still be on its way.
    fn piece_at(&self, read: Range<u64>) -> Arc<FilePiece> {
        let size = self.length();
        let mut state = self.state.lock();
        state.clock += 1;
        let time = state.clock;
        let mut claimed = Vec::new();
        let is_announced = state.wanted_from(read.start).next().is_some_and(|wanted| wanted.start == read.start);
        let (piece, next) = loop {
            if let Some(held) = state.holder(read.start) {
                held.time = time;
                held.unread = held.unread.saturating_sub(read.end.min(held.piece.range.end) - read.start);
                break (held.piece.clone(), held.next.take());
            }
            if is_announced {
                let is_new = state.spent_until(read.start).is_none();
                let bytes = if is_new { self.first_window_bytes } else { REPEATED_WINDOW_BYTES };
                let bytes = bytes.max(length(&read).min(MAX_WINDOW_BYTES));
                state.claim_window(Window { start: read.start, bytes }, is_new, &mut claimed);
                continue;
            }
            let bytes = length(&read).clamp(GUESSED_BYTES, MAX_WINDOW_BYTES);
            state.claim(read.start..size.min(read.start + bytes), &mut claimed);
            if read.start == 0 {
                let tail = (size / TAIL_SHARE).clamp(GUESSED_BYTES, MAX_TAIL_BYTES);
                state.claim(size.saturating_sub(tail)..size, &mut claimed);
            }
        };
        if let Some(window) = next {
            state.claim_window(window, true, &mut claimed);
        }
        if !claimed.is_empty() {
            state.trim(true, MAX_READ_BYTES);
            state.trim(false, UNREAD_BYTES_PER_THREAD * rayon::current_num_threads().max(2) as u64);
            drop(state);
            self.start(claimed, is_announced);
        }
        piece
    }

    fn start(&self, mut pieces: Vec<Arc<FilePiece>>, confirms: bool) {
        pieces.sort_by_key(|piece| piece.range.start);
        let connection = self.connection.clone();
        let own_pieces = pieces.clone();
        let fetch = move || {
            connection.fetch(own_pieces);
            // The server is asked while the reader decodes, which then finds the outcome.
            if confirms {
                let _ = connection.file.confirm();
            }
        };
        if std::thread::Builder::new().spawn(fetch).is_err() {
            self.connection.fetch(pieces);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(state: &mut RangeCache, start: u64, bytes: u64) -> Vec<Arc<FilePiece>> {
        let mut claimed = Vec::new();
        state.claim_window(Window { start, bytes }, true, &mut claimed);
        claimed
    }

    #[test]
    fn a_window_takes_only_wanted_bytes_and_none_twice() {
        let mut state = RangeCache::default();
        for range in [100..200, 500..600, 150..250, 900..1100, 2000..2100] {
            state.want(range);
        }
        let ranges = |pieces: Vec<Arc<FilePiece>>| Vec::from_iter(pieces.iter().map(|piece| piece.range.clone()));
        assert_eq!(ranges(window(&mut state, 550, 150)), [550..600, 900..1000]);
        let next = state.holder(900).unwrap().next.unwrap();
        assert_eq!((next.start, next.bytes), (1000, 300));
        assert_eq!(ranges(window(&mut state, 0, 450)), [100..250, 500..550, 1000..1100]);
    }

    #[test]
    fn near_ranges_are_merged_and_far_ones_share_a_request_where_they_may() {
        let shape = |ranges_per_request| {
            let mut state = RangeCache::default();
            for range in [0..1000, 1100..2000, 2900..4000, 90_000..91_000] {
                state.want(range);
            }
            let requests = requests(window(&mut state, 0, 1 << 20), ranges_per_request);
            Vec::from_iter(requests.iter().map(|spans| Vec::from_iter(spans.iter().map(|span| span.range.end))))
        };
        assert_eq!(shape(200), [[2000, 4000, 91_000]]);
        assert_eq!(shape(1), [[4000], [91_000]]);
    }
}
