//! `init`, `show FILE` and shell completion, from an empty folder.

use std::fs;

use cutflow_table::{Column, Frame};

use super::*;
use crate::project::{Outcome, assert_has, repository, test_data};

fn empty() -> Project {
    let project = Project::new("");
    fs::remove_file(project.path("pipeline.yaml")).unwrap();
    project
}

#[test]
fn init_gives_a_peak_and_a_report_without_a_warning() {
    let project = empty();
    assert_has(&project.cutflow("init").expect(0).stderr, "cutflow run ");
    assert!(project.read("pipeline.yaml").starts_with("# yaml-language-server: $schema=cutflow.schema.json\n"));
    assert_eq!(project.read("cutflow.schema.json"), project.cutflow("schema").expect(0).stdout);
    let said = project.cutflow("check").expect(0).stderr;
    assert!(!said.contains("warning"), "{said}");
    assert!((project.table("peak").floats("mean").unwrap()[0] - 0.497611).abs() < 0.0015);
    assert_has(&project.read("results/pipeline/report.html"), "The fit finds");
}

#[test]
fn every_pipeline_is_a_template_that_needs_no_checkout() {
    for path in fs::read_dir(repository("pipelines")).unwrap().map(|entry| entry.unwrap().path()) {
        let Some(name) = path.file_name().unwrap().to_str().unwrap().strip_suffix(".yaml") else { continue };
        let project = empty();
        project.cutflow(&format!("init {name}")).expect(0);
        assert!(!project.read("pipeline.yaml").contains(&format!("{name}.yaml")));
        project.cutflow("dag").expect(0);
        let is_data = |file: &std::path::Path| {
            file.extension().is_some_and(|end| end == "csv" || end == "py") || file.ends_with("example.yaml")
        };
        if path.with_extension("").is_dir() {
            let mut files = [project.files(name), project.files(path.with_extension("").to_str().unwrap())];
            files.iter_mut().for_each(|files| files.retain(|file, _| is_data(file)));
            assert!(files[0] == files[1] && !files[0].is_empty(), "{name}");
        }
    }
}

#[test]
fn init_overwrites_nothing_and_writes_nothing_when_it_refuses() {
    for mine in ["pipeline.yaml", "script/classify.py"] {
        let project = empty();
        assert_has(&project.write(mine, "mine").cutflow("init script").expect(2).stderr, "overwrites nothing");
        assert_eq!(Vec::from_iter(project.files("").into_values()), [b"mine"]);
    }
    let project = empty();
    project.write("cutflow.schema.json", "mine").cutflow("init script").expect(0);
    assert_has(&project.cutflow("init script -o other.yaml").expect(0).stderr, "cutflow run other.yaml");
    assert_eq!(project.read("cutflow.schema.json"), "mine");
}

#[test]
fn a_pipeline_from_a_file_runs_as_written_whatever_its_columns_are_called() {
    let names =
        ["mass [GeV]", "pi", "true", "a: b", "it's \"x\"", "`", "# n", "1", "a\nb", "μ", "$x^$", "a@b", "$in.a.b"];
    let values = |scale: usize| (0..100).map(|row| (row * scale) as f64).collect::<Vec<f64>>();
    let frame = names.iter().zip(1..).fold(Frame::new(100), |frame, (name, scale)| frame.with(*name, values(scale)));
    let project = empty();
    project.write_table("my#data/[a].parquet", &frame);
    project.cutflow("init --from my#data/[a].parquet -o inner/p.yaml").expect(0);
    assert_eq!(project.run("inner/p.yaml").iter().filter(|name| name.starts_with("histograms@")).count(), 11);
    // The example cut is near the tenth percentile of 0, 2, … 198.
    assert_has(&project.read("inner/results/p/cutflow.csv"), "example,90,");
    project.write("inner/p.yaml", project.read("inner/p.yaml").replace("\n  # ", "\n  "));
    assert_eq!(project.run("inner/p.yaml"), ["peak", "report"]);
}

