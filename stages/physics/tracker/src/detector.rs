//! A [`Geometry`] laid out as layers in order of z, which say where a point falls among their strips.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use cutflow_particles::scattering_strength;

use crate::field::{Field, Leg, State};
use crate::geometry::{Geometry, Row};
use crate::number::{Number, square};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sensor {
    VeloR,
    VeloPhi,
    Tt,
    It,
    Ot,
}

/// One VELO sensor, or one plane of strips or straws.
#[derive(Clone, Debug)]
pub struct Layer {
    pub sensor: Sensor,
    pub z: f64,
    /// [`Field::offset`] here.
    pub offset: f64,
    /// The VELO module within its half, or the T station.
    pub station: usize,
    /// Which of a station's x, u, v and x layers this is.
    pub view: usize,
    /// The sign of x on a VELO sensor.
    pub side: f64,
    /// [`Velo::phi_skew`](crate::geometry::Velo::phi_skew), with this module's sign.
    pub skew: [f64; 2],
    /// The measured coordinate is u = x cos + y sin.
    pub cos: f64,
    pub sin: f64,
    /// u at the edge of strip 0.
    pub origin: f64,
    pub pitch: f64,
    pub resolution: f64,
    pub rows: Vec<Row>,
    /// Of the highest row.
    pub height: f64,
}

impl Layer {
    pub fn is_velo(&self) -> bool {
        matches!(self.sensor, Sensor::VeloR | Sensor::VeloPhi)
    }

    pub fn is_stereo(&self) -> bool {
        self.sin != 0.0
    }

    #[inline(always)]
    pub fn u<T: Number>(&self, [x, y]: [T; 2]) -> T {
        x * self.cos + y * self.sin
    }

    /// Of a track's angle in the measured plane.
    #[inline(always)]
    pub fn secant<T: Number>(&self, slopes: [T; 2]) -> T {
        (slopes[0].constant(1.0) + square(self.u(slopes))).sqrt()
    }

    #[inline]
    pub fn row_at(&self, u: f64, y: f64) -> Option<usize> {
        let u = u.abs();
        let y = y.abs();
        self.rows.iter().position(|row| (row.x[0] <= u) & (u < row.x[1]) & (row.y[0] <= y) & (y < row.y[1]))
    }

    #[inline]
    pub fn wire(&self, strip: u32) -> f64 {
        self.origin + (f64::from(strip) + 0.5) * self.pitch
    }

    /// The straws that a track passes through: number, row, and signed distance from the wire.
    #[inline]
    pub fn straws(&self, u: f64, y: f64, secant: f64, radius: f64) -> impl Iterator<Item = (u32, usize, f64)> {
        let in_pitches = |u: f64| (u - self.origin) / self.pitch + 0.5;
        let first = in_pitches(u - radius * secant) as u16;
        let end = in_pitches(u + radius * secant) as u16;
        (u32::from(first)..u32::from(end)).filter_map(move |straw| {
            let wire = self.wire(straw);
            self.row_at(wire, y).map(|row| (straw, row, (u - wire) / secant))
        })
    }
}

/// A thin plane of material.
#[derive(Clone, Copy, Debug)]
pub struct Scatterer {
    pub radiation_lengths: f64,
    /// The square of the mean angle at normal incidence, times (beta p)^2.
    strength: f64,
}

impl Scatterer {
    fn new(radiation_lengths: f64) -> Self {
        Self { radiation_lengths, strength: square(scattering_strength(radiation_lengths)) }
    }

