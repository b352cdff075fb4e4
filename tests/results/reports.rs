use super::*;
use crate::project::assert_has;

const ROWS: &str = "method,purity,purity_error\nold,0.93612,0.0061\nnew,0.99,\n";

fn report(rows: &str, settings: &str) -> Project {
    with_csv(rows, &format!("  report:\n    uses: report\n    in: [data]\n    with: {{{settings}}}\n"))
}

fn page(project: &Project) -> String {
    shown(project, "report", "report.html")
}

#[test]
fn text_quotes_values_rounded_to_their_errors() {
    let project = report(
        ROWS,
        r"text: 'It is {{data[method=old].purity}}, **{{data[method=old].purity:.1%}}** for $\Lambda^0$.'",
    );
    assert_has(&page(&project), "It is 0.936\u{a0}±\u{a0}0.006, <strong>93.6%</strong> for Λ<sup>0</sup>.");
    assert_has(&project.edit("[method=old].purity}}", ".purity}}").refusal(""), "matches 2 rows");
    assert_has(&project.edit("data.purity}}", "data.purty}}").refusal(""), "purity");
}

#[test]
fn a_table_shows_the_chosen_columns() {
    let item = "{input: data, columns: [purity], percent: [purity], headings: {purity: P}, cuts: [purity < 0.95]}";
    let page = page(&report(ROWS, &format!("sections: [{{title: A, show: [{item}]}}]")));
    assert_has(
        &page,
        "P <span class=\"unit\">[%]</span></th></tr></thead>\n<tr><td class=\"number\">93.6 ± 0.6</td></tr>\n</table>",
    );
    assert!(!page.contains("Other results"));
}

#[test]
fn numbers_count_on_from_a_given_one() {
    let page = page(&report(ROWS, "sections: [{show: [data, {input: data, number: 9a}, data]}]"));
    assert!(["1", "9a", "10"].iter().all(|number| page.contains(&format!("<b>Table {number}.</b>"))));
}

#[test]
fn a_long_table_is_cut_with_a_note() {
    let page = page(&with_peak(10_000, 5000, "  report: {uses: report, in: [data]}"));
    assert_has(&page, "The first 40 of 15000 rows. The download has the first 10000");
    assert_eq!(page.matches("<tr><td").count(), 40);
}

#[test]
fn users_text_stays_text() {
    let project = with_csv(
        "<script>_%,x\n<script>=SUM(A1),1\n",
        r#"  h: {uses: histogram, in: data, with: {column: x, by: "`<script>_%`", title: <script>}}
  report:
    uses: report
    in: [data, h.figure]
    with:
      title: </title><script>
      text: "<script>alert(1)</script>\n\n[a](javascript:alert(1)) ![b](https://example.org/b.png) {{data.<script>_%}}"
      sections: [{title: <script>, show: [{input: data, caption: <img src=x>}]}]
params: {name: <script>}
"#,
    );
    let page = page(&project);
    assert_eq!(page.matches("<script").count(), 1);
    assert!(!page.contains("<img") && !page.contains("javascript:"));
    assert_has(&page, "<td>&lt;script&gt;=SUM(A1)</td>");
    assert_has(&words(&page), "|&lt;script&gt;=SUM(A1)|");
}

#[test]
fn it_shows_the_checks_the_parameters_and_the_graph() {
    let rest = "  report: {uses: report, in: [data]}
params: {least: 0.95}
publish: {report.html: report}
checks:
  high: {stage: data, assert: [purity > $params.least]}
  sane: {stage: data, assert: [purity <= 1]}";
    let project = with_csv(ROWS, rest);
    project.cutflow("check").expect(1);
    let page = project.read("results/pipeline/report.html");
    for expected in ["1 of 2 checks failed", ">failed</span> <b>high<", "least</dt><dd>0.95<"] {
        assert_has(&page, expected);
    }
    assert_has(&words(&page), "|data|read|report|report|");
}

#[test]
fn both_errors_go_with_a_value_in_text_and_tables() {
    let rows = "fit.x,fit.x_error,fit.x_syst_a,fit.x_syst_b_up,fit.x_syst_b_down\n0.5,0.04,0.03,0.04,0\n";
    let page = page(&report(rows, "text: 'So {{data.fit.x:%}}.', sections: [{show: [{input: data, percent: fit.x}]}]"));
    let page = page.replace('\u{a0}', " ");
    let sides = "<span class=\"scripts\"><sup>+5.0</sup><sub>−3.0</sub></span>";
    assert_has(&page, &format!("So (50.0 ± 4.0 (stat) {sides} (syst))%."));
    assert_has(
        &page,
        &format!("± stat ± syst</span></th></tr></thead>\n<tr><td class=\"number\">50.0 ± 4.0 {sides}</td></tr>"),
    );
}

#[test]
fn an_image_is_an_input_like_any_other_file() {
    let project = report(ROWS, "sections: [{show: [{image: sketch.svg}]}]");
    assert_has(&project.refusal(""), "sketch.svg");
    assert_has(&project.write("sketch.svg", "%PDF").refusal(""), "not an SVG, PNG or JPEG");
    assert_has(&page(project.write("sketch.svg", "<svg/>")), "<img src=\"data:image/svg+xml;base64,PHN2Zy8+\"");
    assert_eq!(project.write("sketch.svg", "<svg></svg>").run(""), ["report"]);
    project.edit("  report:", "  h: {uses: histogram, in: data, with: {column: purity}}\n  report:");
    project.cutflow("show pipeline.yaml h.figure -o sketch.svg").expect(2);
    assert_eq!(project.read("sketch.svg"), "<svg></svg>");
}

#[test]
fn a_parameter_that_names_another_is_recorded_by_its_value() {
    let project = with_csv(ROWS, "params: {a: 5, b: $params.a, c: [$params.b, x$params.a]}\npublish: {data.csv: data}");
    project.run("");
    let provenance: serde_json::Value =
        serde_json::from_str(&project.read("results/pipeline/provenance.json")).unwrap();
    assert_eq!(provenance["params"], serde_json::json!({"a": 5, "b": 5, "c": [5, "x5"]}));
}
