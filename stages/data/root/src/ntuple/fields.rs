//! Flattens the tree of fields into columns: one for each number or text, named by the records that lead to it.

use anyhow::{Result, ensure};

use super::envelope::Metadata;
use super::page::{Coding, Encoding};
use crate::{Column, Element, Type};

const PLAIN: u16 = 0;
const COLLECTION: u16 = 1;
const RECORD: u16 = 2;
const MAX_NESTING: usize = 32;

/// A stored column in each of its representations, of which a cluster uses one.
pub type Alternatives = Vec<(usize, Encoding)>;

#[derive(Clone)]
pub enum Step {
    List(Alternatives),
    Repeat(usize),
}

pub enum Leaf {
    Number(Alternatives),
    Text {
        ends: Alternatives,
        characters: Alternatives,
    },
    /// The lengths of some lists, as NanoAOD's `nMuon`.
    Count(Alternatives),
}

/// The way from an entry down to a column's values.
pub struct Path {
    pub steps: Vec<Step>,
    pub leaf: Leaf,
}

impl Path {
    /// The stored columns that lie on it, in all their representations.
    pub fn stored_columns(&self) -> Vec<usize> {
        let mut all = match &self.leaf {
            Leaf::Number(stored) | Leaf::Count(stored) => vec![stored],
            Leaf::Text { ends, characters } => vec![ends, characters],
        };
        for step in &self.steps {
            if let Step::List(ends) = step {
                all.push(ends);
            }
        }
        all.into_iter().flatten().map(|&(id, _)| id).collect()
    }
}

struct Flattener<'a> {
    metadata: &'a Metadata,
    /// For each field, these two list its subfields and its stored columns.
    children: Vec<Vec<usize>>,
    stored: Vec<Vec<usize>>,
    columns: Vec<(Column, Option<Path>)>,
}

pub fn flatten(metadata: &Metadata) -> Result<Vec<(Column, Option<Path>)>> {
    let fields = &metadata.fields;
    let mut children = vec![Vec::new(); fields.len()];
    let mut stored = vec![Vec::new(); fields.len()];
    let own = metadata.columns.iter().enumerate().map(|(id, column)| (id, column.field));
    for (column, field) in own.chain(metadata.aliases.iter().copied()) {
        ensure!(column < metadata.columns.len() && field < fields.len(), "a column belongs to no field");
        stored[field].push(column);
    }
    for (id, field) in fields.iter().enumerate().filter(|(id, field)| field.parent != *id) {
        ensure!(field.parent < fields.len(), "field `{}` has no parent", field.name);
        children[field.parent].push(id);
    }
    let mut flattener = Flattener { metadata, children, stored, columns: Vec::new() };
    for (id, field) in fields.iter().enumerate().filter(|(id, field)| field.parent == *id) {
        // Importing a TTree makes such fields, and presents their members under the branches' own names.
        let is_internal = field.name.starts_with("_collection") && !metadata.aliases.is_empty();
        if !is_internal {
            flattener.add(id, field.name.clone(), Vec::new(), 0);
        }
    }
    Ok(flattener.columns)
}

impl Flattener<'_> {
    fn add(&mut self, id: usize, name: String, mut steps: Vec<Step>, depth: usize) {
        let field = &self.metadata.fields[id];
        steps.extend(field.repeats.map(Step::Repeat));
        let children = self.children[id].clone();
        let found = match (field.role, self.alternatives(id)) {
            _ if depth > MAX_NESTING => None,
            (PLAIN, Some(stored)) if children.is_empty() => leaf(&field.type_name, stored),
            (PLAIN | COLLECTION | RECORD, Some(stored)) if stored.len() == usize::from(field.role == COLLECTION) => {
                steps.extend(stored.into_iter().map(Step::List));
                for child in children {
                    // The items of a container and the base classes of a record have no names worth showing.
                    let own = &self.metadata.fields[child].name;
                    let is_named = field.role == RECORD && !own.starts_with(':');
                    self.add(
                        child,
                        if is_named { format!("{name}.{own}") } else { name.clone() },
                        steps.clone(),
                        depth + 1,
                    );
                }
                return;
            }
            _ => None,
        };
        let ty = found.as_ref().map(|(element, _)| Type { element: *element, depth: steps.len() });
        let ty = ty.ok_or_else(|| format!("`{}` objects", field.type_name));
        self.columns.push((Column { name, ty }, found.map(|(_, leaf)| Path { steps, leaf })));
    }

    /// A field's stored columns. `None` if one is of an unknown type.
    fn alternatives(&self, field: usize) -> Option<Vec<Alternatives>> {
        let ids = &self.stored[field];
        let columns = &self.metadata.columns;
        let width = ids.iter().filter(|&&id| columns[id].representation == 0).count();
        let encoded = |&id: &usize| Some((id, Encoding::of(&columns[id])?));
        (0..width).map(|first| ids.iter().skip(first).step_by(width).map(encoded).collect()).collect()
    }
}

fn leaf(type_name: &str, mut stored: Vec<Alternatives>) -> Option<(Element, Leaf)> {
    let last = stored.pop()?;
    let Encoding { element, coding, .. } = last[0].1;
    Some(match (stored.pop(), coding) {
        (Some(ends), _) if type_name == "std::string" => (Element::Text, Leaf::Text { ends, characters: last }),
        (Some(_), _) => return None,
        (None, Coding::Index) if type_name.contains("uint32") => (Element::U32, Leaf::Count(last)),
        (None, Coding::Index) => (Element::U64, Leaf::Count(last)),
        (None, _) if element == Element::F32 && type_name == "double" => (Element::F64, Leaf::Number(last)),
        (None, _) => (element, Leaf::Number(last)),
    })
}
