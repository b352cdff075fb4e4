use super::*;
use crate::project::assert_has;

const ROWS: &str = "n,eff,eff_error,method\n1,0.5,0.1,old\n2,0.6,0.1,old\n1,0.7,0.1,new\n2,0.9,0.1,new\n";

fn plot(settings: &str) -> Project {
    with_csv(ROWS, &format!("  p:\n    uses: plot\n    in: data\n    with: {{{settings}}}\n"))
}

#[test]
fn error_bars_come_from_the_error_column() {
    let svg = shown(&plot("x: n, y: eff, cuts: [method == 'old']"), "p", "p.svg");
    let [bars, markers] = &blue_paths(&svg)[..] else { panic!("{svg}") };
    // The second point is one error above the first.
    assert_eq!((bars[1][1], bars[2][1]), (markers[1][1], markers[0][1]));
    assert_eq!(blue_paths(&shown(&plot("x: n, y: eff, y_error: 0"), "p", "p.svg")).len(), 1);
}

#[test]
fn a_column_and_its_histograms_table_draw_the_same_outline() {
    let project = with_peak(
        300,
        300,
        "  h: {uses: histogram, in: data, with: {column: mass, bins: 20, range: [0.4, 0.6], by: label}}
  stored: {uses: plot, in: h, with: {normalise: fraction}}
  direct: {uses: plot, in: data, with: {x: mass, bins: 20, x_range: [0.4, 0.6], by: label, normalise: fraction}}",
    );
    let [stored, direct] = ["stored", "direct"].map(|stage| blue_paths(&shown(&project, stage, "p.svg")));
    assert!(direct[0].len() > 20 && stored == direct);
    assert_has(&words(&shown(&project, "stored", "p.svg")), "|mass|");
}

#[test]
fn cuts_may_be_named_and_a_mistake_in_one_is_found() {
    let outline = |cuts: &str| blue_paths(&shown(&plot(&format!("x: n, y: eff, cuts: {cuts}")), "p", "p.svg"));
    assert!(outline("{good: eff > 0.55}") == outline("[eff > 0.55]") && outline("[eff > 0.55]") != outline("[]"));
    assert_has(&plot("x: n, layers: [{cuts: {good: ef > 0.55}}]").refusal(""), "`eff`");
}

#[test]
fn layers_marks_and_labels_reach_the_figure() {
    let project = plot(
        r"x: n, y: eff, y_label: '$\epsilon_b$ [%]', marks: [{y: 93.7, label: cut at 0.123456789012}],
      layers: [{by: method, scale: 100, tags: 10 * n, series: {new: ours, old: {label: theirs, draw: joined}}},
               {curve: 30 * x, label: guess}, {points: [[1.5, 40]], label: paper}]",
    );
    let words = words(&shown(&project, "p", "p.svg"));
    for expected in ["|εb [%]|", "|ours|theirs|guess|paper|", "|cut at 0.1235|", "|20|"] {
        assert_has(&words, expected);
    }
}

#[test]
fn texts_name_the_places_of_an_axis_and_a_map_has_a_colour_bar() {
    assert_has(&words(&shown(&plot("x: method, y: eff, by: n, draw: bars"), "p", "p.svg")), "|old|new|method|");
    let map = shown(&plot("x: n, y: method, z: eff"), "p", "p.svg");
    assert_has(&words(&map), "|0.90|eff|");
    assert_has(&map, "#fde725");
}

#[test]
fn an_input_may_serve_only_for_a_value_which_may_be_missing() {
    let rest = "  fit: {uses: fit_mass, in: data, with: {column: eff}}
  p:
    uses: plot
    in: {rows: data, fit: fit}
    with: {x: method, marks: [{y: $in.fit.mean, label: mean}, {y: $in.fit.entries, label: rows}]}";
    let words = words(&shown(&with_csv(ROWS, rest), "p", "p.svg"));
    assert!(words.contains("|rows|") && words.contains("|old|new|") && !words.contains("mean"), "{words}");
}

#[test]
fn bad_settings_are_refused_where_they_stand() {
    for (settings, message) in [
        ("y: eff", "say what to draw"),
        ("x: n, layers: [{y: ef}]", "eff"),
        ("x: n, layers: [{table: dat}]", "input"),
        ("layers: [{curve: 2 * n}]", "`n`"),
        ("layers: [{curve: 2 * x}]", "needs `x_range`"),
        ("x: n, y: eff, marks: [{label: a}]", "a mark has"),
        ("x: n, y: eff, size: [10, 10]", "200 to 4000"),
    ] {
        assert_has(&plot(settings).refusal(""), message);
    }
}
