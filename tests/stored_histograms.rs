//! Histograms that are read from ROOT files and published in them, and skims of NanoAOD.

use cutflow_api::histogram::{Axis, Bins, Count, Histogram, Storage};
use cutflow_table::read::{ColumnarFile, View, list_histograms, tree_names};
use cutflow_table::root_histogram::file_of;
use cutflow_table::write::RootWriter;
use cutflow_table::{Column, Frame};

use crate::project::{Project, assert_has, repository};

/// Each of its bins from 0 to 1, and their flow, holds `rows`.
fn flat(bins: usize, rows: f64) -> Histogram {
    let cells = Storage::Dense(vec![Count::of_rows(rows); bins + 2]);
    Histogram::new(vec![Axis::new("x", Bins::uniform(bins, [0.0, 1.0]))], cells, rows).unwrap()
}

fn job(wanted: Histogram, other: f64) -> Vec<u8> {
    file_of(&[("other".to_owned(), flat(50, other)), ("task/mass".to_owned(), wanted)]).unwrap()
}

fn paths(project: &Project, file: &str) -> String {
    let listed = list_histograms(&project.path(file), drop).unwrap();
    Vec::from_iter(listed.into_iter().map(|found| found.path)).join(" ")
}

const SUM: &str = "stages:
  mass: {uses: read, with: {path: job*.root, histogram: task/mass}}
publish: {mass.root: mass}";

#[test]
fn a_file_is_known_by_its_histogram_alone_and_one_more_costs_only_itself() {
    let project = Project::new(SUM);
    project.write("job1.root", job(flat(1, 1.0), 0.0)).write("job2.root", job(flat(1, 3.0), 0.0));
    assert_has(&project.csv("mass"), "0.0,1.0,0.5,4.0,2.0,x");
    assert!(project.write("job1.root", job(flat(1, 1.0), 0.1)).run("").is_empty());
    assert_eq!(project.write("job0.root", job(flat(1, 5.0), 0.0)).traced("run").tasks(), "mass");
    assert_has(&project.write("job2.root", job(flat(1, 10.0), 0.0)).csv("mass"), "16.0,4.0,x");
    assert_eq!(paths(&project, "results/pipeline/mass.root"), "mass");
}

#[test]
fn files_that_do_not_add_up_are_named() {
    // The larger histograms are summed in one task.
    for bins in [1, 600_000] {
        let project = Project::new(SUM);
        project.write("job1.root", job(flat(bins, 1.0), 0.0)).write("job2.root", job(flat(2, 1.0), 0.0));
        let said = project.refusal("");
        assert_has(&said, "job1.root and job2.root: they cannot be added");
        let said = project.write("job2.root", file_of(&[("mass".to_owned(), flat(1, 1.0))]).unwrap()).refusal("");
        assert_has(&said, "job2.root: ");
        assert_has(&said, "task/mass");
    }
}

#[test]
fn a_job_that_filled_nothing_may_come_first() {
    let mut steps = flat(1, 2.0);
    steps.axes[0].labels = vec!["all".to_owned()];
    let project = Project::new(SUM);
    project.write("job1.root", job(flat(5, 0.0), 0.0)).write("job2.root", job(steps, 0.0));
    assert_has(&project.csv("mass"), "0.0,1.0,0.5,all,2.0,");
}

#[test]
fn a_wrong_name_or_setting_is_a_mistake() {
    let project = Project::new(SUM);
    project.write("job1.root", job(flat(1, 1.0), 0.0));
    assert_has(&project.edit("task/mass", "mass").refusal(""), "Did you mean `task/mass`?");
    assert_has(&project.edit("histogram: mass", "histogram: task").refusal(""), "`task` is a folder");
    assert_has(&project.edit(": task", ": other, index: true").refusal(""), "`index` does not go with `histogram`");
    assert_has(&project.edit("histogram: other, ", "").refusal(""), "name one with `histogram`");
}

#[test]
fn sums_have_the_same_bits_on_any_threads() {
    let project = Project::new(SUM);
    for index in 1..20 {
        project.write(&format!("job{index}.root"), job(flat(3, 1.0 / f64::from(index)), 0.0));
    }
    project.assert_same_bits("");
}

