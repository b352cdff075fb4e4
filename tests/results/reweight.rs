use super::*;
use crate::project::assert_has;

const SIMULATED: &str = "x,weight\n0.5,1\n0.5,3\n1.5,1\n1.5,1\n";

fn reweight(table: &str, target: &str, settings: &str) -> Project {
    let project = with_csv(
        table,
        &format!(
            "  target: {{uses: read, with: {{path: target.csv}}}}
  out: {{uses: reweight, in: {{table: data, target: target}}, with: {{column: x, edges: [0, 1, 2], {settings}}}}}"
        ),
    );
    project.write("target.csv", target);
    project
}

#[test]
fn the_weights_that_both_tables_have_are_respected() {
    // The table has 4 and 2 in its bins. With a target of 1 to 2, those become 2 and 4.
    for target in ["x\n0.5\n1.5\n1.5\n", "x,weight\n0.5,5\n1.5,10\n"] {
        assert_eq!(floats(&reweight(SIMULATED, target, "").table("out"), "weight"), [0.5, 1.5, 2.0, 2.0]);
        assert_eq!(floats(&reweight(SIMULATED, target, "as: w").table("out"), "w"), [0.5, 1.5, 2.0, 2.0]);
    }
    let ignored = reweight(SIMULATED, "x,weight\n0.5,5\n1.5,10\n", "weight: 1, target_weight: 1");
    assert_eq!(floats(&ignored.table("out"), "weight"), [1.0; 4]);
}

#[test]
fn rows_in_no_bin_are_reported() {
    let project = reweight("x\n0.5\nnan\n7\n", "x\n0.5\n-1\n", "");
    let said = project.cutflow("run").expect(0).stderr;
    assert_has(&said, "for 2 of 3 values: 1 above 2, 1 NaN or missing. Those rows get the weight 0");
    assert_has(&said, "in `target`, `x` is in no bin for 1 of 2 values: 1 below 0");
    assert_eq!(floats(&project.table("out"), "weight"), [1.0, 0.0, 0.0]);
}

#[test]
fn a_target_that_is_a_histogram_gives_the_bins_of_several_axes() {
    let project = with_csv(
        "x,y,w\n0.5,0.5,1\n0.5,1.5,2\n1.5,0.5,3\n1.5,0.5,3\n",
        "  h: {uses: histogram, in: data, with: {column: [x, y], edges: [0, 1, 2], weight: w}}
  out: {uses: reweight, in: {table: data, target: h}, with: {column: [x, y]}}",
    );
    let ninths = Vec::from_iter(floats(&project.table("out"), "weight").iter().map(|weight| (9.0 * weight).round()));
    assert_eq!(ninths, [4.0, 8.0, 12.0, 12.0]);
}
