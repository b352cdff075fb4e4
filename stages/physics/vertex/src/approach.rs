//! The closest approach of two helices.
//!
//! Seen along the field they are circles, which cross twice or have one nearest place. A search in three dimensions
//! starts from each, and every step of it brackets the distance that it will find. A search rests as soon as the
//! brackets decide between the two and against `max_dr`, so most pairs need one step in all.

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{Mask, Real, Simd};

use crate::apart;
use crate::helix::{Helix, LARGEST_TURN, ROUGHNESS};
use crate::space::Vector;

/// The two searches of a pair take at most so many steps together.
pub const MOST_STEPS: usize = 40;
/// Keeps the step of parallel tracks finite.
const DAMPING: f64 = 1.0 + 1e-13;
/// The bending beyond a step is taken to gain at most this many times the bending within it.
const SAFETY: f64 = 2.0;

/// Between their crossings two circles open at least half as fast as their tangents do. So near a crossing, the helices
/// come no closer than half the tangents' distance. This is that half, with a margin.
const FLOOR: f64 = 0.45;
const FLOOR_APART: f64 = 0.9;
/// A search whose distance is known to this many tolerances is near enough to its end for the fit to take over.
const NEAR: f64 = 1e4;

/// A search for one local minimum of the distance. It has arrived when `least` and `most` are equal.
#[derive(Clone, Copy)]
pub struct Search<S: Simd> {
    pub t: [Real<S>; 2],
    least: Real<S>,
    most: Real<S>,
}

#[derive(Clone, Copy)]
pub struct Limits<S: Simd> {
    pub max_dr: Real<S>,
    /// Distances are found to within this.
    pub tolerance: Real<S>,
}

impl<S: Simd> Limits<S> {
    #[inline(always)]
    pub fn new(simd: S, max_dr: f64, tolerance: f64) -> Self {
        Self { max_dr: Real::splat(simd, max_dr), tolerance: Real::splat(simd, tolerance) }
    }
}

/// The searches of a pair, the more promising first.
pub struct Approach<S: Simd> {
    pub best: Search<S>,
    pub other: Search<S>,
}

impl<S: Simd> Approach<S> {
    #[inline(always)]
    pub fn start(tracks: &[Helix<S>; 2], limits: Limits<S>) -> Self {
        let first = Crossing::new(&tracks[0], &tracks[1]);
        let second = Crossing::new(&tracks[1], &tracks[0]);
        // The sine of the crossing angle is the same seen from either track, but for its sign.
        let sine = first.sine_squared().at_least(0.0).sqrt();
        let left = [first.t(&tracks[0], sine), second.t(&tracks[1], -sine)];
        let right = [first.t(&tracks[0], -sine), second.t(&tracks[1], sine)];
        let heights = [height(tracks, left), height(tracks, right)];
        let left_first = heights[0].below(heights[1]);
        let near = [left[0].when(left_first, right[0]), left[1].when(left_first, right[1])];
        let far = [right[0].when(left_first, left[0]), right[1].when(left_first, left[1])];

        // The tangents meet at the same angle at both crossings, so their distances are as the heights.
        let tangents = Tangents::new(tracks, near);
        let [p1, p2] = tangents.momenta;
        let floor = sine * FLOOR / p1.cross(p2).norm().at_least(f64::MIN_POSITIVE);
        let never = sine.constant(f64::INFINITY);
        let apart = sine.is_zero();
        let other = Search { t: far, least: never.when(apart, heights[0].max(heights[1]) * floor), most: never };
        let (best, distance) = tangents.step::<false>(tracks, limits);
        // Circles that do not cross come no nearer than they are here.
        Self {
            best: best.no_less_than(distance * distance.constant(FLOOR_APART).when(apart, distance.constant(FLOOR))),
            other,
        }
    }

    /// The whole search, for a few pairs. A batch is faster, since it takes on only the pairs that are still open.
    #[inline(never)]
    pub fn search(simd: S, tracks: &[Helix<S>; 2], tolerance: f64) -> Self {
        apart!(simd, {
            let limits = Limits::new(simd, f64::INFINITY, tolerance);
            let mut approach = Self::start(tracks, limits);
            for _ in 0..MOST_STEPS {
                let open = approach.is_open(limits);
                if open.all_false() {
                    break;
                }
                let next = approach.advance(tracks, limits);
                approach.best = next.best.when(open, &approach.best);
                approach.other = next.other.when(open, &approach.other);
            }
            Self::ended(approach.best.t, approach.best.finish(tracks, limits))
        })
    }

    #[inline(always)]
    pub fn ended(t: [Real<S>; 2], distance: Real<S>) -> Self {
        let never = distance.constant(f64::INFINITY);
        Self { best: Search { t, least: distance, most: distance }, other: Search { t, least: never, most: never } }
    }

