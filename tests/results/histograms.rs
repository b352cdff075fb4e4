use cutflow_table::{Column, Frame};

use super::*;
use crate::project::assert_has;

const ROWS: &str = "x,w,kind\n0.0,1,b\n0.3,2,a\n0.35,-0.5,a\n0.6,1,b\n0.61,1,a\n,1,a\n";

fn histogram(settings: &str) -> Project {
    with_csv(ROWS, &format!("  h: {{uses: histogram, in: data, with: {{{settings}}}}}\n"))
}

#[test]
fn a_bin_holds_its_lower_edge_and_the_last_its_upper_too() {
    let project = histogram("column: x, bins: 6, range: [0, 0.6]");
    assert_has(
        &project.cutflow("run").expect(0).stderr,
        "`x` is in no bin for 2 of 6 values: 1 above 0.6, 1 NaN or missing",
    );
    assert_eq!(floats(&project.table("h"), "count"), [1.0, 0.0, 0.0, 2.0, 0.0, 1.0]);
    assert_eq!(floats(&project.table("h"), "low"), [0.0, 0.1, 0.2, 0.3, 0.4, 0.5]);
}

#[test]
fn weights_keep_their_sign_and_add_in_quadrature() {
    let table = histogram("column: 10 * x, edges: [0, 2, 8], weight: w, by: kind, normalise: density").table("h");
    assert_eq!(table.column("kind").unwrap().texts().unwrap(), ["b", "b", "a", "a"]);
    assert_eq!(floats(&table, "count"), [1.0, 1.0, 0.0, 2.5]);
    assert_eq!(floats(&table, "count_error")[3], 5.25f64.sqrt());
    assert_eq!(floats(&table, "density")[..2], [1.0 / 4.0, 1.0 / 12.0]);
}

#[test]
fn without_a_range_every_value_is_counted() {
    assert_eq!(floats(&histogram("column: x").table("h"), "count").iter().sum::<f64>(), 5.0);
    let whole = histogram("column: w, cuts: [w > 0]").table("h");
    assert_eq!((floats(&whole, "centre"), floats(&whole, "count")), (vec![1.0, 2.0], vec![4.0, 1.0]));
}

#[test]
fn each_element_of_a_list_counts_with_its_rows_weight() {
    let project = histogram("column: x, edges: [0, 1, 2], weight: w");
    let lists = Column::from_lists(&[0, 2, 2, 3], vec![0.5f32, 1.5, 1.5]);
    project.write_table("data.parquet", &Frame::new(3).with("x", lists).with("w", vec![1.0, 10.0, 100.0]));
    assert_eq!(floats(&project.edit("data.csv", "data.parquet").table("h"), "count"), [1.0, 101.0]);
    assert_eq!(floats(&project.edit("column: x", "column: 'x[x > 1] - 1'").table("h"), "count"), [101.0, 0.0]);
}

#[test]
fn items_have_their_own_weights_cuts_and_groups() {
    let project =
        histogram("column: pt, edges: [0, 50, 100], weight: w * sf, cuts: [w < 50, abs(eta) < 2], by: eta > 0");
    let lists = |items: [f32; 5]| Column::from_lists(&[0, 2, 2, 4, 5], items.to_vec());
    let rows = Frame::new(4)
        .with("pt", lists([30.0, 60.0, 70.0, 20.0, 40.0]))
        .with("eta", lists([1.0, -1.0, 3.0, 0.5, 0.5]))
        .with("sf", lists([0.5, 2.0, f32::NAN, 4.0, 1.0]))
        .with("other", Column::from_lists(&[0, 1, 2, 4, 5], vec![1.0; 5]))
        .with("w", vec![1.0, 2.0, 10.0, 100.0]);
    project.write_table("data.parquet", &rows).edit("data.csv", "data.parquet");
    assert_eq!(floats(&project.table("h"), "count"), [0.0, 2.0, 40.5, 0.0]);
    assert_has(&project.edit("w * sf", "other").refusal(""), "`pt` has 2 item(s) and `other` has 1");
    assert_has(&project.edit("column: pt", "column: w").edit(", by: eta > 0", "").refusal(""), "a row is counted once");
}

