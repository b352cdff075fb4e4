//! The tables in which `train` reports how it went.

use cutflow_learn::{Cycle, Diagnostics, Model, OneClass, Trained};

use super::Train;
use super::separation::confusion;
use crate::learning::inputs::nullable;
use cutflow_api::prelude::*;

/// A row of `history`.
struct NumberedCycle<'a> {
    fold: usize,
    /// It counts from 1 in each fold.
    number: i64,
    cycle: &'a Cycle,
}

/// A row of `distributions`.
struct ScoreBin {
    fold: usize,
    cycle: i64,
    label: bool,
    low: f64,
    high: f64,
    count: f64,
}

impl Train {
    /// A frame whose rows belong to these folds.
    fn by_fold(&self, folds: impl Iterator<Item = usize>) -> Frame {
        let folds: Vec<i64> = folds.map(|fold| fold as i64).collect();
        if self.folds.is_some() { Frame::new(folds.len()).with("fold", folds) } else { Frame::new(folds.len()) }
    }

    pub(super) fn tables(&self, trained: &Trained) -> [(&'static str, Frame); 6] {
        let Trained { model, history, diagnostics, .. } = trained;
        let mut cycles = Vec::new();
        for (fold, of_fold) in history.iter().enumerate() {
            for (number, cycle) in (1..).zip(of_fold) {
                cycles.push(NumberedCycle { fold, number, cycle });
            }
        }
        let losses = self
            .by_fold(cycles.iter().map(|row| row.fold))
            .with("cycle", cycles.iter().map(|row| row.number).collect::<Vec<_>>())
            .with("loss", nullable(cycles.iter().map(|row| row.cycle.loss)))
            .with("validation_loss", cycles.iter().map(|row| row.cycle.validation_loss).collect::<Vec<_>>())
            .with("kept", cycles.iter().map(|row| row.cycle.kept).collect::<Vec<_>>());
        let overall: Vec<OneClass> = diagnostics.iter().map(Diagnostics::overall).collect();
        let summary = judgements(self.by_fold(0..diagnostics.len()), &Vec::from_iter(&overall))
            .with("cycles", cycles.iter().filter(|row| row.cycle.kept).map(|row| row.number).collect::<Vec<_>>());
        [
            ("history", losses),
            ("importance", self.importance(diagnostics)),
            ("summary", summary),
            ("classes", self.of_classes(model, diagnostics)),
            ("confusion", confusion_table(&model.classes, &confusion(diagnostics))),
            ("distributions", self.distributions(&cycles)),
        ]
    }

    fn of_classes(&self, model: &Model, diagnostics: &[Diagnostics]) -> Frame {
        let mut folds = Vec::new();
        let mut names = Vec::new();
        let mut classes = Vec::new();
        for (fold, of_fold) in diagnostics.iter().enumerate() {
            for (class, judged) in of_fold.classes.iter().enumerate() {
                folds.push(fold);
                names.push(model.classes.get(class).map_or("signal", String::as_str));
                classes.push(judged);
            }
        }
        judgements(self.by_fold(folds.into_iter()).with("class", names), &classes)
    }

    /// Each feature's place and its mean importance, the highest first.
    pub(super) fn ranked(&self, diagnostics: &[Diagnostics]) -> Vec<(usize, f64)> {
        let mean = |feature: usize| {
            let losses: Vec<f64> =
                diagnostics.iter().map(|fold| fold.importance[feature]).filter(|loss| loss.is_finite()).collect();
            losses.iter().sum::<f64>() / losses.len() as f64
        };
        let mut rows: Vec<(usize, f64)> = (0..self.features.len()).map(|feature| (feature, mean(feature))).collect();
        rows.sort_by(|a, b| b.1.total_cmp(&a.1));
        rows
    }

    fn importance(&self, diagnostics: &[Diagnostics]) -> Frame {
        let named =
            self.ranked(diagnostics).into_iter().map(|(feature, loss)| (self.features[feature].to_string(), loss));
        let (features, losses): (Vec<_>, Vec<_>) = named.unzip();
        Frame::new(features.len()).with("feature", features).with("importance", nullable(losses))
    }

    fn distributions(&self, cycles: &[NumberedCycle<'_>]) -> Frame {
        let mut bins = Vec::new();
        for &NumberedCycle { fold, number, cycle } in cycles {
            for label in [true, false] {
                for &([low, high], counts) in &cycle.distribution {
                    bins.push(ScoreBin { fold, cycle: number, label, low, high, count: counts[usize::from(label)] });
                }
            }
        }
        self.by_fold(bins.iter().map(|bin| bin.fold))
            .with("cycle", bins.iter().map(|bin| bin.cycle).collect::<Vec<_>>())
            .with("label", bins.iter().map(|bin| bin.label).collect::<Vec<_>>())
            .with("low", bins.iter().map(|bin| bin.low).collect::<Vec<_>>())
            .with("high", bins.iter().map(|bin| bin.high).collect::<Vec<_>>())
            .with("score", bins.iter().map(|bin| 0.5 * (bin.low + bin.high)).collect::<Vec<_>>())
            .with("count", bins.iter().map(|bin| bin.count).collect::<Vec<_>>())
    }
}

/// Adds to `keys`, which has a row for each of the `classes`.
fn judgements(keys: Frame, classes: &[&OneClass]) -> Frame {
    let column = |of: fn(&OneClass) -> f64| nullable(classes.iter().map(|class| of(class)));
    let overtrained: Vec<_> = classes.iter().map(|class| class.auc.is_finite().then_some(class.overtrained)).collect();
    keys.with("auc", column(|class| class.auc))
        .with("train_auc", column(|class| class.train_auc))
        .with("p_true", column(|class| class.p_values[1]))
        .with("p_false", column(|class| class.p_values[0]))
        .with("overtrained", overtrained)
}

fn confusion_table(classes: &[String], shares: &[f64]) -> Frame {
    let names =
        |class: &dyn Fn(usize) -> usize| Vec::from_iter((0..shares.len()).map(|cell| classes[class(cell)].as_str()));
    Frame::new(shares.len())
        .with("class", names(&|cell| cell / classes.len()))
        .with("predicted", names(&|cell| cell % classes.len()))
        .with("share", nullable(shares.iter().copied()))
}
