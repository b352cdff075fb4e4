//! A table's event id is settled where its rows enter, and every stage hands it on.

use cutflow_table::Column;

use super::*;
use crate::project::assert_has;

const BEST: &str = "  best: {uses: select, in: data, with: {best: {highest: pt}}}";

fn pts(project: &Project, stage: &str) -> Vec<f64> {
    project.table(stage).floats("pt").unwrap().into_owned()
}

/// `a.csv` and `b.csv`, which both have the event 1.
fn two_files(stages: &str) -> Project {
    let project = Project::new(&format!("stages:\n  data: {{uses: read, with: {{path: in/*.csv}}}}\n{stages}\n"));
    project.write("in/a.csv", "event,pt\n1,10\n2,11\n").write("in/b.csv", "event,pt\n1,20\n3,21\n");
    project
}

#[test]
fn each_experiment_s_spelling_is_an_id_even_with_an_index() {
    for header in ["run,luminosityBlock,event", "runNumber,lumiBlock,eventNumber", "__experiment__,__run__,__event__"] {
        let project = with_csv(&format!("{header},pt\n1,1,5,1\n1,2,5,2\n1,1,5,3\n2,1,5,4\n"), BEST);
        assert_eq!(pts(project.edit("data.csv", "data.csv, index: true"), "best"), [3.0, 2.0, 4.0], "{header}");
    }
}

#[test]
fn an_id_s_column_that_is_left_out_or_dropped_still_tells_events_apart() {
    let table =
        Frame::new(3).with("run", vec![1i64, 2, 1]).with("event", vec![5i64; 3]).with("pt", vec![1.0, 2.0, 3.0]);
    for name in ["data.csv", "data.parquet"] {
        let project = with_csv("", &format!("  slim: {{uses: select, in: data, with: {{keep: [pt]}}}}\n{BEST}"));
        project.write_table(name, &table).edit("data.csv", name).edit("in: data, with: {best", "in: slim, with: {best");
        assert_eq!(project.csv("best"), "pt\n3.0\n2.0\n");
        project.edit(name, &format!("{name}, columns: [pt]"));
        assert_eq!([project.csv("data"), project.csv("best")], ["pt\n1.0\n2.0\n3.0\n", "pt\n3.0\n2.0\n"]);
    }
}

#[test]
fn an_id_that_read_names_holds_below_a_sort_and_a_command() {
    let stages = "  sorted: {uses: select, in: data, with: {sort: pt}}
  copy: {uses: command, in: {t: sorted}, with: {run: cp $in.t $out.o, outputs: {o: o.parquet}}}
  best: {uses: select, in: copy, with: {best: {highest: pt}}}";
    let project = with_csv("trigger,event,pt\n1,1,1\n1,2,2\n2,3,3\n", stages);
    assert_eq!(pts(project.edit("data.csv", "data.csv, event: trigger"), "best"), [2.0, 3.0]);
    assert_has(&project.edit("event: trigger", "event: none").refusal(""), "it needs an id");
}

#[test]
fn a_command_does_not_merge_the_events_of_two_files() {
    let project = two_files(
        "  copy: {uses: command, in: {t: data}, with: {run: cp $in.t $out.o, outputs: {o: o.parquet}}}
  cut: {uses: select, in: copy, with: {cuts: [pt > 0]}}
  best: {uses: select, in: cut, with: {best: {highest: pt}}}",
    );
    assert_has(&project.refusal(""), "the event with event = 1 is in two files");
    project.edit("*.csv", "*.csv, index: true").edit("highest: pt}", "highest: pt}, event: [file, event]");
    assert_eq!(pts(&project, "best"), [10.0, 11.0, 20.0, 21.0]);
}

#[test]
fn copies_of_an_event_in_two_datasets_are_one_if_the_pipeline_says_so() {
    let project = two_files(BEST);
    assert_has(&project.refusal(""), "event: {columns: [event], merge: true}");
    project.edit("highest: pt}", "highest: pt}, event: {columns: [event], merge: true}");
    assert_eq!(pts(&project, "best"), [20.0, 11.0, 21.0]);
    let project = two_files(BEST);
    assert_eq!(pts(project.edit("*.csv", "*.csv, event: {merge: true}"), "best"), [20.0, 11.0, 21.0]);
}

const LEPTONS: &str = "
stages:
  m: {uses: read, with: {path: [a.parquet, b.parquet], columns: [Muon_pt], explode: true}}
  e: {uses: read, with: {path: [a.parquet, b.parquet], columns: [Electron_pt], explode: true}}
  muons: {uses: select, in: m, with: {define: {pt: Muon_pt}, keep: [pt]}}
  electrons: {uses: select, in: e, with: {define: {pt: Electron_pt}, keep: [pt]}}
  best: {uses: select, in: [muons, electrons], with: {best: {highest: pt}}}
";