#[test]
fn both_zeros_are_one_group_in_any_file() {
    let project =
        with_csv("x\n-0.2\n", "  h: {uses: histogram, in: data, with: {column: x, edges: [-1, 1], by: round(x)}}");
    project.edit("data.csv", "data*.csv").write("data2.csv", "x\n0.2\n");
    let table = project.table("h");
    assert_eq!(floats(&table, "count"), [2.0]);
    assert!(floats(&table, "round(x)")[0].is_sign_positive());
}

#[test]
fn weighted_sums_are_exact_however_the_rows_are_divided() {
    // Weights are multiples of 2^-50, so their sums are known exactly as integers.
    let mut rng = Rng::new(2, 0);
    let scale = (1u64 << 50) as f64;
    let units: Vec<i64> = (0..100_000).map(|_| rng.below(1 << 52) as i64 - (1 << 50)).collect();
    let rows = Frame::new(units.len())
        .with("x", Vec::from_iter((0..units.len()).map(|row| (row % 7) as f64)))
        .with("run", Vec::from_iter((0..units.len() as i64).map(|row| 99 - row % 100)))
        .with("w", Vec::from_iter(units.iter().map(|&units| units as f64 / scale)));
    let mut exact = vec![0i128; 700];
    for (row, &units) in units.iter().enumerate() {
        exact[7 * (99 - row % 100) + row % 7] += i128::from(units);
    }
    let expected: Vec<f64> = exact.into_iter().map(|sum| sum as f64 / scale).collect();

    let project = histogram("column: x, bins: 7, range: [0, 7], weight: w, by: run");
    project.edit("data.csv", "data*.parquet").write_table("data1.parquet", &rows);
    let whole = project.csv("h");
    assert_eq!(floats(&project.table("h"), "count"), expected);
    // The first file has fewer rows than cells, and lacks some groups.
    project.write_table("data1.parquet", &rows.slice(0..77)).write_table("data2.parquet", &rows.slice(77..100_000));
    assert_eq!(project.csv("h"), whole);
}

#[test]
fn values_that_no_chosen_bin_can_hold_are_reported() {
    let rest = "  h: {uses: histogram, in: data, with: {column: x, log_x: true}}
  p: {uses: plot, in: data, with: {x: x, log_x: true}}";
    let said = with_csv("x\n-1\n0\n1\n10\ninf\n", rest).cutflow("run").expect(0).stderr;
    assert_has(&said, "h, p: `x` is in no bin for 3 of 5 values: 2 below 1, 1 above 10");
}

#[test]
fn parts_add_up_whichever_groups_they_hold() {
    let project = with_peak(
        70_000,
        80_000,
        "  h: {uses: histogram, in: data, with: {column: mass, bins: 1, range: [0, 1], by: label}}\n",
    );
    assert_eq!(floats(&project.table("h"), "count"), [80_000.0, 70_000.0]);
}

#[test]
fn a_long_table_without_a_range_is_counted_once() {
    let project =
        with_peak(200_000, 100_001, "  h: {uses: histogram, in: data, with: {column: t, bins: 1, by: label}}\n");
    assert_eq!(floats(&project.table("h"), "count"), [100_001.0, 200_000.0]);
}

#[test]
fn no_rows_give_empty_bins_and_a_reason() {
    let project = histogram("column: x, bins: 2, cuts: [x > 5]");
    assert_has(&project.cutflow("run").expect(0).stderr, "the histogram is empty: there are no rows");
    assert_eq!(floats(&project.table("h"), "count"), [0.0, 0.0]);
}

#[test]
fn bad_settings_are_refused() {
    for (settings, message) in [
        ("column: kind", "where a number is wanted"),
        ("column: x, bins: 0", "there are 1 to 1000000 bins"),
        ("column: x, range: [1, 0]", "a range goes from low to high"),
        ("column: x, edges: [0, 2, 1]", "each above the last"),
        ("column: x, range: [0, 1], log_x: true", "lies above zero"),
        ("column: x, weight: 1 / x", "not finite in 2 row(s)"),
        ("column: x, by: kind, series: {a: {colour: bleu}}", "blue"),
    ] {
        assert_has(&histogram(settings).refusal(""), message);
    }
}
