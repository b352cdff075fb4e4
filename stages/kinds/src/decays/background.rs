//! Combinations that cannot be a decay, and so show the combinatorial background.

use super::inputs::{Floats, Measured};
use super::pairing::Grouped;
use super::physics::covariance_columns;
use cutflow_api::prelude::*;

/// A cosine this near to 0 or 1 is taken for that.
const ALIGNED: f64 = 1e-9;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pairs {
    /// The products as they are given, from one event.
    #[default]
    Opposite,
    /// The last charged product has the other charge. `fit_v0` takes two positive or two negative tracks, each pair
    /// once, and `pos` and `neg` then only name their roles.
    SameSign,
    /// The last product is turned half-way round the beam, through the nearest primary vertex.
    Rotated,
    /// The last product is from another event, moved so that the primary vertices meet.
    Mixed,
}

type Vector = [f64; 3];

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn at(vector: &[Floats<'_>; 3], row: usize) -> Vector {
    vector.each_ref().map(|column| column[row])
}

fn set(vector: &mut [Floats<'_>; 3], row: usize, value: Vector) {
    for (column, value) in vector.iter_mut().zip(value) {
        column.to_mut()[row] = value;
    }
}

/// Half a turn about the beam leaves a field along it as it is (+1), and reverses one across it (-1).
pub fn turned_field(field: Vector, beam: Vector) -> Option<f64> {
    let cosine = dot(field, beam) / (dot(field, field) * dot(beam, beam)).sqrt();
    if cosine.abs() < ALIGNED { Some(-1.0) } else { (!(cosine.abs() < 1.0 - ALIGNED)).then_some(1.0) }
}

impl Measured<'_> {
    /// Turns each event's tracks as whole helices, so that each keeps its distance from its vertex. `field_sign` is from
    /// [`turned_field`].
    pub fn turn(
        &mut self,
        bounds: &[usize],
        beam: Vector,
        field_sign: f64,
        vertices: &Grouped,
        points: &[Floats<'_>; 3],
    ) {
        let turn = |v: Vector| [0, 1, 2].map(|i| 2.0 * beam[i] * dot(v, beam) / dot(beam, beam) - v[i]);
        let mut rows = Vec::new();
        for event in vertices.events() {
            for row in bounds[event]..bounds[event + 1] {
                let position = at(&self.position, row);
                let momentum = at(&self.momentum, row);
                let from = |vertex: &u32| [0, 1, 2].map(|i| position[i] - points[i][*vertex as usize]);
                let miss = |gap: &Vector| {
                    dot(*gap, *gap) - dot(*gap, momentum) * dot(*gap, momentum) / dot(momentum, momentum)
                };
                let Some(gap) = vertices.of(event).iter().map(from).min_by(|a, b| miss(a).total_cmp(&miss(b))) else {
                    continue;
                };
                let turned = turn(gap);
                set(&mut self.position, row, [0, 1, 2].map(|i| position[i] - gap[i] + turned[i]));
                set(&mut self.momentum, row, turn(momentum));
                self.charge.to_mut()[row] *= field_sign;
                if let Some(masses) = &mut self.masses {
                    for vector in [&mut masses.with_position, &mut masses.with_momentum] {
                        set(vector, row, turn(at(vector, row)));
                    }
                }
                rows.push(row);
            }
        }
        if !self.covariance.is_empty() {
            self.turn_covariance(&rows, turn);
        }
    }

    fn turn_covariance(&mut self, rows: &[usize], turn: impl Fn(Vector) -> Vector) {
        for (i, j, _) in covariance_columns() {
            if !self.covariance.iter().any(|element| (element.0, element.1) == (i, j)) {
                self.covariance.push((i, j, vec![0.0; self.charge.len()].into()));
            }
        }
        // Turning the rows of a symmetric matrix and transposing, twice over, gives R C R^T.
        let half = |matrix: [[f64; 6]; 6]| {
            let turned = matrix.map(|[x, y, z, px, py, pz]| [turn([x, y, z]), turn([px, py, pz])]);
            std::array::from_fn(|i| std::array::from_fn(|j| turned[j][i / 3][i % 3]))
        };
        for &row in rows {
            let mut matrix = [[0.0; 6]; 6];
            for (i, j, values) in self.covariance.iter() {
                (matrix[*i][*j], matrix[*j][*i]) = (values[row], values[row]);
            }
            let matrix: [[f64; 6]; 6] = half(half(matrix));
            for (i, j, values) in self.covariance.iter_mut() {
                values.to_mut()[row] = matrix[*i][*j];
            }
        }
    }
}
