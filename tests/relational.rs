//! Joining and summarising tables.

use cutflow_numeric::Rng;
use cutflow_table::Frame;

use crate::project::{Project, assert_has};

const LEFT: &str = "id,x\n3,a\n1,b\n,c\n2,d\n3,e\n";
const RIGHT: &str = "id,x,y\n3,p,10\n4,q,20\n,r,30\n3,s,40\n1,t,50\n";
const ROWS: &str = "kind,x,n,ok\nb,1,5,true\na,2,5,false\nb,nan,6,true\nb,4,,true\n,8,7,false\nb,7,5,false\nc,,9,\n";

fn join(left: &str, right: &str, settings: &str) -> Project {
    let project = Project::new(&format!(
        "stages:
           left: {{uses: read, with: {{path: left*.csv}}}}
           right: {{uses: read, with: {{path: right.csv}}}}
           out: {{uses: join, in: {{left: left, right: right}}, with: {{{settings}}}}}"
    ));
    project.write("left.csv", left).write("right.csv", right);
    project
}

fn aggregate(rows: &str, settings: &str) -> Project {
    let project = Project::new(&format!(
        "stages:
           rows: {{uses: read, with: {{path: rows*.csv}}}}
           out: {{uses: aggregate, in: rows, with: {{{settings}}}}}\npublish: {{out.csv: out}}"
    ));
    project.write("rows.csv", rows);
    project
}

#[test]
fn each_kind_of_join_has_its_rows_in_order() {
    for (settings, expected) in [
        ("on: id", "id,x,x_right,y 3,a,p,10 3,a,s,40 1,b,t,50 3,e,p,10 3,e,s,40"),
        ("on: id, how: left, columns: y", "id,x,y 3,a,10 3,a,40 1,b,50 ,c, 2,d, 3,e,10 3,e,40"),
        ("on: id, how: outer, columns: y", "id,x,y 3,a,10 3,a,40 1,b,50 ,c, 2,d, 3,e,10 3,e,40 4,,20 ,,30"),
        ("on: id, how: semi", "id,x 3,a 1,b 3,e"),
        ("on: id, how: anti", "id,x ,c 2,d"),
    ] {
        assert_eq!(join(LEFT, RIGHT, settings).csv("out").trim().replace('\n', " "), expected, "{settings}");
    }
    let cross = join("a\n1\n2\n", "a\n3\n4\n", "how: cross, suffix: '2'");
    assert_eq!(cross.csv("out"), "a,a2\n1,3\n1,4\n2,3\n2,4\n");
}

#[test]
fn keys_match_exactly_whatever_their_types() {
    let left = "name,id\na,9007199254740993\na,9007199254740992\nb,9007199254740992\na,-1\na,2\n";
    let project =
        join(left, "name,key,y\na,9007199254740992.0,1\na,2.5,2\na,nan,3\n", "on: [name, id], right_on: [name, key]");
    assert_eq!(project.csv("out"), "name,id,y\na,9007199254740992,1\n");

    let right = Frame::new(2).with("name", vec!["a", "a"]).with("key", vec![u64::MAX, 9007199254740993]);
    project.edit("right.csv", "right.parquet").write_table("right.parquet", &right);
    assert_eq!(project.csv("out"), "name,id\na,9007199254740993\n");
}

#[test]
fn an_outer_join_widens_its_key_to_hold_both_sides() {
    let project = join("", "k,y\n1,5\n-1,6\n1000,7\n", "on: k, how: outer");
    project.edit("left*.csv", "left.parquet").write_table("left.parquet", &Frame::new(2).with("k", vec![1u8, 2]));
    assert_eq!(project.csv("out"), "k,y\n1,5\n2,\n-1,6\n1000,7\n");
    assert_eq!(project.write("right.csv", "k,y\n1.5,5\n2,6\n").csv("out"), "k,y\n1.0,\n2.0,6\n1.5,5\n");
    assert_has(&project.write("right.csv", "k,y\ntrue,5\n").refusal(""), "no column can hold both");
}

#[test]
fn an_event_in_two_files_is_not_merged_unless_asked() {
    let joined = join("event,x\n0,1\n", "event,y\n0,5\n", "on: event");
    joined.write("left2.csv", "event,x\n0,2\n");
    assert_has(&joined.refusal(""), "event = 0 is in two files");
    assert_eq!(joined.edit("on: event", "on: event, event: none").csv("out"), "event,x,y\n0,1,5\n0,2,5\n");

    let summed = aggregate("event,x\n0,1\n", "by: event, values: {x: sum(x)}");
    summed.write("rows2.csv", "event,x\n0,2\n");
    assert_has(&summed.refusal(""), "event = 0 is in two files");
    assert_eq!(summed.edit("by: event", "by: event, event: none").csv("out"), "event,x\n0,3\n");
}

