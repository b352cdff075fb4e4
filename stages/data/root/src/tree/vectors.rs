//! ROOT's vectors of physics where they were not split: `TLorentzVector`, `TVector3` and those of `ROOT::Math`.
//!
//! In each of these the coordinates are the object's last bytes, after its versions and its `TObject`. So no description
//! of the class is needed, which many files lack.

use anyhow::{Context, Result, ensure};

use super::buffer::object_base;
use crate::Element;
use crate::cursor::{Cursor, HAS_BYTE_COUNT};

/// A version and a `TObject`, which is two bytes longer if something refers to it.
const HEADS_OF_TVECTOR: &[usize] = &[12, 14];
/// As above, and then the same of the `TVector3` within it.
const HEADS_OF_TLORENTZ_VECTOR: &[usize] = &[28, 30];
/// A version, perhaps with a checksum, of the coordinates alone or of the vector and of its coordinates.
const HEADS_OF_MATH_VECTOR: &[usize] = &[2, 6, 8, 12, 16];
/// Set in a `TClonesArray` whose objects are stored member by member.
const BYPASSES_STREAMER: u32 = 1 << 12;

/// The systems of coordinates in `ROOT::Math`, with their members.
const SYSTEMS: [(&str, &[&str]); 9] = [
    ("PxPyPzE4D", &["fX", "fY", "fZ", "fT"]),
    ("PxPyPzM4D", &["fX", "fY", "fZ", "fM"]),
    ("PtEtaPhiE4D", &["fPt", "fEta", "fPhi", "fE"]),
    ("PtEtaPhiM4D", &["fPt", "fEta", "fPhi", "fM"]),
    ("Cartesian3D", &["fX", "fY", "fZ"]),
    ("Polar3D", &["fR", "fTheta", "fPhi"]),
    ("Cylindrical3D", &["fRho", "fZ", "fPhi"]),
    ("CylindricalEta3D", &["fRho", "fEta", "fPhi"]),
    ("Cartesian2D", &["fX", "fY"]),
];
const MATH_VECTORS: [&str; 5] =
    ["LorentzVector", "DisplacementVector3D", "PositionVector3D", "DisplacementVector2D", "PositionVector2D"];

/// One coordinate of each object of such a class.
#[derive(Clone, Copy, Debug)]
pub struct Coordinate {
    /// What ROOT calls the class's coordinates when it splits them.
    names: &'static [&'static str],
    /// What stands before each of those names.
    prefix: &'static str,
    index: usize,
    pub element: Element,
    /// How many bytes may lie between the object's byte count and its coordinates.
    heads: &'static [usize],
}

impl Coordinate {
    /// The first of a class, if that is one of these.
    pub fn of_class(class: &str) -> Option<Self> {
        let of_doubles = |names, heads| Some(Self { names, prefix: "", index: 0, element: Element::F64, heads });
        match class {
            "TLorentzVector" => return of_doubles(&["fP.fX", "fP.fY", "fP.fZ", "fE"], HEADS_OF_TLORENTZ_VECTOR),
            "TVector3" => return of_doubles(&["fX", "fY", "fZ"], HEADS_OF_TVECTOR),
            "TVector2" => return of_doubles(&["fX", "fY"], HEADS_OF_TVECTOR),
            _ => {}
        }
        let (template, argument) = class.trim().strip_prefix("ROOT::Math::")?.split_once('<')?;
        if MATH_VECTORS.contains(&template) {
            return Some(Self { prefix: "fCoordinates.", ..Self::of_system(argument)? });
        }
        Self::of_system(class)
    }

    fn of_system(class: &str) -> Option<Self> {
        let (template, argument) = class.trim().strip_prefix("ROOT::Math::")?.split_once('<')?;
        let (_, names) = SYSTEMS.iter().find(|(system, _)| *system == template)?;
        let element = match argument.split('>').next()?.trim() {
            "double" | "Double_t" => Element::F64,
            "float" | "Float_t" | "Double32_t" => Element::F32,
            _ => return None,
        };
        Some(Self { names, prefix: "", index: 0, element, heads: HEADS_OF_MATH_VECTOR })
    }

    /// All those of its class.
    pub fn siblings(self) -> impl Iterator<Item = Self> {
        (0..self.names.len()).map(move |index| Self { index, ..self })
    }

    pub fn name(&self) -> String {
        format!("{}{}", self.prefix, self.names[self.index])
    }

    /// Whether its class has one member, so that a container stores it alike member by member and object by object.
    pub fn has_one_member(&self) -> bool {
        !self.prefix.is_empty()
    }

    /// Passes one object, and gives the coordinate's bytes.
    #[inline]
    pub fn bytes<'a>(&self, from: &mut Cursor<'a>) -> Result<&'a [u8]> {
        let object = from.u32().and_then(|count| from.take(count.wrapping_sub(HAS_BYTE_COUNT) as usize))?;
        let size = self.element.bytes();
        let head = object.len().wrapping_sub(size * self.names.len());
        ensure!(self.heads.contains(&head), "a vector is not as long as its class says");
        Ok(&object[head + size * self.index..][..size])
    }
}

/// Passes the name of its class, which the oldest kind of branch writes before each object.
pub fn skip_class_name(from: &mut Cursor<'_>) -> Result<()> {
    // An object starts with its byte count, and no class that is read here has so long a name.
    if from.rest().first().is_some_and(|&byte| u32::from(byte) << 24 & HAS_BYTE_COUNT == 0) {
        from.text_bytes()?;
        from.u8()?;
    }
    Ok(())
}

/// An unsplit `TClonesArray`.
pub struct Clones<'a> {
    pub class: String,
    pub count: usize,
    /// Each object follows a byte that says whether it is there.
    pub objects: Cursor<'a>,
}

impl<'a> Clones<'a> {
    pub fn parse(from: &mut Cursor<'a>) -> Result<Self> {
        let (_, mut members) = from.object()?;
        let bits = object_base(&mut members)?.bits;
        ensure!(bits & BYPASSES_STREAMER == 0, "it is stored member by member, which cannot be read");
        let _name = members.text_bytes()?;
        let class = members.text()?.split(';').next().context("its objects have no class")?.to_owned();
        let count = members.u32()? as usize;
        let _lower_bound = members.u32()?;
        Ok(Self { class, count, objects: members })
    }
}
