//! Motion in a field B_y(z).
//!
//! In such a field p_y is constant and p_x changes by the charge times the field's integral, so a direction is known
//! in closed form and only the position needs a quadrature.

use cutflow_particles::RIGIDITY;

use crate::geometry::Magnet;
use crate::number::{Number, square};

/// GeV of kick for each tesla millimetre.
const KICK_PER_TESLA_MM: f64 = RIGIDITY / 10.0;
const TABLE_STEP: f64 = 5.0;
/// Up to this length the midpoint rule is good to a few micrometres at 1 GeV.
const SHORT_STEP: f64 = 80.0;
const LONGEST_PIECE: f64 = 1200.0;
/// Three-point Gauss-Legendre nodes and weights on [0, 1].
const GAUSS: [(f64, f64); 3] =
    [(0.112_701_665_379_258_3, 5.0 / 18.0), (0.5, 8.0 / 18.0), (0.887_298_334_620_741_7, 5.0 / 18.0)];
/// A track steeper than this is curling up, and its position means nothing.
const MIN_UZ_SQUARED: f64 = 0.1;

/// A track where it crosses the plane `z`. `ux` and `uy` are the direction cosines p_x / p and p_y / p.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct State<T = f64> {
    pub z: f64,
    pub x: T,
    pub y: T,
    pub ux: T,
    pub uy: T,
    pub q_over_p: T,
}

impl<T: Number> State<T> {
    #[inline(always)]
    pub fn uz(&self) -> T {
        (self.ux.constant(1.0) - square(self.ux) - square(self.uy)).at_least(MIN_UZ_SQUARED).sqrt()
    }

    #[inline(always)]
    pub fn inverse_uz(&self) -> T {
        self.ux.constant(1.0) / self.uz()
    }

    #[inline(always)]
    pub fn slopes(&self) -> [T; 2] {
        [self.ux * self.inverse_uz(), self.uy * self.inverse_uz()]
    }
}

impl State {
    /// From the slopes dx/dz and dy/dz.
    pub fn from_slopes(z: f64, [x, y]: [f64; 2], [tx, ty]: [f64; 2], q_over_p: f64) -> Self {
        let uz = 1.0 / (1.0 + tx * tx + ty * ty).sqrt();
        Self { z, x, y, ux: tx * uz, uy: ty * uz, q_over_p }
    }

    pub(crate) fn is_curling(&self) -> bool {
        !(1.0 - square(self.ux) - square(self.uy) > MIN_UZ_SQUARED)
    }
}

/// The derivatives of a step that are neither 0 nor 1.
pub struct Jacobian<T> {
    /// Of x, by ux, uy and q/p.
    pub x: [T; 3],
    /// Of y, by the same.
    pub y: [T; 3],
    /// Of ux, by q/p.
    pub ux: T,
}

pub struct Field {
    start: f64,
    /// [`Field::kick`] and [`Field::offset`], every `TABLE_STEP` from `start`.
    table: Vec<[f64; 2]>,
}

impl Field {
    pub fn new(magnet: &Magnet, end: f64) -> Self {
        let erf = |z: f64| libm::erf((z - magnet.centre) / (magnet.width * std::f64::consts::SQRT_2));
        let scale = -KICK_PER_TESLA_MM * magnet.peak * magnet.width * std::f64::consts::FRAC_PI_2.sqrt();
        let mut table = vec![[0.0; 2]];
        for step in 1..((end - magnet.start) / TABLE_STEP) as usize + 3 {
            let kick = scale * (erf(magnet.start + step as f64 * TABLE_STEP) - erf(magnet.start));
            let [last_kick, last_offset] = table[step - 1];
            table.push([kick, last_offset + 0.5 * (last_kick + kick) * TABLE_STEP]);
        }
        Self { start: magnet.start, table }
    }

    #[inline]
    fn interpolate(&self, z: f64, column: usize) -> f64 {
        if !(z > self.start) {
            return 0.0;
        }
        let position = (z - self.start) * (1.0 / TABLE_STEP);
        let step = (position as u32 as usize).min(self.table.len() - 2);
        let before = self.table[step][column];
        let after = self.table[step + 1][column];
        before + (after - before) * (position - f64::from(step as u32))
    }

    /// The p_x that a unit charge has gained on reaching `z`.
    #[inline]
    pub fn kick(&self, z: f64) -> f64 {
        self.interpolate(z, 0)
    }

    /// The integral of the kick: at small angles, q/p times this is the track's distance from a straight line.
    #[inline]
    pub fn offset(&self, z: f64) -> f64 {
        self.interpolate(z, 1)
    }

    #[inline(always)]
    pub fn advance<T: Number>(&self, from: &State<T>, z: f64) -> State<T> {
        self.step(from, z).0
    }

    /// What [`Field::advance`] looks up between two planes, for the many tracks that go from one to the other.
    pub fn leg(&self, from: f64, to: f64) -> Leg {
        let before = self.kick(from);
        let mut nodes = Vec::new();
        self.integrate(from, to, |z, weight| nodes.push([self.kick(z) - before, weight]));
        Leg { z: to, kick: self.kick(to) - before, nodes }
    }

