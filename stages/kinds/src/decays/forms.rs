//! Recognises tracks in the forms that experiments store, by the names of their columns.
//!
//! Names are compared in lower case, without underscores and without ROOT's leading `f`. So `qOverP` is `q_over_p`, and
//! `fSigmaY` is `sigma_y`. They may all stand behind one prefix, which is their collection's.

use cutflow_api::prelude::*;
use foldhash::HashMap;

use super::physics::{Length, Momentum, Units};
use super::track_parameters::Form;

/// A quantity's name in the settings, and then any others that it goes by.
pub type Names = &'static [&'static str];

const PHI: Names = &["phi", "phi0"];
const Q_OVER_P: Names = &["q_over_p", "qop"];
/// A list with the lower triangle of the covariance, row by row.
pub const COVARIANCE: Names = &["covariance", "covMatrix", "covMatrix.values", "definingParametersCovMatrix"];
/// Lists with the covariance's diagonal, and with the correlations below it.
pub const VARIANCES: Names = &["variances", "definingParametersCovMatrixDiag"];
pub const CORRELATIONS: Names = &["correlations", "definingParametersCovMatrixOffDiag"];
/// Each track's own reference point.
pub const REFERENCE: [Names; 3] =
    [&["vx", "referencePoint.x"], &["vy", "referencePoint.y"], &["vz", "referencePoint.z"]];
/// ATLAS gives perigees about the beam line, and leaves its place out of the tracks of its smaller formats.
pub const ATLAS_BEAM_LINE: [&str; 2] = ["EventInfoAuxDyn.beamPosX", "EventInfoAuxDyn.beamPosY"];
const ATLAS_SUFFIX: &str = "AuxDyn.";
/// The field that Delphes stores beside its EDM4hep tracks.
const DELPHES_FIELD: &str = "magFieldBz";

impl Form {
    /// `belle2` is left out, since its names are those of `lcio`.
    const RECOGNISED: [Self; 5] = [Self::Perigee, Self::Cms, Self::Alice, Self::Lcio, Self::Slopes];

    pub fn name(self) -> &'static str {
        ["perigee", "cms", "alice", "lcio", "belle2", "slopes"][self as usize]
    }

    /// In the order of its covariance.
    pub fn parameters(self) -> [Names; 5] {
        match self {
            Self::Perigee => [&["d0"], &["z0"], PHI, &["theta"], Q_OVER_P],
            Self::Cms => [Q_OVER_P, &["lambda"], PHI, &["dxy"], &["dsz"]],
            Self::Alice => [&["y"], &["z"], &["snp"], &["tgl"], &["q_over_pt", "signed1Pt", "1Pt"]],
            Self::Lcio | Self::Belle2 => [&["d0"], PHI, &["omega"], &["z0"], &["tan_lambda", "tanl"]],
            Self::Slopes => [&["x"], &["y"], &["tx"], &["ty"], Q_OVER_P],
        }
    }

    /// The columns that place a track and have no error.
    pub fn givens(self) -> &'static [Names] {
        match self {
            Self::Alice => &[&["x"], &["alpha"]],
            Self::Slopes => &[&["z"]],
            _ => &[],
        }
    }

    pub fn needs_field(self) -> bool {
        matches!(self, Self::Lcio | Self::Belle2)
    }

    /// ALICE's and LHCb's positions are in the detector's own frame.
    pub fn has_reference(self) -> bool {
        self.givens().is_empty()
    }

    /// Those of its experiment. ATLAS's perigees are in MeV and ACTS's in GeV.
    pub fn units(self, prefix: &str) -> Option<Units> {
        let (length, momentum) = match self {
            Self::Perigee if !is_of_atlas(prefix) => return None,
            Self::Perigee | Self::Slopes => (Length::Mm, Momentum::MeV),
            Self::Cms | Self::Alice | Self::Belle2 => (Length::Cm, Momentum::GeV),
            Self::Lcio => (Length::Mm, Momentum::GeV),
        };
        Some(Units { length, momentum })
    }

    /// What a table needs in order to be in this form.
    fn required(self) -> Vec<Names> {
        // CMS's tracks have either their point or their distances from the origin.
        let parameters = if self == Self::Cms { 3 } else { 5 };
        self.parameters()[..parameters].iter().chain(self.givens()).copied().collect()
    }

    /// The prefixes under which a table has all that the form requires, but for what is `given` otherwise.
    pub fn prefixes(self, table: &Schema, given: &Members) -> Vec<String> {
        let mut wanted = self.required();
        wanted.retain(|names| given.find(names).is_none());
        let Some(first) = wanted.first() else { return vec![String::new()] };
        let spellings = Vec::from_iter(first.iter().map(|name| plain(name)));
        let mut prefixes: Vec<String> = Vec::new();
        for name in table.names() {
            let starts = name.match_indices(['.', '_']).map(|(separator, _)| separator + 1);
            for (prefix, member) in std::iter::once(0).chain(starts).map(|start| name.split_at(start)) {
                let is_new = || !prefixes.iter().any(|known| known == prefix);
                if spellings.contains(&plain(member)) && is_new() && !is_of_errors(prefix) {
                    let members = Members::under(table, prefix);
                    if wanted.iter().all(|names| members.find(names).is_some()) {
                        prefixes.push(prefix.to_owned());
                    }
                }
            }
        }
        prefixes
    }
}

