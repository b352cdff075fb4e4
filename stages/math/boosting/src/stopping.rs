//! Follows the loss of the held-out rows, to tell the best round of a training and when to end it.

/// A smaller relative fall of the loss is no reason to go on.
const PROGRESS: f64 = 1e-3;

pub struct Stopping {
    patience: usize,
    rounds: usize,
    /// The round with the lowest loss, counted from 1, and the last round with progress. Each with its loss.
    best: Option<(usize, f64)>,
    milestone: Option<(usize, f64)>,
}

impl Stopping {
    /// The training ends after `patience` rounds without progress.
    pub fn new(patience: usize) -> Self {
        Self { patience, rounds: 0, best: None, milestone: None }
    }

    /// Takes the loss after one more round, and says whether it is the lowest so far.
    pub fn note(&mut self, loss: f64) -> bool {
        self.rounds += 1;
        if self.milestone.is_none_or(|(_, milestone)| loss < milestone - PROGRESS * milestone.abs()) {
            self.milestone = Some((self.rounds, loss));
        }
        if self.best.is_none_or(|(_, best)| loss < best) {
            self.best = Some((self.rounds, loss));
        }
        self.best_round() == self.rounds
    }

    pub fn best_round(&self) -> usize {
        self.best.map_or(0, |(round, _)| round)
    }

    /// The rounds that will follow even if none of them makes progress.
    pub fn patience_left(&self) -> usize {
        self.patience - (self.rounds - self.milestone.map_or(0, |(round, _)| round))
    }
}
