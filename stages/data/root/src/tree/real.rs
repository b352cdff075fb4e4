//! `Double32_t` and `Float16_t`, whose range and precision are written in a title such as `[0, 2*pi, 12]`.

use std::f64::consts::PI;

use crate::Element;

const DEFAULT_FLOAT16_BITS: u32 = 12;
/// A mantissa shares two bytes with its sign.
const MAX_MANTISSA_BITS: u32 = 14;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Packing {
    Float,
    /// Four bytes that count steps from `low`.
    Steps {
        low: f64,
        steps_per_unit: f64,
    },
    /// A byte of exponent, and two for the sign and the first bits of the mantissa.
    Mantissa {
        bits: u32,
    },
}

impl Packing {
    /// `None` for a range that cannot be understood. As in ROOT, only a counter's brackets may stand before it.
    pub fn of(element: Element, title: &str) -> Option<Self> {
        let mut brackets = title.split('[').skip(1).filter_map(|rest| Some(rest.split_once(']')?.0)).take(2);
        let range: Vec<&str> = brackets.find(|inside| inside.contains(',')).unwrap_or("0,0").split(',').collect();
        let low = bound(range[0])?;
        let high = bound(range[1])?;
        let bits = range.get(2).and_then(|bits| bits.trim().parse().ok()).filter(|bits| (2..=32).contains(bits));
        let bits: u32 = bits.unwrap_or(32);
        Some(if low < high {
            let steps = 1u32.checked_shl(bits).unwrap_or(u32::MAX);
            Self::Steps { low, steps_per_unit: f64::from(steps) / (high - low) }
        } else if bits <= MAX_MANTISSA_BITS {
            Self::Mantissa { bits }
        } else if low != 0.0 {
            return None;
        } else if element == Element::F32 {
            Self::Mantissa { bits: DEFAULT_FLOAT16_BITS }
        } else {
            Self::Float
        })
    }

    pub fn bytes(self) -> usize {
        if matches!(self, Self::Mantissa { .. }) { 3 } else { 4 }
    }

    pub fn unpack(self, bytes: &[u8]) -> f64 {
        let word = bytes.iter().fold(0, |word, &byte| word << 8 | u32::from(byte));
        match self {
            Self::Float => f32::from_bits(word).into(),
            Self::Steps { low, steps_per_unit } => f64::from(word) / steps_per_unit + low,
            Self::Mantissa { bits } => {
                let exponent = word >> 16;
                let sign_bit = 1 << (bits + 1);
                let size = f64::from(f32::from_bits(exponent << 23 | (word & (sign_bit - 1)) << (23 - bits)));
                if word & sign_bit == 0 { size } else { -size }
            }
        }
    }
}

/// A number, or one of the few multiples of pi that ROOT knows.
fn bound(text: &str) -> Option<f64> {
    let text = text.to_lowercase().replace(' ', "");
    if !text.contains("pi") {
        return text.trim_end_matches('f').parse().ok();
    }
    let multiples = [("2pi", 2.0), ("2*pi", 2.0), ("twopi", 2.0), ("pi/2", 0.5), ("pi/4", 0.25)];
    let multiple = multiples.iter().find(|(spelling, _)| text.contains(spelling)).map_or(1.0, |found| found.1);
    Some(if text.contains('-') { -multiple * PI } else { multiple * PI })
}
