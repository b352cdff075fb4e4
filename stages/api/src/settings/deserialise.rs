//! A serde deserialiser that fills in references, takes values as people type them, and tracks where it is.

use std::borrow::Cow;

use cutflow_expr::Constant;
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Error, Visitor};
use serde_json::{Map, Number, Value, json};

use super::reference::{as_literal, as_text};
use super::{Found, Mistake, Root, Scope, numeral, references};

/// How many references may lead to one another.
const MAX_INDIRECTIONS: u8 = 16;
/// Parameters that repeat one another can double at each step, as a YAML alias bomb does.
const MAX_SUBSTITUTIONS: usize = 100_000;

thread_local! {
    static SUBSTITUTIONS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

type Result<T> = std::result::Result<T, Mistake>;

/// A value in a pipeline file, with the scope of its references.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    value: &'a Value,
    /// Absent for data, in which `$` is only a character.
    scope: Option<&'a dyn Scope>,
    indirections: u8,
}

impl<'a> Setting<'a> {
    pub fn new(value: &'a Value, scope: &'a dyn Scope) -> Self {
        Self { value, scope: Some(scope), indirections: 0 }
    }

    pub fn read<T: DeserializeOwned>(self) -> Result<T> {
        T::deserialize(self)
    }

    /// One entry of a map, without the others. One that is not there reads as nothing.
    pub fn read_key<T: DeserializeOwned>(self, key: &str) -> Result<T> {
        self.resolved(|map| map.at(&map.value[key]).read()).map_err(|mistake| mistake.under(key))
    }

    /// The value as it is written or, if the whole of it is a reference, what that names. Inner references stay.
    pub fn written(self) -> Result<Value> {
        self.resolved(|setting| Ok(setting.value.clone()))
    }

