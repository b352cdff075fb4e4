//! What a pipeline's file may seem to say, and does not.

use crate::engine::with_csv;
use crate::project::{Project, assert_has};

fn two_inputs(first: &str, second: &str) -> Project {
    with_csv(
        "x\n1\n",
        &format!(
            "  a: {{uses: select, in: data, foreach: {first}}}
  b: {{uses: select, in: data, foreach: {second}}}
  both: {{uses: select, in: {{table: a, b: b}}, with: {{define: {{x: $in.b.x}}}}}}"
        ),
    )
}

#[test]
fn an_item_that_one_input_lacks_is_refused_unless_the_common_ones_are_asked_for() {
    for (first, second, said) in [
        ("{s: [tt, w, data]}", "{s: [tt, W]}", "lacks @s=w, @s=data, which another input has. It has @s=W"),
        ("{s: [tt]}", "{s: [tt, w]}", "has @s=w, which another input lacks"),
        ("{s: [tt, w], y: [1]}", "{y: [1], s: [tt]}", "give the stage `common: [s]`"),
    ] {
        let project = two_inputs(first, second);
        assert_has(&project.refusal(""), said);
        project.edit("both: {", "both: {common: s, ");
        assert_eq!(project.table("both@*").rows(), 1);
    }
    let project = two_inputs("{s: [tt, w], y: [1, 2]}", "{s: [tt], y: [1]}");
    assert_has(&project.edit("both: {", "both: {common: s, ").refusal(""), "lacks @y=2");
    assert_has(&project.edit("common: s", "common: [s, y, z]").refusal(""), "there is no axis `z`");
    let narrowed = two_inputs("{s: [tt, w]}", "{s: [tt, w]}");
    assert_has(&narrowed.edit("both: {", "both: {foreach: {s: [tt]}, ").refusal(""), "lacks @s=w");
}

#[test]
fn a_null_removes_an_entry_from_every_included_file() {
    let project = with_csv("x\n1\n5\n50\n", "  s: {uses: select, in: data, with: {cuts: {low: x > 0, hard: x > 2}}}");
    let without = "stages: {s: {with: {cuts: {hard: null}}}}";
    project.write("base.yaml", project.read("pipeline.yaml")).write("loose.yaml", without);
    project.write("tight.yaml", "stages: {s: {with: {cuts: {hard: x > 20}}}}");
    for (includes, own, rows) in
        [("tight.yaml", without, 3), ("loose.yaml", without, 3), ("loose.yaml, tight.yaml", "", 1)]
    {
        project.write("pipeline.yaml", format!("include: [base.yaml, {includes}]\n{own}"));
        assert_eq!(project.table("s").rows(), rows, "{includes}");
    }
}

#[test]
fn a_number_keeps_its_trailing_zeros_in_text_and_its_value_elsewhere() {
    let project = Project::new(
        "params: {v: 1.10}
stages:
  a: {uses: read, with: {path: 'v${params.v}.csv'}}
  b: {uses: read, foreach: {v: [1.10]}, with: {path: 'v${item.v}.csv'}}
  c: {uses: select, in: a, with: {define: {v: 2 * $params.v, w: 0.50}}}
publish: {'c${params.v}.csv': c}",
    );
    project.write("v1.1.csv", "x\n11\n").write("v1.10.csv", "x\n110\n").write("v1.20.csv", "x\n120\n");
    assert_eq!(project.csv("b@*"), "v,x\n1.1,110\n");
    for arguments in ["", "-S v=1.1", "-S v=1.20"] {
        project.run(arguments);
    }
    for (version, row) in [("1.10", "110,2.2,0.5"), ("1.1", "11,2.2,0.5"), ("1.20", "120,2.4,0.5")] {
        assert_eq!(project.read(&format!("results/pipeline/c{version}.csv")), format!("x,v,w\n{row}\n"));
    }
}

#[test]
fn tex_that_double_quotes_would_mangle_is_refused() {
    let titled = |title: &str| {
        with_csv("x\n1\n", &format!("  h: {{uses: histogram, in: data, with: {{column: x, title: {title}}}}}"))
    };
    for tex in [r"\tau", r"\theta_1", r"p_T^{\nu}", r"\Lambda", r"\Psi", r"a \times b", r"\nu\tau", r"\text{a}"] {
        assert_has(&titled(&format!("\"of ${tex}$\"")).refusal(""), "Put TeX in 'single quotes'");
        titled(&format!("'of ${tex}$'")).run("");
    }
    titled(r#""$x$ above\nunder $y$""#).run("");
}

#[test]
fn a_dash_that_is_too_far_in_never_becomes_a_minus() {
    let select =
        |with: &str| with_csv("x,y\n3,1\n", &format!("  s:\n    uses: select\n    in: data\n    with:\n{with}"));
    for with in [
        "      cuts:\n        - x > 2\n\n         - y < 2  # central",
        "      cuts:\n      - x > 2\n        -y",
        "      cuts:\n        hard: x > 2\n          - y < 2",
    ] {
        assert_has(&select(with).refusal(""), "YAML joins this line to the one above");
    }
    for with in [
        "      define:\n        x: x\n          - y",
        "      cuts:\n        - 'x\n          - y > 1'\n      define: {x: 2}",
    ] {
        select(with).run("");
    }
}

#[test]
fn macros_keep_the_signs_of_their_rows() {
    for (rows, names) in [
        (["-1", "1"], ["TMinusOneN", "TOneN"]),
        (["-2.0", "1.5"], ["TMinusTwoN", "TOneFiveN"]),
        (["1.5", "15"], ["TOnePointFiveN", "TOneFiveN"]),
        (["π+", "π-"], ["TPiPlusN", "TPiMinusN"]),
        (["-2--1", "1-2"], ["TMinusTwoMinusOneN", "TOneTwoN"]),
    ] {
        let project = with_csv(&format!("key,n\n{},10\n{},20\n", rows[0], rows[1]), "publish: {t.macros.tex: data}");
        project.run("");
        let macros = project.read("results/pipeline/t.macros.tex");
        assert_has(&macros, &format!("\\{}}}{{\\ensuremath{{10}}", names[0]));
        assert_has(&macros, &format!("\\{}}}{{\\ensuremath{{20}}", names[1]));
    }
}
