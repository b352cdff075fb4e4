//! The language, against values worked out from Python's rules and against a slow evaluator.

mod formulas;
mod generated;
mod lists;
mod meanings;
mod oracle;
mod records;
mod table;
mod values;
