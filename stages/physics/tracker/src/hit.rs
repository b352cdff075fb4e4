//! What the detector reads out: a channel's number and one byte, and the position that they stand for.

use std::f64::consts::PI;
use std::fmt;

use crate::detector::{Detector, Sensor, VELO_SECTORS};

/// A reading counts 256ths of a pitch.
const COUNTS_PER_PITCH: f64 = 256.0;
/// The reading of a straw whose drift distance is zero. Lower ones came early.
const DRIFT_ZERO: f64 = 32.0;

/// A strip or straw. Its number is these four fields side by side in decimal, so that an event's hits in rising order
/// go layer by layer, then zone by zone, then across the strips.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channel {
    pub layer: usize,
    /// An r sensor's sector, a phi sensor's inner or outer strips, or a plane's upper or lower half.
    pub zone: usize,
    pub strip: u32,
    pub row: usize,
}

impl Channel {
    #[inline]
    pub fn number(self) -> u32 {
        self.layer as u32 * 1_000_000 + self.zone as u32 * 100_000 + self.strip * 10 + self.row as u32
    }

    #[inline]
    pub fn from_number(number: u32) -> Self {
        let layer = (number / 1_000_000) as usize;
        let zone = (number / 100_000 % 10) as usize;
        Self { layer, zone, strip: number / 10 % 10_000, row: (number % 10) as usize }
    }
}

/// The zone of a plane's hit: 0 above the beam and 1 below.
pub fn half(y: f64) -> usize {
    usize::from(y < 0.0)
}

pub fn strip_reading(position_in_strips: f64) -> u8 {
    (position_in_strips * COUNTS_PER_PITCH) as u32 as u8
}

/// `None` outside the readout window.
pub fn drift_reading(drift_in_pitches: f64) -> Option<u8> {
    let counts = drift_in_pitches * COUNTS_PER_PITCH + DRIFT_ZERO;
    (0.0..256.0).contains(&counts).then_some(counts as u8)
}

#[derive(Clone, Copy, Debug)]
pub struct Hit {
    pub number: u32,
    pub(crate) layer: u16,
    pub(crate) zone: u8,
    pub(crate) row: u8,
    /// r; or phi - skew / r; or u of a cluster or wire.
    pub(crate) position: f64,
    /// Zero in silicon.
    pub(crate) drift: f64,
}

/// Why a hit cannot be used.
#[derive(Debug, PartialEq)]
pub enum BadHit {
    NoSuchChannel(u32),
    NotInEvent(u32),
}

impl fmt::Display for BadHit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoSuchChannel(hit) => write!(f, "hit {hit} is no channel of this `geometry`"),
            Self::NotInEvent(hit) => write!(f, "a track has hit {hit}, which is not among the event's hits"),
        }
    }
}

impl std::error::Error for BadHit {}

impl Detector {
    #[inline]
    pub fn hit(&self, number: u32, reading: u8) -> Result<Hit, BadHit> {
        let Channel { layer: index, zone, strip, row } = Channel::from_number(number);
        let layer = self.layers.get(index).ok_or(BadHit::NoSuchChannel(number))?;
        let fraction = (f64::from(reading) + 0.5) / COUNTS_PER_PITCH;
        let on_plane = zone < 2 && row < layer.rows.len() && layer.wire(strip) < -layer.origin;
        let (position, drift) = match layer.sensor {
            Sensor::VeloR if zone < VELO_SECTORS && (strip as usize) < self.r_edges.len() - 1 => {
                let start = self.r_edges[strip as usize];
                let end = self.r_edges[strip as usize + 1];
                (start + fraction * (end - start), 0.0)
            }
            Sensor::VeloPhi if zone < 2 => ((f64::from(strip) + fraction) * self.phi_pitch(zone) - PI, 0.0),
            Sensor::Tt | Sensor::It if on_plane => (layer.origin + (f64::from(strip) + fraction) * layer.pitch, 0.0),
            Sensor::Ot if on_plane => (layer.wire(strip), (fraction - DRIFT_ZERO / COUNTS_PER_PITCH) * layer.pitch),
            _ => return Err(BadHit::NoSuchChannel(number)),
        };
        Ok(Hit { number, layer: index as u16, zone: zone as u8, row: row as u8, position, drift })
    }
}
