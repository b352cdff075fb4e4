//! Recognises the columns that identify an event by the names that experiments give them.

use cutflow_table::read::FOLDER;
use cutflow_table::{Field, Schema, Type};

// Each list is in order of preference, in lower case and without underscores.
const EVENT: &[&str] = &[
    "event",
    "eventnumber",
    "eventnum",
    "eventno",
    "eventid",
    "evtnumber",
    "evtnum",
    "evtno",
    "evtid",
    "evt",
    "feventnumber",
];
const RUN: &[&str] = &["run", "runnumber", "runnum", "runno", "runid", "frunnumber"];
/// CMS numbers a simulation's events within the luminosity block.
const LUMINOSITY_BLOCK: &[&str] = &["luminosityblock", "lumiblock", "lumisection", "lumisec", "lumi", "ls"];
/// ATLAS's simulated samples share run numbers, and Belle II's runs are numbered within an experiment.
const SAMPLE: &[&str] = &["mcchannelnumber", "channelnumber", "experiment"];
/// Belle II's simulation jobs each count their events from 1.
const PRODUCTION: &[&str] = &["production"];

/// ALICE's rows name their collision by its position in their own folder.
const COLLISION: &str = "fIndexCollisions";

/// `EventInfoAuxDyn.eventNumber`, `EVENTNUMBER` and `event_number` are all `eventnumber`.
fn is_spelt(name: &str, spelling: &str) -> bool {
    let (record, member) = name.rsplit_once('.').unwrap_or(("", name));
    let letters = member.bytes().filter(|&letter| letter != b'_').map(|letter| letter.to_ascii_lowercase());
    letters.eq(spelling.bytes()) && (record.is_empty() || record.to_ascii_lowercase().starts_with("ev"))
}

/// Of several columns of one spelling, the plainest is taken, wherever it stands in the table.
fn find<'a>(schema: &'a Schema, spellings: &[&str], fits: fn(&Type) -> bool) -> Option<&'a Field> {
    spellings.iter().find_map(|spelling| {
        let found = schema.fields.iter().filter(|field| is_spelt(&field.name, spelling) && fits(&field.ty));
        found.min_by_key(|field| (field.name != *spelling, field.name.len(), &field.name))
    })
}

/// The id's columns, from the widest to the event's own number. `None` if no column numbers the events.
pub fn recognise(schema: &Schema) -> Option<Vec<String>> {
    let is_label = |ty: &Type| ty.is_number() || *ty == Type::Text;
    // Every spelling of the event has a `v`, which spares a wide table without one most of the search.
    let candidates =
        schema.fields.iter().filter(|field| field.name.bytes().any(|letter| letter.eq_ignore_ascii_case(&b'v')));
    let candidates: Schema = candidates.cloned().collect();
    let Some(event) = find(&candidates, EVENT, is_label) else {
        let has_collisions = schema.has(FOLDER) && schema.get(COLLISION).is_some_and(|field| field.ty.is_whole());
        return has_collisions.then(|| vec![FOLDER.to_owned(), COLLISION.to_owned()]);
    };
    let run = find(schema, RUN, is_label);
    let mut id = Vec::new();
    // Without a run, these names mean something else. So does a `lumi` that is a float.
    if run.is_some() {
        id.extend(find(schema, SAMPLE, Type::is_whole));
        id.extend(find(schema, PRODUCTION, Type::is_whole));
        id.extend(run);
        id.extend(find(schema, LUMINOSITY_BLOCK, Type::is_whole));
    } else {
        id.extend(find(schema, &LUMINOSITY_BLOCK[..2], Type::is_whole));
    }
    id.push(event);
    Some(id.into_iter().map(|field| field.name.clone()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(names: &str) -> Option<String> {
        let schema = names.split(' ').map(|name| (name, Type::I64)).collect();
        recognise(&schema).map(|id| id.join(" "))
    }

    #[test]
    fn each_experiment_s_id_is_found_whatever_the_order_of_columns() {
        for expected in [
            "run luminosityBlock event",
            "mcChannelNumber runNumber eventNumber",
            "EventInfoAuxDyn.runNumber EventInfoAuxDyn.eventNumber",
            "RUNNUMBER EVENTNUMBER",
            "__experiment__ __production__ __run__ __event__",
            "Run Event",
            "evt",
            "folder fIndexCollisions",
        ] {
            let reversed: Vec<&str> = expected.split(' ').rev().collect();
            assert_eq!(id(&format!("pt {} nEvents", reversed.join(" "))).as_deref(), Some(expected));
        }
    }

    #[test]
    fn other_columns_are_no_id() {
        assert_eq!(id("run nEvent eventWeight Jet.event"), None);
        assert_eq!(id("lumi production event").as_deref(), Some("event"));
    }
}
