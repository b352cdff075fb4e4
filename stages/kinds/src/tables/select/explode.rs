//! `explode`: a row for each item of some lists.
//!
//! Tasks only count the items. The engine takes a list apart when a later stage reads it.

use super::definitions::Computed;
use crate::shared::patterns;
use cutflow_api::prelude::*;

const ITEM: &str = "item";
/// The column through which tasks get the lists' lengths.
const LENGTH: &str = "#length";

/// Makes the visible columns those of the items.
pub fn plan(plan: &mut Plan<'_>, computed: &mut Computed, asked: &[String]) {
    let mut lists = Vec::new();
    for (index, name) in asked.iter().enumerate() {
        match lists_of(&computed.visible, name, format!("explode.{index}")) {
            Ok(found) => lists.extend(found),
            // A definition that is faulty has given no members.
            Err(_) if !plan.mistakes.is_empty() => return,
            Err(mistake) => return plan.mistakes.push(mistake),
        }
    }
    let Some(first) = asked.first() else { return };
    let first = Expr::column(if patterns::is_pattern(first) { &lists[0] } else { first });
    computed.read(plan, LENGTH.to_owned(), &Expr::call("len", [&first]), "explode");
    computed.define(Field::new(ITEM, Type::list(Type::I64)), Expr::call("indices", [&first]));
    lists.push(ITEM.to_owned());
    for field in computed.visible.fields.iter_mut().filter(|field| lists.contains(&field.name)) {
        if let Type::List(item) = &field.ty {
            field.ty = (**item).clone();
            computed.defined.exploded.push(field.name.clone());
        }
    }
}

/// The lists that a name means: a column, those that match a pattern, or a collection's members.
fn lists_of(visible: &Schema, name: &str, at: String) -> Result<Vec<String>, Mistake> {
    let meant = patterns::meant(visible, name);
    if meant.is_empty() {
        let mut names = Vec::new();
        for list in visible.fields.iter().filter(|field| field.ty.is_list()) {
            let record = list.name.split(['.', '_']).next().unwrap_or_default();
            names.extend([record, &list.name]);
        }
        return Err(Mistake::unknown(at, "collection or list", name, indexmap::IndexSet::<&str>::from_iter(names)));
    }
    let lists = Vec::from_iter(meant.iter().filter(|field| field.ty.is_list()).map(|field| field.name.clone()));
    if lists.is_empty() { Err(Mistake::new(at, format!("no column that `{name}` names is a list"))) } else { Ok(lists) }
}

/// Passes on the items of these rows.
pub fn pass(input: &Frame, rows: &[u32], out: &mut dyn Sink) -> Result<()> {
    let lengths = input.column(LENGTH)?.take(rows);
    out.pass_items("table", rows, &lengths.numbers::<u32>()?)
}