#[test]
fn a_pipeline_from_any_format_draws_its_kinematics_first() {
    let numbers = |count: usize| (0..count).map(|row| row as f64).collect::<Vec<f64>>();
    let flat = (0..1000).fold(Frame::new(10), |frame, index| frame.with(format!("x{index}"), numbers(10)));
    let lists = Column::from_lists(&Vec::from_iter((0..=20).step_by(2)), numbers(20));
    for (name, pt) in [("a.csv", numbers(10).into()), ("a.root", lists.clone()), ("a.arrow", lists)] {
        let project = empty();
        project.write_table(name, &flat.clone().with("Jet_pt", pt)).cutflow(&format!("init --from {name}")).expect(0);
        assert!(project.run("").contains(&"histograms@column=Jet_pt".to_owned()));
        assert_has(&project.read("pipeline.yaml"), "x999");
    }
    for (text, options) in [("name\nmu\n", ""), ("x,y\n", ""), ("1 2\n3 4\n", "--names x,y")] {
        let project = empty();
        project.write("a.txt", text).cutflow(&format!("init --from *.txt {options}")).expect(0);
        assert!(project.run("").contains(&"report".to_owned()));
    }
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs CUTFLOW_TEST_DATA")]
fn of_several_trees_all_are_shown_and_the_largest_is_the_start() {
    let project = empty();
    project.write("a.root", fs::read(test_data("root-files/uproot-nesteddirs.root")).unwrap());
    let shown = project.cutflow("show a.root").expect(0).stdout;
    for part in ["tree one/tree: 4 rows, 3 columns", "tree one/two/tree: 100 rows", "4  4.4  quatro", "evt-004"] {
        assert_has(&shown, part);
    }
    assert_has(&project.cutflow("init --from a.root").expect(0).stderr, "chooses another: one/two/tree, one/tree");
    project.run("");
    project.cutflow("init --from a.root --tree one/tree -o small.yaml").expect(0);
    project.run("small.yaml");
    assert_has(&project.read("results/small/cutflow.csv"), "all,4,");
}

#[test]
fn show_prints_the_start_of_a_file_and_writes_nothing() {
    let project = empty();
    for name in ["a.csv", "a.parquet", "a.root", "a.arrow"] {
        let shown = project.write_table(name, &rows(4, 10)).cutflow(&format!("show {name} --rows 2")).expect(0).stdout;
        assert_has(&shown, ": 10 rows, 3 columns\n event     x    y\n------------------\n   i64   f64  ");
        assert!(shown.ends_with("     1     1    4\n     1  1.25    5\n"), "{shown}");
    }
    assert_eq!(project.files("").len(), 4);
    project.write("long.csv", format!("x\n{}not,read\n", "1\n".repeat(200_000)));
    assert_has(&project.cutflow("show long.csv").expect(0).stdout, "at least ");
    assert_has(&project.write("c.csv", "x\n1\n2\nn.a.\n").cutflow("show c.csv").expect(0).stderr, "line 4 has `n.a.`");
    let wide = (0..50).fold(Frame::new(2), |frame, index| frame.with(format!("c{index}"), vec![index, -1i32]));
    assert_has(&project.write_table("b.parquet", &wide).cutflow("show b.parquet").stdout, "\n c49  i32  49, -1\n");
}

#[test]
fn bash_completes_stages_outputs_parameters_kinds_and_templates() {
    let project = chain();
    project.write("other.yaml", "stages: {cuckoo: {uses: read}}");
    for (line, expected) in [
        ("run cu", "cut"),
        ("run ot", "other.yaml"),
        ("run other.yaml cu", "cuckoo"),
        ("show cut.c", "cut.cutflow"),
        ("show data/a", "data/a.parquet"),
        ("diff -S l", "low="),
        ("stages fit_m", "fit_mass"),
        ("init ju", "justice1996"),
    ] {
        let script = format!(
            "source <(cutflow completions bash); COMP_WORDS=(cutflow {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             $(complete -p cutflow | grep -o '_[a-z_]*') cutflow ${{COMP_WORDS[COMP_CWORD]}}; echo ${{COMPREPLY[@]}}"
        );
        let folder = std::path::Path::new(env!("CARGO_BIN_EXE_cutflow")).parent().unwrap();
        let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
        let mut bash = std::process::Command::new("bash");
        let outcome = Outcome::of(bash.args(["-c", &script]).env("PATH", path).current_dir(project.path("")));
        assert_eq!(outcome.stdout.trim(), expected, "{line}: {}", outcome.stderr);
    }
}

#[test]
fn each_help_has_an_example_of_its_command() {
    let project = empty();
    let help = project.cutflow("--help").expect(0).stdout;
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<&str> = lines.map_while(|line| line.split_whitespace().next()).collect();
    assert!(commands.len() > 10);
    for command in commands.into_iter().filter(|command| *command != "help") {
        let help = project.cutflow(&format!("{command} --help")).expect(0).stdout;
        assert_has(help.split_once("\nExample").unwrap().1, &format!("cutflow {command}"));
    }
}
