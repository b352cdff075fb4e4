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

    /// The field, and how far the point is outside the grid. There, the field is as at the edge.
    #[inline]
    pub(crate) fn at(&self, point: [f64; 3]) -> ([f64; 3], f64) {
        match self.axes.len() {
            1 => self.interpolate::<1>(point),
            2 => self.interpolate::<2>(point),
            _ => self.interpolate::<3>(point),
        }
    }

    #[inline(always)]
    fn interpolate<const AXES: usize>(&self, [x, y, z]: [f64; 3]) -> ([f64; 3], f64) {
        // The cell's first corner, and along each axis the way to the other and the point's share of that.
        let mut first = 0;
        let mut strides = [0; AXES];
        let mut shares = [0.0; AXES];
        let mut radius = None;
        let mut outside = 0f64;
        for (axis, Axis { coordinate, points, stride }) in self.axes[..AXES].iter().enumerate() {
            let value = match coordinate {
                Coordinate::X => x,
                Coordinate::Y => y,
                Coordinate::Z => z,
                Coordinate::R => *radius.insert((x * x + y * y).sqrt()),
            };
            if let [low, inner @ .., high] = &points[..] {
                let cell = inner.partition_point(|&point| point <= value);
                first += cell * stride;
                strides[axis] = *stride;
                shares[axis] = ((value - points[cell]) / (points[cell + 1] - points[cell])).clamp(0.0, 1.0);
                outside = outside.max(low - value).max(value - high);
            }
        }
        let mut field = [0.0; 3];
        for corner in 0..1 << AXES {
            let mut place = first;
            let mut weight = 1.0;
            for axis in 0..AXES {
                let is_far = corner >> axis & 1 == 1;
                place += if is_far { strides[axis] } else { 0 };
                weight *= if is_far { shares[axis] } else { 1.0 - shares[axis] };
            }
            for component in 0..3 {
                field[component] += weight * self.values[place][component];
            }
        }
        let Some(radius) = radius else { return (field, outside) };
        let (cos, sin) = if radius > 0.0 { (x / radius, y / radius) } else { (0.0, 0.0) };
        ([field[0] * cos - field[1] * sin, field[0] * sin + field[1] * cos, field[2]], outside)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_in_r_and_z_points_away_from_the_axis_and_keeps_its_edge() {
        let grid = [(Coordinate::R, &[10.0, 0.0, 0.0, 10.0][..]), (Coordinate::Z, &[0.0, 0.0, 4.0, 4.0])];
        let map = FieldMap::new(&grid, [&[2.0, 0.0, 0.0, 2.0], &[0.0; 4], &[1.0, 1.0, 3.0, 3.0]]).unwrap();
        assert_eq!(map.at([3.0, -4.0, 1.0]), ([0.6, -0.8, 1.5], 0.0));
        assert_eq!(map.at([0.0, 0.0, 9.0]), ([0.0, 0.0, 3.0], 5.0));
        let twice = FieldMap::new(&[(Coordinate::Z, &[1.0, 2.0, 1.0])], [&[0.0; 3]; 3]);
        assert_eq!(twice.unwrap_err(), MapError::Repeated(2));
        let sparse = FieldMap::new(&[(Coordinate::X, &[1.0, 2.0]), (Coordinate::Z, &[1.0, 2.0])], [&[0.0; 2]; 3]);
        assert_eq!(sparse.unwrap_err(), MapError::NotGrid(4));
    }
}
