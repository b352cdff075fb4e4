//! Each feature's contribution to the log odds of each row, for a model of trees (TreeSHAP).

use crate::sample::take;
use crate::scoring::{Columns, Folding};
use crate::trees::{self, Forest, Link};
use crate::{Classifier, Error, Model};

/// A model made ready for explaining any number of tables.
pub struct Explainer {
    folds: Folding,
    forests: Vec<Explained>,
}

struct Explained {
    /// One for each sum that is explained.
    sums: Vec<trees::Explainer>,
    /// Whether it has one sum for two named classes, where the first's log odds are minus the second's.
    is_mirrored: bool,
    /// The feature that the score was decorrelated from, and the forest that knows how.
    flattened: Option<(usize, trees::Scorer)>,
}

impl Explainer {
    pub fn new(model: &Model) -> Result<Self, Error> {
        let explained = |classifier: &Classifier| match classifier {
            Classifier::Trees(forest) => Explained::new(forest, model.classes.len()),
            _ => None,
        };
        let forests: Option<Vec<Explained>> = model.classifiers.iter().map(explained).collect();
        Ok(Self { folds: Folding::new(model), forests: forests.ok_or(Error::NoContributions)? })
    }

    /// For each score in turn, a column for each feature and then one for the base. They add up to the score's log odds,
    /// or for more than two classes to its input of the softmax. The folds are as in [`crate::Scorer::scores`].
    pub fn contributions(&self, features: &[&[f64]], events: Option<&[u64]>) -> Vec<Vec<f64>> {
        self.folds.apply(events, |fold, rows| {
            let Some(rows) = rows else { return self.forests[fold].contributions(features) };
            let gathered: Columns = features.iter().map(|column| take(column, rows)).collect();
            self.forests[fold].contributions(&Vec::from_iter(gathered.iter().map(Vec::as_slice)))
        })
    }
}

impl Explained {
    fn new(forest: &Forest, classes: usize) -> Option<Self> {
        let sums = match forest.link {
            Link::Softmax(class) if classes == 0 => class..class + 1,
            _ => 0..forest.offsets.len(),
        };
        Some(Self {
            is_mirrored: classes > sums.len(),
            sums: sums.map(|sum| trees::Explainer::new(forest, sum)).collect::<Option<_>>()?,
            flattened: forest.flattening.as_ref().map(|flattening| (flattening.feature, trees::Scorer::new(forest))),
        })
    }

    fn contributions(&self, features: &[&[f64]]) -> Columns {
        let mut columns = Columns::new();
        for sum in &self.sums {
            columns.extend(sum.contributions(features));
            columns.push(vec![sum.base(); features[0].len()]);
        }
        // No tree cuts on the decorrelated feature. It contributes what its map adds to the trees' sum.
        if let Some((feature, scorer)) = &self.flattened {
            for (row, log_odds) in scorer.log_odds(features).into_iter().enumerate() {
                columns[*feature][row] += log_odds - columns.iter().map(|column| column[row]).sum::<f64>();
            }
        }
        if self.is_mirrored {
            let opposite = |column: &Vec<f64>| column.iter().map(|value| 0.0 - value).collect();
            columns.splice(0..0, Vec::from_iter(columns.iter().map(opposite)));
        }
        columns
    }
}
