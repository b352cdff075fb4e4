//! People's own files: ROOT, lists, text as it gets saved, and the templates for them.

use std::path::Path;

use cutflow_table::read::{ColumnarFile, View};
use cutflow_table::{Column, Frame, PART_ROWS, Type};

use crate::project::{Project, assert_has, read_table, repository, test_data};

/// A project whose stage `data` reads with these settings, and whose other stages follow.
fn reading(settings: &str, stages: &str) -> Project {
    let project = Project::new(&format!("stages:\n  data: {{uses: read, with: {{{settings}}}}}\n  {stages}\n"));
    for name in ["tree.root", "ntuple.root"] {
        project.write(name, std::fs::read(repository("stages/data/root/tests/files").join(name)).unwrap());
    }
    project
}

const TREE: &str = "path: tree.root, tree: folder/events";

#[test]
fn a_tree_and_an_rntuple_stack_and_their_lists_serve_in_cuts() {
    let select = "picked: {uses: select, in: data, with: {define: {odd: 'vector[int(vector) % 2 == 1]'}, \
                  cuts: [x < 1.6, 'vector[1] > 0'], keep: [id, odd, string]}}";
    for source in [TREE, "path: ntuple.root"] {
        let csv = reading(source, select).csv("picked");
        let (first, rest) = ("9223372036854775810,[3.0],cc", "9223372036854775811,\"[3.0, 5.0]\",\"\"");
        assert_eq!(csv, format!("id,odd,string\n{first}\n{rest}\n9223372036854775814,[7.0],{}\n", "g".repeat(300)));
    }
    let project = reading("path: [ntuple.root, again.root], columns: [x, id], index: true", "");
    project.write_table("again.root", &Frame::new(1).with("id", vec![7u64]).with("x", vec![0.1f64]));
    assert!(project.csv("data").ends_with("9.75,9223372036854775847,0,39\n0.1,7,1,0\n"));
}

#[test]
fn the_error_for_an_unnamed_tree_lists_them() {
    assert_has(&reading("path: tree.root", "").refusal(""), "`folder/events`, `folder/tuple`");
}

#[test]
fn an_unreadable_branch_is_an_error_only_when_it_is_needed() {
    let project = reading(TREE, "picked: {uses: select, in: data, with: {cuts: [x > 9], keep: [x]}}");
    assert_eq!(project.csv("picked"), "x\n9.25\n9.5\n9.75\n");
    project.edit("keep: [x]", "keep: [x, unsplit]");
    let said = project.cutflow("show pipeline.yaml picked -o shown.csv").expect(2).stderr;
    assert_has(&said, "column `unsplit` holds unsplit `Point` objects");
    assert_has(&project.edit("x > 9", "map > 9").refusal(""), "column `map` is unsplit `map<int,int>` objects");
}

#[test]
fn a_file_that_is_cut_short_is_named() {
    let project = reading(TREE, "");
    project.write("tree.root", &std::fs::read(project.path("tree.root")).unwrap()[..30_000]);
    assert_has(&project.refusal(""), "tree.root: it is cut short: it has 30000 bytes");
}

#[test]
fn explode_repeats_the_other_columns_and_identifies_the_event() {
    let best = "best: {uses: select, in: data, with: {best: {highest: counted}, cuts: [entry < 4]}}";
    let settings = "path: [tree.root, again.root], tree: folder/events, columns: [x, counted, rvec, coarse]";
    let project = reading(&format!("{settings}, explode: [counted, r*]"), best);
    std::fs::copy(project.path("tree.root"), project.path("again.root")).unwrap();
    let rows = ["0.25,1.0,1,\"[1.0, -0.5]\",1", "0.5,3.0,3,\"[2.0, -0.5]\",2", "0.75,5.0,5,\"[3.0, -0.5]\",3"];
    let of_file = |file| rows.map(|row| format!("{row},{file}\n")).concat();
    assert_eq!(project.csv("best"), format!("x,counted,rvec,coarse,entry,file\n{}{}", of_file(0), of_file(1)));
    project.edit("[counted, r*]", "true");
    assert_has(
        &project.refusal(""),
        "`counted` and `coarse` cannot be exploded together: in entry 0 they have 0 and 2",
    );
    assert_has(&project.edit("explode: true", "explode: x").refusal(""), "no column that `x` names is a list");
}

