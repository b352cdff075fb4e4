//! Flattens Parquet's fields into columns: one for each member of a record, named as in `muons.pt`.

use anyhow::{Context, Result, ensure};

use super::footer::{Annotation, Element};
use crate::{Field, Type};

const MAX_NESTING: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Physical {
    Bits,
    /// Numbers of so many bytes each.
    Numbers(usize),
    Texts,
    /// A column of nulls alone.
    Nothing,
}

pub struct Leaf {
    pub field: Field,
    /// The type of its values, below all its lists.
    pub item: Type,
    pub physical: Physical,
    pub nesting: Nesting,
}

/// What a value's definition level means. It counts the optional and repeated fields on its path that are present.
#[derive(Clone, Default)]
pub struct Nesting {
    /// For each list, from the outermost, the level from which it has an item. Below the level before, it is null.
    pub lists: Vec<u8>,
    /// The level of a value that is not null.
    pub value: u8,
}

pub fn leaves(elements: &[Element]) -> Result<Vec<Leaf>> {
    let mut walk = Walk { rest: &elements[1..], leaves: Vec::new() };
    for _ in 0..elements[0].children {
        walk.add("", Role::Member, Nesting::default(), 0)?;
    }
    Ok(walk.leaves)
}

/// What a field is to its parent. Only a record's members have names worth showing.
#[derive(Clone, Copy)]
enum Role<'a> {
    Member,
    /// The repeated field within the list of this name.
    Repeated(&'a str),
    Item,
}

struct Walk<'a> {
    rest: &'a [Element],
    leaves: Vec<Leaf>,
}

impl Walk<'_> {
    fn add(&mut self, parent: &str, role: Role<'_>, mut nesting: Nesting, depth: usize) -> Result<()> {
        ensure!(depth < MAX_NESTING, "its fields are nested more than {MAX_NESTING} deep");
        let element = self.rest.split_off_first().context("its schema is cut short")?;
        nesting.value += u8::from(element.is_optional || element.is_repeated);
        if element.is_repeated {
            nesting.lists.push(nesting.value);
        }
        // awkward gives no name to the record that is the whole row.
        let name = match role {
            Role::Member if parent.is_empty() => element.name.clone(),
            Role::Member => format!("{parent}.{}", element.name),
            Role::Repeated(_) | Role::Item => parent.to_owned(),
        };
        if let (Some(stored), 0) = (element.physical, element.children) {
            let (item, physical) = item_type(stored, element.annotation.as_ref());
            let ty = nesting.lists.iter().fold(item.clone(), |item, _| Type::list_if_readable(item));
            self.leaves.push(Leaf { field: Field::new(name, ty), item, physical, nesting });
            return Ok(());
        }
        let role = match role {
            _ if element.children != 1 => Role::Member,
            _ if matches!(element.annotation, Some(Annotation::List)) => Role::Repeated(&element.name),
            // Old writers made the repeated field itself the item, and gave it one of these names.
            Role::Repeated(list) if element.name != "array" && element.name != format!("{list}_tuple") => Role::Item,
            _ => Role::Member,
        };
        for _ in 0..element.children {
            self.add(&name, role, nesting.clone(), depth + 1)?;
        }
        Ok(())
    }
}

fn item_type(stored: u8, annotation: Option<&Annotation>) -> (Type, Physical) {
    let unsupported = |kind: &str| (Type::Unsupported(format!("{kind} values")), Physical::Nothing);
    let (plain, physical) = match stored {
        0 => (Type::Bool, Physical::Bits),
        1 => (Type::I32, Physical::Numbers(4)),
        2 => (Type::I64, Physical::Numbers(8)),
        3 => unsupported("timestamp"),
        4 => (Type::F32, Physical::Numbers(4)),
        5 => (Type::F64, Physical::Numbers(8)),
        6 => (unsupported("binary").0, Physical::Texts),
        _ => unsupported("binary"),
    };
    match annotation {
        None => (plain, physical),
        Some(Annotation::Null) => (Type::F64, Physical::Nothing),
        Some(Annotation::Is(ty)) => match ty {
            Type::Text if physical == Physical::Texts => (ty.clone(), physical),
            Type::I64 | Type::U64 if plain == Type::I64 => (ty.clone(), physical),
            Type::I8 | Type::I16 | Type::I32 | Type::U8 | Type::U16 | Type::U32 if plain == Type::I32 => {
                (ty.clone(), physical)
            }
            Type::Unsupported(_) => (ty.clone(), Physical::Nothing),
            _ => unsupported("wrongly annotated"),
        },
        Some(Annotation::List) => unsupported("wrongly annotated"),
    }
}