    /// The distance of closest approach, once the search has ended.
    #[inline(always)]
    pub fn distance(&self) -> Real<S> {
        self.best.most
    }

    /// Takes one more step of a search that is open.
    #[inline(always)]
    pub fn advance(&self, tracks: &[Helix<S>; 2], limits: Limits<S>) -> Self {
        let best_open = self.best.could_beat(&self.other, limits);
        let other_open = self.other.could_beat(&self.best, limits);
        let other_first = other_open & (!best_open | self.other.doubt().above(self.best.doubt()));
        let moving = self.other.when(other_first, &self.best);
        Self::ranked(moving.step(tracks, limits), self.best.when(other_first, &self.other), limits)
    }

    /// Whether it is still in doubt which search wins, whether that is within `max_dr`, or roughly where it ends.
    #[inline(always)]
    pub fn is_open(&self, limits: Limits<S>) -> Mask<S> {
        let best = &self.best;
        let other = &self.other;
        let unrivalled = !other.least.below(best.most + limits.tolerance);
        let settled = unrivalled & best.most.below(limits.max_dr) & best.doubt().below(limits.tolerance * NEAR);
        (best.could_beat(other, limits) & !settled) | other.could_beat(best, limits)
    }

    #[inline(always)]
    pub fn is_close(&self, limits: Limits<S>) -> Mask<S> {
        self.best.most.below(limits.max_dr)
    }

    /// Of two equal distances, as when both tracks lie across the field, the one nearer the given points is first.
    #[inline(always)]
    fn ranked(a: Search<S>, b: Search<S>, limits: Limits<S>) -> Self {
        let detour = (b.t[0].abs() + b.t[1].abs()) - (a.t[0].abs() + a.t[1].abs());
        let swap = (b.most + limits.tolerance.copysign(detour)).below(a.most);
        Self { best: b.when(swap, &a), other: a.when(swap, &b) }
    }

    #[inline(always)]
    pub fn from_fields([best, other]: [[Real<S>; 4]; 2]) -> Self {
        Self { best: Search::from_fields(best), other: Search::from_fields(other) }
    }
}

impl<S: Simd> Search<S> {
    #[inline(always)]
    pub fn from_fields([t0, t1, least, most]: [Real<S>; 4]) -> Self {
        Self { t: [t0, t1], least, most }
    }

    #[inline(always)]
    pub fn fields(&self) -> [Real<S>; 4] {
        [self.t[0], self.t[1], self.least, self.most]
    }

    #[inline(always)]
    fn step(&self, tracks: &[Helix<S>; 2], limits: Limits<S>) -> Self {
        let (next, _) = Tangents::new(tracks, self.t).step::<true>(tracks, limits);
        next.no_less_than(self.least)
    }

    /// Narrows the bracket, unless `least` would close it.
    #[inline(always)]
    fn no_less_than(self, least: Real<S>) -> Self {
        Self { least: least.when(least.above(self.least) & least.below(self.most), self.least), ..self }
    }

    /// The distance, with the steps that the choice of pairs did not need.
    #[inline(always)]
    pub fn finish(mut self, tracks: &[Helix<S>; 2], limits: Limits<S>) -> Real<S> {
        let most = self.most;
        for _ in 0..MOST_STEPS {
            let open = self.doubt().is_positive();
            if open.all_false() {
                break;
            }
            self = self.step(tracks, limits).when(open, &self);
        }
        self.most.min(most)
    }

    #[inline(always)]
    fn doubt(&self) -> Real<S> {
        self.most - self.least
    }

    #[inline(always)]
    fn could_beat(&self, other: &Self, limits: Limits<S>) -> Mask<S> {
        self.least.below(self.most) & self.least.below((other.most + limits.tolerance).min(limits.max_dr))
    }

    #[inline(always)]
    fn when(&self, mask: Mask<S>, other: &Self) -> Self {
        Self {
            t: [self.t[0].when(mask, other.t[0]), self.t[1].when(mask, other.t[1])],
            least: self.least.when(mask, other.least),
            most: self.most.when(mask, other.most),
        }
    }
}

/// How far apart the tracks are along the field at `t`, at least: `t` is only as good as a rough angle.
#[inline(always)]
fn height<S: Simd>(tracks: &[Helix<S>; 2], t: [Real<S>; 2]) -> Real<S> {
    let first = tracks[0].momentum.z * t[0];
    let second = tracks[1].momentum.z * t[1];
    let height = (tracks[0].position.z - tracks[1].position.z + first - second).abs();
    (first.abs() + second.abs()).mul_add(height.constant(-ROUGHNESS), height)
}

struct Tangents<S: Simd> {
    t: [Real<S>; 2],
    gap: Vector<S>,
    momenta: [Vector<S>; 2],
    sag: [Real<S>; 2],
}

