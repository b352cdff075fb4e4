//! The search for a place in a panel where text hides no data.

use crate::Legend;
use crate::canvas::Rect;
use crate::legend::TextBlock;

/// Text keeps this far from the frame, which clears the ticks.
const INSET: f64 = 12.0;
/// Text keeps this far from the data.
const CLEARANCE: f64 = 4.0;
/// A block is put where nothing comes this near, if there is such a place. Keys beside points read as points.
const WIDE_CLEARANCE: f64 = 11.0;
/// The side of a cell of [`Occupied`], in pixels.
const CELL: f64 = 2.0;

/// The parts of a panel that have something drawn on them.
#[derive(Clone)]
pub(crate) struct Occupied {
    area: Rect,
    columns: usize,
    cells: Vec<bool>,
    blocks: Vec<Rect>,
}

#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub area: Rect,
    /// How much it hides.
    pub overlap: usize,
    /// Whether it is a legend with data both above and beneath it, so that its keys would read as data.
    pub is_among_data: bool,
}

impl Occupied {
    pub fn new(area: Rect) -> Self {
        let [columns, rows] = [area.width(), area.height()].map(|length| (length / CELL) as usize + 1);
        Self { area, columns, cells: vec![false; columns * rows], blocks: Vec::new() }
    }

    /// The cells under `rect`, a row at a time.
    fn rows(&self, rect: &Rect) -> impl Iterator<Item = std::ops::RangeInclusive<usize>> + use<> {
        let area = self.area;
        let columns = self.columns;
        let [left, right] = [rect.left, rect.right].map(|x| ((x.min(area.right) - area.left) / CELL) as usize);
        let [top, bottom] = [rect.top, rect.bottom].map(|y| ((y.min(area.bottom) - area.top) / CELL) as usize);
        let end = if rect.meets(&area) { bottom + 1 } else { top };
        (top..end).map(move |row| row * columns + left..=row * columns + right)
    }

    pub fn add(&mut self, rect: Rect) {
        for row in self.rows(&rect) {
            self.cells[row].fill(true);
        }
    }

    pub fn add_line(&mut self, from: [f64; 2], to: [f64; 2]) {
        let steps = ((to[0] - from[0]).abs().min((to[1] - from[1]).abs()) / CELL).clamp(1.0, 400.0) as usize;
        let at = |step: usize| [0, 1].map(|i| from[i] + (to[i] - from[i]) * step as f64 / steps as f64);
        for step in 0..steps {
            self.add(Rect::between(at(step), at(step + 1)));
        }
    }

    /// How many cells of data lie under `rect`.
    fn data_under(&self, rect: &Rect) -> usize {
        self.rows(rect).map(|row| self.cells[row].iter().filter(|&&cell| cell).count()).sum()
    }

    /// The same, where a block that has been placed counts as if it filled `rect`.
    pub fn overlap(&self, rect: &Rect) -> usize {
        let blocks = self.blocks.iter().filter(|block| block.meets(rect)).count();
        self.data_under(rect) + blocks * (rect.width() * rect.height()) as usize
    }

    /// Takes the first place for a block that covers least.
    pub fn claim(&mut self, block: &TextBlock, corner: Legend) -> Place {
        let place = |area: Rect| {
            let has_data = |top, bottom| self.data_under(&Rect { top, bottom, ..area }) > 0;
            let is_between = has_data(self.area.top, area.top) && has_data(area.bottom, self.area.bottom);
            let overlap = self.overlap(&area.grown(CLEARANCE)) + usize::from(!self.area.holds(&area));
            Place { area, overlap, is_among_data: block.has_keys() && is_between }
        };
        let is_tight = |place: &Place| self.data_under(&place.area.grown(WIDE_CLEARANCE)) > 0;
        let places = self.choices(block, corner).into_iter().map(place);
        let best = places.min_by_key(|place| (place.overlap, place.is_among_data, is_tight(place)));
        let best = best.expect("there is always a choice");
        self.blocks.push(best.area);
        best
    }

    /// A legend prefers the right, and notes the left.
    fn choices(&self, block: &TextBlock, corner: Legend) -> Vec<Rect> {
        let inside = self.area.grown(-INSET);
        let at = |x: f64, y: f64| {
            let left = inside.left + x * (inside.width() - block.width);
            Rect::new(left, inside.top + y * (inside.height() - block.height), block.width, block.height)
        };
        match corner {
            Legend::TopLeft => return vec![at(0.0, 0.0)],
            Legend::TopRight => return vec![at(1.0, 0.0)],
            Legend::BottomLeft => return vec![at(0.0, 1.0)],
            Legend::BottomRight => return vec![at(1.0, 1.0)],
            _ => {}
        }
        let across = if block.has_keys() { [1.0, 0.0, 0.5] } else { [0.0, 1.0, 0.5] };
        let mut choices = Vec::new();
        for x in [across[0], across[1]] {
            let top = at(x, 0.0);
            choices.push(top);
            for above in self.blocks.iter().filter(|above| above.meets(&top)) {
                choices.push(Rect::new(top.left, above.bottom + CLEARANCE + 0.5, block.width, block.height));
            }
        }
        choices.retain(|choice| choice.bottom <= inside.bottom);
        for y in [0.0, 1.0, 0.5, 0.25, 0.75] {
            choices.extend(across.map(|x| at(x, y)));
        }
        choices
    }
}
