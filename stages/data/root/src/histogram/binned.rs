//! `TH1`, `TH2` and `TH3`, and their axes.

use anyhow::{Result, ensure};
use cutflow_histogram::{Axis, Bins, Histogram, Storage};

use super::classes::Container;
use super::numbers::Numbers;
use crate::Element;
use crate::cursor::Cursor;
use crate::tree::buffer::{Buffer, named, object_base};

/// With the flow bins. Each takes 16 bytes in memory, however little it takes in the file.
pub const MAX_CELLS: usize = 30_000_000;
/// On all the axes of one histogram.
const MAX_AXIS_BINS: usize = 2_000_000;
/// These are the class versions of ROOT 3.05.
const OLDEST_HISTOGRAM: u16 = 3;
const OLDEST_AXIS: u16 = 6;
const BUFFERS_SINCE: u16 = 4;
const LABELS_SINCE: u16 = 7;
const SECOND_BITS_SINCE: u16 = 8;
const TOO_OLD: &str = "it was written by a ROOT from before 2003. Copy the file with `hadd`";

/// An object whose members are being read. Geant4 writes no lengths before a histogram and its bases.
pub struct Entered<'a> {
    version: u16,
    /// Where it ends, if it says.
    after: Option<Cursor<'a>>,
}

impl<'a> Entered<'a> {
    /// Moves the cursor to the first member.
    pub fn at(cursor: &mut Cursor<'a>) -> Result<Self> {
        if !cursor.is_at_length() {
            return Ok(Self { version: cursor.u16()?, after: None });
        }
        let (version, members) = cursor.object()?;
        Ok(Self { version, after: Some(std::mem::replace(cursor, members)) })
    }

    /// Moves the cursor past the object. `skip` passes the remaining members of one that has no length.
    fn leave(self, cursor: &mut Cursor<'a>, skip: impl FnOnce(&mut Cursor<'a>) -> Result<()>) -> Result<()> {
        let Some(after) = self.after else { return skip(cursor) };
        *cursor = after;
        Ok(())
    }
}

/// A `TH1F`, a `TH2D` or their like.
pub fn histogram(buffer: &Buffer, members: &mut Cursor<'_>, axis_count: usize, element: Element) -> Result<Histogram> {
    let own = Entered::at(members)?;
    let further_axes = (axis_count > 1).then(|| Entered::at(members)).transpose()?;
    let base = Entered::at(members)?;
    let version = base.version;
    ensure!(version >= OLDEST_HISTOGRAM, TOO_OLD);
    let (_, title) = named(members)?;
    skip_drawing_style(members)?;
    let _cells = members.u32()?;

    let mut axes = Vec::new();
    let mut content_title = String::new();
    for (index, name) in ["x", "y", "z"].into_iter().enumerate() {
        if index < axis_count {
            let next = axis(buffer, members, &axes)?;
            axes.push(Axis { name: name.to_owned(), ..next });
        } else if index == axis_count {
            content_title = named(&mut members.object()?.1)?.1;
        } else {
            members.object()?;
        }
    }
    let cells = cell_count(&axes)?;

    let _bars = members.take(2 * size_of::<u16>())?;
    let entries = members.f64()?;
    let _moments_and_limits = members.take(7 * size_of::<f64>())?;
    let _contours = Numbers::doubles(members)?;
    let squares = Numbers::doubles(members)?;
    let _options = members.text_bytes()?;
    let _functions = buffer.pointer(members)?;
    if version >= BUFFERS_SINCE {
        require_empty_buffer(*members)?;
    }
    base.leave(members, |_| Ok(()))?;
    if let Some(further_axes) = further_axes {
        further_axes.leave(members, |members| skip_moments(members, axis_count))?;
    }
    let counts = Numbers::array(members, element)?.counts(squares, cells)?;
    own.leave(members, |_| Ok(()))?;
    Ok(Histogram { title, content_title, ..Histogram::new(axes, Storage::Dense(counts), entries)? })
}

