//! A command line for `sh`, in which no value is ever source: each travels in a variable of its own.

use std::fmt::Write;

use cutflow_api::settings::Piece;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Debug)]
pub struct Script(Vec<Part>);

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

    /// The first word of each command in it.
    pub fn programs(&self) -> Vec<String> {
        let spell = |part: &Part| match part {
            Part::Source(source) => source.replace(['"', '\''], ""),
            Part::Words(words) => words.join(" "),
            Part::ValueOf(_) => String::new(),
            Part::Input(_) | Part::Output(_) => "-".to_owned(),
        };
        let text: String = self.0.iter().map(spell).collect::<String>().replace("\\\n", " ");
        let is_prefix = |word: &&str| {
            word.contains('=') || ["exec", "env", "time", "nice", "then", "do", "else", "if"].contains(word)
        };
        text.split(['\n', ';', '|', '&', '('])
            .filter_map(|command| command.split_whitespace().find(|word| !is_prefix(word)))
            .map(str::to_owned)
            .collect()
    }

    /// The source for `sh -c`, and the variables that it reads.
    pub fn source(
        &self,
        input: impl Fn(&str) -> String,
        output: impl Fn(&str) -> String,
    ) -> (String, Vec<(String, String)>) {
        let (mut source, mut variables, mut quote) = (String::new(), Vec::new(), None);
        for part in &self.0 {
            let words = match part {
                Part::Source(text) => {
                    source += text;
                    quote = open_quote(text, quote);
                    continue;
                }
                Part::ValueOf(_) => continue,
                Part::Words(words) => words.clone(),
                Part::Input(name) => vec![input(name)],
                Part::Output(name) => vec![output(name)],
            };
            for (index, word) in words.into_iter().enumerate() {
                let (variable, gap) = (format!("CUTFLOW_WORD_{}", variables.len()), if index > 0 { " " } else { "" });
                let _ = match quote {
                    None => write!(source, "{gap}\"${{{variable}}}\""),
                    Some('"') => write!(source, "{gap}${{{variable}}}"),
                    Some(_) => write!(source, "{gap}'\"${{{variable}}}\"'"),
                };
                variables.push((variable, word));
            }
        }
        (source, variables)
    }
}

/// The quote that is open after `text`. A wrong answer can only split or misquote a word, and never run it.
fn open_quote(text: &str, mut quote: Option<char>) -> Option<char> {
    let (mut chars, mut previous) = (text.chars(), 'x');
    while let Some(c) = chars.next() {
        match (quote, c) {
            (None | Some('"'), '\\') => _ = chars.next(),
            (None, '#') if previous.is_whitespace() || text.starts_with('#') => _ = chars.find(|&c| c == '\n'),
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            _ => {}
        }
        previous = c;
    }
    quote
}
