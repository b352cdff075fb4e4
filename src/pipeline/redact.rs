//! Takes the secrets of URLs out of a pipeline as it is loaded. See [`cutflow_api::secrets`].

use cutflow_api::Program;
use cutflow_api::secrets::{self, TextUse};
use cutflow_api::settings::{Reference, Root, numeral, references, whole_reference};
use serde_json::Value;

use super::params::pointer_step;

/// `pipeline` is the whole file, with `-S` applied.
pub fn redact(program: &Program, pipeline: &mut Value) {
    // In `?sig=${params.x}`, the secret is the parameter's value.
    let mut holders = Vec::new();
    let mut texts = Vec::new();
    collect_texts(pipeline, &mut texts);
    for field in texts.into_iter().flat_map(secrets::fields) {
        for reference in references(field.value) {
            if secrets::is_credential_name(field.name) || secrets::is_credential_name(reference.path) {
                holders.extend(pointers(pipeline, &reference));
            } else if matches!(field.name, "" | "user") {
                // The value may be a whole query, or a user with a password.
                let has_parts = |pointer: &String| {
                    pipeline.pointer(pointer).and_then(Value::as_str).is_some_and(|text| text.contains(['=', ':']))
                };
                holders.extend(pointers(pipeline, &reference).into_iter().filter(has_parts));
            }
        }
    }
    while let Some(pointer) = holders.pop() {
        let Some(holder) = pipeline.pointer_mut(&pointer).filter(|value| numeral::spelling(value).is_none()) else {
            continue;
        };
        let text = holder.as_str().unwrap_or_default().to_owned();
        match references(&text).next() {
            None if text.is_empty() || secrets::has_placeholder(&text) => {}
            None => *holder = secrets::placeholder(&text, true).into(),
            // Only one step is followed, which is enough for an item that names a parameter.
            Some(inner) if inner.root == Root::Params && !pointer.starts_with("/params/") => {
                holders.extend(pointers(pipeline, &inner));
            }
            Some(_) => {}
        }
    }

    hide_at(pipeline.get_mut("params"));
    let stages = pipeline.get_mut("stages").and_then(Value::as_object_mut);
    for stage in stages.into_iter().flat_map(|stages| stages.values_mut()) {
        hide_at(stage.get_mut("foreach"));
        match stage["uses"].as_str().and_then(|name| program.kind(name)) {
            Some(kind) if !kind.starts_programs => {
                for setting in kind.file_settings {
                    hide_at(stage.get_mut("with").and_then(|with| with.get_mut(setting)));
                }
            }
            _ => hide_at(stage.get_mut("with")),
        }
    }
    hide(pipeline, TextUse::Reading);
}

fn collect_texts<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => {
            for item in items {
                collect_texts(item, texts);
            }
        }
        Value::Object(entries) => {
            for entry in entries.values() {
                collect_texts(entry, texts);
            }
        }
        _ => {}
    }
}

fn steps(path: &str) -> String {
    path.split('.').filter(|step| !step.is_empty()).map(pointer_step).collect()
}

/// The places of the values that a reference may stand for.
fn pointers(pipeline: &Value, reference: &Reference<'_>) -> Vec<String> {
    let (axis, field) = match reference.root {
        Root::Params => return vec![format!("/params{}", steps(reference.path))],
        Root::Item => reference.path.split_once('.').unwrap_or((reference.path, "")),
        Root::In => return Vec::new(),
    };
    let mut pointers = Vec::new();
    for (name, stage) in pipeline["stages"].as_object().into_iter().flatten() {
        let items = match stage["foreach"][axis].as_str().and_then(whole_reference) {
            Some(named) => format!("/params{}", steps(named.path)),
            None => format!("/stages{}/foreach{}", pointer_step(name), pointer_step(axis)),
        };
        let keys: Vec<String> = match pipeline.pointer(&items) {
            Some(Value::Array(list)) => (0..list.len()).map(|index| format!("/{index}")).collect(),
            Some(Value::Object(map)) => map.keys().map(|key| pointer_step(key)).collect(),
            _ => vec![String::new()],
        };
        pointers.extend(keys.iter().map(|key| format!("{items}{key}{}", steps(field))));
    }
    pointers
}

/// For a part of the pipeline whose URLs may be fetched.
fn hide_at(value: Option<&mut Value>) {
    if let Some(value) = value {
        hide(value, TextUse::Fetching);
    }
}

fn hide(value: &mut Value, purpose: TextUse) {
    match value {
        Value::String(text) => *text = secrets::hide(text, purpose),
        Value::Array(items) => {
            for item in items {
                hide(item, purpose);
            }
        }
        Value::Object(entries) => {
            if entries.keys().any(|key| key.contains("://")) {
                let renamed = std::mem::take(entries).into_iter();
                entries.extend(renamed.map(|(key, entry)| (secrets::hide(&key, purpose), entry)));
            }
            for entry in entries.values_mut() {
                hide(entry, purpose);
            }
        }
        _ => {}
    }
}
