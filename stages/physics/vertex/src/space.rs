//! Vectors and matrices in three dimensions, and the frame in which the field lies along z.

use std::ops::{Add, Mul, Neg, Sub};

use cutflow_numeric::{Mask, Real, Simd};

use crate::lanes::{LaneRows, pick};

#[derive(Clone, Copy)]
pub struct Vector<S: Simd> {
    pub x: Real<S>,
    pub y: Real<S>,
    pub z: Real<S>,
}

impl<S: Simd> Vector<S> {
    #[inline(always)]
    pub fn new(x: Real<S>, y: Real<S>, z: Real<S>) -> Self {
        Self { x, y, z }
    }

    #[inline(always)]
    pub fn splat(simd: S, [x, y, z]: [f64; 3]) -> Self {
        Self::new(Real::splat(simd, x), Real::splat(simd, y), Real::splat(simd, z))
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::splat(simd, [0.0; 3])
    }

    #[inline(always)]
    pub fn pick(simd: S, [x, y, z]: [&[f64]; 3], rows: &LaneRows) -> Self {
        Self::new(pick(simd, x, rows), pick(simd, y, rows), pick(simd, z, rows))
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> Real<S> {
        self.z.mul_add(other.z, self.dot_xy(other))
    }

    /// The product of the parts across the field.
    #[inline(always)]
    pub fn dot_xy(self, other: Self) -> Real<S> {
        self.x.mul_add(other.x, self.y * other.y)
    }

    #[inline(always)]
    pub fn cross(self, other: Self) -> Self {
        let x = self.y.mul_add(other.z, -(self.z * other.y));
        let y = self.z.mul_add(other.x, -(self.x * other.z));
        Self::new(x, y, self.cross_z(other))
    }

    #[inline(always)]
    pub fn cross_z(self, other: Self) -> Real<S> {
        self.x.mul_add(other.y, -(self.y * other.x))
    }

    #[inline(always)]
    pub fn square(self) -> Real<S> {
        self.dot(self)
    }

    #[inline(always)]
    pub fn norm(self) -> Real<S> {
        self.square().sqrt()
    }

    #[inline(always)]
    pub fn unit(self) -> Self {
        self * self.norm().recip()
    }

    /// Two unit vectors across this one and across each other (Duff and others, JCGT 6, 2017).
    #[inline(always)]
    pub fn normals(self) -> [Self; 2] {
        let Self { x, y, z } = self.unit();
        let sign = z.constant(1.0).copysign(z);
        let a = -(sign + z).recip();
        let b = x * y * a;
        [Self::new(sign * x * x * a + 1.0, sign * b, -sign * x), Self::new(b, sign + y * y * a, -y)]
    }

    /// `self * factor + term`.
    #[inline(always)]
    pub fn mul_add(self, factor: Real<S>, term: Self) -> Self {
        Self::new(self.x.mul_add(factor, term.x), self.y.mul_add(factor, term.y), self.z.mul_add(factor, term.z))
    }

    #[inline(always)]
    pub fn when(self, mask: Mask<S>, other: Self) -> Self {
        Self::new(self.x.when(mask, other.x), self.y.when(mask, other.y), self.z.when(mask, other.z))
    }
}

impl<S: Simd> Add for Vector<S> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y, self.z + other.z)
    }
}

impl<S: Simd> Sub for Vector<S> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y, self.z - other.z)
    }
}

impl<S: Simd> Neg for Vector<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self::new(-self.x, -self.y, -self.z)
    }
}

impl<S: Simd> Mul<Real<S>> for Vector<S> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: Real<S>) -> Self {
        Self::new(self.x * factor, self.y * factor, self.z * factor)
    }
}

/// A matrix, by its rows.
#[derive(Clone, Copy)]
pub struct Matrix<S: Simd>(pub [Vector<S>; 3]);

impl<S: Simd> Matrix<S> {
    #[inline(always)]
    pub fn splat(simd: S, [x, y, z]: [[f64; 3]; 3]) -> Self {
        Self([Vector::splat(simd, x), Vector::splat(simd, y), Vector::splat(simd, z)])
    }

    #[inline(always)]
    pub fn symmetric([xx, xy, xz, yy, yz, zz]: [Real<S>; 6]) -> Self {
        Self([Vector::new(xx, xy, xz), Vector::new(xy, yy, yz), Vector::new(xz, yz, zz)])
    }

    #[inline(always)]
    pub fn diagonal(value: Real<S>) -> Self {
        let zero = value.constant(0.0);
        Self::symmetric([value, zero, zero, value, zero, value])
    }

