//! One bit for each row or item.

/// Position `i` is bit `i % 64` of word `i / 64`. The bits past the end are 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bitmap {
    words: Vec<u64>,
    len: usize,
}

impl Bitmap {
    pub fn from_words(mut words: Vec<u64>, len: usize) -> Self {
        words.resize(len.div_ceil(64), 0);
        if !len.is_multiple_of(64) {
            words[len / 64] &= (1 << (len % 64)) - 1;
        }
        Self { words, len }
    }

    pub fn filled(len: usize, bit: bool) -> Self {
        Self::from_words(vec![if bit { u64::MAX } else { 0 }; len.div_ceil(64)], len)
    }

    #[inline]
    pub fn from_fn(len: usize, mut bit: impl FnMut(usize) -> bool) -> Self {
        let mut words = Vec::with_capacity(len.div_ceil(64));
        for start in (0..len).step_by(64) {
            let mut word = 0;
            for position in start..len.min(start + 64) {
                word |= u64::from(bit(position)) << (position - start);
            }
            words.push(word);
        }
        Self { words, len }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    #[inline]
    pub fn get(&self, position: usize) -> bool {
        self.words[position / 64] >> (position % 64) & 1 != 0
    }

    pub fn count_ones(&self) -> usize {
        cutflow_numeric::vectorised!(_ => self.words.iter().map(|word| word.count_ones() as usize).sum())
    }

    pub(crate) fn is_full(&self) -> bool {
        self.count_ones() == self.len
    }

    /// Calls `visit` with the position of each 1, in order.
    #[inline]
    pub(crate) fn visit_ones(&self, mut visit: impl FnMut(usize)) {
        for (index, &word) in self.words.iter().enumerate() {
            let mut left = word;
            while left != 0 {
                visit(64 * index + left.trailing_zeros() as usize);
                left &= left - 1;
            }
        }
    }

    /// For each position, how many 1s lie before it.
    pub(crate) fn ones_before(&self, positions: &[usize]) -> Vec<usize> {
        let mut before_word = Vec::with_capacity(self.words.len() + 1);
        let mut counts = vec![0; positions.len()];
        cutflow_numeric::vectorised!(_ => {
            let mut total = 0;
            for word in &self.words {
                before_word.push(total);
                total += word.count_ones() as usize;
            }
            before_word.push(total);
            for (count, position) in counts.iter_mut().zip(positions) {
                let word = self.words.get(position / 64).unwrap_or(&0);
                *count = before_word[position / 64] + (word & ((1 << (position % 64)) - 1)).count_ones() as usize;
            }
        });
        counts
    }

    pub(crate) fn not(&self) -> Self {
        self.combine(self, |word, _| !word)
    }

    pub(crate) fn and(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a & b)
    }

    pub(crate) fn or(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a | b)
    }

    pub(crate) fn and_not(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a & !b)
    }

    /// The bits of `yes` where this has a 1, and those of `no` elsewhere.
    pub(crate) fn choose(&self, yes: &Self, no: &Self) -> Self {
        yes.and(self).or(&no.and_not(self))
    }

    fn combine(&self, other: &Self, function: impl Fn(u64, u64) -> u64) -> Self {
        Self::from_words(self.words.iter().zip(&other.words).map(|(&a, &b)| function(a, b)).collect(), self.len)
    }

    pub(crate) fn append(&mut self, other: &Self) {
        let shift = self.len % 64;
        if shift == 0 {
            self.words.extend_from_slice(&other.words);
        } else {
            for word in &other.words {
                let last = self.words.len() - 1;
                self.words[last] |= word << shift;
                self.words.push(word >> (64 - shift));
            }
        }
        self.len += other.len;
        self.words.truncate(self.len.div_ceil(64));
    }
}
