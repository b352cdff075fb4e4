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
