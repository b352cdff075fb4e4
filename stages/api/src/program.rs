//! All that the engine is told of the stages.

use anyhow::Result;

use crate::{Entry, PortType};

pub struct Program {
    /// The kinds, in a list for each subject.
    pub subjects: &'static [&'static [Entry]],
    pub conversions: &'static [Conversion],
    /// The hash of the code that computes. It enters every key, so that no result outlives the code that made it.
    pub fingerprint: &'static str,
}

impl Program {
    pub fn kinds(&self) -> impl Iterator<Item = &'static Entry> + use<> {
        self.subjects.iter().copied().flatten()
    }

    pub fn kind(&self, name: &str) -> Option<&'static Entry> {
        self.kinds().find(|kind| kind.name == name)
    }
}

/// A value's bytes with its caption. Only stacked figures have captions.
pub type Captioned = (String, Vec<u8>);

/// A format in which a value other than a table can be saved.
#[derive(Debug)]
pub struct Conversion {
    pub from: PortType,
    pub extension: &'static str,
    pub convert: fn(Vec<Captioned>) -> Result<Vec<u8>>,
}
