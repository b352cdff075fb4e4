//! `vary`, and the fields that describe a sample.

use super::*;
use crate::project::assert_has;

const TABLE: &str = "x,y\n1,10\n2,20\n";

/// All instances of a `select` with these settings.
fn varied(with: &str) -> String {
    let project =
        with_csv(TABLE, &format!("  out: {{uses: select, in: data, with: {{{with}}}}}\npublish: {{out.csv: out@*}}"));
    project.run("");
    project.read("results/pipeline/out.csv")
}

#[test]
fn all_that_is_defined_from_a_replaced_column_follows() {
    assert_eq!(
        varied("define: {a: 2 * x, b: a + y}, cuts: [b < 25], vary: {x_up: {x: x + 1}, a_up: {a: a + 100 * (x == 2)}}"),
        "variation,x,y,a,b\nnominal,1,10,2,12\nnominal,2,20,4,24\nx_up,2,10,4,14\na_up,1,10,2,12\n"
    );
}

#[test]
fn replacements_see_nominal_values() {
    assert_eq!(varied("cuts: [x + y < 20], vary: {swap: {x: y, y: x}}"), "variation,x,y\nnominal,1,10\nswap,10,1\n");
    // The uncertainty comes after a definition that must follow, and is itself defined from the varied column.
    assert_eq!(
        varied("define: {a: 2 * x, shift: 3 * x}, cuts: [y < 20], vary: {up: {x: x + shift}}"),
        "variation,x,y,a,shift\nnominal,1,10,2,3\nup,4,10,8,12\n"
    );
    // A column that `define` has replaced is varied as it was defined, and not defined twice.
    assert_eq!(
        varied("define: {x: 10 * x, a: x + 1}, cuts: [y < 20], vary: {up: {x: x + 5, y: y - x}}"),
        "variation,x,y,a\nnominal,10,10,11\nup,15,0,16\nup,25,0,26\n"
    );
}

#[test]
fn a_list_of_weights_gives_a_variation_for_each_item() {
    let project = Project::new(
        "stages:
  data: {uses: read, with: {path: a.jsonl}}
  out:
    uses: select
    in: data
    with:
      vary: {pdf: {items: 2, w: 'w * pdf[$item.variation.index]'}, scale: {items: [2], w: 'pdf[$item.variation.index]'}}
      keep: [w]
publish: {out.csv: out@*}",
    );
    project.write("a.jsonl", "{\"w\": 2.0, \"pdf\": [0.5, 1.5, 7.0]}\n").run("");
    assert_eq!(
        project.read("results/pipeline/out.csv"),
        "variation,w\nnominal,2.0\npdf_0,1.0\npdf_1,3.0\nscale_2,7.0\n"
    );
    project.edit("scale: {items: [2], w: 'pdf[$item.variation.index]'}", "scale: {w: w * pdf}");
    assert_has(&project.refusal(""), "For a variation of each item, add `items: N`");
}

#[test]
fn later_stages_add_to_the_axis_and_branches_meet_at_the_nominal() {
    let project = with_csv(
        "key,x,y\n0,1,10\n",
        "  left: {uses: select, in: data, with: {vary: {a: {x: x + 1}, both: {x: x + 2}}}}
  later: {uses: select, in: left, with: {vary: {b: {x: -x}, both: {x: 100 * x}}, keep: [key, x]}}
  right: {uses: select, in: data, with: {vary: {c: {y: y + 1}, a: {y: y + 2}}, keep: [key, y]}}
  met: {uses: join, in: {left: later, right: right}, with: {on: key}}
publish: {met.csv: met@*}",
    );
    project.run("");
    assert_eq!(
        project.read("results/pipeline/met.csv"),
        "variation,key,x,y\nnominal,0,1,10\nc,0,1,11\nb,0,-1,10\na,0,2,12\nboth,0,300,10\n"
    );
}

