//! A command's file is published as it is, and is also a table if it holds one.

use cutflow_table::Frame;

use crate::project::{Project, repository};

fn copying(file: &str, published: &str) -> Project {
    let stage = format!("{{uses: command, with: {{run: cp source $out.o, files: [source], outputs: {{o: {file}}}}}}}");
    Project::new(&format!("stages: {{tool: {stage}}}\npublish: {{{file}: tool, {published}}}"))
}

#[track_caller]
fn assert_published_as_it_is(project: &Project, file: &str) {
    for _ in ["cold", "cached"] {
        project.run("");
        let published = std::fs::read(project.path("results/pipeline").join(file)).unwrap();
        assert!(published == std::fs::read(project.path("source")).unwrap(), "{file} differs");
        std::fs::remove_dir_all(project.path("results")).unwrap();
    }
}

#[test]
fn a_table_keeps_its_bytes_under_its_own_extension_and_is_converted_under_another() {
    let project = copying("o.tsv", "o.csv: tool");
    assert_published_as_it_is(project.write("source", "# made by fit\nx\ty\n1.50\t2\n"), "o.tsv");
    project.run("");
    assert_eq!(project.read("results/pipeline/o.csv"), "x,y\n1.5,2\n");

    let project = copying("o.parquet", "");
    project.write_table("table.parquet", &Frame::new(1).with("x", vec![1.5]));
    std::fs::rename(project.path("table.parquet"), project.path("source")).unwrap();
    assert_published_as_it_is(&project, "o.parquet");
}

#[test]
fn a_root_file_of_several_trees_is_a_plain_file() {
    let project = copying("o.root", "");
    project.write("source", std::fs::read(repository("stages/data/root/tests/files/tree.root")).unwrap());
    assert_published_as_it_is(&project, "o.root");
}
