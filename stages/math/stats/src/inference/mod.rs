//! What follows from a fit: profile intervals, significances, limits and toys.

mod limit;
mod profile;
mod toys;

pub use limit::Limit;
pub use profile::Profile;
pub use toys::{CannotDraw, Generator};

const MAX_STEPS: usize = 60;
/// A crossing is found to this many standard deviations.
const PRECISION: f64 = 1e-4;

/// Where `excess` rises through zero, on the way from `start` to `end`. It is in standard deviations, and so nearly
/// linear. It is `at_start` at the start, which is negative, and NaN where the model is not allowed.
///
/// The first try is `step` from the start. The answer is `end` if `excess` is still negative there.
fn crossing(mut excess: impl FnMut(f64) -> f64, start: f64, at_start: f64, step: f64, end: f64) -> Option<f64> {
    #[derive(Clone, Copy)]
    struct Try {
        distance: f64,
        excess: f64,
    }
    let farthest = (end - start).abs();
    let place = |distance: f64| if distance == farthest { end } else { start + distance.copysign(step) };
    let mut inside = Try { distance: 0.0, excess: at_start };
    let mut outside: Option<Try> = None;
    let mut last = inside;
    let mut distance = step.abs().min(farthest);
    for _ in 0..MAX_STEPS {
        let this = Try { distance, excess: excess(place(distance)) };
        let secant = distance - this.excess * (distance - last.distance) / (this.excess - last.excess);
        if this.excess.abs() < PRECISION || (this.excess < 0.0 && distance == farthest) {
            return Some(place(distance));
        }
        if this.excess < 0.0 {
            inside = this;
        } else {
            outside = Some(this);
        }
        last = this;
        distance = match outside {
            // The likelihood has a step here, or the model ends.
            Some(outside) if outside.distance - inside.distance < 0.01 * PRECISION * outside.distance => {
                return Some(place(inside.distance));
            }
            Some(outside) if inside.distance < secant && secant < outside.distance => secant,
            Some(outside) => 0.5 * (inside.distance + outside.distance),
            None if distance < secant && secant < 4.0 * distance => secant.min(farthest),
            None => (4.0 * distance).min(farthest),
        };
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crossing_is_found_from_a_poor_step_and_stops_at_an_end() {
        for step in [1e-6, 1.0, 1e5] {
            let found = crossing(|x| (x - 3.0).sqrt() - 2.0, 3.0, -2.0, step, f64::INFINITY).unwrap();
            assert!((found - 7.0).abs() < 1e-3, "{found}");
        }
        assert_eq!(crossing(|x| -x - 2.0, 0.0, -2.0, -1.0, -1.5), Some(-1.5));
        assert_eq!(crossing(|_| -1.0, 0.0, -1.0, 1.0, f64::INFINITY), None);
        let wall = crossing(|x| if x < 1.0 { x - 2.0 } else { f64::NAN }, 0.0, -2.0, 3.0, f64::INFINITY).unwrap();
        assert!((wall - 1.0).abs() < 1e-5, "{wall}");
    }
}