#[test]
fn no_kind_of_join_and_no_name_of_a_key_merges_the_events_of_two_files() {
    for how in ["inner", "left", "outer", "semi", "anti"] {
        for keys in ["on: event", "on: event, right_on: number", "on: number, right_on: event"] {
            let settings = format!("{keys}, how: {how}");
            let rows = "event,number\n1,1\n";
            let project = join(rows, rows, &settings);
            project.write("left2.csv", "event,number\n2,2\n").run("");
            assert_has(&project.write("left2.csv", rows).refusal(""), "= 1 is in two files");

            let project = join(rows, rows, &settings);
            project.edit("right.csv", "right*.csv").write("right2.csv", "event,number\n1,1\n5,5\n");
            assert_has(&project.refusal(""), "= 1 is in two files");
            project.edit("how:", "event: none, how:").run("");
        }
    }
}

#[test]
fn counting_or_grouping_by_the_events_number_keeps_two_files_apart() {
    let in_two_runs = |settings: &str| {
        let project = aggregate("sample,run,event\na,1,7\na,1,7\n", settings);
        project.write("rows2.csv", "sample,run,event\nb,2,7\n");
        project
    };
    for settings in ["values: {n: count_distinct(event)}", "by: event, values: {n: count()}"] {
        assert_has(&in_two_runs(settings).refusal(""), "event = 7 is in two files");
    }
    for (settings, expected) in [
        ("values: {n: 'count_distinct(run, event)'}", "n\n2\n"),
        ("by: sample, values: {n: count_distinct(event)}", "sample,n\na,1\nb,1\n"),
        ("event: none, values: {n: count_distinct(event)}", "n\n1\n"),
    ] {
        assert_eq!(in_two_runs(settings).csv("out"), expected);
    }
}

#[test]
fn a_join_by_events_spans_parts() {
    let events = |step: usize| (0..100_000i64).step_by(step).flat_map(|event| [event; 3]).collect::<Vec<_>>();
    let table = |events: Vec<i64>| {
        let particles: Vec<i64> = (0..events.len() as i64).map(|row| row % 3).collect();
        let codes: Vec<i64> = events.iter().zip(&particles).map(|(event, particle)| 10 * event + particle).collect();
        Frame::new(events.len()).with("event", events).with("particle", particles).with("code", codes)
    };
    let project = join("", "", "on: [event, particle]");
    project.edit(".csv", ".parquet").write_table("left.parquet", &table(events(2)));
    project.write_table("right.parquet", &table(events(3).into_iter().rev().collect()));
    let (found, expected) = (project.table("out"), table(events(6)));
    for name in ["code", "code_right"] {
        assert!(found.numbers::<i64>(name).unwrap() == expected.numbers::<i64>("code").unwrap(), "{name}");
    }
}

#[test]
fn a_lookup_spans_parts_and_its_limit_counts_them_all() {
    let ids: Vec<i64> = (0..200_000).map(|row| row % 5 * 1_000_000_007).collect();
    let project = join("", "id,y\n2000000014,1\n0,2\n2000000014,3\n", "on: id");
    project.edit("left*.csv", "left.parquet").write_table("left.parquet", &Frame::new(ids.len()).with("id", ids));
    assert!(project.table("out").numbers::<i64>("y").unwrap() == [2, 1, 3].repeat(40_000));
    assert_has(&project.edit("on: id", "on: id, max_rows: 119999").refusal(""), "the limit is 119999");
}

#[test]
fn faulty_joins_are_refused() {
    for (settings, message) in [
        ("", "name the keys with `on`"),
        ("on: idd", "Did you mean `id`"),
        ("on: id, right_on: x", "cannot match"),
        ("on: id, how: cross", "has no keys"),
        ("on: id, suffix: ''", "two columns `x`"),
        ("on: id, max_rows: 4", "5 rows, and the limit is 4"),
    ] {
        assert_has(&join(LEFT, RIGHT, settings).refusal(""), message);
    }
    let many = format!("id\n{}", "1\n".repeat(20_000));
    assert_has(&join(&many, &many, "on: id").refusal(""), "400000000 rows, and the limit is 200000000");
}