    /// The state at `z`, in either direction, and its derivatives.
    #[inline(always)]
    pub fn step<T: Number>(&self, from: &State<T>, z: f64) -> (State<T>, Jacobian<T>) {
        let kick_before = self.kick(from.z);
        let one = from.x.constant(1.0);
        let zero = from.x.constant(0.0);
        let kick = self.kick(z) - kick_before;
        let mut to = State { z, ux: from.ux + from.q_over_p * kick, ..*from };
        let mut jacobian = Jacobian { x: [zero; 3], y: [zero; 3], ux: one.constant(kick) };
        self.integrate(
            from.z,
            z,
            #[inline(always)]
            |z, weight| {
                let kick = self.kick(z) - kick_before;
                let here = State { ux: from.ux + from.q_over_p * kick, ..*from };
                let ux = here.ux;
                let uy = here.uy;
                let path = here.inverse_uz() * weight;
                (to.x, to.y) = (to.x + ux * path, to.y + uy * path);
                let cubed = path * square(here.inverse_uz());
                let xx = (one - uy * uy) * cubed;
                let xy = ux * uy * cubed;
                let yy = (one - ux * ux) * cubed;
                jacobian.x = [jacobian.x[0] + xx, jacobian.x[1] + xy, jacobian.x[2] + xx * kick];
                jacobian.y = [jacobian.y[0] + xy, jacobian.y[1] + yy, jacobian.y[2] + xy * kick];
            },
        );
        (to, jacobian)
    }

    /// Gives `add` each node of a quadrature over z, with its weight.
    #[inline(always)]
    fn integrate(&self, from: f64, to: f64, mut add: impl FnMut(f64, f64)) {
        let length = to - from;
        if length.abs() <= SHORT_STEP || (from <= self.start && to <= self.start) {
            add(from + 0.5 * length, length);
        } else {
            let pieces = (length.abs() / LONGEST_PIECE) as u8 as u32 + 1;
            let piece = length / f64::from(pieces);
            for index in 0..pieces {
                for (node, weight) in GAUSS {
                    add(from + (f64::from(index) + node) * piece, weight * piece);
                }
            }
        }
    }
}

/// The way from one plane to another.
pub struct Leg {
    z: f64,
    kick: f64,
    /// The kick so far at each node of the quadrature, and the node's weight.
    nodes: Vec<[f64; 2]>,
}

impl Leg {
    /// `state` must be on the first plane.
    #[inline(always)]
    pub fn advance(&self, state: &mut State) {
        for &[kick, weight] in &self.nodes {
            let here = State { ux: state.ux + state.q_over_p * kick, ..*state };
            let path = here.inverse_uz() * weight;
            state.x += here.ux * path;
            state.y += here.uy * path;
        }
        state.ux += state.q_over_p * self.kick;
        state.z = self.z;
    }
}

/// A track within a metre or so of one of its states, where its bend is a small correction to a straight line.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arc {
    pub z: f64,
    pub x: f64,
    pub y: f64,
    pub tx: f64,
    pub ty: f64,
    /// The coefficient of [`Arc::sag`], which is q/p for a track along z.
    pub bend: f64,
    kick: f64,
    offset: f64,
}

impl Arc {
    /// A straight line along the beam, to be filled in.
    pub fn at(field: &Field, z: f64) -> Self {
        Self { z, kick: field.kick(z), offset: field.offset(z), ..Self::default() }
    }

    pub fn through(field: &Field, state: &State) -> Self {
        let [tx, ty] = state.slopes();
        let bend = state.q_over_p * (1.0 + tx * tx) / state.uz();
        Self { x: state.x, y: state.y, tx, ty, bend, ..Self::at(field, state.z) }
    }

    /// The distance from the tangent for each unit of `bend`, at a plane with this [`Field::offset`].
    #[inline]
    pub fn sag(&self, z: f64, offset: f64) -> f64 {
        offset - self.offset - self.kick * (z - self.z)
    }

    #[inline]
    pub fn position(&self, z: f64, offset: f64) -> [f64; 2] {
        [self.x + self.tx * (z - self.z) + self.bend * self.sag(z, offset), self.y + self.ty * (z - self.z)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: State = State { z: 100.0, x: 3.0, y: -5.0, ux: 0.1, uy: -0.15, q_over_p: 1.0 / 2.5 };

    #[test]
    fn a_step_through_the_magnet_agrees_with_the_lorentz_force() {
        let magnet = Magnet::default();
        let mut position = [START.x, START.y, START.z];
        let mut u = [START.ux, START.uy, START.uz()];
        let ds = 0.02;
        while position[2] < 9000.0 {
            let gaussian = libm::exp(-0.5 * square((position[2] - magnet.centre) / magnet.width));
            let b = if position[2] > magnet.start { magnet.peak * gaussian } else { 0.0 };
            // du/ds = (q/p) u x B, with B along y.
            let turn = START.q_over_p * KICK_PER_TESLA_MM * b * ds;
            u[0] -= turn * u[2];
            u[2] += turn * u[0];
            position = [0, 1, 2].map(|axis| position[axis] + u[axis] * ds);
        }
        let end = Field::new(&magnet, 9500.0).advance(&START, position[2]);
        assert!((end.x - position[0]).abs() < 0.03 && (end.y - position[1]).abs() < 0.03, "{end:?} {position:?}");
        assert!((end.ux - u[0]).abs() < 1e-5);
    }

    #[test]
    fn the_jacobian_agrees_with_differences() {
        let field = Field::new(&Magnet::default(), 9500.0);
        let (end, jacobian) = field.step(&START, 8000.0);
        let h = 1e-7;
        let moved = [
            State { ux: START.ux + h, ..START },
            State { uy: START.uy + h, ..START },
            State { q_over_p: START.q_over_p + h, ..START },
        ];
        for (by, start) in moved.iter().enumerate() {
            let other = field.advance(start, 8000.0);
            assert!(((other.x - end.x) / h - jacobian.x[by]).abs() < 0.01);
            assert!(((other.y - end.y) / h - jacobian.y[by]).abs() < 0.01);
        }
    }
}
