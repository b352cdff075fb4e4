//! The loops that become vector instructions. An operand with one value is a constant, and is never repeated.

use cutflow_numeric::vectorised;

use crate::Bitmap;

pub fn map<A: Copy, R>(mut results: Vec<R>, values: &[A], function: impl Fn(A) -> R) -> Vec<R> {
    #[inline(always)]
    fn apply<A: Copy, R>(results: &mut [R], values: &[A], function: impl Fn(A) -> R) {
        for (result, &value) in results.iter_mut().zip(values) {
            *result = function(value);
        }
    }
    vectorised!(_ => apply(&mut results, values, function));
    results
}

pub fn zip<A: Copy, R>(results: &mut [R], left: &[A], right: &[A], function: impl Fn(A, A) -> R) {
    zip_checked(
        results,
        left,
        right,
        #[inline(always)]
        |a, b| (function(a, b), false),
    );
}

/// As [`zip`], where the function also says whether its result may be wrong. Gives whether any may be.
pub fn zip_checked<A: Copy, R>(
    results: &mut [R],
    left: &[A],
    right: &[A],
    function: impl Fn(A, A) -> (R, bool),
) -> bool {
    #[inline(always)]
    fn apply<A: Copy, R>(results: &mut [R], left: &[A], right: &[A], function: impl Fn(A, A) -> (R, bool)) -> bool {
        let mut any_doubt = false;
        for ((result, &a), &b) in results.iter_mut().zip(left).zip(right) {
            let (value, doubt) = function(a, b);
            *result = value;
            any_doubt |= doubt;
        }
        any_doubt
    }
    vectorised!(_ => match (left, right) {
        (_, &[b]) => apply(results, left, left, #[inline(always)] |a, _| function(a, b)),
        (&[a], _) => apply(results, right, right, #[inline(always)] |b, _| function(a, b)),
        _ => apply(results, left, right, &function),
    })
}

/// Where a test holds.
pub fn test<A: Copy>(len: usize, left: &[A], right: &[A], holds: impl Fn(A, A) -> bool) -> Bitmap {
    #[inline(always)]
    fn word<A: Copy>(left: &[A], right: &[A], holds: impl Fn(A, A) -> bool) -> u64 {
        let mut word = 0;
        for (bit, (&a, &b)) in left.iter().zip(right).enumerate() {
            word |= u64::from(holds(a, b)) << bit;
        }
        word
    }
    #[inline(always)]
    fn apply<A: Copy>(words: &mut [u64], left: &[A], right: &[A], holds: impl Fn(A, A) -> bool) {
        let (left_chunks, left_rest) = left.as_chunks::<64>();
        let (right_chunks, right_rest) = right.as_chunks::<64>();
        for ((bits, left), right) in words.iter_mut().zip(left_chunks).zip(right_chunks) {
            *bits = word(left, right, &holds);
        }
        if !left_rest.is_empty() {
            words[left_chunks.len()] = word(left_rest, right_rest, &holds);
        }
    }
    let mut words = vec![0; len.div_ceil(64)];
    vectorised!(_ => match (left, right) {
        (_, &[b]) => apply(&mut words, left, left, #[inline(always)] |a, _| holds(a, b)),
        (&[a], _) => apply(&mut words, right, right, #[inline(always)] |b, _| holds(a, b)),
        _ => apply(&mut words, left, right, &holds),
    });
    Bitmap::from_words(words, len)
}

pub fn any<A: Copy>(values: &[A], holds: impl Fn(A) -> bool) -> bool {
    vectorised!(_ => {
        let mut found = false;
        for &value in values {
            found |= holds(value);
        }
        found
    })
}

/// `yes` where there is a 1, and `no` elsewhere.
pub fn choose<A: Copy>(mut results: Vec<A>, bits: &Bitmap, yes: &[A], no: &[A]) -> Vec<A> {
    #[inline(always)]
    fn apply<A: Copy>(results: &mut [A], word: u64, yes: &[A], no: &[A]) {
        for (bit, ((result, &yes), &no)) in results.iter_mut().zip(yes).zip(no).enumerate() {
            *result = if word >> bit & 1 != 0 { yes } else { no };
        }
    }
    vectorised!(_ => for (index, results) in results.chunks_mut(64).enumerate() {
        apply(results, bits.words()[index], &yes[64 * index..], &no[64 * index..]);
    });
    results
}