fn leptons() -> Project {
    let project = Project::new(LEPTONS);
    for (name, scale) in [("a.parquet", 1.0), ("b.parquet", 100.0)] {
        let lists = |offsets: &[usize], pts: &[f64]| {
            Column::from_lists(offsets, Vec::from_iter(pts.iter().map(|pt| scale * pt)))
        };
        let table = Frame::new(2)
            .with("Muon_pt", lists(&[0, 2, 3], &[1.0, 2.0, 5.0]))
            .with("Electron_pt", lists(&[0, 1, 2], &[3.0, 4.0]));
        project.write_table(name, &table);
    }
    project
}

#[test]
fn muons_and_electrons_from_one_file_are_one_event() {
    assert_eq!(pts(&leptons(), "best"), [3.0, 5.0, 300.0, 500.0]);
}

#[test]
fn a_file_with_two_numbers_is_refused() {
    let project = leptons();
    project.edit("[a.parquet, b.parquet], columns: [Electron", "[b.parquet], columns: [Electron");
    assert_has(&project.refusal(""), "the same list of files");
}

#[test]
fn one_event_under_two_items_of_an_axis_is_not_merged_unasked() {
    let stages =
        "  varied: {uses: select, in: data, foreach: {scale: [1, 1.5]}, with: {define: {pt: $item.scale * pt}}}
  best: {uses: select, in: varied@*, with: {best: {highest: pt}}}";
    let project = with_csv("event,pt\n1,10\n", stages);
    assert_has(&project.refusal(""), "is in two files or stacked tables");
    assert_eq!(pts(project.edit("highest: pt}", "highest: pt}, event: [scale, event]"), "best"), [10.0, 15.0]);
}

#[test]
fn a_sample_by_file_and_entry_does_not_depend_on_the_file_s_name_place_or_format() {
    let project = Project::new(
        "
params: {files: [b.parquet]}
stages:
  data: {uses: read, with: {path: $params.files, index: true}}
  some: {uses: select, in: data, with: {sample: 0.5}}
  ours: {uses: select, in: some, with: {cuts: [pt < 1000], keep: [pt]}}
  theirs: {uses: select, in: some, with: {cuts: [pt >= 1000], define: {pt: pt - 1000}, keep: [pt]}}
",
    );
    let table =
        |first: u32| Frame::new(200).with("pt", Vec::from_iter((first..first + 200).map(|pt| f64::from(pt) + 0.5)));
    project.write_table("a.parquet", &table(1000)).write_table("b.parquet", &table(0)).write_table("c.csv", &table(0));
    let alone = project.csv("ours");
    assert!(alone.lines().count().abs_diff(100) < 25);
    assert_eq!(project.csv("ours -S files=[a.parquet,b.parquet]"), alone);
    assert_eq!(project.csv("ours -S files=[c.csv]"), alone);
    assert_ne!(project.csv("theirs -S files=[a.parquet]"), alone);
}

#[test]
fn tracks_meet_their_vertices_whatever_the_order_of_either() {
    const EVENTS: i64 = 100_000;
    let project = Project::new(
        "
stages:
  tracks: {uses: read, with: {path: tracks.arrow}}
  vertices: {uses: read, with: {path: vertices.arrow}}
  both: {uses: join, in: {left: tracks, right: vertices}, with: {on: event}}
  check: {uses: aggregate, in: both, with: {values: {rows: count(), wrong: count(z != 2 * event)}}}
",
    );
    let mut rng = cutflow_numeric::Rng::new(3, 0);
    let mut tracks = Vec::from_iter((0..3 * EVENTS).map(|row| row / 3).filter(|event| event % 5 != 0));
    let mut vertices = Vec::from_iter((0..EVENTS).filter(|event| event % 7 != 0));
    let expected = format!("rows,wrong\n{},0\n", tracks.iter().filter(|&&event| event % 7 != 0).count());
    for shuffled in 0..3 {
        match shuffled {
            1 => rng.shuffle(&mut vertices),
            2 => rng.shuffle(&mut tracks),
            _ => {}
        }
        project.write_table("tracks.arrow", &Frame::new(tracks.len()).with("event", tracks.clone()));
        let z = Vec::from_iter(vertices.iter().map(|event| 2 * event));
        project.write_table("vertices.arrow", &Frame::new(z.len()).with("event", vertices.clone()).with("z", z));
        assert_eq!(project.csv("check"), expected);
    }
}

#[test]
fn events_are_counted_for_each_item_of_a_numeric_axis_and_beside_a_null_key() {
    let stages = "  cut: {uses: select, in: data, foreach: {low: [0.5, 1.5]}, with: {cuts: [pt > $item.low]}}
  counts: {uses: aggregate, in: cut@*, with: {by: [low, charge], values: {events: count_distinct(event)}}}";
    let project = with_csv("event,pt,charge\n1,1,\n1,2,\n2,1,\n", stages);
    assert_eq!(project.csv("counts"), "low,charge,events\n0.5,,2\n1.5,,1\n");
}
