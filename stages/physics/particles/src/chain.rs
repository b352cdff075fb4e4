//! A chain of decays, written as in `Xi- -> (Lambda -> p+ pi-) pi-`.

use std::fmt;
use std::iter::Peekable;

use crate::Particle;

const MOST_LEVELS: usize = 10;

/// A particle, and what it decays into. A final particle has no products.
#[derive(Clone, Debug, PartialEq)]
pub struct Chain {
    pub particle: Particle,
    pub products: Vec<Chain>,
}

#[derive(Debug, PartialEq)]
pub enum ChainError {
    UnknownParticle(String),
    Syntax,
    /// The charges of this particle's products do not add up to its own.
    Charge(Particle),
}

impl Chain {
    pub fn parse(text: &str) -> Result<Self, ChainError> {
        let spaced = text.replace("->", " -> ").replace('(', " ( ").replace(')', " ) ");
        let mut words = spaced.split_whitespace().peekable();
        let chain = Self::decay(&mut words, MOST_LEVELS)?;
        if words.next().is_some() { Err(ChainError::Syntax) } else { Ok(chain) }
    }

    fn decay<'a>(words: &mut Peekable<impl Iterator<Item = &'a str>>, levels: usize) -> Result<Self, ChainError> {
        let particle = particle(words.next())?;
        if words.next() != Some("->") || levels == 0 {
            return Err(ChainError::Syntax);
        }
        let mut products = Vec::new();
        while let Some(word) = words.next_if(|word| *word != ")") {
            if word == "(" {
                products.push(Self::decay(words, levels - 1)?);
                words.next().ok_or(ChainError::Syntax)?;
            } else {
                products.push(Self { particle: self::particle(Some(word))?, products: Vec::new() });
            }
        }
        if products.len() < 2 {
            return Err(ChainError::Syntax);
        }
        let charge: i64 = products.iter().map(|product| i64::from(product.particle.charge)).sum();
        if charge != i64::from(particle.charge) {
            return Err(ChainError::Charge(particle));
        }
        Ok(Self { particle, products })
    }

    pub fn conjugate(&self) -> Self {
        Self { particle: self.particle.conjugate(), products: self.products.iter().map(Self::conjugate).collect() }
    }

    /// The number of final particles.
    pub fn ends(&self) -> usize {
        self.products.iter().map(Self::ends).sum::<usize>().max(1)
    }
}

fn particle(word: Option<&str>) -> Result<Particle, ChainError> {
    match word {
        None | Some("(" | ")" | "->") => Err(ChainError::Syntax),
        Some(name) => Particle::named(name).ok_or_else(|| ChainError::UnknownParticle(name.to_owned())),
    }
}

impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ->", self.particle)?;
        for product in &self.products {
            if product.products.is_empty() {
                write!(f, " {}", product.particle)?;
            } else {
                write!(f, " ({product})")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_is_read_and_conjugated() {
        let chain = Chain::parse("xi-->(lambda->p pi-)pi-").unwrap();
        assert_eq!(chain.conjugate().to_string(), "Xi+ -> (anti-Lambda -> p- pi+) pi+");
        assert_eq!(chain.ends(), 3);
        for text in ["", "xi-", "k0s -> pi0", "xi- -> (lambda -> p pi- pi-", "k0s -> pi+ pi-)", "k0s -> -> pi+"] {
            assert!(Chain::parse(text).is_err(), "{text}");
        }
        assert!(matches!(Chain::parse("k0s -> pi+ pi+"), Err(ChainError::Charge(_))));
    }
}
