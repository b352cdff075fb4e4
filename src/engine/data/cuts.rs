//! Computes a stage's later cuts only for the rows that passed the earlier ones, where that pays or is needed.
//!
//! With `cuts: [trigger, len(jets) >= 4]`, the jets are cleaned only in events that were triggered, if those are few.
//! Otherwise all cuts are computed for all rows, in one program. Should that fail, each is computed for its own rows, so
//! that an error never counts in a row which an earlier cut has removed.

use anyhow::Result;
use cutflow_expr::Expr;
use cutflow_table::{Column, Field, Frame, Mask, Type};

use super::defined::Pass;
use super::definer::{Audience, Definer};
use super::load::{Loader, Reuse, fill_gaps};
use super::part::{Node, Part, Stored};
use super::selection::{Selection, Within};

/// If more rows pass than one in so many, filtering the lists costs more than it saves.
const FEW_ROWS_ARE_ONE_IN: usize = 2;

impl Definer {
    /// Whether a cut works on lists in a way that the cuts before it do not.
    fn brings_new_work(&self, cut: usize) -> bool {
        let defined = &self.defined;
        let before = self.dependence(&defined.cuts[cut - 1]);
        let own = self.dependence(&defined.cuts[cut]);
        let mut inputs = own.inputs.iter().filter(|input| !before.inputs.contains(input));
        let mut definitions = own.definitions.iter().filter(|position| !before.definitions.contains(position));
        inputs.any(|&input| defined.inputs.fields[input].ty.is_list())
            || definitions.any(|&position| defined.definitions[position].is_record())
    }
}

impl Loader<'_> {
    /// Columns that a stage's own tasks read. `others` are as for [`Pass::run`].
    pub(super) fn for_tasks(&self, part: &Part, fields: &[&Field], others: &[Field]) -> Result<Vec<Column>> {
        let Node::Defined { base, definer, .. } = &part.node else { unreachable!("the caller has looked") };
        let for_all_rows = |fields: &[&Field]| Pass::new(self, base, definer, fields).run(others, Audience::Tasks);
        let cuts = &definer.defined.cuts;
        let last = cuts.iter().rposition(|cut| fields.iter().any(|field| field.name == *cut)).unwrap_or(0);
        let mut found = vec![None; fields.len()];
        let mut later_cuts = Ok(());
        if let Some(first) = (1..=last).rfind(|&cut| definer.brings_new_work(cut)) {
            let passed = self.cuts_before(part, first, fields, &mut found)?;
            if passed.passing() <= part.rows / FEW_ROWS_ARE_ONE_IN {
                later_cuts = self.cuts_from(part, first, &passed, fields, &mut found);
            }
        }
        match later_cuts.and_then(|()| fill_gaps(fields, found.clone(), for_all_rows)) {
            Err(_) if last > 0 => {
                let passed = self.cuts_before(part, last, fields, &mut found)?;
                self.cuts_from(part, last, &passed, fields, &mut found)?;
                fill_gaps(fields, found, for_all_rows)
            }
            other => other,
        }
    }

    /// Finds the wanted cuts before `end`, and gives the rows that pass them all.
    fn cuts_before(&self, part: &Part, end: usize, fields: &[&Field], found: &mut [Option<Column>]) -> Result<Mask> {
        let Node::Defined { definer, .. } = &part.node else { unreachable!("the caller has looked") };
        let cuts = Vec::from_iter(definer.defined.cuts[..end].iter().map(|cut| Field::new(cut, Type::Bool)));
        let columns = self.columns(part, &Vec::from_iter(&cuts), Reuse::InLoader)?;
        for (field, found) in fields.iter().zip(found) {
            if let Some(cut) = cuts.iter().position(|cut| cut.name == field.name) {
                *found = Some(columns[cut].clone());
            }
        }
        let last = &cuts[end - 1].name;
        Ok(Frame::new(part.rows).with(last, columns[end - 1].clone()).cut(&Expr::column(last))?.mask)
    }

    /// Finds the wanted cuts from `first` on, which are false but in the rows that `passed` the one before.
    fn cuts_from(
        &self,
        part: &Part,
        first: usize,
        passed: &Mask,
        fields: &[&Field],
        found: &mut [Option<Column>],
    ) -> Result<()> {
        let Node::Defined { base, definer, .. } = &part.node else { unreachable!("the caller has looked") };
        let cuts = &definer.defined.cuts;
        let places = Vec::from_iter((0..fields.len()).filter(|&place| cuts[first..].contains(&fields[place].name)));
        let within = Within::Mask(Stored::Inline(passed.bytes().to_vec()));
        let rows = base.take(&Selection { span: 0..base.rows, within, rows: passed.passing() });
        // That spares them the earlier cuts.
        let origin = self.store.defined_origin(&rows, definer, &definer.dependence(&cuts[first - 1]))?;
        self.remember_origin(origin, &vec![true; rows.rows].into());
        let wanted = Vec::from_iter(places.iter().map(|&place| fields[place]));
        let columns = Pass::new(self, &rows, definer, &wanted).run(&[], Audience::Tasks)?;

        let mut positions = vec![rows.rows as u32; base.rows];
        for (position, row) in (0..).zip(passed.passing_rows()) {
            positions[row as usize] = position;
        }
        for (place, column) in places.into_iter().zip(columns) {
            found[place] = Some(Column::concat(&Type::Bool, [column, vec![false].into()])?.take(&positions));
        }
        Ok(())
    }
}