#[test]
fn statistics_skip_what_is_missing() {
    for (value, expected) in [
        ("count()", "1 4 1 1"),
        ("count(x)", "1 3 0 1"),
        ("count(x > 1)", "1 2 0 1"),
        ("count_distinct(n)", "1 2 1 1"),
        ("count_distinct(n, ok)", "1 3 0 1"),
        ("sum(n)", "5 16 9 7"),
        ("sum(ok) / count()", "0.0 0.75 0.0 0.0"),
        ("mean(x)", "2.0 4.0  8.0"),
        ("std(x)", " 3.0  "),
        ("max(n) - min(n)", "0 1 0 0"),
        ("max(min(x, 5))", "2.0 5.0  5.0"),
        ("max(count(), 2)", "2 4 2 2"),
        ("median(x)", "2.0 4.0  8.0"),
        ("quantile(x, 0.75)", "2.0 5.5  8.0"),
        ("first(x) + last(x)", "4.0 8.0  16.0"),
        ("count(kind == 'sum(b)' or kind == 'b')", "0 4 0 0"),
    ] {
        let found = aggregate(ROWS, &format!("by: kind, values: {{v: \"{value}\"}}")).table("out");
        let column = |name| found.column(name).unwrap().scalars().iter().map(ToString::to_string).collect::<Vec<_>>();
        assert_eq!(
            (column("kind").join(" ").as_str(), column("v").join(" ").as_str()),
            ("a b c ", expected),
            "{value}"
        );
    }
}

#[test]
fn groups_come_sorted_or_as_they_appear() {
    let project = aggregate(ROWS, "define: {big: x > 3}, by: [big, n % 2], values: {rows: count(), twice: 2 * rows}");
    assert_eq!(project.csv("out"), "big,n % 2,rows,twice\nfalse,1,2,4\ntrue,1,2,4\ntrue,,1,2\n,0,1,2\n,1,1,2\n");
    assert_eq!(
        aggregate(ROWS, "by: n, sorted: false, values: {k: first(kind)}").csv("out"),
        "n,k\n5,b\n6,b\n,b\n7,\n9,c\n"
    );
    let events = "event,x\n9007199254740993,1\n9007199254740992,2\n9007199254740993,4\n";
    let project = aggregate(events, "by: event, values: {x: median(x)}");
    assert_eq!(project.csv("out"), "event,x\n9007199254740993,2.5\n9007199254740992,2.0\n");
    assert_eq!(
        project.edit("by:", "sorted: true, by:").csv("out"),
        "event,x\n9007199254740992,2.0\n9007199254740993,2.5\n"
    );
}

#[test]
fn no_rows_give_one_summary_or_no_groups() {
    let project = aggregate(ROWS, "values: {rows: count(), total: sum(x), mean: mean(x), top: max(n), mid: median(x)}");
    project
        .edit("in: rows", "in: none")
        .edit("\npublish", "\n           none: {uses: select, in: rows, with: {cuts: n < 0}}\npublish");
    assert_eq!(project.csv("out"), "rows,total,mean,top,mid\n0,0.0,,,\n");
    assert_eq!(project.edit("values:", "by: kind, values:").csv("out"), "kind,rows,total,mean,top,mid\n");
}

#[test]
fn sums_are_exact_however_the_rows_are_cut() {
    // Multiples of 2^-36 near 30,000, whose sums are known exactly in integers.
    let (mut rng, scale) = (Rng::new(1, 0), (1u64 << 36) as f64);
    let offsets: Vec<i128> = (0..150_000).map(|_| rng.below(1 << 36) as i128).collect();
    let rows = Frame::new(offsets.len()).with("x", offsets.iter().map(|&k| 3e4 + k as f64 / scale).collect::<Vec<_>>());
    let (n, sum, squares) = (150_000, offsets.iter().sum::<i128>(), offsets.iter().map(|k| k * k).sum::<i128>());

    let project = aggregate("", "values: {sum: sum(x), mean: mean(x), std: std(x), low: min(x), last: last(x)}");
    project.edit("rows*.csv", "rows*.parquet").write_table("rows1.parquet", &rows);
    let (found, whole) = (project.table("out"), project.csv("out"));
    assert_eq!(found.floats("sum").unwrap()[0], (sum + n * (30_000 << 36)) as f64 / scale);
    let std = ((n * squares - sum * sum) as f64 / (n * (n - 1)) as f64).sqrt() / scale;
    assert!((found.floats("std").unwrap()[0] / std - 1.0).abs() < 1e-14, "{whole} {std}");

    project.write_table("rows1.parquet", &rows.slice(0..777)).write_table("rows2.parquet", &rows.slice(777..150_000));
    assert_eq!(project.csv("out"), whole);
    project.assert_same_bits("");
}