    fn at<'b>(self, value: &'b Value) -> Setting<'b>
    where
        'a: 'b,
    {
        Setting { value, ..self }
    }

    fn follow<T>(
        self,
        scope: &dyn Scope,
        reference: &super::Reference<'_>,
        then: impl FnOnce(Setting<'_>) -> Result<T>,
    ) -> Result<T> {
        let substitutions = if self.indirections == 0 { 0 } else { SUBSTITUTIONS.get() + 1 };
        SUBSTITUTIONS.set(substitutions);
        if self.indirections == MAX_INDIRECTIONS {
            return Err(Mistake::custom(format!(
                "`{}` leads back to itself, or through more than {MAX_INDIRECTIONS} references",
                reference.path
            )));
        }
        if substitutions > MAX_SUBSTITUTIONS {
            return Err(Mistake::custom(format!(
                "it expands to more references than the limit of {MAX_SUBSTITUTIONS}"
            )));
        }
        let indirections = self.indirections + 1;
        match scope.find(reference)? {
            Found::Written(value) => then(Setting { value, scope: self.scope, indirections }),
            Found::Data(value) => then(Setting { value: &value, scope: None, indirections }),
        }
    }

    /// Calls `then` with this value or, if the whole of it is a reference, with what that names.
    fn resolved<T>(self, then: impl FnOnce(Setting<'_>) -> Result<T>) -> Result<T> {
        let mut then = Some(then);
        let mut result = None;
        self.resolve(&mut |setting| {
            result = then.take().map(|then| then(setting)).transpose()?;
            Ok(())
        })?;
        Ok(result.expect("a resolved setting is visited"))
    }

    fn resolve(self, then: &mut dyn FnMut(Setting<'_>) -> Result<()>) -> Result<()> {
        if let (Value::String(text), Some(scope)) = (self.value, self.scope)
            && let Some(whole) = super::whole_reference(text)
        {
            return self.follow(scope, &whole, |named| named.resolve(then));
        }
        then(self)
    }

    fn fill(self, text: &'a str, spell: fn(Setting<'_>) -> Result<String>) -> Result<Cow<'a, str>> {
        let Some(scope) = self.scope else { return Ok(text.into()) };
        let mut filled = String::new();
        let mut done = 0;
        for reference in references(text) {
            if reference.span.start >= done {
                filled += &text[done..reference.span.start];
                filled += &self.follow(scope, &reference, |named| named.resolved(spell))?;
                done = reference.span.end;
            }
        }
        Ok(if done == 0 { text.into() } else { (filled + &text[done..]).into() })
    }

    fn text(self, text: &'a str) -> Result<Cow<'a, str>> {
        self.fill(text, |named| Ok(named.words()?.join(", ")))
    }

    /// This value, or each item of a list, as it is spliced into text.
    fn words(self) -> Result<Vec<String>> {
        self.resolved(|setting| match setting.value {
            Value::Array(items) => items.iter().map(|item| Ok(setting.at(item).words()?.join(", "))).collect(),
            lone if let Some(spelling) = numeral::spelling(lone) => Ok(vec![spelling.to_owned()]),
            _ => Ok(vec![as_text(&setting.read()?)?]),
        })
    }

    /// This value as the source of an expression.
    fn source(self) -> Result<Cow<'a, str>> {
        match self.value {
            spelled if let Some(number) = numeral::number(spelled) => Ok(as_literal(&number.into())?.into()),
            Value::String(text) if text.starts_with(['.', '-']) && as_literal(self.value)?.starts_with('(') => {
                Ok(as_literal(self.value)?.into())
            }
            Value::String(text) => self.fill(text, |named| match (named.value, named.scope) {
                // Only another stage's missing result is NaN.
                (Value::Null, Some(_)) => {
                    Err(Mistake::custom("a parameter in this expression is empty. Give it a value"))
                }
                _ => as_literal(&named.read()?),
            }),
            Value::Null if self.scope.is_some() => Err(Mistake::custom(
                "expected an expression, but found nothing. If it starts with `!`, put it in quotes",
            )),
            Value::Object(_) => Err(Mistake::custom(
                "expected an expression. Write named ones with no dash, and put in quotes one that holds `: `",
            )),
            Value::Array(_) => Err(Mistake::custom("expected one expression. If it starts with `[`, put it in quotes")),
            other => Ok(as_literal(other)?.into()),
        }
    }

    /// This text cut at its references, as a list of [`super::Piece`].
    fn pieces(self) -> Result<Value> {
        let (Value::String(text), Some(scope)) = (self.value, self.scope) else {
            return Err(Mistake::custom(
                "expected a command line, written in the pipeline. If it holds `: `, put it in quotes",
            ));
        };
        let mut pieces = Vec::new();
        let mut done = 0;
        for reference in references(text).filter(|reference| !reference.path.contains('$')) {
            pieces.push(json!({"source": text[done..reference.span.start]}));
            done = reference.span.end;
            match (reference.root, reference.path.split_once('.')) {
                (Root::In, None) => {
                    pieces.push(json!({"input": reference.path}));
                    continue;
                }
                (Root::In, Some((input, _))) => pieces.push(json!({"value_of": input})),
                _ => {}
            }
            let words = self.follow(scope, &reference, |named| named.words())?;
            pieces.push(json!({"words": words}));
        }
        pieces.push(json!({"source": text[done..]}));
        Ok(pieces.into())
    }

    /// The value of a constant expression, such as `2 * $params.events`.
    fn constant(self) -> Result<Option<Constant>> {
        Ok(Constant::parse(&self.source()?))
    }

    fn number<'de, V: Visitor<'de>>(self, whole: bool, visitor: V) -> Result<V::Value> {
        let float = match self.value {
            Value::Number(number) if number.is_f64() => number.as_f64(),
            Value::Null if self.scope.is_none() => Some(f64::NAN),
            Value::String(_) => match self.constant()? {
                Some(Constant::Int(value)) => return visitor.visit_i64(value),
                Some(Constant::Bool(value)) => return visitor.visit_bool(value),
                Some(Constant::Float(value)) => Some(value),
                _ => None,
            },
            _ => None,
        };
        // `1.1 * 100` is a hair over 110.
        let is_whole =
            |float: f64| (float - float.round()).abs() <= 4.0 * f64::EPSILON * float.abs() && float.abs() < 9e15;
        match float {
            Some(float) if whole && is_whole(float) => visitor.visit_i64(float.round() as i64),
            Some(float) => visitor.visit_f64(float),
            None => self.plain(visitor),
        }
    }

    fn plain<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value {
            spelled if let Some(number) = numeral::number(spelled) => visitor.visit_f64(number),
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::Number(number) => visit_number(number, visitor),
            Value::String(text) => visitor.visit_str(&self.text(text)?),
            Value::Array(items) => self.list(items, visitor),
            Value::Object(entries) => self.map(entries, visitor),
        }
    }

    fn list<'de, V: Visitor<'de>>(self, items: &[Value], visitor: V) -> Result<V::Value> {
        let mut access = Items { parent: self, items: items.iter().enumerate() };
        let value = visitor.visit_seq(&mut access)?;
        match access.items.len() {
            0 => Ok(value),
            extra => {
                Err(Mistake::custom(format!("expected {} value(s), but found {}", items.len() - extra, items.len())))
            }
        }
    }

    fn map<'de, V: Visitor<'de>>(self, entries: &Map<String, Value>, visitor: V) -> Result<V::Value> {
        visitor.visit_map(Entries { parent: self, entries: entries.iter(), current: None })
    }
}

