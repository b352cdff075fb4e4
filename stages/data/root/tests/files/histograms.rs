//! The file that ROOT wrote with `histograms.C`: read, added, written again, and damaged.

use std::sync::Arc;

use cutflow_histogram::{Count, Histogram};
use cutflow_numeric::Rng;
use cutflow_root::histogram::{Missing, Object, Total, file_of, list, read, stored_bytes};

use super::{damage, fixture};

fn sound() -> Vec<u8> {
    std::fs::read(fixture("histograms.root")).unwrap()
}

fn object(path: &str) -> Object {
    read(Arc::new(sound()), path).unwrap()
}

fn histogram(object: Object) -> Histogram {
    let Object::Histogram(histogram) = object else { panic!("it is no histogram") };
    histogram
}

fn sum(first: Object, second: Object) -> anyhow::Result<Object> {
    let mut total = Total::new(first);
    total.add(second).map(|()| total.finish())
}

/// Each filled bin's places, sum and squares.
fn filled(histogram: &Histogram) -> Vec<(Vec<usize>, f64, f64)> {
    let mut places = vec![0; histogram.axes.len()];
    let bin = |(cell, count): (u128, Count)| {
        histogram.places(cell, &mut places);
        (places.clone(), count.sum, count.squares)
    };
    histogram.groups[0].cells.filled().map(bin).collect()
}

#[test]
fn histograms_are_found_in_folders_and_lists() {
    let listed = list(Arc::new(sound()), drop).unwrap();
    let paths = Vec::from_iter(listed.iter().map(|found| found.path.trim_start_matches("task/output/")));
    assert_eq!(paths.join(" "), "dense efficiency graph profile sparse inner/map inner/cube ab cb uneven");
    for (path, cells, has_errors) in
        [("uneven", 4, true), ("task/output/inner/map", 12, false), ("/task/output/inner/cube", 36, false)]
    {
        let expected = |sum: f64| Count { sum, squares: if has_errors { 4.0 * sum * sum } else { sum } };
        let expected = Vec::from_iter((1..=cells).map(f64::from).map(expected));
        let found = histogram(object(path));
        assert_eq!(found.groups[0].cells.dense(found.cell_count()).unwrap(), expected, "{path}");
    }
    let uneven = histogram(object("uneven"));
    assert_eq!([&uneven.title, &uneven.axes[0].title, &uneven.content_title], ["Momentum", "p_{T}", "Tracks"]);
    assert_eq!(uneven.axes[0].bins.edges(), [0.0, 1.0, 10.0]);
    assert_eq!(histogram(object("uneven;1")).title, "an earlier cycle");
    for path in ["even", "task/output/inner/none", "uneven/passed"] {
        assert!(read(Arc::new(sound()), path).unwrap_err().is::<Missing>(), "{path}");
    }
}

#[test]
fn many_axes_profiles_efficiencies_and_graphs_have_what_was_filled() {
    let sparse = histogram(object("sparse"));
    assert_eq!([&sparse.axes[0].name, &sparse.axes[1].name], ["axis0", "mass"]);
    let expected = [(vec![1, 300, 1, 1, 1, 1, 1, 1000], 3.0, 9.0), (vec![0, 1, 1, 1, 1, 1, 1, 1001], 5.0, 25.0)];
    assert_eq!(filled(&sparse), expected);
    let twice = expected.map(|(places, sum, squares)| (places, 2.0 * sum, 2.0 * squares));
    assert_eq!(filled(&histogram(sum(object("sparse"), object("sparse")).unwrap())), twice);
    assert_eq!(filled(&histogram(object("dense"))), [(vec![1, 1], 3.0, 3.0)]);
    let Object::Profile(profile) = object("profile") else { panic!("it is a profile") };
    assert_eq!(filled(&profile.means().unwrap()), [(vec![1], 2.0, 0.5)]);
    assert_eq!(filled(&histogram(object("efficiency/passed"))), [(vec![1], 1.0, 1.0)]);
    assert_eq!(filled(&histogram(object("efficiency/total"))), [(vec![1], 3.0, 3.0)]);
    let Object::Graph(graph) = object("graph") else { panic!("it is a graph") };
    let columns = Vec::from_iter(graph.columns.iter().map(|(name, values)| format!("{name} {}", values[0])));
    assert_eq!(columns.join(", "), "x 1, y 10, x_low 0.75, x_high 1.5, y_low 9, y_high 12");
}