    /// The variance of the angle in each projection.
    #[inline(always)]
    pub fn variance<T: Number>(&self, state: &State<T>, mass: f64) -> T {
        let inverse_p_squared = square(state.q_over_p);
        let inverse_beta_squared = state.x.constant(1.0) + inverse_p_squared * square(mass);
        inverse_p_squared * inverse_beta_squared * state.inverse_uz() * self.strength
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Passive {
    pub z: f64,
    pub radius_squared: f64,
    pub scatterer: Scatterer,
}

impl Passive {
    pub fn covers(&self, state: &State) -> bool {
        square(state.x) + square(state.y) < self.radius_squared
    }
}

/// A layer or a plane of material, on a particle's way through the detector.
pub struct Stop {
    pub z: f64,
    pub place: Place,
    /// From the stop before this one, from the one before that, and so on.
    pub legs: Vec<Leg>,
}

#[derive(Clone, Copy)]
pub enum Place {
    /// With its place among the layers, and the sign of x on it.
    Velo(usize, f64),
    /// With its place among the layers, and its height.
    Plane(usize, f64),
    Passive(Passive),
}

/// A particle passes by few layers in a row. Those of one IT station are the most.
const LEGS: usize = 5;

pub const VELO_SECTORS: usize = 4;

pub struct Detector {
    pub(crate) geometry: Geometry,
    pub(crate) field: Field,
    /// In order of z. The VELO's come first, then the TT's four.
    pub(crate) layers: Vec<Layer>,
    pub(crate) velo_layers: usize,
    /// For each T station and view, the places of the IT plane and of the two planes of straws.
    pub(crate) t_planes: [[[usize; 3]; 4]; 3],
    pub(crate) velo_scatterer: Scatterer,
    /// In order of z.
    pub(crate) passive: Vec<Passive>,
    /// The layers, and the material before the last of them, in order of z.
    pub(crate) stops: Vec<Stop>,
    /// The stops from the first to this one are all sensors of the VELO.
    pub(crate) velo_stops: usize,
    /// The radius at which each r strip starts, and the last one ends.
    pub(crate) r_edges: Vec<f64>,
}

impl Detector {
    /// `geometry` must have no [`Geometry::mistakes`].
    pub fn new(geometry: &Geometry) -> Self {
        let Geometry { velo, tt, it, ot, magnet, material } = geometry;
        let blank = Layer {
            sensor: Sensor::VeloR,
            z: 0.0,
            offset: 0.0,
            station: 0,
            view: 0,
            side: 0.0,
            skew: [0.0; 2],
            cos: 1.0,
            sin: 0.0,
            origin: 0.0,
            pitch: 0.0,
            resolution: 0.0,
            rows: Vec::new(),
            height: 0.0,
        };
        let mut layers = Vec::new();
        for (station, &z) in velo.modules.iter().enumerate() {
            let skew = velo.phi_skew.map(|skew| if station % 2 == 0 { skew } else { -skew });
            for (side, z) in [(1.0, z), (-1.0, z + velo.stagger)] {
                let r = Layer { z, station, side, ..blank.clone() };
                layers.extend([r.clone(), Layer { sensor: Sensor::VeloPhi, z: z + velo.sensor_gap, skew, ..r }]);
            }
        }
        let velo_layers = layers.len();

        let plane = |sensor, view: usize, degrees: f64, pitch: f64, resolution, rows: &[Row]| {
            let (sin, cos) = libm::sincos([0.0, -1.0, 1.0, 0.0][view] * degrees.to_radians());
            let origin = -rows.iter().map(|row| row.x[1]).fold(0.0, f64::max) - 2.0 * pitch;
            let height = rows.iter().map(|row| row.y[1]).fold(0.0, f64::max);
            Layer { sensor, view, cos, sin, origin, pitch, resolution, rows: rows.to_vec(), height, ..blank.clone() }
        };
        for view in 0..4 {
            let strips = plane(Sensor::Tt, view, tt.stereo_angle, tt.pitch, tt.resolution, &tt.rows);
            layers.push(Layer { z: tt.layers[view], ..strips });
            for station in 0..3 {
                let strips = plane(Sensor::It, view, it.stereo_angle, it.pitch, it.resolution, &it.rows);
                layers.push(Layer { z: it.stations[station] + it.layers[view], station, ..strips });
                for shift in [-0.5, 0.5] {
                    let straws = plane(Sensor::Ot, view, ot.stereo_angle, ot.pitch, ot.resolution, &ot.rows);
                    let z = ot.stations[station] + ot.layers[view] + shift * ot.monolayer_gap;
                    layers.push(Layer { z, station, origin: straws.origin + shift * ot.pitch / 2.0, ..straws });
                }
            }
        }
        layers.sort_by(|a, b| a.z.total_cmp(&b.z));
        let field = Field::new(magnet, layers[layers.len() - 1].z);
        let mut t_planes = [[[0; 3]; 4]; 3];
        for (index, layer) in layers.iter_mut().enumerate() {
            layer.offset = field.offset(layer.z);
            match (layer.sensor, &mut t_planes[layer.station.min(2)][layer.view]) {
                (Sensor::It, [place, ..]) | (Sensor::Ot, [_, place @ 0, _] | [_, _, place]) => *place = index,
                _ => {}
            }
        }

        let passive = material.iter().map(|plane| Passive {
            z: plane.z,
            radius_squared: plane.radius.map_or(f64::INFINITY, square),
            scatterer: Scatterer::new(plane.radiation_lengths),
        });
        let mut passive: Vec<_> = passive.collect();
        passive.sort_by(|a, b| a.z.total_cmp(&b.z));

        let stops = stops(&layers, &passive, &field);
        let velo_stops = stops.iter().take_while(|stop| matches!(stop.place, Place::Velo(..))).count();
        let velo_scatterer = Scatterer::new(velo.radiation_lengths);
        let geometry = geometry.clone();
        let mut detector = Self {
            geometry,
            field,
            layers,
            velo_layers,
            t_planes,
            velo_scatterer,
            passive,
            stops,
            velo_stops,
            r_edges: Vec::new(),
        };
        let next = |&r: &f64| (r < velo.radius[1]).then(|| r + detector.r_pitch(r));
        detector.r_edges = std::iter::successors(Some(velo.radius[0]), next).collect();
        detector
    }

    pub(crate) fn tt_layers(&self) -> std::ops::Range<usize> {
        self.velo_layers..self.velo_layers + 4
    }

    pub(crate) fn t_layers(&self) -> std::ops::Range<usize> {
        self.velo_layers + 4..self.layers.len()
    }

    /// Where the whole field acts like one kick: a track's lines before and after it meet there.
    pub(crate) fn kick_z(&self) -> f64 {
        let z = self.geometry.ot.stations[1];
        z - self.field.offset(z) / self.field.kick(z)
    }

    #[inline]
    pub(crate) fn on_velo_sensor(&self, side: f64, [x, y]: [f64; 2]) -> bool {
        let [inner, outer] = self.geometry.velo.radius;
        let r_squared = x * x + y * y;
        (x * side > 0.0) & (r_squared >= inner * inner) & (r_squared < outer * outer)
    }

    #[inline(always)]
    pub(crate) fn r_pitch<T: Number>(&self, r: T) -> T {
        let [inner, outer] = self.geometry.velo.radius;
        let [fine, coarse] = self.geometry.velo.r_pitch;
        r.constant(fine) + (r - r.constant(inner)) * ((coarse - fine) / (outer - inner))
    }

    /// 0 for the inner phi strips, and 1 for the outer.
    pub(crate) fn phi_zone(&self, r: f64) -> usize {
        usize::from(r >= self.geometry.velo.phi_boundary)
    }

    /// In radians. Strip 0 starts at -pi, which leaves room for the skew.
    pub(crate) fn phi_pitch(&self, zone: usize) -> f64 {
        PI / f64::from(self.geometry.velo.phi_strips[zone])
    }
}

fn stops(layers: &[Layer], passive: &[Passive], field: &Field) -> Vec<Stop> {
    let mut stops: Vec<Stop> = Vec::new();
    let mut add = |z: f64, place: Place| {
        let legs = stops.iter().rev().take(LEGS).map(|earlier| field.leg(earlier.z, z)).collect();
        stops.push(Stop { z, place, legs });
    };
    let mut passive = passive.iter().peekable();
    for (index, layer) in layers.iter().enumerate() {
        while let Some(plane) = passive.next_if(|plane| plane.z < layer.z) {
            add(plane.z, Place::Passive(*plane));
        }
        add(layer.z, if layer.is_velo() { Place::Velo(index, layer.side) } else { Place::Plane(index, layer.height) });
    }
    stops
}

/// The azimuth within either half of the VELO, from -pi/2 to pi/2.
pub fn local_phi([x, y]: [f64; 2]) -> f64 {
    libm::atan(y / x)
}

/// Which of an r sensor's 45 degree sectors holds a point.
pub fn velo_sector([x, y]: [f64; 2]) -> usize {
    let tangent = y / x;
    [-1.0, 0.0, 1.0].iter().filter(|&&edge| tangent >= edge).count()
}

/// The range of [`local_phi`] in a sector.
pub fn sector_edges(sector: usize) -> [f64; 2] {
    [sector, sector + 1].map(|edge| edge as f64 * FRAC_PI_4 - FRAC_PI_2)
}
