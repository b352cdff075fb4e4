//! YAML text as a tree of values, and the way back from a path in the tree to a place in the text.

use std::cell::Cell;
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use cutflow_api::settings::numeral;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, Error, IgnoredAny, Visitor};
use serde_json::{Map, Value};

use super::syntax::{MAX_VALUES, SyntaxError, TOO_DEEP, explain};
use super::traps;

/// The parser scans a whole file before it counts levels, in a time that grows as their square. Counting brackets
/// first spares it that, and this many leave room for those in text.
const MAX_OPEN_BRACKETS: usize = 1000;
const MERGE_KEY: &str = "<<";

pub struct YamlFile {
    pub path: PathBuf,
    pub text: String,
    /// With its `<<` keys still in place.
    tree: Value,
}

impl YamlFile {
    pub fn parse(path: PathBuf, text: &str) -> Result<Self, SyntaxError> {
        let mut open = 0usize;
        for (offset, byte) in text.bytes().enumerate() {
            match byte {
                b'[' | b'{' if open == MAX_OPEN_BRACKETS => {
                    return Err(SyntaxError { message: TOO_DEEP.to_owned(), offset });
                }
                b'[' | b'{' => open += 1,
                b']' | b'}' => open = open.saturating_sub(1),
                _ => {}
            }
        }
        let parser = || serde_yaml::Deserializer::from_str(text);
        let mut tree = Tree(&Cell::new(0)).deserialize(parser()).map_err(|error| explain(&error, text))?;
        if let Some(trap) = traps::find(text, &tree) {
            return Err(trap);
        }
        // The parser gives a number's spelling only when it is asked for text, so that takes a second pass.
        if text.split(|c: char| !c.is_ascii_digit() && c != '.').any(numeral::has_trailing_zero) {
            Respell(&mut tree).deserialize(parser()).map_err(|error| explain(&error, text))?;
        }
        Ok(Self { path, text: text.to_owned(), tree })
    }

    pub fn value(&self) -> Value {
        merged(&self.tree)
    }

    /// The place of as much of a dotted path as this file has, and how much of the path is left over.
    pub fn locate(&self, path: &str, in_key: bool) -> (Range<usize>, usize) {
        let mut steps = Vec::new();
        let (found, key, left) = descend(&self.tree, None, path, &mut steps);
        // The place of a map or list is its first entry's, which would blame the wrong line.
        let in_key =
            key.is_some() && (in_key || !matches!(found, Value::String(_) | Value::Number(_) | Value::Bool(_)));
        // The parser tells a position only with an error, so parse again and fail there.
        let failure = Fail { steps: &steps, in_key }.deserialize(serde_yaml::Deserializer::from_str(&self.text)).err();
        let start = failure.and_then(|error| error.location()).map_or(0, |location| location.index());
        let spelled = match (key, found) {
            (Some(key), _) if in_key => key.to_owned(),
            (_, Value::String(text)) => numeral::spelling(found).unwrap_or(text).to_owned(),
            _ => found.to_string(),
        };
        let rest = self.text.get(start..).unwrap_or_default();
        let length = rest.find(&spelled).filter(|&at| at <= 1).map_or(0, |quotes| spelled.len() + 2 * quotes);
        (start..rest.floor_char_boundary(length) + start, left)
    }
}

fn merged(tree: &Value) -> Value {
    match tree {
        Value::Array(items) => items.iter().map(merged).collect(),
        Value::Object(entries) => {
            let mut all = Map::new();
            for (key, value) in entries {
                let bases = match (key.as_str(), merged(value)) {
                    (MERGE_KEY, Value::Array(bases)) => bases,
                    (MERGE_KEY, base @ Value::Object(_)) => vec![base],
                    (_, value) => {
                        all.insert(key.clone(), value);
                        continue;
                    }
                };
                for (key, value) in bases.iter().filter_map(Value::as_object).flatten() {
                    all.entry(key).or_insert_with(|| value.clone());
                }
            }
            all.into()
        }
        scalar => scalar.clone(),
    }
}