/// `sigma_d0` and `cov_d0_z0` are no parameters of the collections `sigma` and `cov_d0`.
fn is_of_errors(prefix: &str) -> bool {
    prefix.split(['.', '_']).any(|word| ["sigma", "cov", "rho", "err"].contains(&word.to_ascii_lowercase().as_str()))
}

pub fn is_of_atlas(prefix: &str) -> bool {
    prefix.ends_with(ATLAS_SUFFIX)
}

/// What the setting `collection` calls a prefix.
pub fn collection_name(prefix: &str) -> &str {
    prefix.strip_suffix(ATLAS_SUFFIX).unwrap_or(prefix).trim_end_matches(['.', '_'])
}

/// The prefix of a collection's columns, if the table has any. Those that are `complete` are tried first.
pub fn prefix_of(table: &Schema, collection: &str, complete: &[String]) -> Option<String> {
    let prefixes = [ATLAS_SUFFIX, ".", "_", ""].map(|separator| format!("{collection}{separator}"));
    let has_columns = |prefix: &&String| table.names().any(|name| name.starts_with(*prefix));
    prefixes.iter().find(|prefix| complete.contains(prefix)).or_else(|| prefixes.iter().find(has_columns)).cloned()
}

fn plain(name: &str) -> String {
    let has_root_prefix = name.starts_with('f') && name[1..].starts_with(|letter: char| letter.is_ascii_uppercase());
    name[usize::from(has_root_prefix)..].replace('_', "").to_ascii_lowercase()
}

/// The expressions for a track's quantities, by their plain names.
#[derive(Default)]
pub struct Members(HashMap<String, Expr>);

impl Members {
    pub fn under(table: &Schema, prefix: &str) -> Self {
        let mut members = Self::default();
        for name in table.names() {
            if let Some(member) = name.strip_prefix(prefix) {
                // Of two spellings, the plain one counts.
                if !members.0.contains_key(&plain(member)) || member == member.to_ascii_lowercase() {
                    members.set(member, Expr::column(name));
                }
            }
        }
        members
    }

    pub fn set(&mut self, name: &str, expr: Expr) {
        self.0.insert(plain(name), expr);
    }

    pub fn find(&self, names: Names) -> Option<&Expr> {
        self.with_prefix("", names)
    }

    /// As `sigma_d0` for `sigma` and `d0`.
    pub fn with_prefix(&self, prefix: &str, names: Names) -> Option<&Expr> {
        names.iter().find_map(|name| self.0.get(&format!("{prefix}{}", plain(name))))
    }

    /// As `cov_d0_z0` or `cov_z0_d0`.
    pub fn of_pair(&self, prefix: &str, a: Names, b: Names) -> Option<&Expr> {
        let in_order =
            |a: Names, b| a.iter().find_map(|first| self.with_prefix(&format!("{prefix}{}", plain(first)), b));
        in_order(a, b).or_else(|| in_order(b, a))
    }
}

/// Tracks that a table holds in an experiment's own form.
pub struct StoredTracks {
    pub form: &'static str,
    /// The settings of `convert_tracks` that take them, as names and values in YAML.
    pub settings: Vec<(&'static str, String)>,
    /// Whether those are only an example, because the table does not say its units or its field.
    pub needs_editing: bool,
}

/// Of several collections, it is the one with the most columns.
pub fn stored_tracks(table: &Schema) -> Option<StoredTracks> {
    let (form, prefixes) = Form::RECOGNISED
        .into_iter()
        .map(|form| (form, form.prefixes(table, &Members::default())))
        .find(|(_, prefixes)| !prefixes.is_empty())?;
    let columns = |prefix: &&String| table.names().filter(|name| name.starts_with(*prefix)).count();
    let prefix = prefixes.iter().rev().max_by_key(columns)?;
    let mut settings = vec![("form", form.name().to_owned())];
    let mut needs_editing = false;
    if !prefix.is_empty() {
        settings.push(("collection", serde_json::Value::from(collection_name(prefix)).to_string()));
    }
    if form.units(prefix).is_none() {
        settings.push(("units", "{length: mm, momentum: MeV}".to_owned()));
        needs_editing = true;
    }
    if form.needs_field() {
        let is_stored = table.get(DELPHES_FIELD).is_some_and(|field| field.ty.is_list());
        settings.push(("field", if is_stored { format!("'{DELPHES_FIELD}[0]'") } else { "TESLA".to_owned() }));
        needs_editing |= !is_stored;
    }
    Some(StoredTracks { form: form.name(), settings, needs_editing })
}

/// What to do with a table of tracks that a fit cannot take as it is, if its form is known.
pub fn advice(tracks: &Schema) -> Option<String> {
    let StoredTracks { form, settings, .. } = stored_tracks(tracks)?;
    let settings = Vec::from_iter(settings.iter().map(|(name, value)| format!("{name}: {value}"))).join(", ");
    let other = if form == Form::Lcio.name() { ", or with `form: belle2` for Belle II's" } else { "" };
    Some(format!(
        "these tracks are in the form `{form}`, and a fit needs `charge`, `x y z` and `px py pz`. \
         Put a stage between that `uses: convert_tracks`, with `{{{settings}}}`{other}"
    ))
}