fn visit_number<'de, V: Visitor<'de>>(number: &Number, visitor: V) -> Result<V::Value> {
    match (number.as_u64(), number.as_i64()) {
        (Some(value), _) => visitor.visit_u64(value),
        (_, Some(value)) => visitor.visit_i64(value),
        _ => visitor.visit_f64(number.as_f64().unwrap_or(f64::NAN)),
    }
}

macro_rules! numbers {
    ($whole:literal: $($method:ident)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.resolved(|setting| setting.number($whole, visitor))
        }
    )+};
}

impl<'de> Deserializer<'de> for Setting<'_> {
    type Error = Mistake;

    numbers!(true: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_bool);
    numbers!(true: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    numbers!(false: deserialize_f32 deserialize_f64);
    serde::forward_to_deserialize_any!(char bytes byte_buf unit unit_struct identifier ignored_any);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.resolved(|setting| setting.plain(visitor))
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.resolved(|setting| match setting.value {
            spelled if let Some(spelling) = numeral::spelling(spelled) => visitor.visit_str(spelling),
            Value::Number(_) | Value::Bool(_) => visitor.visit_str(&setting.value.to_string()),
            _ => setting.plain(visitor),
        })
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        // A missing value from another stage is a result, and must not pass for a setting that was left out.
        self.resolved(|setting| match (setting.value, setting.scope) {
            (Value::Null, Some(_)) => visitor.visit_none(),
            _ => visitor.visit_some(setting),
        })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        self.resolved(|setting| match (name, setting.value) {
            (cutflow_expr::SERDE_NAME, _) => visitor.visit_str(&setting.source()?),
            (super::PIECES, _) => Setting { value: &setting.pieces()?, scope: None, ..setting }.plain(visitor),
            (super::LIST_OR_MAP, Value::Object(entries)) => setting.map(entries, visitor),
            (super::LIST_OR_MAP, _) => setting.deserialize_seq(visitor),
            _ => visitor.visit_newtype_struct(setting),
        })
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.resolved(|setting| match setting.value {
            Value::Array(items) => setting.list(items, visitor),
            Value::Null => setting.list(&[], visitor),
            lone => setting.list(std::slice::from_ref(lone), visitor).map_err(|mistake| {
                let path = mistake.path.strip_prefix('0').map_or(&*mistake.path, |rest| rest.trim_start_matches('.'));
                Mistake { path: path.to_owned(), ..mistake }
            }),
        })
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_any(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &'static str, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_any(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.resolved(|setting| match setting.value {
            Value::Null => setting.map(&Map::new(), visitor),
            // serde would fill a struct's fields from a list, in the order of the source code.
            Value::Array(_) => Err(Mistake::invalid_type(de::Unexpected::Seq, &visitor)),
            _ => setting.plain(visitor),
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.resolved(|setting| match setting.value {
            Value::Object(entries) if entries.len() == 1 => {
                let entries = Entries { parent: setting, entries: entries.iter(), current: None };
                visitor.visit_enum(de::value::MapAccessDeserializer::new(entries))
            }
            Value::String(text) => visitor.visit_enum(StrDeserializer::new(&setting.text(text)?)),
            _ => Err(Mistake::custom(format!("expected one of: {}", choices.join(", ")))),
        })
    }
}

struct Items<'a> {
    parent: Setting<'a>,
    items: std::iter::Enumerate<std::slice::Iter<'a, Value>>,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Mistake;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let read = |(index, item)| seed.deserialize(self.parent.at(item)).map_err(|mistake| mistake.under(index));
        self.items.next().map(read).transpose()
    }
}

struct Entries<'a> {
    parent: Setting<'a>,
    entries: serde_json::map::Iter<'a>,
    current: Option<(&'a String, &'a Value)>,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Mistake;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.current = self.entries.next();
        let read = |(key, _): (&String, _)| {
            let read = self.parent.text(key).and_then(|key| seed.deserialize(StrDeserializer::new(&key)));
            read.map_err(|mistake| mistake.at_key().under(key))
        };
        self.current.map(read).transpose()
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value> {
        let (key, value) = self.current.ok_or_else(|| Mistake::custom("a value has no key"))?;
        seed.deserialize(self.parent.at(value)).map_err(|mistake| mistake.under(key))
    }
}
