//! The general fit on whole events: its combinations, its convergence, and its way through a medium.

use std::array::from_fn;
use std::sync::Arc;

use cutflow_numeric::{Rng, available_levels};
use cutflow_particles::source::EventSource;
use cutflow_particles::{Chain, mass};
use cutflow_vertex::Quantity::{self, *};
use cutflow_vertex::{Batch, Coordinate, Counts, Errors, Event, FieldMap, Finder, Makeup, Medium};
use cutflow_vertex::{Product, Resolution, Setup, Tracks, Vertices};

const FIELD: [f64; 3] = [0.0, 0.0, 2.0];
const RESOLUTION: Resolution = Resolution { position: 0.002, angle: 0.001, momentum: 0.01 };

/// Events as columns.
#[derive(Default)]
struct Sample {
    charge: Vec<f64>,
    state: [Vec<f64>; 6],
    /// Each track's event and its parent there, and where it was made.
    parents: Vec<Option<(usize, usize)>>,
    births: Vec<[f64; 3]>,
    vertices: [Vec<f64>; 3],
    /// Each event's negative and positive tracks.
    by_charge: Vec<[Vec<u32>; 2]>,
}

struct Found {
    /// Each candidate's tracks and its quantities.
    rows: Vec<(Vec<u32>, Vec<f64>)>,
    counts: Counts,
}

impl Sample {
    fn new(events: usize, decay: &str, per_event: f64, prompt: f64) -> Self {
        let source = EventSource {
            decays: &[(Chain::parse(decay).unwrap(), per_event)],
            prompt,
            field: FIELD.into(),
            position_error: RESOLUTION.position,
            angle_error: RESOLUTION.angle,
            momentum_error: RESOLUTION.momentum,
            vertex_error: 0.0,
        };
        let mut sample = Self::default();
        for number in 0..events {
            let event = source.event(&mut Rng::new(1, number as u64));
            let mut by_charge = [vec![], vec![]];
            for track in &event.tracks {
                let truth = event.particles[track.particle];
                by_charge[usize::from(truth.species.charge > 0)].push(sample.charge.len() as u32);
                sample.charge.push(truth.species.charge.into());
                let state: [[f64; 3]; 2] = [track.position.into(), track.momentum.into()];
                (0..6).for_each(|i| sample.state[i].push(state[i / 3][i % 3]));
                sample.parents.push(truth.parent.map(|parent| (number, parent)));
                sample.births.push(truth.position.into());
            }
            (0..3).for_each(|i| sample.vertices[i].push(<[f64; 3]>::from(event.vertex)[i]));
            sample.by_charge.push(by_charge);
        }
        sample
    }

    /// `signs` has a `+` or a `-` for each product.
    fn find(&self, setup: &Setup, signs: &str, asked: &[Quantity]) -> Found {
        let ids = Vec::from_iter(0..self.charge.len() as i64);
        let tracks = Tracks {
            charge: &self.charge,
            position: from_fn(|i| &self.state[i][..]),
            momentum: from_fn(|i| &self.state[3 + i][..]),
            errors: Errors::Resolution(RESOLUTION),
            masses: None,
            makeup: Some(Makeup { offsets: None, ids: &ids }),
        };
        let numbers = Vec::from_iter(0..self.by_charge.len() as u32);
        let mut events = Vec::new();
        for (number, by_charge) in self.by_charge.iter().enumerate() {
            let products = from_fn(|i| &by_charge[usize::from(signs.as_bytes().get(i) == Some(&b'+'))][..]);
            events.push(Event { products, vertices: &numbers[number..=number], ..Event::default() });
        }
        let vertices = Vertices { position: from_fn(|i| &self.vertices[i][..]), ..Vertices::default() };
        let finder = Finder::new(setup, &vec![tracks; signs.len()], &vertices, &events).unwrap();
        let (mut rows, mut room) = (vec![], Batch::default());
        for number in 0..finder.batches() {
            let mut candidates = finder.find(number, &mut room);
            candidates.fit();
            let mut columns = vec![vec![]; asked.len()];
            candidates.measure(asked, &mut columns);
            let tracks = Vec::from_iter((0..signs.len()).map(|product| Vec::from_iter(candidates.track_rows(product))));
            for row in 0..candidates.count() {
                rows.push((tracks.iter().map(|rows| rows[row]).collect(), columns.iter().map(|c| c[row]).collect()));
            }
        }
        Found { rows, counts: room.counts }
    }

    fn are_sisters(&self, tracks: &[u32]) -> bool {
        let parent = self.parents[tracks[0] as usize];
        parent.is_some() && tracks.iter().all(|&track| self.parents[track as usize] == parent)
    }

    /// The number of decays that have a track of each charge.
    fn pairs(&self) -> usize {
        let pairs = |[negative, positive]: &[Vec<u32>; 2]| {
            negative.iter().filter(|&&first| positive.iter().any(|&second| self.are_sisters(&[first, second]))).count()
        };
        self.by_charge.iter().map(pairs).sum()
    }
}

fn setup(products: usize) -> Setup {
    Setup { tries_again: true, ..Setup::new(FIELD, vec![Product::track(mass::PION); products]) }
}

