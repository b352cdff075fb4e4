//! correctionlib's corrections (schema 2) and luminosity masks, as functions that expressions call.
//!
//! A correction is a tree. All the calls of a block go down it together, a level at a time, and those that end at
//! formulas of one form are then computed together, each with its own leaf's parameters.

mod binning;
mod build;
mod compound;
mod evaluate;
mod file;
mod formula;
mod input;
mod mask;
mod network;
mod random;
mod tree;

use std::io::Read;

use anyhow::Result;
use compound::Compound;
use cutflow_expr::{Evaluator, Operand, Signature, Tally, Wanted};
use mask::Mask;
use serde::{Deserialize, Serialize};

/// What a function's bytes start with. No text does, and so no histogram's title.
const TAG: &[u8] = b"\x01\xfffunction";

#[derive(Serialize, Deserialize)]
pub struct Function(Body);

#[derive(Serialize, Deserialize)]
enum Body {
    /// A plain correction is a compound of one.
    Correction(Compound),
    Mask(Mask),
}

impl Function {
    /// One correction of a correctionlib file, which may be gzipped.
    pub fn correction(file: impl Read, name: &str) -> Result<Self> {
        Ok(Self(Body::Correction(Compound::read(&file::json_text(file)?, name)?)))
    }

    pub fn luminosity_mask(file: impl Read) -> Result<Self> {
        Ok(Self(Body::Mask(Mask::read(&file::json_text(file)?)?)))
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(postcard::to_extend(self, TAG.to_vec())?)
    }

    /// `None` for the bytes of anything else.
    pub fn from_bytes(bytes: &[u8]) -> Option<Result<Self>> {
        Some(postcard::from_bytes(bytes.strip_prefix(TAG)?).map_err(Into::into))
    }

    pub fn signature(&self) -> Signature {
        let (parameters, is_condition) = match &self.0 {
            Body::Correction(correction) => (correction.parameters(), false),
            Body::Mask(_) => (Mask::parameters(), true),
        };
        Signature { parameters, is_condition, has_errors: false }
    }
}

impl Evaluator for Function {
    fn evaluate(&self, wanted: Wanted, operands: &[Operand<'_>], results: &mut [f64], tally: &mut Tally) {
        match &self.0 {
            Body::Correction(correction) => correction.evaluate(operands, results, tally),
            Body::Mask(mask) => mask.evaluate(operands, results),
        }
        if wanted == Wanted::Outside {
            for result in results {
                *result = f64::from(result.is_nan());
            }
        }
    }
}
