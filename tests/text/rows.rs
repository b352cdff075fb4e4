//! Which lines are rows, and which are titles, comments or the header.

use super::{Parsed, text};
use crate::project::assert_has;

#[test]
fn a_first_row_with_gaps_is_no_header() {
    assert_eq!(Parsed::of("# run,pt,eta\n1,,3\n2,5,6\n").column("pt"), "i64: null|5");
    assert_eq!(Parsed::of("# run,pt,eta\n1,,\n2,5,6\n").column("run"), "i64: 1|2");
    assert_eq!(Parsed::of("# name,pt\nmu,NA\nK,5\n").column("name"), "text: mu|K");
    assert_eq!(Parsed::of("# run pt\n1 oops\n2 5\n3 6\n").column("run"), "i64: 1|2|3");
    assert_has(&text("", "1,,3\n2,5,6\n").refusal(""), "line 1 holds numbers where the column names should be");
    // pandas leaves its index unnamed.
    assert_eq!(Parsed::of(",name\n0,mu\n1,K\n").column("column_1"), "i64: 0|1");
}

#[test]
fn a_line_with_a_hash_is_a_row_if_it_fits() {
    let labels = Parsed::of("name,n\n#mu,5\n# in GeV,GeV\n#pi^{+},7\n# a \"note\nK,1\n");
    assert_eq!(labels.column("name"), "text: #mu|#pi^{+}|K");
    assert_eq!(labels.warnings, "");
    assert_eq!(Parsed::of("name,n\n#mu,5\n#pi,7\n").column("n"), "i64: 5|7");
    assert_eq!(Parsed::of("#name,n\n#mu,5\nK,7\n").column("n"), "i64: 5|7");
    assert_eq!(Parsed::of("x,y\n1,2\n#SPILL!,3\n#NV,5\n#7,8\n# 9,9\n").column("y"), "i64: 2|3|5");
    assert_eq!(text("names: [name, n]", "#mu,5\nK,1\n").csv("data"), "name,n\n\"#mu\",5\nK,1\n");

    let doubtful = Parsed::of("name,n\nK,1\n# of events,5\n");
    assert_eq!(doubtful.column("n"), "i64: 1|5");
    assert_has(&doubtful.warnings, "line 3");
}

#[test]
fn a_row_of_nulls_is_kept_as_polars_and_pandas_write_it() {
    assert_eq!(Parsed::of("x\n1\n\n3\n").column("x"), "i64: 1|null|3");
    assert_eq!(Parsed::of("x\n1\n\"\"\n3\n").column("x"), "i64: 1|null|3");
    assert_eq!(Parsed::of("x,y\n,\n1,1\n\n,\n").column("y"), "i64: null|1|null");

    let from_spreadsheet = Parsed::of("x,y\r\n1,1\r\n,\r\n");
    assert_eq!(from_spreadsheet.column("y"), "i64: 1");
    assert_has(&from_spreadsheet.warnings, "line 3");
}

#[test]
fn titles_are_skipped_above_named_columns_and_short_rows_are_not() {
    let names = "names: [n, adc, mv]";
    assert_eq!(text(names, "###\nDevice ID: unit 7\n1 600 30.5\n2 690 31.5\n").table("data").rows(), 2);
    assert_eq!(text(names, "n adc mv\n1 600 30.5\n").csv("data"), "n,adc,mv\n1,600,30.5\n");
    assert_has(&text(names, "1 600\n2 690 31.5\n3 670 29.5\n").refusal(""), "line 1 has 2 cells");
}

#[test]
fn skipped_lines_still_count() {
    for line_end in ["\n", "\r\n", "\r"] {
        let content = "1024,5\n\"gain,2\nx,y\n1,2\n".replace('\n', line_end);
        assert_eq!(text("skip: 2", &content).csv("data"), "x,y\n1,2\n");
        assert_has(&text("skip: 2", content + "3").refusal(""), "line 5 has 1 cells");
    }
}

#[test]
fn the_separator_is_the_one_that_also_splits_the_header() {
    assert_eq!(Parsed::of("triggers,n\nMu;El,5\nJet;Mu,7\n").column("triggers"), "text: Mu;El|Jet;Mu");
    assert_eq!(Parsed::of("x y\n1,5 2,5\n0,5 3\n").column("y"), "f64: 2.5|3.0");
    assert_eq!(text("decimal: comma", "x\n1,5\n2,25\n").csv("data"), "x\n1.5\n2.25\n");
}

#[test]
fn geant4_names_its_columns_and_their_types() {
    let header = "#class tools::wcsv::ntuple\n#title calo, 1\n#separator 44\n#vector_separator 59\n#column int evt\n\
                  #column double edep\n#column std::string cell\n#column vector<double> layers\n";
    let content = format!("{header}0,1,007,0.1;0.2;0.25\n1,2,8,\n2,3,9,1\n");
    let ntuple = Parsed::of(&content);
    assert_eq!(ntuple.column("edep"), "f64: 1.0|2.0|3.0");
    assert_eq!(ntuple.column("cell"), "text: 007|8|9");
    assert_eq!(ntuple.column("layers"), "list of f64: [0.1, 0.2, 0.25]|[]|[1.0]");
    assert_eq!(text("names: [a, b, c, d]", content).table("data").floats("b").unwrap()[..], [1.0, 2.0, 3.0]);
    assert_eq!(Parsed::of(header).frame.rows(), 0);
}
