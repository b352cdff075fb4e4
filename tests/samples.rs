//! A sample's files as one table: lists of them, defaults, totals, repeated events and friends.

use cutflow_table::{Column, Frame, PART_ROWS};

use crate::project::{Project, assert_has};

fn reading(settings: &str) -> Project {
    Project::new(&format!("stages:\n  data: {{uses: read, with: {{{settings}}}}}\n"))
}

fn events(run: i64, numbers: impl IntoIterator<Item = i64>) -> Frame {
    let numbers = Vec::from_iter(numbers);
    Frame::new(numbers.len()).with("run", vec![run; numbers.len()]).with("event", numbers)
}

#[test]
fn a_list_names_files_from_its_own_folder_and_a_new_line_reads_one_file() {
    let project = reading("list: lists/tt.txt");
    for (name, x) in [("a", 1), ("b1", 2), ("b2", 3), ("c", 4)] {
        project.write(&format!("data/{name}.csv"), format!("x\n{x}\n"));
    }
    let list = "\u{feff}# 2017\r\n../data/b*.csv  # two\r\n\r\n file:../data/a.csv\r\n../data/b1.csv\r\n";
    assert_eq!(project.write("lists/tt.txt", list).csv("data"), "x\n2\n3\n1\n");
    project.write("lists/tt.txt", format!("{list}../data/c.csv"));
    assert_eq!(project.traced("run data").tasks(), "data");
    project.write("lists/tt.txt", format!("{list}../data/d.csv"));
    assert_has(&project.refusal("data"), "tt.txt, line 6: there is no file");
    assert_has(&project.write("lists/tt.txt", "# none\n").refusal("data"), "lists no file");
}

#[test]
fn a_listed_file_is_not_written_over_though_its_stage_does_not_run() {
    let project = Project::new(
        "stages:\n  listed: {uses: read, with: {list: files.txt}}\n  other: {uses: read, with: {path: b.csv}}\n",
    );
    project.write("files.txt", "a.csv\n").write("a.csv", "x\n1\n").write("b.csv", "x\n2\n");
    project.cutflow("show pipeline.yaml other -o a.csv").expect(2);
    assert_eq!(project.read("a.csv"), "x\n1\n");
}

#[test]
fn defaults_take_the_type_of_the_files_that_have_the_column() {
    let jets = Column::from_lists(&[0, 2], vec![30.0f32, 20.0]);
    let old = Frame::new(1).with("Jet_pt", jets).with("HLT_A", vec![true]);
    let new = Frame::new(1)
        .with("Jet_pt", Column::from_lists(&[0, 1], vec![50.0f32]))
        .with("Jet_flavour", Column::from_lists(&[0, 1], vec![5u8]))
        .with("Gen_id", Column::from_lists(&[0, 1], vec![6i32]))
        .with("HLT_B", vec![true])
        .with("weight", vec![0.5f32]);
    let defaults = "{HLT_*: false, weight: 1, Jet_flavour: 0, Gen_id: [], absent: .nan}";
    let columns = "[Jet_*, Gen_id, HLT_A, HLT_B, HLT_C, weight, absent]";
    let project = reading(&format!("path: [old.parquet, new.root], defaults: {defaults}"));
    project.write_table("old.parquet", &old).write_table("new.root", &new);
    let keep = "\n  kept: {uses: select, in: data, with: {keep: [Jet_flavour, Gen_id, HLT_A, HLT_B, weight, absent]}}";
    project.write("pipeline.yaml", project.read("pipeline.yaml") + keep);
    let header = "Jet_flavour,Gen_id,HLT_A,HLT_B,weight,absent";
    assert_eq!(
        project.csv("kept"),
        format!("{header}\n\"[0, 0]\",[],true,false,1.0,NaN\n[5],[6],false,true,0.5,NaN\n")
    );

    project
        .edit("defaults:", &format!("columns: {columns}, explode: Jet_*, defaults:"))
        .edit("Gen_id, HLT_A, HLT_B, w", "HLT_C, w");
    assert_eq!(
        project.csv("kept"),
        "Jet_flavour,HLT_C,weight,absent\n0,false,1.0,NaN\n0,false,1.0,NaN\n5,false,0.5,NaN\n"
    );
    assert_has(&project.edit("Gen_id: []", "Gen_id: 0").refusal("kept"), "`Gen_id` is list of i32, which cannot hold");
}

#[test]
fn text_files_take_defaults_too() {
    let project = reading("path: [a.csv, b.csv], defaults: {w: 1, tag*: none}");
    project.write("a.csv", "x\n1\n").write("b.csv", "x,w,tag\n2,0.5,b\n");
    assert_eq!(project.csv("data"), "x,w,tag\n1,1.0,none\n2,0.5,b\n");
}

#[test]
fn a_total_is_exact_and_follows_the_bytes_that_it_sums() {
    let project = reading("path: '*.parquet', columns: x, totals: {sum: w, other: Runs/w}, defaults: {other: 1}");
    let file = |weights: Vec<f64>| Frame::new(2).with("x", vec![1, 2]).with("w", weights);
    project.write_table("a.parquet", &file(vec![1e20, 1.0])).write_table("b.parquet", &file(vec![-1e20, 2.0]));
    assert_has(&project.csv("data"), "x,sum,other\n1,3.0,1.0\n");
    assert_has(&project.write_table("b.parquet", &file(vec![-1e20, 4.0])).csv("data"), "\n1,5.0,1.0\n");
    project.edit(", defaults: {other: 1}", "");
    assert_has(&project.cutflow("run data").expect(0).stderr, "no file has `Runs/w`, so `other` is null");
    project.write_table("c.parquet", &Frame::new(1).with("x", vec![3]));
    assert_has(&project.refusal("data"), "a.parquet and c.parquet: only the first has `w`");
}

