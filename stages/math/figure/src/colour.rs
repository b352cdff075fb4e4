//! Colours that readers with any common colour blindness can tell apart.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Colour(u32);

/// The palette of Okabe and Ito, with Tol's indigo and wine, in the order in which series take it.
const PALETTE: [(&str, Colour); 11] = [
    ("blue", Colour::BLUE),
    ("red", Colour::RED),
    ("green", Colour::GREEN),
    ("orange", Colour(0xe69f00)),
    ("purple", Colour(0xcc79a7)),
    ("sky", Colour(0x56b4e9)),
    ("indigo", Colour::INDIGO),
    ("wine", Colour::WINE),
    ("grey", Colour::GREY),
    ("black", Colour::BLACK),
    ("yellow", Colour(0xf0e442)),
];

/// Viridis at equal steps.
const RAMP: [u32; 9] = [0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962, 0xaddc30, 0xfde725];

impl Colour {
    pub const BLACK: Self = Self(0x000000);
    pub const GREY: Self = Self(0x777777);
    pub const DARK_GREY: Self = Self(0x555555);
    pub const INDIGO: Self = Self(0x332288);
    pub const WINE: Self = Self(0x882255);
    pub const BLUE: Self = Self(0x0072b2);
    pub const RED: Self = Self(0xd55e00);
    pub const GREEN: Self = Self(0x009e73);

    /// The colour of the series numbered `index`. Yellow is too faint for a line, and is never chosen.
    pub fn nth(index: usize) -> Self {
        PALETTE[index % (PALETTE.len() - 1)].1
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        PALETTE.iter().map(|entry| entry.0)
    }

    /// One of [`Colour::names`], or `#rrggbb`.
    pub fn parse(text: &str) -> Option<Self> {
        match text.strip_prefix('#') {
            Some(hex) if hex.len() == 6 => u32::from_str_radix(hex, 16).ok().map(Self),
            Some(_) => None,
            None => PALETTE.iter().find(|entry| entry.0 == text.replace("gray", "grey")).map(|entry| entry.1),
        }
    }

    /// As it looks on white paper with this opacity.
    pub(crate) fn tint(self, opacity: f64) -> Self {
        let channel = |shift: u32| ((255.0 - opacity * f64::from(!self.0 >> shift & 0xff)).round() as u32) << shift;
        Self(channel(16) | channel(8) | channel(0))
    }

    /// The colour `fraction` of the way along the scale of a map.
    pub fn ramp(fraction: f64) -> Self {
        let place = fraction.clamp(0.0, 1.0) * (RAMP.len() - 1) as f64;
        let step = (place as usize).min(RAMP.len() - 2);
        let channel = |shift: u32| {
            let [from, to] = [RAMP[step], RAMP[step + 1]].map(|colour| f64::from(colour >> shift & 0xff));
            ((from + (to - from) * (place - step as f64)).round() as u32) << shift
        };
        Self(channel(16) | channel(8) | channel(0))
    }
}

impl fmt::Display for Colour {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "#{:06x}", self.0)
    }
}
