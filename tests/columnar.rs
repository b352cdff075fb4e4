//! Files that differ from one another, columns that cannot be decoded, and the counters of lists in ROOT files.

use cutflow_table::{Column, Frame};

use crate::project::{Project, assert_has, read_table};

#[test]
fn show_gives_the_other_columns_beside_one_that_is_damaged() {
    let project = Project::new("stages: {}");
    let frame = Frame::new(1).with("word", vec!["damage me"]).with("x", vec![2.5]);
    let mut bytes = std::fs::read(project.write_table("a.arrow", &frame).path("a.arrow")).unwrap();
    let position = bytes.windows(6).position(|window| window == b"damage").unwrap();
    bytes[position] = 0xff;
    let shown = project.write("a.arrow", bytes).cutflow("show a.arrow").expect(0);
    assert_has(&shown.stdout, "2.5");
    assert_has(&shown.stderr, "column `word` cannot be decoded");
}

#[test]
fn tables_in_different_units_do_not_stack() {
    let project = Project::new(
        "stages:
  data: {uses: read, with: {path: a.csv}}
  first: {uses: select, in: data, with: {units: {pt: GeV}}}
  second: {uses: select, in: data, with: {units: {pt: MeV}}}
  mean: {uses: aggregate, in: [first, second], with: {values: {pt: mean(pt)}}}",
    );
    let said = project.write("a.csv", "pt\n10\n").refusal("");
    assert_has(&said, "column `pt` is in GeV in `first` but in MeV in `second`");
    assert_eq!(project.edit("MeV", "GeV").csv("mean"), "pt\n10.0\n");
}

#[test]
fn a_collection_keeps_its_counter_in_a_root_file_and_a_stale_one_is_counted_anew() {
    let project = Project::new(
        "stages:
  data: {uses: read, with: {path: a.parquet}}
  skim: {uses: select, in: data, with: {define: {Jet_pt: 'Jet_pt[Jet_pt > 30]'}}}
publish: {skim.root: skim}",
    );
    let jets = Column::from_lists(&[0, 2, 3], vec![50.0, 20.0, 40.0]);
    project.write_table("a.parquet", &Frame::new(2).with("Jet_pt", jets).with("nJet", vec![2i64, 1]));
    let said = project.cutflow("run").expect(0).stderr;
    assert_has(&said, "warning: skim.root: `nJet` is 2 in row 0, where `Jet_pt` has a length of 1");
    let two_lengths = "30]', Jet_e: 'Jet_pt[Jet_pt > 45]'";
    assert_has(&project.edit("30]'", two_lengths).refusal(""), "it would pass for that list's counter");
    project.edit("'Jet_pt[Jet_pt > 45]'", "2 * Jet_pt").run("");
    let skim = read_table(&project.path("results/pipeline/skim.root"));
    assert_eq!(skim.schema().names().collect::<Vec<_>>(), ["nJet", "Jet_pt", "Jet_e"]);
    assert_eq!(skim.numbers::<i64>("nJet").unwrap()[..], [1, 1]);
    assert_eq!(skim.lists("Jet_e").unwrap().values.values(), Some(&[100.0, 80.0][..]));
}

#[test]
fn a_branch_that_only_some_files_have_is_an_error_only_when_it_is_read() {
    let project = Project::new(
        "stages:
  data: {uses: read, with: {path: era*.root}}
  picked: {uses: select, in: data, with: {cuts: [x > 1], keep: [x]}}",
    );
    project.write_table("era0.root", &Frame::new(1).with("x", vec![2.0]).with("old", vec![true]));
    project.write_table("era1.root", &Frame::new(1).with("new", vec![true]).with("x", vec![3.0]));
    assert_eq!(project.csv("picked"), "x\n2.0\n3.0\n");
    assert_has(&project.edit("x > 1", "old").refusal(""), "no values in era1.root");
}