#[test]
fn explode_spans_parts_and_finds_a_late_difference() {
    let entries = PART_ROWS + 1000;
    let length = |entry: usize| if entry == 5000 { 2 * PART_ROWS + 1 } else { entry % 5 };
    let lists = |length: &dyn Fn(usize) -> usize| {
        let ends = (0..entries).scan(0, |end, entry| Some((*end += length(entry), *end).1));
        let offsets: Vec<usize> = std::iter::once(0).chain(ends).collect();
        Column::from_lists(&offsets, (0..offsets[entries] as i64).collect::<Vec<_>>())
    };
    let frame = Frame::new(entries).with("id", (0..entries as i64).collect::<Vec<_>>()).with("a", lists(&length));
    let owners: Vec<i64> = (0..entries).flat_map(|entry| vec![entry as i64; length(entry)]).collect();
    for name in ["lists.parquet", "lists.root"] {
        let project = reading(&format!("path: {name}, explode: [a, b]"), "");
        let table = project.write_table(name, &frame.clone().with("b", lists(&length))).table("data");
        assert!(table.numbers::<i64>("b").unwrap().iter().copied().eq(0..owners.len() as i64));
        assert!(["id", "entry"].iter().all(|column| table.numbers::<i64>(column).unwrap() == owners));

        project
            .write_table(name, &frame.clone().with("b", lists(&|entry| length(entry) + usize::from(entry == 66_000))));
        let said = project.cutflow("show pipeline.yaml data -o shown.csv").expect(2).stderr;
        assert_has(&said, "`a` and `b` cannot be exploded together: in entry 66000 they have 0 and 1 items");
    }
}

#[test]
fn a_list_where_one_value_is_wanted_is_found_before_any_work() {
    let project = reading(TREE, "picked: {uses: select, in: data, with: {cuts: [vector > 1, 'sum(x) > 0']}}");
    let said = project.refusal("");
    assert_has(&said, "`vector > 1` is a list, not a condition");
    assert_has(&said, "`sum(x)` needs a list");
}

#[test]
fn a_published_tree_has_nan_for_a_missing_float_and_refuses_a_missing_whole_number() {
    let project = reading("path: in.csv", "\npublish: {out.root: data}");
    project.write("in.csv", "x,n,name\n1.5,1,a\n,2,\n").assert_same_bits("");
    project.run("");
    let back = read_table(&project.path("results/pipeline/out.root"));
    assert_eq!(cutflow_table::write::to_csv(&back).unwrap(), "x,n,name\n1.5,1,a\nNaN,2,\"\"\n");
    assert_has(&project.write("in.csv", "x,n\n1.5,1\n2.5,\n").refusal(""), "column `n` has missing values");
}

#[test]
fn kept_copies_of_decoded_columns_never_change_a_result() {
    let project = reading("path: big.root", "picked: {uses: select, in: data, with: {cuts: [x % 1000 == 1]}}");
    let write = |first: i64| {
        project.write_table("big.root", &Frame::new(100_000).with("x", (first..).take(100_000).collect::<Vec<_>>()))
    };
    let first = |project: &Project| project.table("picked").numbers::<i64>("x").unwrap()[0];
    assert_eq!(first(write(0)), 1);
    let copies: Vec<_> = project.files(".cutflow").into_iter().filter(|(_, bytes)| bytes.len() > 200_000).collect();
    assert_eq!(copies.len(), 2);
    assert_eq!(first(project.edit("== 1", "== 2")), 2);
    for (path, mut bytes) in copies {
        bytes[24] ^= 0x40;
        std::fs::write(project.path(".cutflow").join(path), bytes).unwrap();
    }
    assert_eq!(first(project.edit("== 2", "== 3")), 3);
    assert_eq!(first(write(500)), 1003);
}