#[test]
fn large_integers_keep_their_spread() {
    let times = "t\n1700000000000000001\n1700000000000000003\n";
    let project = aggregate(times, "values: {std: std(t), mean: mean(t - 1700000000000000000)}");
    assert_eq!(project.write("rows2.csv", "t\n1700000000000000005\n").csv("out"), "std,mean\n2.0,3.0\n");
}

#[test]
fn groups_that_are_scattered_over_many_parts_are_each_summarised_once() {
    // Each id comes twice among ids that all differ. The last file then repeats a few, so that it is summarised early.
    let count = 100_000i64;
    let id = |number: i64| (number * 7919 % count) << 40;
    let table = |ids: Vec<i64>, first: i64| {
        let values = Vec::from_iter(ids.iter().zip(0..).map(|(id, row)| ((id >> 40) + first + row / count) as f64));
        Frame::new(ids.len()).with("id", ids).with("x", values)
    };
    let project = aggregate("", "by: id, values: {n: count(), sum: sum(x), first: first(x), last: last(x)}");
    project
        .edit("rows*.csv", "rows*.parquet")
        .write_table("rows1.parquet", &table((0..2 * count).map(id).collect(), 0));
    project.write_table("rows2.parquet", &table([0, 1 << 40].repeat(5000), 2));
    let check = |name: &str, expected: &dyn Fn(f64, bool) -> f64| {
        let expected = Vec::from_iter((0..count).map(|number| expected(number as f64, number < 2)));
        assert!(project.table("out").floats(name).unwrap() == expected, "{name}");
    };
    check("n", &|_, is_repeated| if is_repeated { 5002.0 } else { 2.0 });
    check("sum", &|x, is_repeated| 2.0 * x + 1.0 + if is_repeated { 5000.0 * (x + 2.0) } else { 0.0 });
    check("first", &|x, _| x);
    check("last", &|x, is_repeated| if is_repeated { x + 2.0 } else { x + 1.0 });
    project.edit("n: count()", "n: median(x)");
    check("n", &|x, is_repeated| if is_repeated { x + 2.0 } else { x + 0.5 });
}

#[test]
fn faulty_summaries_are_refused() {
    for (settings, message) in [
        ("values: {v: x}", "`x` has a value for each row"),
        ("values: {v: mean(kind)}", "`mean` cannot take `kind`"),
        ("values: {v: mean(xx)}", "Did you mean `x`"),
        ("values: {v: average(x)}", "Choose from: count"),
        ("values: {v: sum(x - mean(x))}", "`mean(x)` cannot be inside `sum`"),
        ("values: {v: 'quantile(x, 2)'}", "between 0 and 1"),
        ("values: {v: sum()}", "write it as `sum(x)`"),
        ("values: {v: sum(9223372036854775000 + n)}", "does not fit 64 bits"),
        ("by: n, values: {n: count()}", "`by` has a column of this name"),
    ] {
        assert_has(&aggregate(ROWS, settings).refusal(""), message);
    }
}

#[test]
fn rows_sort_as_a_plain_stable_sort_puts_them() {
    let floats = [f64::NAN, -f64::NAN, f64::INFINITY, -1e300, -0.0, 0.0, 1.0, 1.0 + f64::EPSILON, -2.5];
    let (texts, wholes, mut rng) = (["", "é", "a", "ab", "B"], [i64::MIN, -1, 0, 1, i64::MAX], Rng::new(1, 0));
    let mut below = |count| rng.below(count);
    let draw = |_| (floats.get(below(10)).copied(), texts[below(5)], wholes[below(5)], u64::MAX - below(300) as u64);
    let rows: Vec<_> = (0..100_000).map(draw).collect();
    let frame = Frame::new(rows.len())
        .with("a", Vec::from_iter(rows.iter().map(|row| row.0)))
        .with("b", Vec::from_iter(rows.iter().map(|row| row.1)))
        .with("c", Vec::from_iter(rows.iter().map(|row| row.2)))
        .with("d", Vec::from_iter(rows.iter().map(|row| row.3)));
    let key = |row: u32| {
        let (a, b, c, d) = rows[row as usize];
        (a.is_none(), a.is_some_and(f64::is_nan), a.filter(|a| !a.is_nan()), b, c, d)
    };
    let mut expected: Vec<u32> = (0..100_000).collect();
    expected.sort_by(|&a, &b| key(a).partial_cmp(&key(b)).unwrap());
    assert!(frame.sorted_rows().unwrap() == expected);
    assert!([0, 1, 20_000].iter().all(|&limit| frame.first_sorted_rows(limit).unwrap() == expected[..limit]));
}
