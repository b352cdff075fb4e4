//! The rows of a join's right table, by their keys.

use std::sync::atomic::AtomicU64;

use crate::shared::groups::{ABSENT, Groups, Members};
use crate::shared::numbers::known_rows;
use cutflow_api::prelude::*;

pub struct Lookup {
    groups: Groups,
    /// Absent if no two rows share a key. A group's number is then its row.
    members: Option<Members<u32>>,
    /// How many rows the tasks that share it have come to make.
    pub rows_made: AtomicU64,
}

impl Lookup {
    pub fn new(rows: usize, keys: &[&Column]) -> Result<Self> {
        let groups = Groups::new(rows, keys.iter().copied())?;
        let members = (groups.count() != rows).then(|| groups.members());
        Ok(Self { groups, members, rows_made: AtomicU64::new(0) })
    }

    /// The group of each row of the left table. It is [`ABSENT`] if there is none, or if a key is null or NaN.
    pub fn find(&self, rows: usize, keys: &[&Column]) -> Result<Vec<u32>> {
        if self.groups.rows() == 0 {
            return Ok(vec![ABSENT; rows]);
        }
        let mut groups = self.groups.find_columns(rows, keys.iter().copied())?;
        if let Some(known) = known_rows(keys.iter().copied()) {
            for (row, group) in groups.iter_mut().enumerate() {
                if !known.passes(row) {
                    *group = ABSENT;
                }
            }
        }
        Ok(groups)
    }

    #[inline]
    pub fn size(&self, group: u32) -> usize {
        match &self.members {
            Some(members) => members.of(group).len(),
            None => usize::from(group != ABSENT),
        }
    }

    /// A row of a group, by its place in it. [`ABSENT`] gives itself.
    #[inline]
    pub fn row(&self, group: u32, place: usize) -> u32 {
        match &self.members {
            Some(members) => members.of(group).get(place).copied().unwrap_or(ABSENT),
            None => group,
        }
    }

    pub fn first_rows(&self, groups: Vec<u32>) -> Vec<u32> {
        groups.into_iter().map(|group| self.row(group, 0)).collect()
    }

    /// The rows that are in none of these groups.
    pub fn unmatched(&self, groups: &[u32]) -> Vec<u32> {
        let mut is_met = vec![false; self.groups.count()];
        for &group in groups.iter().filter(|&&group| group != ABSENT) {
            is_met[group as usize] = true;
        }
        (0..self.groups.rows() as u32).filter(|&row| !is_met[self.groups.group(row as usize)]).collect()
    }
}