impl<S: Simd> Tangents<S> {
    #[inline(always)]
    fn new(tracks: &[Helix<S>; 2], t: [Real<S>; 2]) -> Self {
        let (r1, p1) = tracks[0].at(t[0]);
        let (r2, p2) = tracks[1].at(t[1]);
        Self { t, gap: r1 - r2, momenta: [p1, p2], sag: [tracks[0].sag(), tracks[1].sag()] }
    }

    /// Goes to where the tangents come closest, or with `CURVED` takes Newton's step. Also gives the distance there.
    #[inline(always)]
    fn step<const CURVED: bool>(&self, tracks: &[Helix<S>; 2], limits: Limits<S>) -> (Search<S>, Real<S>) {
        let [p1, p2] = self.momenta;
        let a = p1.square() * DAMPING;
        let b = p1.dot(p2);
        let c = p2.square() * DAMPING;
        let mut step = self.solve(a, b, c);
        let (mut distance, mut bending) = self.after(step);
        let least = distance - bending * SAFETY;
        if CURVED {
            let bend1 = tracks[0].bending_along(self.gap, p1);
            let bend2 = -tracks[1].bending_along(self.gap, p2);
            // Away from a minimum, only the bending that holds the tracks back is safe to use.
            let convex = (a + bend1).is_positive() & ((a + bend1) * (c + bend2)).above(b.square());
            let bend1 = bend1.when(convex, bend1.at_least(0.0));
            let bend2 = bend2.when(convex, bend2.at_least(0.0));
            step = self.solve(a + bend1, b, c + bend2);
            (distance, bending) = self.after(step);
        }
        let arrived = bending.below(limits.tolerance);
        let turn = (step[0] * tracks[0].k).abs().max((step[1] * tracks[1].k).abs());
        let share = turn.constant(1.0).when(arrived, turn.constant(LARGEST_TURN) / turn.at_least(LARGEST_TURN));
        let search = Search {
            t: [step[0].mul_add(share, self.t[0]), step[1].mul_add(share, self.t[1])],
            least: distance.when(arrived, least),
            most: distance.when(arrived, distance + bending),
        };
        (search, distance)
    }

    /// The step to the minimum of gap^2 / 2, if its second derivatives are [[a, -b], [-b, c]].
    #[inline(always)]
    fn solve(&self, a: Real<S>, b: Real<S>, c: Real<S>) -> [Real<S>; 2] {
        let along1 = self.gap.dot(self.momenta[0]);
        let along2 = self.gap.dot(self.momenta[1]);
        let scale = a.mul_add(c, -b.square()).recip();
        [b.mul_add(along2, -(c * along1)) * scale, a.mul_add(along2, -(b * along1)) * scale]
    }

    /// The distance between the tangents after `step`, and the most by which the helices' own can differ from it.
    #[inline(always)]
    fn after(&self, step: [Real<S>; 2]) -> (Real<S>, Real<S>) {
        let gap = self.momenta[0].mul_add(step[0], self.momenta[1].mul_add(-step[1], self.gap));
        (gap.norm(), self.sag[0].mul_add(step[0].square(), self.sag[1] * step[1].square()))
    }
}

/// One circle's equation, followed along another: `offset + slope sin(kt) / k + curve (1 - cos kt) / k^2 = 0`.
/// No centre or radius is in it, so it holds however straight the tracks are.
struct Crossing<S: Simd> {
    offset: Real<S>,
    slope: Real<S>,
    curve: Real<S>,
    k: Real<S>,
}

impl<S: Simd> Crossing<S> {
    #[inline(always)]
    fn new(track: &Helix<S>, circle: &Helix<S>) -> Self {
        let d = track.position - circle.position;
        let p = track.momentum;
        let q = circle.momentum;
        // The momentum that the other track would have here.
        let here = Vector::new(circle.k.mul_add(d.y, q.x), circle.k.mul_add(-d.x, q.y), q.z);
        Self {
            offset: (circle.k * 0.5).mul_add(d.dot_xy(d), q.cross_z(d)),
            slope: here.cross_z(p),
            curve: circle.k * p.dot_xy(p) - track.k * here.dot_xy(p),
            k: track.k,
        }
    }

    /// The square of (p1 x p2)_z where the circles cross. Negative if they do not.
    #[inline(always)]
    fn sine_squared(&self) -> Real<S> {
        self.slope.square() - self.offset * self.offset.mul_add(self.k.square(), self.curve * 2.0)
    }

    /// The crossing with this `sine`. Zero gives the nearest place of circles that do not cross.
    #[inline(always)]
    fn t(&self, track: &Helix<S>, sine: Real<S>) -> Real<S> {
        let centre = self.offset.mul_add(self.k.square(), self.curve);
        let cos = self.curve.mul_add(centre, self.slope * self.k.square() * sine);
        track.turn_towards(cos, self.k * (self.curve * sine - self.slope * centre))
    }
}