/// Follows `path`, noting each position taken. Gives the value reached, its key, and the length of the path left.
fn descend<'a>(
    value: &'a Value,
    key: Option<&'a str>,
    path: &str,
    steps: &mut Vec<usize>,
) -> (&'a Value, Option<&'a str>, usize) {
    let after = |name: &str| {
        path.strip_prefix(name).and_then(|rest| if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') })
    };
    let next = match value {
        _ if path.is_empty() => None,
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(at, item)| Some((at, None, item, after(&at.to_string())?)))
        }
        Value::Object(entries) => {
            let named = entries
                .iter()
                .enumerate()
                .filter_map(|(at, (key, item))| Some((at, Some(key.as_str()), item, after(key)?)));
            named.min_by_key(|(.., rest)| rest.len()).or_else(|| {
                let (at, (_, base)) = entries.iter().enumerate().find(|(_, (key, _))| *key == MERGE_KEY)?;
                (descend(base, None, path, &mut Vec::new()).2 < path.len()).then_some((at, None, base, path))
            })
        }
        _ => None,
    };
    let Some((at, key, item, rest)) = next else { return (value, key, path.len()) };
    steps.push(at);
    descend(item, key, rest, steps)
}

/// Builds the tree, counting its values.
#[derive(Clone, Copy)]
struct Tree<'a>(&'a Cell<usize>);

impl<'de> DeserializeSeed<'de> for Tree<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.0.set(self.0.get() + 1);
        if self.0.get() > MAX_VALUES {
            return Err(D::Error::custom(format!(
                "with its aliases expanded, the file is past the limit of {MAX_VALUES} values"
            )));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Tree<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value, with integers of 64 bits at most")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(float(value))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        self.0.set(self.0.get() + text.len() / 100);
        if traps::has_swallowed_tex(text) {
            return Err(E::custom(traps::TEX_IN_DOUBLE_QUOTES));
        }
        Ok(text.into())
    }

    fn visit_enum<A: de::EnumAccess<'de>>(self, _: A) -> Result<Value, A::Error> {
        Err(A::Error::custom("YAML takes a leading `!` for a tag. Put the value in quotes, or write `not`"))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| list.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = Map::new();
        while let Some(key) = map.next_key_seed(NewKey(&entries))? {
            entries.insert(key, map.next_value_seed(self)?);
        }
        Ok(entries.into())
    }
}

/// JSON's tree cannot hold the numbers that are not finite, so they travel under YAML's names.
pub fn float(value: f64) -> Value {
    if value.is_finite() { value.into() } else { serde_yaml::Number::from(value).to_string().into() }
}

/// Walks the text along the tree that was made of it, and marks the numbers whose spelling must be kept.
struct Respell<'a>(&'a mut Value);

impl<'de> DeserializeSeed<'de> for Respell<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.0.is_array() || self.0.is_object() {
            return deserializer.deserialize_any(self);
        }
        if !self.0.is_f64() {
            return IgnoredAny::deserialize(deserializer).map(drop);
        }
        let spelling = String::deserialize(deserializer)?;
        if numeral::has_trailing_zero(&spelling) {
            *self.0 = numeral::marked(&spelling);
        }
        Ok(())
    }
}

impl<'de> Visitor<'de> for Respell<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        for item in self.0.as_array_mut().into_iter().flatten() {
            list.next_element_seed(Respell(item))?;
        }
        Ok(())
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        for (_, entry) in self.0.as_object_mut().into_iter().flatten() {
            map.next_key::<IgnoredAny>()?;
            map.next_value_seed(Respell(entry))?;
        }
        Ok(())
    }
}

struct NewKey<'a>(&'a Map<String, Value>);

impl<'de> DeserializeSeed<'de> for NewKey<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for NewKey<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<String, E> {
        if key.starts_with('\u{a0}') {
            Err(E::custom("this line is indented with no-break spaces, as text from a web page may be. Retype them"))
        } else if self.0.contains_key(key) {
            Err(E::custom(format!("the key `{key}` is given twice")))
        } else {
            Ok(key.to_owned())
        }
    }
}

/// Walks to a value or its key by position, and fails there.
struct Fail<'a> {
    steps: &'a [usize],
    in_key: bool,
}

impl<'de> DeserializeSeed<'de> for Fail<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Fail<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("nothing")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let (&before, steps) = self.steps.split_first().ok_or_else(|| A::Error::custom("here"))?;
        (0..before).try_for_each(|_| list.next_element::<IgnoredAny>().map(drop))?;
        list.next_element_seed(Fail { steps, ..self }).map(drop)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (&before, steps) = self.steps.split_first().ok_or_else(|| A::Error::custom("here"))?;
        (0..before).try_for_each(|_| map.next_entry::<IgnoredAny, IgnoredAny>().map(drop))?;
        if steps.is_empty() && self.in_key {
            return map.next_key_seed(Fail { steps, ..self }).map(drop);
        }
        map.next_key::<IgnoredAny>()?;
        map.next_value_seed(Fail { steps, ..self })
    }
}
