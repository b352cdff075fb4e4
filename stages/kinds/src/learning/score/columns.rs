//! The names of the columns that `score` adds.

use super::Score;
use crate::learning::named;
use crate::learning::scan::CLASS;

impl Score {
    /// The scores and then any contributions, in the order in which the model gives them.
    pub(super) fn columns(&self, classes: &[String], features: &[String]) -> Vec<String> {
        let for_classes = |stem: &str| match classes {
            [] => vec![stem.to_owned()],
            _ => classes.iter().map(|class| named::column(stem, class)).collect(),
        };
        let mut columns = for_classes(&self.name);
        if self.contributions {
            for stem in for_classes(&self.contribution()) {
                let parts = features.iter().map(|feature| feature.trim_matches('`')).chain(["base"]);
                columns.extend(parts.map(|part| format!("{stem}_{part}")));
            }
        }
        columns
    }

    /// How the names begin of the columns that named classes bring, here and in a `scan` of them.
    pub(super) fn starts_with_classes(&self) -> Vec<String> {
        let mut starts = vec![named::column(&self.name, ""), CLASS.to_owned()];
        if self.contributions {
            starts.push(named::column(&self.contribution(), ""));
        }
        starts
    }

    /// Two models' contributions stay apart, as their scores do.
    fn contribution(&self) -> String {
        if self.name == Self::default().name { "contribution".into() } else { format!("{}_contribution", self.name) }
    }
}