#[test]
fn a_path_that_names_no_file_gets_advice() {
    for (path, advice) in [("tre.root", "Did you mean `tree.root`?"), ("gsiftp://127.0.0.1/a.root", "Copy the file")] {
        assert_has(&reading(&format!("path: '{path}'"), "").refusal(""), advice);
    }
}

#[test]
fn a_column_in_which_files_differ_names_them_when_it_is_read() {
    let project = reading("path: '*.csv'", "");
    project.write("a.csv", "pt,n\n1,2\n").write("b.csv", "n,pt\n3,0.5\n");
    assert_eq!(project.csv("data"), "pt,n\n1.0,2\n0.5,3\n");
    let shown = |text: &str| project.write("c.csv", text).cutflow("show pipeline.yaml data -o shown.json").expect(2);
    assert_has(&shown("PT,n\n1,2\n").stderr, "column `pt` holds no values in c.csv");
    assert_has(&shown("pt,n\n1,two\n").stderr, "column `n` holds i64 in a.csv but text in c.csv");
}

/// Every number in a column, however deep its lists.
fn all_numbers(column: &Column) -> Vec<f64> {
    column.lists().map_or_else(|| column.floats().unwrap().into_owned(), |lists| all_numbers(&lists.values))
}

/// uproot's path, as in `evt/P3/P3.Px` or `evt/Array[10]`, stands for one of our columns or for the members of one.
fn columns_at<'a>(file: &'a ColumnarFile, path: &str) -> Vec<&'a str> {
    let name = path.rsplit('/').next().unwrap().split('[').next().unwrap();
    let qualified = format!("{}.{name}", path.split('/').next().unwrap());
    let exact = [qualified.as_str(), name].into_iter().find_map(|name| file.schema().get(name));
    let members = || file.schema().names().filter(|column| column.starts_with(&format!("{name}."))).collect();
    exact.map_or_else(members, |field| vec![field.name.as_str()])
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs CUTFLOW_TEST_DATA")]
fn real_root_files_give_what_uproot_reads() {
    /// uproot unpacks Float16 and quantised reals in single precision, and ROOT in double.
    const TOLERANCE: f64 = 3e-7;
    let expected: serde_json::Value =
        serde_json::from_slice(&std::fs::read(test_data("root-files/expected.json")).unwrap()).unwrap();
    let (mut matched, mut refused) = (0, Vec::new());
    for (name, listed) in expected.as_object().unwrap() {
        let trees = listed["objects"].as_object().unwrap().iter().filter(|(_, tree)| tree["columns"].is_object());
        for (tree, listed) in trees {
            let view = View { tree: Some(tree.clone()), ..View::default() };
            let file = ColumnarFile::open(&test_data("root-files").join(name), &view);
            let file = file.unwrap_or_else(|error| panic!("{name}: {error:#}")).unwrap();
            assert_eq!(listed["entries"], file.rows(), "{name}");
            let numeric = listed["columns"].as_object().unwrap().iter().filter(|(_, column)| column["count"].is_u64());
            for (path, summary) in numeric.filter(|(path, _)| !path.starts_with("_collection")) {
                let place = format!("{name} {tree} {path}");
                let (mut values, columns) = (Vec::new(), columns_at(&file, path));
                assert!(!columns.is_empty(), "{place} is missing");
                if let Type::Unsupported(kind) = &file.schema().get(columns[0]).unwrap().ty {
                    refused.push(kind.clone());
                    continue;
                }
                for column in columns {
                    let column = file.column(column, 0..file.rows());
                    values.extend(all_numbers(&column.unwrap_or_else(|error| panic!("{place}: {error:#}"))));
                }
                assert_eq!(summary["count"], values.len(), "{place}");
                values.retain(|value| value.is_finite());
                let is_packed = name.contains("float16") || path.starts_with("quant");
                let size = values.iter().map(|value| value.abs()).sum::<f64>();
                let extreme = |pick: fn(f64, f64) -> f64| values.iter().copied().reduce(pick).unwrap_or(0.0);
                for (key, ours) in
                    [("sum", values.iter().sum()), ("min", extreme(f64::min)), ("max", extreme(f64::max))]
                {
                    let allowed = size
                        * if is_packed {
                            TOLERANCE
                        } else if key == "sum" {
                            1e-12
                        } else {
                            0.0
                        };
                    let theirs = summary[key].as_f64().unwrap_or(0.0);
                    assert!((ours - theirs).abs() <= allowed, "{place}: {key} is {ours}, not {theirs}");
                }
                matched += 1;
            }
        }
    }
    println!("{matched} columns match, and {} are refused: {refused:?}", refused.len());
    assert!(matched > 3500);
    assert!(refused.iter().all(|kind| ["map<", "`Event`"].iter().any(|class| kind.contains(class))));
}

