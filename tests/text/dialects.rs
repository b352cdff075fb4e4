//! Text as people and programs save it.

use cutflow_table::{Frame, PART_ROWS, Type};

use super::text;
use crate::project::{Project, assert_has};

const CLEAN: &str = "event,pt,name\n1,0.5,a b\n2,-12.25,c\n3,NaN,d\n4,inf,e\n";

#[test]
fn text_as_people_save_it_gives_the_clean_files_result() {
    let semicolons = CLEAN.replace(',', ";");
    let (header, rows) = CLEAN.split_once('\n').unwrap();
    let spaced = |text: &str| text.replace("a b", "\"a b\"").replace(',', "   ");
    for (variant, content) in [
        ("decimal commas", semicolons.replace('.', ",")),
        ("semicolons", semicolons.clone()),
        ("tabs", CLEAN.replace(',', "\t")),
        ("spaces", spaced(CLEAN)),
        ("padding", CLEAN.replace(',', ", ")),
        ("CRLF and a byte-order mark", format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"))),
        ("CR alone", format!("# note\n{CLEAN}").replace('\n', "\r")),
        ("a separator at each line's end", semicolons.replace('\n', ";\n")),
        ("a typeset minus", CLEAN.replace('-', "−")),
        ("comments", format!("# it's \"run 7\n{header}\n# GeV\n{rows}")),
        ("numpy's header", format!("\u{feff}# {}", spaced(CLEAN))),
        ("a row of units", format!("{header}\n-,GeV,\n{rows}")),
        ("a title", format!("Tracks of run 7\n\n{CLEAN}")),
        ("a padded title", format!("Tracks;;\n;;\n{semicolons}")),
        ("blank lines", CLEAN.replace('\n', "\n\n")),
        ("a spreadsheet's empty rows", semicolons.replace('\n', "\n;;\n")),
        ("everything in quotes", format!("\"{}\"", CLEAN.trim_end().replace(',', "\",\"").replace('\n', "\"\n\""))),
        ("spaces and tabs", spaced(CLEAN).replace("4   inf   e", "4 \t inf\te")),
        ("no last newline", CLEAN.trim_end().replace("NaN", "nan").replace("inf", "Infinity")),
    ] {
        assert_eq!(text("", content).csv("data"), CLEAN, "{variant}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(text("", utf16).csv("data"), CLEAN);
    assert_eq!(text("names: [event, pt, name]", rows).csv("data"), CLEAN);
    let project = text("", CLEAN);
    assert!(std::process::Command::new("gzip").arg(project.path("in.txt")).status().unwrap().success());
    assert_eq!(project.edit("in.txt", "in.txt.gz").csv("data"), CLEAN);
}

#[test]
fn a_column_may_prove_to_hold_fractions_after_many_parts() {
    let table = text("", format!("x,n\n{}0.5,1\n", "3,1\n".repeat(2 * PART_ROWS))).table("data");
    let x = table.floats("x").unwrap();
    assert_eq!((x.len(), x[0], x[2 * PART_ROWS]), (2 * PART_ROWS + 1, 3.0, 0.5));
    assert_eq!(table.column("n").unwrap().ty(), &Type::I64);
}

#[test]
fn cells_of_many_lines_come_back_wherever_the_file_is_cut_for_the_threads() {
    let note =
        |row: usize| format!("{row}, \"a\"{}#\n=end", "\n1,2".repeat(if row == 900 { 200_000 } else { row % 40 }));
    let frame = Frame::new(PART_ROWS + 9)
        .with("row", (0..PART_ROWS as i64 + 9).collect::<Vec<_>>())
        .with("note", (0..PART_ROWS + 9).map(note).collect::<Vec<_>>());
    let written = cutflow_table::write::to_csv(&frame).unwrap();
    let project = text("", &written);
    assert!(project.table("data").column("note").unwrap().texts() == frame.column("note").unwrap().texts());

    let line = written.lines().count() + 1;
    assert_has(&project.write("in.txt", format!("{written}1,2,3\n")).refusal(""), &format!("line {line} has 3 cells"));
    assert_has(&project.write("in.txt", format!("{written}1,\"a\n")).refusal(""), &format!("quote on line {line} is"));
}

#[test]
fn a_late_fraction_shows_the_decimal_mark() {
    for (separator, fraction) in [(';', "0.5"), (';', "0,5"), ('\t', "0,5")] {
        let content =
            format!("x|n\n{}{fraction}|1\n", "3|1\n".repeat(PART_ROWS + 1)).replace('|', &separator.to_string());
        assert_eq!(text("", content).table("data").floats("x").unwrap()[PART_ROWS + 1], 0.5);
    }
}

#[test]
fn a_row_that_starts_with_a_spreadsheets_error_is_no_comment() {
    assert_eq!(text("", "a,b\n1,2\n#N/A,3\n# note\n").csv("data"), "a,b\n1,2\n,3\n");
}

#[test]
fn ambiguous_text_gets_the_line_and_the_cause() {
    for (content, message) in [
        (&b"1,2\n3,4\n"[..], "line 1 holds numbers where the column names should be"),
        (b"a,b\n1,2\n1,2\n3\n", "line 4 has 1 cells"),
        (b"a,b\r\n1,2\r\n\r\n# note\r\n1,2\r\n3\r\n", "line 6 has 1 cells"),
        (b"a;b\n1,5;2\n2.5;3\n", "line 2 has `1,5` and line 3 has `2.5`"),
        (b"a\tb\n1,234\t2\n", "`1,234` on line 2 may be a fraction or thousands"),
        (b"a,b\n1,x\n2,caf\xe9\n", "line 3 is not UTF-8"),
        (b"a,b\n1,x\n2,\"y\n3,z\n", "a quote on line 3 is never closed"),
        (b"version https://git-lfs.github.com/spec/v1\nsize 12\n", "Run `git lfs pull`"),
        (b"<!DOCTYPE html>\n<p>Log in", "but a web page"),
        (b"[\n  {\"a\":{\"b\":1}}\n]\n", "a list or null at line 2"),
        (b"{\"a\":1}\n{\"a\":\"x\"}\n", "column `a`: it has both 1 and \"x\""),
        (b"{\"a\":1}\n{\"a\":2", "EOF while parsing an object"),
        (b"a,a\n1,2\n", "two columns are called `a`"),
    ] {
        assert_has(&text("", content).refusal(""), message);
    }
}

#[test]
fn a_stray_word_is_named_wherever_it_stands() {
    let project = Project::new("stages: {data: {uses: read, with: {path: in.csv}}}");
    for (numbers, nulls) in [(65_535, 0), (1000, 2000)] {
        project.write("in.csv", ["a,b\n", &"1,2\n".repeat(numbers), "1,oops\n", &"1,\n".repeat(nulls)].concat());
        assert_has(&project.cutflow("run").expect(0).stderr, &format!("line {} has `oops`", numbers + 2));
    }
}
