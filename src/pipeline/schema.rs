//! The JSON Schema of a pipeline file, for editors.
//!
//! It requires no key, since an included file may hold the rest, and it allows a reference or a null for any value.

use cutflow_api::{Entry, Program};
use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use super::{CheckSpec, Resources};
use crate::results::hepdata::TableSpec;

const REFERENCE: &str = r"\$\{?(params|item|in)\.";
/// A number or a condition may be written as a constant expression, which has one of these in it.
const CONSTANT: &str = r"[$0-9]|inf|nan|pi|[Tt]rue|[Ff]alse";

pub fn text(program: &Program) -> String {
    // Editors know this draft best.
    let mut generator = SchemaSettings::draft07().into_generator();
    let stage = stage(program, &mut generator);
    let check = generator.subschema_for::<CheckSpec>();
    let mut outputs =
        names("An output. For a ROOT file or a HEPData record, also a map from each object's name to its output.");
    outputs["type"] = json!(["array", "object"]);
    outputs["additionalProperties"] = json!({"anyOf": [names("An output."), generator.subschema_for::<TableSpec>()]});
    let mut schema = json_schema!({
        "$schema": generator.settings().meta_schema,
        "title": "A cutflow pipeline",
        "type": "object",
        "properties": {
            "description": {"description": "Text for the report. Its first line is the title.", "type": "string"},
            "include": names("Other pipeline files to merge in. This file wins."),
            "params": {"description": "Values for `$params.NAME`, which `-S NAME=VALUE` sets.", "type": "object"},
            "stages": map_of("Each stage under its name.", stage),
            "publish": map_of("A map from a file's name to the output to write there.", outputs),
            "checks": map_of("What `cutflow check` holds the tables against.", check),
        },
        "patternProperties": {"^x-": true},
        "additionalProperties": false,
    });
    transform_subschemas(&mut loosen, &mut schema);
    let mut definitions = generator.take_definitions(false);
    for definition in definitions.values_mut().filter_map(|value| value.try_into().ok()) {
        loosen(definition);
    }
    schema.insert("definitions".to_owned(), definitions.into());
    format!("{:#}\n", schema.to_value())
}

fn names(description: &str) -> Value {
    json!({"description": description, "type": "array", "items": {"type": "string"}})
}

fn map_of(description: &str, entry: impl Into<Value>) -> Value {
    json!({"description": description, "type": "object", "additionalProperties": entry.into()})
}

fn stage(program: &Program, generator: &mut SchemaGenerator) -> Value {
    let mut choices = Vec::new();
    let mut cases = Vec::new();
    for kind in program.kinds() {
        let mut settings = (kind.schema)(generator);
        choices.push(json!({"const": kind.name, "description": settings.remove("description").unwrap_or_default()}));
        cases.push(json!({
            "if": {"type": "object", "properties": {"uses": {"const": kind.name}}, "required": ["uses"]},
            "then": {"properties": {"with": settings, "in": inputs(kind)}},
        }));
    }
    json!({
        "type": "object",
        "properties": {
            "uses": {"description": "The kind of stage.", "anyOf": choices},
            "in": {"description": "An output, a list of them, or a map from input name to either."},
            "with": {"description": "The kind's settings.", "type": "object"},
            "foreach": {"description": "A map from each axis to its items, as in `{seed: [1, 2]}`.", "type": "object"},
            "common": names("The axes on which to keep only the items that all inputs have."),
            "description": {"description": "Text. It never causes a rerun.", "type": "string"},
            "resources": generator.subschema_for::<Resources>(),
        },
        "additionalProperties": false,
        "allOf": cases,
    })
}

/// The kind's own inputs are offered. Any other name may serve `$in`.
fn inputs(kind: &Entry) -> Value {
    let ports: Map<String, Value> =
        kind.inputs.iter().map(|port| (port.name.to_owned(), json!({"description": port.doc}))).collect();
    json!({"properties": ports})
}

/// Widens the schema of a Rust type, and those within it, to the ways in which a setting may be written.
fn loosen(schema: &mut Schema) {
    // A stage's kind is told as strictly as it is written.
    let condition = schema.remove("if");
    transform_subschemas(&mut loosen, schema);
    let Some(strict) = schema.as_object_mut() else { return };
    strict.extend(condition.map(|condition| ("if".to_owned(), condition)));
    strict.retain(|key, value| key != "required" && key != "format" && !(key == "default" && value.is_null()));
    if let Some(choices) = strict.shift_remove("oneOf") {
        strict.insert("anyOf".to_owned(), choices);
    }
    if strict.contains_key("properties") && strict.get("additionalProperties") == Some(&false.into()) {
        strict.insert("patternProperties".to_owned(), json!({r"\$": true}));
    }

    let types = strict.get("type").map(|ty| ty.as_array().cloned().unwrap_or_else(|| vec![ty.clone()]));
    let may_be = |name: &str| types.iter().flatten().any(|ty| ty == name);
    let is_choice = strict.contains_key("enum") || strict.contains_key("const");
    // A lone value stands for a list of one.
    let lone = if strict.contains_key("minItems") { None } else { strict.get("items").cloned() };
    if is_choice || lone.is_some() {
        let mut outer: Map<String, Value> =
            ["description", "default"].into_iter().filter_map(|key| strict.shift_remove_entry(key)).collect();
        let reference = json!({"type": ["string", "null"], "pattern": REFERENCE});
        let choices: Value = [std::mem::take(strict).into()].into_iter().chain(lone).chain([reference]).collect();
        outer.insert("anyOf".to_owned(), choices);
        *strict = outer;
    } else if let Some(types) = &types {
        let more: &[&str] = if may_be("string") { &["number", "boolean", "null"] } else { &["string", "null"] };
        let more = more.iter().filter(|name| !may_be(name)).map(|&name| Value::from(name));
        strict.insert("type".to_owned(), types.iter().cloned().chain(more).collect());
        if !may_be("string") {
            let (pattern, wanted) = match types[0].as_str() {
                Some("object") => (REFERENCE, "a map"),
                Some("array") => (REFERENCE, "a list"),
                Some("boolean") => (CONSTANT, "true or false"),
                _ => (CONSTANT, "a number"),
            };
            strict.insert("pattern".to_owned(), pattern.into());
            // An editor shows this in place of the pattern.
            strict.insert("patternErrorMessage".to_owned(), format!("Expected {wanted}.").into());
        }
    }
}