fn template(name: &str, data: &Path) -> Project {
    let project = Project::new(&std::fs::read_to_string(repository("pipelines").join(name)).unwrap());
    project.write("data/input.root", std::fs::read(data).unwrap());
    project
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs CUTFLOW_TEST_DATA")]
fn the_ghost_template_ranks_three_methods() {
    let project = template("l1_ghosts.yaml", &test_data("cms-l1-tracks/TTbar_PU200_D49_20.root"));
    project.run("");
    assert_eq!(project.table("labelled").rows(), 3486);
    let methods = project.table("scan.summary@method=*");
    // scikit-learn gives 0.911 for chi2/ndof, and 0.950 ± 0.022 for boosted trees.
    let [chi2, likelihood, network] = methods.floats("auc").unwrap()[..] else { panic!("there are three methods") };
    assert!((chi2 - 0.911).abs() < 0.001 && likelihood > 0.88 && network > 0.928, "{chi2} {likelihood} {network}");
    assert_has(&project.read("results/pipeline/report.html"), "Three ways to reject ghosts");
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs CUTFLOW_TEST_DATA")]
fn the_ntuple_template_fits_the_k0s_peak() {
    let source = test_data("alice-v0s/v0s.parquet");
    let project = template("ntuple.yaml", &source);
    project.write_table("data/input.root", &read_table(&source));
    let features =
        "[fV0radius,fDistOverTotMom,fV0CosPA,fChi2V0,fDcaNeg2PrimaryVertex,fDcaPos2PrimaryVertex,fDcaV0daughters]";
    project.run(&format!("-S mass=mass_k0s -S signal=true_pdg==310 -S features={features} -S cuts=[fV0radius>0.5]"));
    let peak =
        cutflow_table::read::read_text_frame(&project.path("results/pipeline/peak.csv"), &Default::default()).unwrap();
    // With no cut, iminuit gives 497.87 ± 0.16 MeV and 896 ± 35.
    assert!((peak.floats("mean").unwrap()[0] - 0.49787).abs() < 0.0004);
    assert!((700.0..930.0).contains(&peak.floats("signal").unwrap()[0]));
    assert!(read_table(&project.path("results/pipeline/selected.root")).has("score"));
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs CUTFLOW_TEST_DATA")]
fn the_dimuon_template_finds_the_z() {
    let data = test_data("root-files/Run2012BC_DoubleMuParked_Muons_1000evts_rntuple_v1-0-0-0.root");
    let project = template("dimuon.yaml", &data);
    project.run("");
    let masses = project.table("pairs").floats("mass").unwrap().into_owned();
    // From awkward and numpy.
    assert_eq!((masses.len(), masses.iter().filter(|mass| (80.0..100.0).contains(*mass)).count()), (415, 79));
}
