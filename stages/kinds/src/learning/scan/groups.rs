//! Divides the rows of a scan, and those of its total, into the groups of `by`.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::shared::groups::{Groups, evaluate_keys, key_name};
use cutflow_api::prelude::*;

const MAX_GROUPS: usize = 10_000;

/// Whether a key divides the total too.
pub fn divides(key: &Expr, total: &Schema) -> bool {
    !key.columns().is_empty() && key.columns().iter().all(|column| total.has(column))
}

pub struct Division {
    /// A row for each group, in rising order.
    pub keys: Frame,
    pub groups: Vec<Group>,
    /// The rows of the total whose group has no row in the table.
    pub unmatched: usize,
}

/// A group's rows in each input. They are absent where they are all.
#[derive(Default)]
pub struct Group {
    pub table: Option<Vec<u32>>,
    /// Groups that differ only in keys that the total lacks share these.
    pub total: Option<Arc<[u32]>>,
}

impl Division {
    pub fn new(table: &Frame, total: Option<&Frame>, by: &[Expr]) -> Result<Self> {
        if by.is_empty() {
            return Ok(Self { keys: Frame::new(1), groups: vec![Group::default()], unmatched: 0 });
        }
        let row_keys = evaluate_keys(table, by)?;
        let groups = Groups::of(&row_keys)?;
        ensure!(
            groups.count() <= MAX_GROUPS,
            "`by` makes {} groups, and a scan takes {MAX_GROUPS} at most",
            groups.count()
        );
        let keys = groups.keys(&row_keys);
        let order = keys.sorted_rows()?;
        let members = groups.members();
        let mut division = Self {
            keys: keys.take(&order),
            groups: order.iter().map(|&group| Group { table: Some(members.of(group).to_vec()), total: None }).collect(),
            unmatched: 0,
        };
        if let Some(total) = total {
            division.divide(total, by)?;
        }
        Ok(division)
    }

    fn divide(&mut self, total: &Frame, by: &[Expr]) -> Result<()> {
        let by: Vec<Expr> = by.iter().filter(|key| divides(key, total.schema())).cloned().collect();
        if by.is_empty() {
            return Ok(());
        }
        let theirs = Groups::of(&evaluate_keys(total, &by)?)?;
        let found = theirs.find(&self.keys.select(by.iter().map(key_name))?).context("in `total`")?;
        let members = theirs.members();
        let mut shared = BTreeMap::new();
        for (group, number) in self.groups.iter_mut().zip(found) {
            let rows = shared.entry(number).or_insert_with(|| Arc::<[u32]>::from(members.of(number)));
            group.total = Some(rows.clone());
        }
        self.unmatched = total.rows() - shared.values().map(|rows| rows.len()).sum::<usize>();
        Ok(())
    }
}
