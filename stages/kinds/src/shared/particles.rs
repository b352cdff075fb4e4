//! Particles and chains of decays as settings.

use std::borrow::Cow;

use cutflow_expr::unknown_name;
use cutflow_particles::{Chain, ChainError, Particle};
use schemars::{SchemaGenerator, json_schema};

use cutflow_api::prelude::*;

const EXAMPLE: &str = "Xi- -> (Lambda -> p+ pi-) pi-";

/// A particle, by its name or its PDG code.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Named(pub Particle);

/// A decay, as in [`EXAMPLE`].
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Written(pub Chain);

fn unknown(name: &str) -> String {
    unknown_name("particle", name, Particle::all().map(|particle| particle.name))
}

impl TryFrom<String> for Named {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Particle::named(&name).map(Self).ok_or_else(|| unknown(&name))
    }
}

impl TryFrom<String> for Written {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Chain::parse(&text).map(Self).map_err(|error| match error {
            ChainError::UnknownParticle(name) => unknown(&name),
            ChainError::Syntax => format!("write a decay into two or more particles, as in `{EXAMPLE}`"),
            ChainError::Charge(particle) => {
                format!("the charges of the products of {particle} do not add up to its own")
            }
        })
    }
}

impl From<Named> for String {
    fn from(Named(particle): Named) -> Self {
        particle.to_string()
    }
}

impl From<Written> for String {
    fn from(Written(chain): Written) -> Self {
        chain.to_string()
    }
}

impl JsonSchema for Named {
    fn schema_name() -> Cow<'static, str> {
        "Particle".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        json_schema!({"type": ["string", "integer"], "examples": ["pi+", "K-", "Lambda"]})
    }
}

impl JsonSchema for Written {
    fn schema_name() -> Cow<'static, str> {
        "Decay".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        json_schema!({"type": "string", "examples": ["K0S -> pi+ pi-", EXAMPLE]})
    }
}
