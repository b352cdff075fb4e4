//! How much each class of a table weighs.

#[derive(Clone, Copy, Default)]
pub struct Class {
    pub weight: f64,
    squares: f64,
}

impl Class {
    /// Each class among these `rows`. Without `weights`, every row weighs 1.
    pub fn all(labels: &[u8], classes: usize, weights: &[f64], rows: impl Iterator<Item = usize>) -> Vec<Self> {
        let mut all = vec![Self::default(); classes];
        for row in rows {
            all[usize::from(labels[row])].add(weights.get(row).copied().unwrap_or(1.0));
        }
        all
    }

    pub fn add(&mut self, weight: f64) {
        self.weight += weight;
        self.squares += weight * weight;
    }

    /// What makes the weights add up to the effective rows.
    pub fn factor(&self) -> f64 {
        self.weight / self.squares.max(f64::MIN_POSITIVE)
    }

    /// The number of plain rows that would be as precise.
    pub fn effective_rows(&self) -> f64 {
        self.weight * self.factor()
    }
}

impl std::iter::Sum for Class {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |all, part| Self {
            weight: all.weight + part.weight,
            squares: all.squares + part.squares,
        })
    }
}