#[test]
fn bins_with_labels_are_added_by_label() {
    let refusal = sum(object("task/output/ab"), object("uneven")).unwrap_err();
    assert!(refusal.to_string().contains("bin 1 of one has none"));
    let sum = histogram(sum(object("task/output/ab"), object("task/output/cb")).unwrap());
    assert_eq!(sum.axes[0].labels, ["a", "b", "c"]);
    assert_eq!(filled(&sum), [(vec![1], 1.0, 1.0), (vec![2], 4.0, 8.0), (vec![3], 1.0, 1.0)]);
}

#[test]
fn written_histograms_read_back_and_are_known_wherever_they_lie() {
    let paths = ["uneven", "task/output/inner/map", "task/output/inner/cube", "task/output/ab"];
    let histograms = paths.map(|path| (path.to_owned(), histogram(object(path))));
    let file = Arc::new(file_of(&histograms).unwrap());
    for (path, histogram) in &histograms {
        assert_eq!(read(file.clone(), path).unwrap(), Object::Histogram(histogram.clone()));
    }
    let shorter = Arc::new(file_of(&histograms[2..]).unwrap());
    assert_eq!(stored_bytes(file, paths[3]).unwrap(), stored_bytes(shorter, paths[3]).unwrap());
    for clash in ["uneven", "uneven/inner", "task"] {
        let more = [&histograms[..], &[(clash.to_owned(), histograms[0].1.clone())]].concat();
        assert!(file_of(&more).is_err(), "{clash}");
    }
}

/// Reads all there is, and does with it what a run would. Says whether anything was refused.
fn is_refused(bytes: Vec<u8>, originals: &[(String, Object)]) -> bool {
    let file = Arc::new(bytes);
    let mut refused = list(file.clone(), drop).map_or(true, |listed| listed.iter().any(|one| one.summary.is_err()));
    for (path, original) in originals {
        let Ok(object) = read(file.clone(), path) else {
            refused = true;
            continue;
        };
        refused |= sum(object.clone(), original.clone()).is_err();
        match object {
            Object::Histogram(histogram) if histogram.axes.len() <= 3 => {
                refused |= file_of(&[("again".to_owned(), histogram)]).is_err();
            }
            Object::Profile(profile) => refused |= profile.means().is_err(),
            _ => {}
        }
    }
    refused
}

/// `CUTFLOW_FUZZ_ROUNDS` makes it run longer.
#[test]
fn a_damaged_histogram_gives_an_error_and_never_a_panic() {
    let rounds: u64 = std::env::var("CUTFLOW_FUZZ_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap());
    let sound = sound();
    let listed = list(Arc::new(sound.clone()), |object| object).unwrap();
    let originals = Vec::from_iter(listed.into_iter().map(|found| (found.path, found.summary.unwrap())));
    assert!(!is_refused(sound.clone(), &originals));
    // The classes' descriptions are half of the file, and are not read.
    let descriptions = sound.windows(12).position(|window| window == b"StreamerInfo").unwrap();
    let mut refusals = 0;
    for seed in 0..rounds {
        let (mut bytes, mut rng) = (sound.clone(), Rng::new(seed, 0));
        for _ in 0..=rng.below(6) {
            damage(&mut bytes[..descriptions], &mut rng);
        }
        let outcome = std::panic::catch_unwind(|| is_refused(bytes, &originals));
        refusals += u64::from(outcome.unwrap_or_else(|_| panic!("seed {seed}")));
    }
    assert!(refusals > rounds / 5, "the damage hardly reaches the parser");
    for length in (0..sound.len()).step_by(97) {
        assert!(is_refused(sound[..length].to_vec(), &originals), "cut to {length} bytes");
    }
}
