//! The names of the columns that `score` adds.

use super::Score;
use crate::learning::named;
use crate::learning::scan::CLASS;

/// What is left of the log odds when no feature is known.
const BASE: &str = "base";

/// Names that a ROOT file takes and an expression need not quote: `chi2 / ndof` gives `chi2_ndof`. Features that would
/// share one add their place, counted from 0.
fn plain_names(features: &[String]) -> Vec<String> {
    let plain = |feature: &String| {
        let words = feature.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        Vec::from_iter(words.filter(|word| !word.is_empty())).join("_")
    };
    let names: Vec<String> = features.iter().map(plain).collect();
    let distinct = |(place, name): (usize, &String)| {
        let is_shared = names.iter().filter(|other| *other == name).count() > 1 && *name != features[place];
        if is_shared || name == BASE { format!("{name}_{place}") } else { name.clone() }
    };
    names.iter().enumerate().map(distinct).collect()
}

impl Score {
    /// The scores and then any contributions, in the order in which the model gives them.
    pub(super) fn columns(&self, classes: &[String], features: &[String]) -> Vec<String> {
        let for_classes = |stem: &str| match classes {
            [] => vec![stem.to_owned()],
            _ => classes.iter().map(|class| named::column(stem, class)).collect(),
        };
        let mut columns = for_classes(&self.name);
        if self.contributions {
            let names = plain_names(features);
            for stem in for_classes(&self.contribution()) {
                let parts = names.iter().map(String::as_str).chain([BASE]);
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
