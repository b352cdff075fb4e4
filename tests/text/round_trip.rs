//! Whatever cutflow writes as text, it reads back equal.

use cutflow_numeric::Rng;
use cutflow_table::write::{Format, to_csv, write};
use cutflow_table::{Column, Frame};

use super::Parsed;
use crate::project::Project;

const TABLES: u64 = 3000;
/// Texts are made of up to three of these, each of which could be taken for something else.
const PIECES: [&str; 41] = [
    "a", "mu", "é", "−", "1", "007", "1e3", "0.5", "1,234", "234", "0x1f", "nan", "inf", "NA", "null", "true", "#",
    "#N/A", ",", ";", "\t", "|", " ", "\"", "'", "\n", "\r", "\r\n", "=", "-", "+", "@", "[", "]", "[1, 2]", "[]",
    "\\", "<html", "{\"", "\u{feff}", "\u{a0}",
];
const FLOATS: [f64; 10] =
    [0.0, -0.0, 1.0, 1.234, 1e15, 9007199254740994.0, 5e-324, f64::MAX, f64::NAN, f64::NEG_INFINITY];

fn awkward_text(random: &mut Rng) -> String {
    (0..random.below(4)).map(|_| PIECES[random.below(PIECES.len())]).collect()
}

/// A column with a value in its first row, since one of nulls alone has no type in text.
fn column(random: &mut Rng, rows: usize, depth: usize) -> Column {
    let column: Column = match random.below(if depth < 2 { 8 } else { 7 }) {
        0 => Vec::from_iter((0..rows).map(|_| random.bits() as i64 >> random.below(64))).into(),
        1 => Vec::from_iter((0..rows).map(|_| random.bits() | 1 << 63)).into(),
        2 => Vec::from_iter((0..rows).map(|_| FLOATS[random.below(FLOATS.len())] * random.below(3) as f64)).into(),
        3 => Vec::from_iter((0..rows).map(|_| f64::from_bits(random.bits()))).into(),
        4 => Vec::from_iter((0..rows).map(|_| random.chance(0.5))).into(),
        5 | 6 => Vec::from_iter((0..rows).map(|_| awkward_text(random))).into(),
        _ => {
            let mut offsets = vec![0, 1 + random.below(3)];
            for row in 1..rows {
                offsets.push(offsets[row] + random.below(3));
            }
            Column::from_lists(&offsets, column(random, offsets[rows], depth + 1))
        }
    };
    column.with_valid(&Vec::from_iter((0..rows).map(|row| row == 0 || random.chance(0.7))))
}

fn table(seed: u64) -> Frame {
    let mut random = Rng::new(seed, 0);
    let rows = 1 + random.below(6);
    let mut frame = Frame::new(rows);
    for index in 0..1 + random.below(3) {
        let name = if random.chance(0.5) { awkward_text(&mut random) } else { String::new() };
        frame.set(if name.is_empty() { format!("c{index}") } else { name }, column(&mut random, rows, 0));
    }
    // A file of quoted cells alone is refused if its header could be a row of numbers.
    let could_be_value = |name: &str| ["0", "1", "2", "nan", "inf", "true"].iter().any(|part| name.contains(part));
    if frame.schema().names().any(|name| !name.starts_with('c') && could_be_value(name)) {
        frame.set("plain", vec![1i64; rows]);
    }
    frame
}

/// Names, types and cells. NaN equals NaN here, and -0 differs from 0.
fn content(frame: &Frame) -> String {
    let columns =
        frame.columns().map(|(field, column)| format!("{:?}: {} {:?}\n", field.name, field.ty, column.scalars()));
    columns.collect()
}

#[test]
fn random_tables_come_back_from_csv() {
    for seed in 0..TABLES {
        let written = table(seed);
        let csv = to_csv(&written).unwrap();
        assert_eq!(content(&Parsed::of(&csv).frame), content(&written), "seed {seed}:\n{csv}");
    }
}

fn to_json(frame: &Frame) -> String {
    let mut bytes = Vec::new();
    write(&Format::Json, frame.schema(), &mut [Ok(frame.clone())].into_iter(), &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn random_tables_come_back_from_json_which_has_no_nan() {
    let has_no_nan = |frame: &Frame| !content(frame).contains("NaN") && !content(frame).contains("inf)");
    for written in (0..TABLES).map(table).filter(has_no_nan) {
        let json = to_json(&written);
        assert_eq!(content(&Parsed::of(&json).frame), content(&written), "{json}");
    }
}

#[test]
fn json_comes_back_wherever_it_is_cut_for_the_threads() {
    const ROWS: usize = 70_000;
    for note in ["plain", "},{ } {"] {
        let frame = Frame::new(ROWS).with("row", Vec::from_iter(0..ROWS as i64)).with("note", vec![note; ROWS]);
        let array = to_json(&frame);
        let lines = array.trim_matches(['[', ']', '\n']).replace(",\n", "\n");
        for json in [&array, &array.replace('\n', ""), &lines] {
            assert!(content(&Parsed::of(json).frame) == content(&frame));
        }
    }
    let uneven = Parsed::of("{\"a\": 1}\n{\"b\": true, \"a\": 0.5}\n{}");
    assert_eq!([uneven.column("a"), uneven.column("b")], ["f64: 1.0|0.5|null", "bool: null|true|null"]);
}

#[test]
fn a_reference_of_the_first_release_still_agrees() {
    let project =
        Project::new("stages: {data: {uses: read, with: {path: in.parquet}}}\nchecks: {data: {reference: old.csv}}");
    let labels =
        vec![Some("007"), Some("NA"), Some("a;b"), Some(" padded "), Some(""), None, Some("-1"), Some("[1, 2]")];
    let offsets = [0, 2, 2, 3, 3, 3, 3, 3, 3];
    let valid = [true, true, true, true, true, false, true, true];
    let frame = Frame::new(labels.len())
        .with("words", Column::from_lists(&offsets, vec!["a", "b", "c"]).with_valid(&valid))
        .with("x", Column::from_lists(&offsets, vec![0.5, 1.0, 1e-7]).with_valid(&valid))
        .with("label", Vec::from_iter(labels.into_iter().map(|label| label.map(str::to_owned))));
    let as_it_was_written = "words,x,label\n\"[a, b]\",\"[0.5, 1.0]\",007\n[],[],NA\n[c],[1e-7],a;b\n[],[], padded \n[],[],\n\
                             ,,\"\"\n[],[],'-1\n[],[],\"[1, 2]\"\n";
    project.write_table("in.parquet", &frame).write("old.csv", as_it_was_written);
    project.cutflow("check").expect(0);
    project.write("old.csv", as_it_was_written.replace("007", "7")).cutflow("check").expect(1);
}
