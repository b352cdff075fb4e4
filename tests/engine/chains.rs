//! Long chains of stages, whose parts refer to parts that refer to parts.

use cutflow_numeric::Rng;

use super::*;

#[test]
fn a_random_chain_gives_the_rows_that_plain_vectors_do() {
    const ROWS: i64 = 140_000;
    let mut rng = Rng::new(5, 0);
    // `entry`, and the columns `a`, `b` and `c`.
    let mut model: Vec<[i64; 4]> =
        (0..ROWS).map(|row| std::array::from_fn(|i| if i == 0 { row } else { (1e6 * rng.uniform()) as i64 })).collect();
    let column = |model: &[[i64; 4]], i: usize| Vec::from_iter(model.iter().map(|row| row[i]));
    let table = (1..)
        .zip(["a", "b", "c"])
        .fold(Frame::new(model.len()), |table, (i, name)| table.with(name, column(&model, i)));

    let (mut pipeline, mut expected) =
        ("stages:\n  s0: {uses: read, with: {path: in.parquet, index: true}}\n".to_owned(), Vec::new());
    for stage in 1..=40 {
        let (i, name) = [(1, "a"), (2, "b"), (3, "c")][(3.0 * rng.uniform()) as usize];
        let with = match stage {
            // One that empties the first part, one that reorders, and one that leaves few rows.
            9 => (model.retain(|row| row[0] > 66_000), "cuts: entry > 66000".to_owned()),
            22 => (model.sort_by_key(|row| row[i]), format!("sort: {name}")),
            31 => (model.retain(|row| row[0] % 50 == 0), "cuts: entry % 50 == 0".to_owned()),
            _ if stage % 4 == 0 => {
                (model.iter_mut().for_each(|row| row[i] += row[0]), format!("define: {{{name}: {name} + entry}}"))
            }
            _ => (model.retain(|row| row[i] % 97 != stage), format!("cuts: {name} % 97 != {stage}")),
        };
        pipeline += &format!("  s{stage}: {{uses: select, in: s{}, with: {{{}}}}}\n", stage - 1, with.1);
        expected.extend((stage % 5 == 0).then(|| (stage, model.clone())));
    }

    let project = Project::new(&pipeline);
    assert_eq!(project.write_table("in.parquet", &table).run("").len(), 41);
    project.cutflow("gc").expect(0);
    assert!(project.run("").is_empty());
    for (stage, model) in expected {
        let found = project.table(&format!("s{stage}"));
        for (i, name) in ["entry", "a", "b", "c"].into_iter().enumerate() {
            assert!(*found.numbers::<i64>(name).unwrap() == column(&model, i), "`{name}` after stage {stage}");
        }
    }
}
