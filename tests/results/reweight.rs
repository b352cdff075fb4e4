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

/// Two unit Gaussians. `x` has this mean, and `y` follows it with this slope.
fn gaussians(rows: usize, mean: f64, slope: f64, seed: u64) -> Frame {
    let mut rng = Rng::new(seed, 0);
    let x: Vec<f64> = (0..rows).map(|_| mean + rng.normal()).collect();
    let y: Vec<f64> = x.iter().map(|x| slope * x + (1.0 - slope * slope).sqrt() * rng.normal()).collect();
    let weights: Vec<f64> = (0..rows).map(|_| rng.between(-0.1, 2.1)).collect();
    let events: Vec<i64> = (0..rows as i64).map(|row| row / 2).collect();
    Frame::new(rows).with("event", events).with("x", x).with("y", y).with("weight", weights)
}

fn by_trees(rows: usize, target_mean: f64, settings: &str) -> Project {
    let project = Project::new(&format!(
        "stages:
  simulation: {{uses: read, with: {{path: simulation.parquet}}}}
  data: {{uses: read, with: {{path: data.parquet}}}}
  generated: {{uses: read, with: {{path: generated.parquet}}}}
  out: {{uses: reweight, in: {{table: simulation, target: data}}, with: {{column: [x, y], as: w, {settings}}}}}
  again: {{uses: score, in: {{table: simulation, model: out.map}}, with: {{as: factor}}}}
  applied: {{uses: score, in: {{table: generated, model: out.map}}, with: {{as: w}}}}
publish: {{out.csv: out, map.json: out.map}}"
    ));
    project.write_table("simulation.parquet", &gaussians(rows, 0.0, 0.0, 1));
    project.write_table("data.parquet", &gaussians(rows, target_mean, 0.4, 2));
    project.write_table("generated.parquet", &gaussians(rows, 0.0, 0.0, 3));
    project
}

#[test]
fn trees_match_a_shift_and_a_correlation_here_and_in_another_table() {
    let project = by_trees(30_000, 0.3, "");
    for stage in ["out", "applied"] {
        let table = project.table(stage);
        let [x, y, weights] = ["x", "y", "w"].map(|column| floats(&table, column));
        let mean = |of: &dyn Fn(usize) -> f64| {
            (0..x.len()).map(|row| weights[row] * of(row)).sum::<f64>() / weights.iter().sum::<f64>()
        };
        let found = [mean(&|row| x[row]), mean(&|row| y[row]), mean(&|row| x[row] * y[row])];
        for (found, wanted) in found.into_iter().zip([0.3, 0.4 * 0.3, 0.4 * 1.09]) {
            assert!((found - wanted).abs() < 0.05, "{stage}: {found} for {wanted}");
        }
    }
    let [old, new] = ["weight", "w"].map(|column| floats(&project.table("out"), column));
    assert!((new.iter().sum::<f64>() / old.iter().sum::<f64>() - 1.0).abs() < 1e-6);
    let factors = floats(&project.table("again"), "factor");
    assert_eq!(Vec::from_iter(factors.iter().zip(old).map(|(factor, weight)| factor * weight)), new);
}

#[test]
fn no_event_is_weighted_by_trees_that_have_seen_it() {
    let project = by_trees(2000, 0.3, "");
    let before = floats(&project.table("again"), "factor");
    // Of all folds, only that of the first event is blind to its weight. Its factors move by the normalisation alone.
    let table = gaussians(2000, 0.0, 0.0, 1);
    let mut weights = floats(&table, "weight");
    weights.swap(0, 1);
    project.write_table("simulation.parquet", &table.with("weight", weights));
    let ratios =
        Vec::from_iter(floats(&project.table("again"), "factor").iter().zip(before).map(|(new, old)| new / old));
    let unmoved = ratios.iter().filter(|&ratio| (ratio / ratios[0] - 1.0).abs() < 3e-6).count();
    assert!((550..800).contains(&unmoved), "{unmoved}");
}

#[test]
fn trees_need_no_event_id() {
    let project = by_trees(1000, 0.3, "");
    project.write_table("simulation.parquet", &gaussians(1000, 0.0, 0.0, 1).select(["x", "y"]).unwrap());
    assert_eq!(floats(&project.table("out"), "w"), floats(&project.table("again"), "factor"));
}

#[test]
fn trees_give_the_same_bits_everywhere() {
    by_trees(3000, 0.3, "").assert_same_bits("");
}

#[test]
fn trees_say_what_they_cannot_match() {
    let said = by_trees(3000, 4.0, "").cutflow("run").expect(0).stderr;
    assert_has(&said, "of `target` lies where `table` has next to no rows");
    assert_has(&said, "the new weights vary so much");
    assert_has(&by_trees(2, 0.0, "").cutflow("run").expect(2).stderr, "the 2 rows of `table` and the 2 of `target`");
    let said = by_trees(100, f64::NAN, "").cutflow("run").expect(2).stderr;
    assert_has(&said, "in `target`: `x` is NaN, infinite or null in 100 of 100 rows");
}

#[test]
fn the_settings_of_one_method_are_refused_with_the_other() {
    assert_has(&by_trees(9, 0.0, "method: trees, bins: 5").refusal(""), "`bins` is only for `method: bins`");
    assert_has(&by_trees(9, 0.0, "bins: 5, folds: 2").refusal(""), "`folds` is only for `method: trees`");
}