#[test]
fn items_and_categories_name_the_objects_of_a_file() {
    let project = Project::new(
        "stages:
  rows: {uses: read, with: {path: rows.csv}}
  x: {uses: histogram, in: rows, foreach: {bins: [2, 4]}, with: {column: x, bins: $item.bins, range: [0, 4]}}
  grouped: {uses: histogram, in: rows, with: {column: x, bins: 2, range: [0, 4], by: kind}}
publish:
  all.root: {'bins${item.bins}/x': x, by: grouped, stacked: x@*, trees/rows: rows}
  only${item.bins}.root: {x: x}",
    );
    project.write("rows.csv", "x,kind\n1,e\n3,a/b\n").run("");
    assert_eq!(paths(&project, "results/pipeline/all.root"), "bins2/x bins4/x by_a_b by_e stacked_2 stacked_4");
    assert_eq!(tree_names(&project.path("results/pipeline/all.root")).unwrap(), ["trees/rows"]);
    assert_eq!(paths(&project, "results/pipeline/only4.root"), "x");
    assert!(project.edit("by: grouped", "kinds: grouped").run("").is_empty());
    assert_has(&paths(&project, "results/pipeline/all.root"), "kinds_e");

    assert_has(&project.edit("bins${item.bins}/", "").refusal(""), "more than one object would be called `x`");
    project.edit("'x': x, ", "");
    assert_has(&project.edit("kinds: grouped", "kinds: grouped.figure").refusal(""), "this is a figure");
    assert_has(&project.edit("all.root", "all.csv").refusal(""), "only a .root file holds several objects");
}

#[test]
fn show_lists_the_histograms_and_init_starts_from_any_of_them() {
    let project = Project::new("stages: {}");
    project.write("in.root", std::fs::read(repository("stages/data/root/tests/files/histograms.root")).unwrap());
    let listing = project.cutflow("show in.root").expect(0).stdout;
    let map = listing.lines().find(|line| line.contains("task/output/inner/map")).unwrap();
    assert_has(map, "TH2S");
    assert_has(map, "2 × 1 bins");
    assert_has(&project.cutflow("show in.root --histogram sparse").expect(0).stdout, "mass: 300 bins from 0 to 300");
    for choice in ["", "sparse", "profile", "efficiency", "graph", "task/output/ab"] {
        let option = if choice.is_empty() { String::new() } else { format!("--histogram {choice}") };
        let name = format!("from_{}.yaml", choice.replace('/', "_"));
        project.cutflow(&format!("init --from in.root {option} -o {name}")).expect(0);
        project.run(&name);
    }
}

/// One event for each of `numbers`, and a run that had this sum of weights.
fn nano(numbers: Vec<i64>, weights: f64) -> Vec<u8> {
    let rows = numbers.len();
    let jets = Column::from_lists(&Vec::from_iter(0..=rows), vec![50.0; rows]);
    let events = Frame::new(rows).with("run", vec![1i64; rows]).with("luminosityBlock", vec![1i64; rows]);
    let events = events.with("event", numbers).with("Jet_pt", jets);
    let mut file = RootWriter::new().unwrap();
    for (name, frame) in [("Events", events), ("Runs", Frame::new(1).with("genEventSumw", vec![weights]))] {
        file.tree(name, frame.schema(), &mut [Ok(frame.clone())].into_iter()).unwrap();
    }
    let mut bytes = Vec::new();
    file.finish(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_skim_has_the_runs_of_all_its_files_and_follows_them() {
    let project = Project::new(
        "stages:
  events: {uses: read, with: {path: nano*.root, tree: Events}}
  skim: {uses: select, in: events, with: {cuts: [event < 3]}}
publish: {skim.root: skim}",
    );
    let skim = project.path("results/pipeline/skim.root");
    let open = |tree: &str| ColumnarFile::open(&skim, &View::of_tree(Some(tree.to_owned()))).unwrap().unwrap();
    for weights in [20.0, 30.0] {
        project.write("nano1.root", nano(vec![1, 2, 3], 10.0)).write("nano2.root", nano(vec![4], weights)).run("");
        assert_eq!(open("Runs").column("genEventSumw", 0..2).unwrap().values(), Some(&[10.0, weights][..]));
    }
    assert_eq!(open("Events").rows(), 2);
    assert!(open("Events").schema().has("nJet"));
    let said = project.edit("{cuts:", "{define: {Jet: 'Jet[Jet.pt > 60]'}, cuts:").cutflow("run").expect(0).stderr;
    assert_has(&said, "written in the place of `Jet_pt`");
    assert_eq!(Vec::from_iter(open("Events").schema().names())[3..], ["nJet", "Jet_pt"]);
    assert_eq!(open("Events").column("nJet", 0..2).unwrap().values(), Some(&[0i32, 0][..]));
    project.edit("skim.root: skim", "skim.root: {flat: skim}").run("");
    assert_eq!(tree_names(&skim).unwrap(), ["flat"]);
}
