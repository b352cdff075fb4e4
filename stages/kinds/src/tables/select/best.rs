//! The `best` setting, which keeps one row of each event.

use std::hint::select_unpredictable;

use cutflow_expr::Values;
use cutflow_table::{Mask, Passing};

use cutflow_api::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Best {
    /// The row where this is highest.
    Highest(Expr),
    /// The row where this is lowest.
    Lowest(Expr),
}

impl Best {
    pub fn expr(&self) -> &Expr {
        let (Self::Highest(expr) | Self::Lowest(expr)) = self;
        expr
    }

    /// Each event's best row among those that have passed. One whose merit is null or NaN is unknown.
    pub fn winners(&self, merits: &Column, events: &[usize], passed: &Mask) -> Result<Passing> {
        let rivals = merits.known_rows().and(passed);
        let winners = match merits.input().context("`best` needs a number")?.values {
            Values::Bool(values) => self.best_rows(&values, events, &rivals),
            Values::Int(values) => self.best_rows(&values, events, &rivals),
            Values::Unsigned(values) => self.best_rows(&values, events, &rivals),
            Values::Float(values) => self.best_rows(&values, events, &rivals),
            Values::Text(_) => bail!("`best` needs a number"),
        };
        Ok(Passing { mask: Mask::from_rows(&winners, passed.rows()), unknown: passed.passing() - rivals.passing() })
    }

    fn best_rows<T: Copy + PartialOrd>(&self, merits: &[T], events: &[usize], rivals: &Mask) -> Vec<u32> {
        let wants_highest = matches!(self, Self::Highest(_));
        let mut winners = Vec::with_capacity(events.len());
        for bounds in events.windows(2) {
            let Some(mut winner) = (bounds[0]..bounds[1]).find(|&row| rivals.passes(row)) else { continue };
            let mut best = merits[winner];
            for row in winner + 1..bounds[1] {
                let beats = if wants_highest { merits[row] > best } else { merits[row] < best };
                let wins = beats & rivals.passes(row);
                best = select_unpredictable(wins, merits[row], best);
                winner = select_unpredictable(wins, row, winner);
            }
            winners.push(winner as u32);
        }
        winners
    }
}
