//! A command line for a shell, in which no value is ever source: each travels in a variable of its own.

use cutflow_api::settings::Piece;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::quoting::{self, Filling, SLOT};

#[derive(Debug, Default)]
pub struct Script(Vec<Part>);

/// A script as the shell gets it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct RenderedScript {
    pub text: String,
    /// The values that it reads.
    pub variables: Vec<(String, String)>,
}

#[derive(Debug)]
enum Part {
    Source(String),
    Words(Vec<String>),
    Input(String),
    ValueOf(String),
    Output(String),
}

impl<'de> Deserialize<'de> for Script {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Pieces;
        impl<'de> Visitor<'de> for Pieces {
            type Value = Script;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a command line")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut pieces: A) -> Result<Script, A::Error> {
                let mut parts = Vec::new();
                while let Some(piece) = pieces.next_element()? {
                    match piece {
                        Piece::Source(source) => split_at_outputs(&source, &mut parts),
                        Piece::Words(words) => parts.push(Part::Words(words)),
                        Piece::Input(name) => parts.push(Part::Input(name)),
                        Piece::ValueOf(name) => parts.push(Part::ValueOf(name)),
                    }
                }
                Ok(Script(parts))
            }
        }
        deserializer.deserialize_newtype_struct(cutflow_api::settings::PIECES, Pieces)
    }
}

fn split_at_outputs(mut source: &str, parts: &mut Vec<Part>) {
    while let Some((start, opening)) =
        ["$out.", "${out."].iter().filter_map(|opening| Some((source.find(opening)?, opening))).min()
    {
        let rest = &source[start + opening.len()..];
        let (name, rest) = match rest.split_once('}') {
            Some(braced) if opening.contains('{') => braced,
            _ => rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len())),
        };
        parts.extend([Part::Source(source[..start].to_owned()), Part::Output(name.to_owned())]);
        source = rest;
    }
    parts.push(Part::Source(source.to_owned()));
}

/// As it is written, with each value in angle quotes.
impl Serialize for Script {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let spell = |part: &Part| match part {
            Part::Source(source) => source.replace('‹', "‹‹"),
            Part::Words(words) => {
                format!("‹{}›", words.iter().map(|word| format!("{word:?}")).collect::<Vec<_>>().join(" "))
            }
            Part::Input(name) => format!("${{in.{name}}}"),
            Part::Output(name) => format!("${{out.{name}}}"),
            Part::ValueOf(_) => String::new(),
        };
        serializer.serialize_str(self.0.iter().map(spell).collect::<String>().trim())
    }
}

impl Script {
    /// Adds source for the shell.
    pub fn text(mut self, source: &str) -> Self {
        self.0.push(Part::Source(source.to_owned()));
        self
    }

    /// Adds values, each as one argument.
    pub fn words(mut self, words: Vec<String>) -> Self {
        self.0.push(Part::Words(words));
        self
    }

    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| if let Part::Input(name) = part { Some(name.as_str()) } else { None })
    }

    pub fn outputs(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| if let Part::Output(name) = part { Some(name.as_str()) } else { None })
    }

    /// Whether the input gives values and is not itself handed over.
    pub fn takes_only_values_of(&self, input: &str) -> bool {
        self.0.iter().any(|part| matches!(part, Part::ValueOf(name) if name == input))
            && self.inputs().all(|name| name != input)
    }

    /// `input` and `output` give the file of each name. An error says where no value can stand.
    pub fn source(
        &self,
        input: impl Fn(&str) -> String,
        output: impl Fn(&str) -> String,
    ) -> Result<RenderedScript, &'static str> {
        let mut template = String::new();
        let mut fillings = Vec::new();
        let mut variables = Vec::new();
        for part in &self.0 {
            let words = match part {
                Part::Source(text) => {
                    template += text;
                    continue;
                }
                Part::ValueOf(_) => continue,
                Part::Words(words) => words.clone(),
                Part::Input(name) => vec![input(name)],
                Part::Output(name) => vec![output(name)],
            };
            let is_number = words.iter().all(|word| word.parse::<f64>().is_ok());
            let mut filling = Filling { variables: Vec::new(), is_number };
            for word in words {
                let variable = format!("CUTFLOW_WORD_{}", variables.len());
                filling.variables.push(variable.clone());
                variables.push((variable, word));
            }
            template.push(SLOT);
            fillings.push(filling);
        }
        Ok(RenderedScript { text: quoting::fill(&template, &fillings)?, variables })
    }

    /// As [`Self::source`], before the files of its inputs and outputs are known.
    pub fn source_without_files(&self) -> Result<RenderedScript, &'static str> {
        self.source(|_| "-".to_owned(), |_| "-".to_owned())
    }
}