/// Passes what `TH2` or `TH3` adds to `TH1`.
fn skip_moments(members: &mut Cursor<'_>, axis_count: usize) -> Result<()> {
    if axis_count == 3 {
        Entered::at(members)?.leave(members, |_| Ok(()))?;
    }
    let moments = if axis_count == 3 { 7 } else { 4 };
    members.take(moments * size_of::<f64>()).map(drop)
}

/// Passes `TAttLine`, `TAttFill` and `TAttMarker`.
pub fn skip_drawing_style(cursor: &mut Cursor<'_>) -> Result<()> {
    for _ in 0..3 {
        cursor.object()?;
    }
    Ok(())
}

/// Counts the bins of a dense histogram, with underflow and overflow.
pub fn cell_count(axes: &[Axis]) -> Result<usize> {
    let cells = axes.iter().fold(1, |cells: usize, axis| cells.saturating_mul(axis.bins.count() + 2));
    ensure!(cells <= MAX_CELLS, "its {cells} bins are past the limit of {MAX_CELLS}");
    Ok(cells)
}

/// A histogram that chooses its own range keeps its first entries aside, and may be saved before they are in any bin.
fn require_empty_buffer(mut members: Cursor<'_>) -> Result<()> {
    if members.u32()? > 0 && members.u8()? != 0 {
        let waiting = members.f64()?;
        ensure!(
            !(waiting > 0.0),
            "its {waiting} entries are still in its buffer, and in no bin. Call `BufferEmpty(1)` before writing it"
        );
    }
    Ok(())
}

/// A `TAxis`, which follows the `earlier` ones of its histogram.
pub fn axis(buffer: &Buffer, cursor: &mut Cursor<'_>, earlier: &[Axis]) -> Result<Axis> {
    let (version, mut members) = cursor.object()?;
    ensure!(version >= OLDEST_AXIS, TOO_OLD);
    let (name, title) = named(&mut members)?;
    let _style = members.object()?;
    let count = members.u32()? as usize;
    let total = count + earlier.iter().map(|axis| axis.bins.count()).sum::<usize>();
    ensure!(count > 0, "an axis has no bins, so the file is damaged");
    ensure!(total <= MAX_AXIS_BINS, "the {total} bins of its axes are past the limit of {MAX_AXIS_BINS}");
    let low = members.f64()?;
    let high = members.f64()?;
    let edges = Numbers::doubles(&mut members)?;
    let bins = if !edges.is_empty() {
        ensure!(edges.len() == count + 1, "an axis has {} edges for {count} bins, so it is damaged", edges.len());
        Bins::new(edges.to_vec())
    } else if low >= high {
        // Its range was left for ROOT to choose, which does so only once it is filled with numbers.
        Bins::uniform(count, [0.0, count as f64])
    } else {
        ensure!((high - low).is_finite(), "an axis has equal bins from {low} to {high}");
        Bins::uniform(count, [low, high])
    };
    let mut axis = Axis { title, ..Axis::new(name, bins) };
    if version < LABELS_SINCE {
        return Ok(axis);
    }

    let _shown_bins = members.take(2 * size_of::<u32>())?;
    if version >= SECOND_BITS_SINCE {
        members.u16()?;
    }
    let _shows_time = members.u8()?;
    let _time_format = members.text_bytes()?;
    let Some(labels) = buffer.pointer(&mut members)? else { return Ok(axis) };
    for label in Container::List.own_items(buffer, buffer.follow(labels)?.1)? {
        let (_, mut label) = buffer.follow(label)?.1.object()?;
        let bin = object_base(&mut label)?.id as usize;
        let text = label.text()?;
        if (1..=count).contains(&bin) && !text.is_empty() {
            axis.labels.resize(count, String::new());
            axis.labels[bin - 1] = text;
        }
    }
    Ok(axis)
}
