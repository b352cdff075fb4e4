//! An axis's range, its ticks, and the map from values to pixels.

use libm::{exp10, log10};

use crate::{Axis, text};

pub(crate) const TICK_SIZE: f64 = 14.5;
/// Values far outside the frame are drawn at this many frame lengths from it, which renderers can still handle.
const FAR: f64 = 200.0;
/// Larger values would overflow a range's length.
const LARGEST: f64 = 1e300;
/// A range narrower than this share of its ends is treated as one value.
const NARROWEST: f64 = 1e-12;

/// `value` to `digits` significant digits, without trailing zeros, as markup.
pub fn short_number(value: f64, digits: usize) -> String {
    let scientific = format!("{value:.*e}", digits.max(1) - 1);
    let rounded: f64 = scientific.parse().unwrap_or(value);
    let text = match scientific.split_once('e') {
        Some((mantissa, power)) if rounded != 0.0 && !(1e-4..1e6).contains(&rounded.abs()) => {
            format!("{}×10^{{{power}}}", mantissa.parse::<f64>().unwrap_or(value))
        }
        _ => (rounded + 0.0).to_string(),
    };
    text.replace('-', "−").replace("inf", "∞")
}

/// The values that an axis should show.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    log: bool,
    low: f64,
    high: f64,
    /// The ends that want a margin, because a marker is there and not the edge of a bin.
    padded: [bool; 2],
    is_integer: bool,
}

impl Extent {
    pub fn new(axis: &Axis) -> Self {
        Self { log: axis.log, low: f64::INFINITY, high: f64::NEG_INFINITY, padded: [true; 2], is_integer: true }
    }

