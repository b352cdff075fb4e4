//! Where to cut a shape so that four points of Gauss's rule integrate each piece to about nine digits.
//!
//! The knots move smoothly with the parameters, so what error there is does not make the likelihood jump.

use super::Shape;

/// The rungs of a ladder are this far apart, in its scale, up to `EVEN_REACH`. Then each is further by `GROWTH`.
const EVEN_STEP: f64 = 0.75;
const EVEN_REACH: f64 = 6.0;
const GROWTH: f64 = 1.3;
/// So many pieces halve towards an endpoint, where the slope is infinite.
const HALVINGS: usize = 36;
const EVEN_PIECES: usize = 16;

struct Knots {
    range: [f64; 2],
    found: Vec<f64>,
}

impl Knots {
    fn add(&mut self, x: f64) {
        if x > self.range[0] && x < self.range[1] {
            self.found.push(x);
        }
    }

    fn evenly(&mut self) {
        let [low, high] = self.range;
        for i in 1..EVEN_PIECES {
            self.add(low + (high - low) * i as f64 / EVEN_PIECES as f64);
        }
    }

    /// From `from` to the end of the range, in the direction of `scale`.
    fn ladder(&mut self, from: f64, scale: f64) {
        let room = (self.range[usize::from(scale > 0.0)] - from) / scale;
        let mut rung = 0.0;
        while rung < room && scale != 0.0 {
            self.add(from + rung * scale);
            rung = if rung < EVEN_REACH { rung + EVEN_STEP } else { rung * GROWTH };
        }
    }

    fn around(&mut self, centre: f64, scale: f64) {
        self.ladder(centre, -scale);
        self.ladder(centre, scale);
    }
}

impl Shape {
    /// They are in no order, and leave out the ends of the range.
    pub(in crate::fit) fn knots(&self, p: &[f64], range: [f64; 2]) -> Vec<f64> {
        let mut knots = Knots { range, found: Vec::with_capacity(64) };
        match self {
            Self::Gaussian => knots.around(p[0], p[1]),
            Self::DoubleGaussian => {
                knots.around(p[0], p[1]);
                knots.around(p[0], p[2]);
            }
            Self::CrystalBall | Self::DoubleCrystalBall => {
                knots.around(p[0], p[1]);
                for (tail, side) in p[2..self.slots().len()].chunks(2).zip([-p[1], p[1]]) {
                    let [alpha, n] = [tail[0], tail[1]];
                    knots.add(p[0] + alpha * side);
                    // The power law has its pole n / alpha sigmas behind the joint.
                    if n < 2.0 * alpha {
                        knots.ladder(p[0] + alpha * side, 0.5 * n / alpha * side);
                    }
                }
            }
            Self::Voigtian => knots.around(p[0], p[1].max(0.25 * p[2])),
            Self::BreitWigner | Self::RelativisticBreitWigner => knots.around(p[0], 0.25 * p[1]),
            Self::Johnson => {
                let [mu, lambda, gamma, delta] = [p[0], p[1], p[2], p[3]];
                let [first, last] = range.map(|x| libm::asinh((x - mu) / lambda));
                let step = (EVEN_STEP / delta).min(0.35);
                let reach = ((last - first) / step).min(200.0) as i32 + 1;
                let mode = (-gamma / delta).max(first).min(last);
                for i in -reach..=reach {
                    knots.add(mu + lambda * libm::sinh(mode + f64::from(i) * step));
                }
            }
            Self::Argus => {
                knots.evenly();
                knots.add(p[0]);
                let mut distance = (range[1] - range[0]) / 8.0;
                for _ in 0..HALVINGS {
                    knots.add(p[0] - distance);
                    distance *= 0.5;
                }
            }
            Self::Dstar => {
                knots.evenly();
                knots.ladder(p[0], p[1]);
            }
            Self::Legendre(degree) | Self::Chebyshev(degree) | Self::Bernstein(degree) => {
                // The rule is exact for the others.
                if *degree > 7 {
                    knots.evenly();
                }
            }
            Self::Exponential if p[0] == 0.0 => {}
            Self::Exponential => knots.ladder(range[usize::from(p[0] > 0.0)], -1.0 / p[0]),
            Self::Decay => {
                let [lifetime, resolution, bias] = [p[0], p[1], p[2]];
                knots.around(bias, resolution);
                knots.ladder(bias.max(range[0]), lifetime);
            }
            Self::Template(template) => {
                for &edge in template.bins.edges() {
                    knots.add(edge);
                }
            }
        }
        knots.found
    }
}