#[test]
fn samples_have_their_own_variations_and_their_fields_become_columns() {
    let project = Project::new(
        "params: {shifts: {up: {x: x + 1}}}
stages:
  events:
    uses: read
    foreach:
      sample:
        tt: {file: a.csv, process: top, xsec: 365.3, vary: $params.shifts}
        wt: {file: a.csv, process: top, xsec: 2, vary: null}
        data: {file: a.csv, xsec: null, vary: null}
    with: {path: $item.sample.file}
  out: {uses: select, in: events, with: {vary: $item.sample.vary}}
  own: {uses: select, in: events, with: {define: {process: '\"mine\"'}}}
  spectrum: {uses: histogram, in: events, with: {column: x, bins: 1, range: [0, 2]}}
  summed: {uses: histogram, in: spectrum@sample=*, with: {column: x, by: process}}
publish: {out.csv: out@*, own.csv: own@*, summed.csv: summed}",
    );
    project.write("a.csv", "x\n1\n").run("");
    assert_eq!(
        project.read("results/pipeline/out.csv"),
        "sample,variation,x,process,xsec\ntt,nominal,1,top,365.3\ntt,up,2,top,365.3\nwt,nominal,1,top,2.0\ndata,nominal,1,,\n"
    );
    assert_eq!(
        project.read("results/pipeline/own.csv"),
        "sample,x,process,xsec\ntt,1,mine,365.3\nwt,1,mine,2.0\ndata,1,mine,\n"
    );
    assert_has(&project.read("results/pipeline/summed.csv"), "top,0.0,2.0,1.0,2");
}

#[test]
fn what_a_variation_does_not_touch_is_computed_once() {
    let project = Project::new(
        "stages:
  data: {uses: read, with: {path: a.arrow}}
  cut:
    uses: select
    in: data
    with:
      define: {w: 1 + y, r: 2 * x}
      cuts: [y > 0, r > 1]
      vary: {w_up: {w: 2 * w}, w_down: {w: w / 2}, x_up: {x: x + 1}}
  total: {uses: aggregate, in: cut, with: {values: {sum: sum(w * r)}}}
publish: {total.csv: total@*}",
    );
    project.write_table("a.arrow", &rows(0, 150_000));
    let trace = project.traced("run -j1");
    assert_eq!(trace.spans("decode"), "a.arrow: x, y ×3");
    let cuts =
        Vec::from_iter(trace.spans("define").split(", ").filter(|name| name.contains("#cut")).map(str::to_owned));
    assert_eq!(cuts, ["#cut0 #cut1 ×3", "#cut1 ×3"]);

    let sum = |shift: f64| {
        let rows = (0..150_000).map(|row| (2.0 * ((row % 10) as f64 / 4.0 + shift), (row % 7) as f64));
        rows.filter(|&(r, y)| y > 0.0 && r > 1.0).map(|(r, y)| (1.0 + y) * r).sum::<f64>()
    };
    let [nominal, up, down, shifted] = [sum(0.0), 2.0 * sum(0.0), sum(0.0) / 2.0, sum(1.0)];
    let expected = format!("variation,sum\nnominal,{nominal:?}\nw_up,{up:?}\nw_down,{down:?}\nx_up,{shifted:?}\n");
    assert_eq!(project.read("results/pipeline/total.csv"), expected);

    project.edit("x_up: {x: x + 1}", "x_up: {x: x + 1}, x_down: {x: x - 1}");
    assert_eq!(project.run(""), ["cut@variation=x_down", "total@variation=x_down"]);
    assert_as_cold(&project, "");
    project.assert_same_bits("");
}

#[test]
fn mistakes_are_located() {
    for (with, place, message) in [
        ("vary: {up: {xx: x + 1}}", "xx", "Did you mean `x`?"),
        ("vary: {up: {x: z + 1}}", "z + 1", "there is no column `z`"),
        ("vary: {up: {x: '\"a\"'}}", "'\"a\"'", "`x` is i64, and this is text"),
        ("vary: {nominal: {x: 1}}", "nominal", "`nominal` is implied"),
        ("vary: {a: {items: 2, x: x}}", "2", "these would all be alike"),
        ("vary: {a: {items: 99999, x: $item.variation.index}}", "99999", "past the limit of 10000"),
        ("vary: {a_0: {x: 1}, a: {items: 2, x: $item.variation.index}}", "a", "`a_0` is given twice"),
        ("vary: [x]", "vary", "expected a map of variations"),
        ("define: {y: y + x, s: 1}, vary: {up: {x: x + s}}", "up", "`y` must follow this variation"),
    ] {
        let project = with_csv(TABLE, &format!("  out: {{uses: select, in: data, with: {{{with}}}}}"));
        let refusal = project.refusal("");
        assert_has(&refusal, message);
        assert_has(&refusal, &format!(" {}\n", "^".repeat(place.len())));
    }
    let project =
        with_csv(TABLE, "  out: {uses: select, in: data, foreach: {variation: [a]}, with: {vary: {b: {x: 1}}}}");
    assert_has(&project.refusal(""), "which a `foreach` has made too");
}