    #[inline]
    pub fn include(&mut self, value: f64, padded: bool) {
        if !(value.abs() < LARGEST) || (self.log && value <= 0.0) {
            return;
        }
        self.is_integer = self.is_integer && padded && value == value.round();
        if value < self.low || (value == self.low && !padded) {
            self.low = value;
            self.padded[0] = padded;
        }
        if value > self.high || (value == self.high && !padded) {
            self.high = value;
            self.padded[1] = padded;
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub log: bool,
    /// The ends of the range, as logarithms on a log axis.
    ends: [f64; 2],
    pub pixels: [f64; 2],
    is_integer: bool,
}

#[derive(Default)]
pub(crate) struct Ticks {
    /// Each labelled tick's pixel and label.
    pub major: Vec<(f64, String)>,
    pub minor: Vec<f64>,
    /// The power of ten that the labels leave out, as markup.
    pub factor: String,
}

impl Ticks {
    pub fn widest(&self) -> f64 {
        self.major.iter().map(|tick| TICK_SIZE * text::width(&tick.1)).fold(0.0, f64::max)
    }
}

impl Scale {
    /// `margins` are the shares of the data's range to leave free at each end that is not fixed.
    pub fn new(axis: &Axis, extent: Extent, margins: [f64; 2], pixels: [f64; 2]) -> Self {
        if !axis.categories.is_empty() {
            return Self { log: false, ends: [-0.5, axis.categories.len() as f64 - 0.5], pixels, is_integer: true };
        }
        let along = |value: f64| if axis.log { log10(value) } else { value };
        let fixed = axis.range.map(|end| end.map(along).filter(|end| end.abs() < LARGEST));
        let data = if extent.low <= extent.high { [along(extent.low), along(extent.high)] } else { [0.0, 1.0] };
        let mut ends = [fixed[0].unwrap_or(data[0]), fixed[1].unwrap_or(data[1])];
        let length = ends[1] - ends[0];
        let is_point = !(length > NARROWEST * ends[0].abs().max(ends[1].abs()) && length > 1.0 / LARGEST);
        if is_point {
            let middle = fixed[0].or(fixed[1]).unwrap_or(ends[0]);
            let reach = if axis.log || middle.abs() < 1.0 / LARGEST { 0.5 } else { 0.1 * middle.abs() };
            ends = match fixed {
                _ if fixed[0].is_some() || !extent.padded[0] => [middle, middle + 2.0 * reach],
                [_, Some(_)] => [middle - 2.0 * reach, middle],
                _ => [middle - reach, middle + reach],
            };
        }
        let length = ends[1] - ends[0];
        for (end, sign) in [(0, -1.0), (1, 1.0)] {
            if fixed[end].is_none() && extent.padded[end] {
                ends[end] += sign * margins[end] * length;
            }
        }
        Self { log: axis.log, ends, pixels, is_integer: extent.is_integer && !is_point && length >= 2.0 }
    }

    /// How far along the axis `value` lies, from 0 to 1. On a log axis, zero and below are far beneath it.
    #[inline]
    pub fn fraction(&self, value: f64) -> f64 {
        let along = if self.log && !value.is_nan() { log10(value.max(0.0)) } else { value };
        ((along - self.ends[0]) / (self.ends[1] - self.ends[0])).clamp(-FAR, FAR)
    }

    #[inline]
    pub fn pixel(&self, value: f64) -> f64 {
        self.pixels[0] + self.fraction(value) * (self.pixels[1] - self.pixels[0])
    }

    #[inline]
    pub fn shows(&self, value: f64) -> bool {
        (-1e-9..=1.0 + 1e-9).contains(&self.fraction(value))
    }

    /// Ticks whose labels do not touch. Those of a `horizontal` axis need room for their width.
    pub fn ticks(&self, axis: &Axis, horizontal: bool) -> Ticks {
        let length = (self.pixels[1] - self.pixels[0]).abs();
        if !axis.categories.is_empty() {
            let stride = (axis.categories.len() as f64 * TICK_SIZE / length).ceil().max(1.0) as usize;
            let named = axis.categories.iter().enumerate().step_by(stride);
            return Ticks {
                major: named.map(|(i, name)| (self.pixel(i as f64), name.clone())).collect(),
                ..Ticks::default()
            };
        }
        let mut count = (length / if horizontal { 46.0 } else { 32.0 }).clamp(4.6, 10.0);
        loop {
            let ticks = if self.log { self.log_ticks(count) } else { self.linear_ticks(self.ends, count) };
            let room = if horizontal { ticks.widest() + 12.0 } else { TICK_SIZE + 2.0 };
            if count < 2.0 || ticks.major.windows(2).all(|pair| (pair[1].0 - pair[0].0).abs() >= room) {
                return ticks;
            }
            count *= 0.75;
        }
    }

    /// At most `count` steps of 1, 2 or 5 times a power of ten.
    fn linear_ticks(&self, [low, high]: [f64; 2], count: f64) -> Ticks {
        let least = ((high - low) / count).max(if self.is_integer { 1.0 } else { 0.0 });
        let decade = log10(least).floor() as i32;
        let choices = [(1, decade), (2, decade), (5, decade)].into_iter();
        let size = |(digit, power): (i64, i32)| digit as f64 * exp10(power.into());
        let (digit, power) =
            choices.into_iter().find(|&step| size(step) >= least * (1.0 - 1e-9)).unwrap_or((1, decade + 1));
        let step = size((digit, power));
        let parts = if self.is_integer && power == 0 {
            digit
        } else if digit == 2 {
            4
        } else {
            5
        };

        let magnitude = log10(low.abs().max(high.abs())).floor() as i32;
        let factor =
            if (-3..5).contains(&magnitude) || magnitude - power > 4 { 0 } else { magnitude.div_euclid(3) * 3 };
        let mut ticks = Ticks::default();
        if factor != 0 {
            ticks.factor = format!("×10^{{{factor}}}");
        }
        let fine = step / parts as f64;
        for i in (low / fine - 1e-6).ceil() as i64..=(high / fine + 1e-6).floor() as i64 {
            let pixel = self.pixel(i as f64 * fine);
            if i % parts == 0 {
                let value = size((i / parts * digit, power - factor));
                let decimals = (factor - power).max(0) as usize;
                ticks
                    .major
                    .push((pixel, if i == 0 { "0".into() } else { format!("{value:.decimals$}").replace('-', "−") }));
            } else {
                ticks.minor.push(pixel);
            }
        }
        ticks
    }

    fn log_ticks(&self, count: f64) -> Ticks {
        let [low, high] = self.ends;
        if high - low < 0.9 {
            return self.linear_ticks(self.ends.map(exp10), count.min(6.0));
        }
        let stride = ((high - low) / count).ceil() as i32;
        let in_full = high - low < 2.2 && 3.0 * (high - low) <= count + 1.0;
        let mut ticks = Ticks::default();
        for power in low.floor() as i32..=high.ceil() as i32 {
            for digit in 1..if high - low < 12.0 { 10 } else { 2 } {
                let value = f64::from(digit) * exp10(power.into());
                if !self.shows(value) {
                    continue;
                }
                let label = match (digit, power) {
                    (1 | 2 | 5, _) if in_full => short_number(value, 1),
                    (1, 0 | 1) if power % stride == 0 => short_number(value, 1),
                    (1, _) if power % stride == 0 => format!("10^{{{power}}}"),
                    _ => {
                        ticks.minor.push(self.pixel(value));
                        continue;
                    }
                };
                ticks.major.push((self.pixel(value), label));
            }
        }
        ticks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(low: f64, high: f64, log: bool) -> String {
        let axis = Axis { range: [Some(low), Some(high)], log, ..Axis::default() };
        let mut extent = Extent::new(&axis);
        extent.include(low, false);
        let ticks = Scale::new(&axis, extent, [0.0; 2], [0.0, 400.0]).ticks(&axis, true);
        ticks.major.iter().map(|tick| tick.1.clone() + " ").collect::<String>() + &ticks.factor
    }

    #[test]
    fn ticks_are_round_numbers_at_any_scale() {
        assert_eq!(labels(0.45, 0.55, false), "0.46 0.48 0.50 0.52 0.54 ");
        assert_eq!(labels(-100.0, 0.0, false), "−100 −80 −60 −40 −20 0 ");
        assert_eq!(labels(0.0, 3e7, false), "0 5 10 15 20 25 30 ×10^{6}");
        assert_eq!(labels(0.5, 2000.0, true), "1 10 10^{2} 10^{3} ");
        assert_eq!(labels(2.0, 20.0, true), "2 5 10 20 ");
    }

    #[test]
    fn short_numbers_drop_noise() {
        assert_eq!(short_number(0.1 + 0.2, 3), "0.3");
        assert_eq!(short_number(-2.504e-7, 3), "−2.5×10^{−7}");
    }
}