#[test]
fn unique_keeps_an_event_in_the_first_file_that_has_it_with_all_its_rows() {
    let many = PART_ROWS as i64 + 100;
    let project = reading("path: '?.parquet', unique: true, index: true");
    project.write_table("a.parquet", &events(1, (0..many).map(|event| 2 * event).chain([4])));
    project.write_table("b.parquet", &events(1, (0..many).rev().flat_map(|event| [3 * event; 2])));
    project.write_table("c.parquet", &events(2, 0..5)).write_table("d.parquet", &events(2, 0..5));
    let said = project.cutflow("run data").expect(0).stderr;

    let later = (0..many).rev().map(|event| 3 * event).filter(|event| event % 2 == 1 || *event >= 2 * many);
    let later = Vec::from_iter(later.flat_map(|event| [event; 2]));
    assert_has(&said, &format!("`unique` dropped {} of", 2 * many - later.len() as i64 + 5));
    let expected = Vec::from_iter((0..many).map(|event| 2 * event).chain([4]).chain(later).chain(0..5));
    let table = project.table("data");
    assert!(table.numbers::<i64>("event").unwrap() == expected);
    // Entries are still counted in the file.
    let entries = table.numbers::<i64>("entry").unwrap();
    assert_eq!(entries[entries.len() - 6], 2 * many - 3);

    project.write_table("e.parquet", &events(3, 0..5));
    project.write_table("d.parquet", &events(4, 0..5)).write_table("b.parquet", &events(5, 0..5));
    let decoded = project.traced("run data").spans("decode");
    assert!(decoded.contains("e.parquet") && !decoded.contains("a.parquet"), "{decoded}");
}

#[test]
fn a_changed_value_among_many_files_is_seen_through_a_definition() {
    let stages = "  sum: {uses: select, in: data, with: {define: {s: a + b}, keep: [s, c]}}
  total: {uses: aggregate, in: sum, with: {values: {total: sum(s * c)}}}";
    let project = reading("path: '*.arrow'");
    project.write("pipeline.yaml", project.read("pipeline.yaml") + stages);
    let file =
        |a: i64, b: i64| Frame::new(1).with("a", vec![a]).with("b", vec![b]).with("c", vec![2]).with("d", vec![0]);
    for number in 0..6 {
        project.write_table(&format!("{number}.arrow"), &file(number, 1));
    }
    let hashed = project.traced("run total -j1").spans("hash");
    assert!(hashed.matches(".arrow: ").count() == 18 && !hashed.contains(": d"), "{hashed}");
    assert_eq!(project.write_table("4.arrow", &file(4, 9)).csv("total -j1"), "total\n58\n");
}

#[test]
fn unique_needs_an_id() {
    let project = reading("path: a.parquet, unique: true");
    project.write_table("a.parquet", &Frame::new(1).with("x", vec![1]));
    assert_has(&project.refusal("data"), "`unique` needs the columns that identify an event");
}

#[test]
fn a_friend_s_columns_stand_beside_the_table_s_and_follow_its_file() {
    let project = reading("path: 'main/*', friends: {path: 'scores/*', as: nn}, exclude: [run, nn.run, nn.event]");
    let cut = "\n  cut: {uses: select, in: data, with: {cuts: [score > 1]}}\npublish: {cut.csv: cut}\n";
    project.write("pipeline.yaml", project.read("pipeline.yaml") + cut);
    let scores = |run, scores: Vec<f64>| events(run, 0..2).with("x", vec![7, 8]).with("score", scores);
    for run in [1, 2] {
        project.write_table(&format!("main/{run}.root"), &events(run, 0..2).with("x", vec![run, run]));
        project.write_table(&format!("scores/{run}.parquet"), &scores(run, vec![0.0, 2.0]));
    }
    project.run("");
    assert_eq!(project.csv("cut"), "event,x,nn.x,score\n1,1,8,2.0\n1,2,8,2.0\n");
    project.assert_same_bits("");
    project.write_table("scores/2.parquet", &scores(2, vec![3.0, 0.0]));
    assert_eq!(project.traced("run").tasks(), "cut, data");
    assert_eq!(project.csv("cut"), "event,x,nn.x,score\n1,1,8,2.0\n0,2,7,3.0\n");
    project.cutflow("show pipeline.yaml cut -o scores/2.parquet").expect(2);

    project.write_table("scores/2.parquet", &scores(2, vec![3.0, 0.0]).with("event", vec![1i64, 0]));
    assert_has(&project.refusal(""), "in entry 0, `event` is 0 and `nn.event` is 1");
    project.write_table("scores/2.parquet", &events(2, 0..3));
    assert_has(&project.refusal(""), "friend `nn` has 3 entries where the tree has 2");
    project.write_table("scores/3.parquet", &events(2, 0..3));
    assert_has(&project.refusal(""), "the friend has 3 file(s) and the table 2");
}
