//! A magnetic field on a grid, with linear interpolation.

/// What a field may depend on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coordinate {
    X,
    Y,
    Z,
    /// The distance from the z axis. The field's first two components then point away from the axis and round it.
    R,
}

#[derive(Debug, PartialEq)]
pub enum MapError {
    /// This row has a value that is not finite.
    NotFinite(usize),
    /// The grid has so many points, and the rows are not as many.
    NotGrid(u128),
    /// This row's point was given before.
    Repeated(usize),
}

#[derive(Debug)]
pub struct FieldMap {
    axes: Vec<Axis>,
    values: Vec<[f64; 3]>,
}

#[derive(Debug)]
struct Axis {
    coordinate: Coordinate,
    points: Vec<f64>,
    /// From one point's value to the next's.
    stride: usize,
}

impl FieldMap {
    /// From a row for each point of a grid, in any order. There are one to three `coordinates`.
    pub fn new(coordinates: &[(Coordinate, &[f64])], field: [&[f64]; 3]) -> Result<Self, MapError> {
        let rows = field[0].len();
        let columns = || coordinates.iter().map(|&(_, column)| column).chain(field);
        if let Some(row) = (0..rows).find(|&row| columns().any(|column| !column[row].is_finite())) {
            return Err(MapError::NotFinite(row));
        }
        let mut axes = Vec::new();
        let mut size = 1u128;
        for &(coordinate, column) in coordinates {
            let mut points = column.to_vec();
            points.sort_unstable_by(f64::total_cmp);
            points.dedup();
            let stride = size as usize;
            size *= points.len() as u128;
            axes.push(Axis { coordinate, points, stride });
        }
        if size > rows as u128 || rows == 0 {
            return Err(MapError::NotGrid(size));
        }
        let mut values = vec![None; size as usize];
        for row in 0..rows {
            let mut place = 0;
            for (axis, (_, column)) in axes.iter().zip(coordinates) {
                place += axis.stride * axis.points.partition_point(|&point| point < column[row]);
            }
            if values[place].replace(field.map(|column| column[row])).is_some() {
                return Err(MapError::Repeated(row));
            }
        }
        Ok(Self { axes, values: values.into_iter().flatten().collect() })
    }

    /// The axis along which the field is strongest, as a field of one tesla.
    pub fn main_axis(&self) -> [f64; 3] {
        let strength = |axis: &usize| self.values.iter().map(|value| value[*axis].abs()).sum::<f64>();
        let main = (0..3).max_by(|a, b| strength(a).total_cmp(&strength(b)));
        [0, 1, 2].map(|axis| f64::from(Some(axis) == main))
    }

    /// Past the grid, the field is as at its edge.
    pub fn at(&self, [x, y, z]: [f64; 3]) -> [f64; 3] {
        // The corners of the cell, with their weights.
        let mut corners = [(0, 1.0); 8];
        let mut count = 1;
        let mut radius = None;
        for Axis { coordinate, points, stride } in &self.axes {
            let value = match coordinate {
                Coordinate::X => x,
                Coordinate::Y => y,
                Coordinate::Z => z,
                Coordinate::R => *radius.insert((x * x + y * y).sqrt()),
            };
            if points.len() == 1 {
                continue;
            }
            let cell = points[1..points.len() - 1].partition_point(|&point| point <= value);
            let share = ((value - points[cell]) / (points[cell + 1] - points[cell])).clamp(0.0, 1.0);
            for corner in 0..count {
                let (place, weight) = corners[corner];
                corners[corner] = (place + cell * stride, weight * (1.0 - share));
                corners[corner + count] = (place + (cell + 1) * stride, weight * share);
            }
            count *= 2;
        }
        let mut field = [0.0; 3];
        for &(place, weight) in &corners[..count] {
            for axis in 0..3 {
                field[axis] += weight * self.values[place][axis];
            }
        }
        let Some(radius) = radius else { return field };
        let (cos, sin) = if radius > 0.0 { (x / radius, y / radius) } else { (0.0, 0.0) };
        [field[0] * cos - field[1] * sin, field[0] * sin + field[1] * cos, field[2]]
    }
}
