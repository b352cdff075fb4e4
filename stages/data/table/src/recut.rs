//! Cuts a table's rows afresh, so that its parts do not depend on the pieces in which it came.

use crate::Frame;

pub struct Recut {
    size: usize,
    waiting: Vec<Frame>,
    rows: usize,
}

impl Recut {
    pub fn into_parts_of(size: usize) -> Self {
        Self { size, waiting: Vec::new(), rows: 0 }
    }

    /// Gives the pieces of each part that is now full.
    pub fn add(&mut self, frame: &Frame) -> Vec<Vec<Frame>> {
        let mut full = Vec::new();
        let mut start = 0;
        while start < frame.rows() {
            let end = frame.rows().min(start + self.size - self.rows);
            self.waiting.push(frame.slice(start..end));
            self.rows += end - start;
            start = end;
            if self.rows == self.size {
                full.extend(self.rest());
            }
        }
        full
    }

    /// The pieces of the part that is not full, unless it has no rows.
    pub fn rest(&mut self) -> Option<Vec<Frame>> {
        if self.rows == 0 {
            return None;
        }
        self.rows = 0;
        Some(std::mem::take(&mut self.waiting))
    }
}
