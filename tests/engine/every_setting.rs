//! Every setting of every kind enters the key. The settings are drawn from the schemas, so none can be forgotten.

use cutflow_api::settings::{Found, Mistake, Reference, Scope, Setting};
use cutflow_kinds::SUBJECTS;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

struct NoReferences;

impl Scope for NoReferences {
    fn find(&self, _: &Reference<'_>) -> Result<Found<'_>, Mistake> {
        unreachable!()
    }
}

/// Groups of values for a schema. Within a group, the values differ in the one setting that it is named after.
fn groups(schema: &Value) -> Vec<(String, Vec<Value>)> {
    let alternatives: Vec<&Value> =
        ["anyOf", "oneOf"].iter().filter_map(|key| schema[key].as_array()).flatten().collect();
    if !alternatives.is_empty() {
        let constants: Vec<Value> = alternatives.iter().filter_map(|choice| choice.get("const")).cloned().collect();
        let others =
            alternatives.iter().filter(|choice| choice.get("const").is_none()).flat_map(|choice| groups(choice));
        return [(String::new(), constants)]
            .into_iter()
            .chain(others)
            .filter(|(_, values)| !values.is_empty())
            .collect();
    }
    let inside = |name: &str, inner: &Value, wrap: &dyn Fn(Value) -> Value| {
        groups(inner)
            .into_iter()
            .map(|(path, values)| (format!("{name}.{path}"), values.into_iter().map(wrap).collect()))
            .collect::<Vec<_>>()
    };
    let first = |schema: &Value| groups(schema).remove(0).1.remove(0);
    let values = match schema["type"].as_str().or(schema["type"][0].as_str()) {
        _ if schema["enum"].is_array() => {
            schema["enum"].as_array().unwrap().iter().filter(|value| !value.is_null()).cloned().collect()
        }
        Some("null") => return Vec::new(),
        Some("boolean") => vec![json!(false), json!(true)],
        Some("integer") => vec![json!(1), json!(2)],
        Some("number") => vec![json!(0.25), json!(0.5)],
        Some("array") if schema["prefixItems"].is_array() => {
            let items = schema["prefixItems"].as_array().unwrap();
            let with = |at: usize, value: Value| {
                (0..items.len()).map(|i| if i == at { value.clone() } else { first(&items[i]) }).collect()
            };
            return items
                .iter()
                .enumerate()
                .flat_map(|(at, item)| inside("N", item, &|value| with(at, value)))
                .collect();
        }
        Some("array") => {
            return inside("N", &schema["items"], &|value| {
                vec![value; schema["minItems"].as_u64().unwrap_or(1) as usize].into()
            });
        }
        Some("object") if schema["properties"].is_object() => {
            let required = schema["required"].as_array().into_iter().flatten().map(|name| name.as_str().unwrap());
            let base: Map<String, Value> =
                required.map(|name| (name.to_owned(), first(&schema["properties"][name]))).collect();
            let with = |name: &String, value| base.clone().into_iter().chain([(name.clone(), value)]).collect();
            return schema["properties"]
                .as_object()
                .unwrap()
                .iter()
                .flat_map(|(name, inner)| inside(name, inner, &|value| with(name, value)))
                .collect();
        }
        Some("object") => return inside("NAME", &schema["additionalProperties"], &|value| json!({"a": value})),
        _ => match schema["examples"].as_array() {
            Some(examples) => examples.clone(),
            None => vec![json!("a"), json!("b")],
        },
    };
    vec![(String::new(), values)]
}

#[test]
fn any_one_setting_of_any_kind_changes_the_key() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["a", "b"] {
        std::fs::write(folder.path().join(name), name).unwrap();
        std::fs::write(folder.path().join(format!("{name}.py")), format!("a = b = {name:?}")).unwrap();
    }
    let (mut tried, mut faults) = (0, Vec::new());
    for kind in SUBJECTS.iter().copied().flatten() {
        let mut generator =
            SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
        let mut schema = (kind.schema)(&mut generator).to_value();
        if kind.name == "command" {
            schema["properties"]["versions"]["examples"] = json!(["echo a", "echo b"]);
        }
        if kind.starts_programs {
            // Its three forms are files of their own formats. tests/python/test_environments.py has their reruns.
            schema["properties"]["environment"] = json!({"examples": [{"pip": "a"}, {"pip": "b"}, {"container": "a"}]});
        }
        if kind.name == "python" {
            schema["properties"]["script"]["examples"] = json!(["a.py", "b.py"]);
        }
        if kind.name == "read" {
            schema["required"] = json!(["path"]);
        }
        for (path, values) in groups(&schema) {
            let key = |with: &Value| {
                let stage = (kind.configure)(Setting::new(with, &NoReferences))?;
                let files: Vec<_> =
                    stage.files(folder.path())?.iter().map(|file| std::fs::read(file).unwrap()).collect();
                let mut settings = vec![stage.settings().unwrap()];
                for step in 0..kind.steps {
                    settings.push(
                        (kind.configure_step)(Setting::new(with, &NoReferences), Some(step))?.settings().unwrap(),
                    );
                }
                Ok::<_, Mistake>(format!(
                    "{:?}",
                    (settings, files, stage.friends(folder.path())?, stage.environment(folder.path(), folder.path())?)
                ))
            };
            match values.iter().map(key).collect::<Result<std::collections::BTreeSet<_>, _>>() {
                Ok(keys) if keys.len() == values.len() => tried += 1,
                Ok(_) => faults.push(format!("{}: {path} does not enter the key", kind.name)),
                Err(mistake) => faults.push(format!("{}: {path} needs `examples` in its schema: {mistake}", kind.name)),
            }
        }
    }
    assert!(faults.is_empty() && tried > 200, "of {tried}:\n{}", faults.join("\n"));
}