    /// `left` times `right` transposed.
    #[inline(always)]
    pub fn outer(left: Vector<S>, right: Vector<S>) -> Self {
        Self([right * left.x, right * left.y, right * left.z])
    }

    /// The symmetric matrix with this upper triangle. The other is then never computed.
    #[inline(always)]
    pub fn upper(&self) -> Self {
        let [x, y, z] = self.0;
        Self::symmetric([x.x, x.y, x.z, y.y, y.z, z.z])
    }

    #[inline(always)]
    pub fn trace(&self) -> Real<S> {
        self.0[0].x + self.0[1].y + self.0[2].z
    }

    /// Of a symmetric matrix.
    #[inline(always)]
    pub fn inverse(&self) -> Self {
        let [x, y, z] = self.0;
        let adjugate = Self([y.cross(z), z.cross(x), x.cross(y)]);
        (adjugate * x.dot(adjugate.0[0]).recip()).upper()
    }

    /// The inverse of a symmetric matrix within the plane across `axis`. It takes `axis` itself to zero.
    #[inline(always)]
    pub fn inverse_across(&self, axis: Vector<S>) -> Self {
        // A quarter turn about the axis makes the adjugate of the part in the plane, and removes the rest.
        let [x, y, z] = self.0;
        let [x, y, z] = Self([axis.cross(x), axis.cross(y), axis.cross(z)]).transposed().0;
        let adjugate = Self([axis.cross(x), axis.cross(y), axis.cross(z)]).upper();
        let [x, y, z] = adjugate.0;
        let minors = x.x.mul_add(y.y + z.z, y.y * z.z) - x.y.mul_add(x.y, x.z.mul_add(x.z, y.z.square()));
        (adjugate * (axis.square() / minors)).upper()
    }

    /// Of a gap that has this weight. It is as large as can be if the errors that made the weight are zero.
    #[inline(always)]
    pub fn chi2_of(&self, gap: Vector<S>) -> Real<S> {
        gap.dot(self.times(gap)).min(gap.x.constant(f64::MAX)).at_least(0.0)
    }

    #[inline(always)]
    pub fn times(&self, vector: Vector<S>) -> Vector<S> {
        Vector::new(self.0[0].dot(vector), self.0[1].dot(vector), self.0[2].dot(vector))
    }

    /// `self * vector + term`.
    #[inline(always)]
    pub fn times_add(&self, vector: Vector<S>, term: Vector<S>) -> Vector<S> {
        let [x, y, z] = self.transposed().0;
        x.mul_add(vector.x, y.mul_add(vector.y, z.mul_add(vector.z, term)))
    }

    #[inline(always)]
    pub fn transposed(&self) -> Self {
        let [a, b, c] = self.0;
        Self([Vector::new(a.x, b.x, c.x), Vector::new(a.y, b.y, c.y), Vector::new(a.z, b.z, c.z)])
    }

    /// R M R^T, with this as R.
    #[inline(always)]
    pub fn rotate(&self, matrix: &Self) -> Self {
        let [x, y, z] = self.0;
        let left = matrix.transposed();
        Self([self.times(left.times(x)), self.times(left.times(y)), self.times(left.times(z))])
    }
}

impl<S: Simd> Add for Matrix<S> {
    type Output = Self;
    #[inline(always)]
    fn add(self, Self([x, y, z]): Self) -> Self {
        Self([self.0[0] + x, self.0[1] + y, self.0[2] + z])
    }
}

impl<S: Simd> Sub for Matrix<S> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, Self([x, y, z]): Self) -> Self {
        Self([self.0[0] - x, self.0[1] - y, self.0[2] - z])
    }
}

impl<S: Simd> Mul<Real<S>> for Matrix<S> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: Real<S>) -> Self {
        Self([self.0[0] * factor, self.0[1] * factor, self.0[2] * factor])
    }
}

pub fn length([x, y, z]: [f64; 3]) -> f64 {
    libm::hypot(libm::hypot(x, y), z)
}

/// The rows of a rotation that takes `field` to the z axis. It is exact for a field along
/// an axis.
pub fn field_frame(field: [f64; 3]) -> [[f64; 3]; 3] {
    let strength = length(field);
    let [x, y, z] = if strength > 0.0 { field.map(|component| component / strength) } else { [0.0, 0.0, 1.0] };
    let sign = 1f64.copysign(z);
    let a = -1.0 / (sign + z);
    let b = x * y * a;
    [[1.0 + sign * x * x * a, sign * b, -sign * x], [b, sign + y * y * a, -y], [x, y, z]]
}