#[test]
fn conversions_converge_with_the_constraint_and_without() {
    let sample = Sample::new(5000, "gamma -> e+ e-", 1.0, 0.0);
    for (collinear, typical_miss) in [(true, 0.05), (false, 1.0)] {
        let found = sample.find(&Setup { collinear, ..setup(2) }, "+-", &[Vertex(0), Vertex(1), Chi2]);
        let true_ones = Vec::from_iter(found.rows.iter().filter(|(tracks, _)| sample.are_sisters(tracks)));
        let miss = |(tracks, row): &&(Vec<u32>, Vec<f64>)| {
            let birth = sample.births[tracks[0] as usize];
            libm::hypot(row[0] - birth[0], row[1] - birth[1])
        };
        let mut misses: Vec<f64> = true_ones.iter().map(miss).collect();
        misses.sort_by(f64::total_cmp);
        let poor = true_ones.iter().filter(|(_, row)| row[2] > 20.0).count();
        assert!(1000 * (true_ones.len() - poor) > 997 * sample.pairs() && misses[misses.len() / 2] < typical_miss);
    }
}

#[test]
fn few_fits_of_random_combinations_fail_with_a_fair_chi2() {
    let sample = Sample::new(100, "K0S -> pi+ pi-", 4.0, 12.0);
    let mut failed = vec![];
    for (signs, collinear, pointing, max_dr) in [
        ("+-", false, false, f64::INFINITY),
        ("+-", false, true, 0.1),
        ("+-", true, false, 0.1),
        ("+--", false, false, 0.1),
        ("+--", false, false, f64::INFINITY),
        ("+--", false, true, 0.1),
        ("+-", false, true, f64::INFINITY),
        ("+-", true, false, f64::INFINITY),
    ] {
        let counts = sample.find(&Setup { collinear, pointing, max_dr, ..setup(signs.len()) }, signs, &[]).counts;
        assert!(counts.converged * 10 > counts.fitted * 8, "{counts:?}");
        failed.push((counts.compatible - counts.converged) as f64 / counts.fitted as f64);
    }
    assert!(failed.iter().all(|&share| share < 0.01), "{failed:?}");
}

#[test]
fn pruning_keeps_just_the_sets_whose_tracks_all_come_close() {
    let sample = Sample::new(3, "K0S -> pi+ pi-", 30.0, 130.0);
    let max_dr = 0.002;
    let is_close = |signs| {
        let found = sample.find(&Setup { max_dr, ..setup(2) }, signs, &[]);
        std::collections::BTreeSet::from_iter(found.rows.into_iter().map(|(tracks, _)| (tracks[0], tracks[1])))
    };
    let [unlike, positive] = ["-+", "++"].map(is_close);
    let mut expected = vec![];
    for [negatives, positives] in &sample.by_charge {
        assert!(positives.len() > 64, "more than one word of links");
        for &kaon in negatives {
            for &first in positives.iter().filter(|&&first| unlike.contains(&(kaon, first))) {
                let is_linked = |&&other: &&u32| unlike.contains(&(kaon, other)) && positive.contains(&(first, other));
                let seconds = positives.iter().filter(|&&second| first < second).filter(is_linked);
                expected.extend(seconds.map(|&second| vec![kaon, first, second]));
            }
        }
    }
    let mut setup = Setup { max_dr, ..setup(3) };
    setup.products[2].same_as = Some(1);
    let found = sample.find(&setup, "-++", &[Dr]);
    assert!(expected.len() > 5000 && found.counts.distinct == expected.len() as u64, "{:?}", found.counts);
    assert!(found.rows.iter().all(|(tracks, row)| expected.binary_search(tracks).is_ok() && row[0] < max_dr + 1e-5));
    assert!(found.rows.len() * 1000 > expected.len() * 999);
}

#[test]
fn a_uniform_map_gives_what_the_helices_do_and_every_width_the_same_bits() {
    let sample = Sample::new(150, "Lambda -> p+ pi-", 1.0, 2.0);
    let map = FieldMap::new(&[(Coordinate::Z, &[-1.0, 1.0])], [&[0.0; 2], &[0.0; 2], &[FIELD[2]; 2]]).unwrap();
    let field = map.main_axis();
    let medium = Some(Medium { map: Some(Arc::new(map)), planes: vec![] });
    let asked = [Vertex(0), Mass, MassError, Chi2, IpChi2, FlightChi2, Dr, ProductIpChi2(1), Covariance(0, 6)];
    for (signs, pointing) in [("+-", false), ("+-", true), ("+--", false)] {
        let plain = Setup { pointing, max_dr: 0.05, needs_ip_chi2: true, ..setup(signs.len()) };
        let mapped = Setup { field, medium: medium.clone(), ..plain.clone() };
        let [expected, found] = [&plain, &mapped].map(|setup| {
            let run = |level| sample.find(&Setup { level, ..setup.clone() }, signs, &asked).rows;
            let mut results = Vec::from_iter(available_levels().into_iter().map(run));
            assert!(results.iter().all(|rows| *rows == results[0]), "{signs} {pointing}");
            results.remove(0)
        });
        let agrees = |(tracks, values): &&(Vec<u32>, Vec<f64>)| {
            let is_near = |(a, b): (&f64, &f64)| (a - b).abs() < 0.03 * a.abs() + 1e-4;
            found.iter().any(|(others, row)| others == tracks && values.iter().zip(row).all(is_near))
        };
        let agreeing = expected.iter().filter(agrees).count();
        assert!(expected.len() > 30 && agreeing * 100 > expected.len() * 95, "{agreeing} of {}", expected.len());
    }
}
