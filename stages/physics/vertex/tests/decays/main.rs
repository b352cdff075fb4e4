//! The finder against decays whose truth is known, and against searches by brute force.

mod general;
mod toy;

use std::array::from_fn;

use cutflow_numeric::{Rng, available_levels};
use cutflow_vertex::Quantity::{self, *};
use cutflow_vertex::{Errors, Setup};
use toy::*;

const ORIGIN: &[Vector] = &[[0.0; 3]];
const ERRORS: Errors = Errors::Resolution(RESOLUTION);
const FIELDS: [Vector; 7] = [
    [0.0, 0.0, 3.8],
    [0.0, 1.3, 0.0],
    [-2.0, 0.0, 0.0],
    [0.0, 0.0, -0.5],
    [0.6, -0.9, 1.1],
    [0.0, 1e-9, 0.0],
    [0.0; 3],
];
const EVERYTHING: [Quantity; 17] = [
    Vertex(0),
    VertexError(1),
    Momentum(2),
    ProductMomentum(1, 0),
    Mass,
    MassError,
    Chi2,
    Dr,
    ProductDca(0),
    ProductDca(1),
    Flight,
    FlightError,
    ImpactParameter,
    CosPointing,
    ProperLength,
    PairDistance,
    Qt,
];

/// Gives each track at a point up to `reach` cm before or after where it is.
fn elsewhere(rng: &mut Rng, pair: [Track; 2], reach: f64, field: Vector) -> [Track; 2] {
    pair.map(|track| track.moved(rng.between(-1.0, 1.0) * reach.min(0.95 * track.half_turn(field)), field))
}

fn random_pair(rng: &mut Rng, spread: f64) -> [Track; 2] {
    [1.0, -1.0].map(|charge| Track {
        charge,
        position: from_fn(|_| spread * rng.normal()),
        momentum: scaled(direction(rng), 0.05 + 0.5 * rng.exponential()),
    })
}

fn assert_exact(field: Vector, truth: &[[Track; 2]], given: &[[Track; 2]]) {
    let asked = [Vertex(0), Vertex(1), Vertex(2), Momentum(0), Momentum(1), Momentum(2), Dr, Chi2];
    let found = find(&Setup { max_dr: 0.01, ..setup(field) }, given, ERRORS, ORIGIN, &asked);
    assert_eq!(found.rows.len(), truth.len(), "in {field:?}: {:?}", found.counts);
    for (pair, row) in found.rows {
        let [positive, negative] = truth[pair];
        let miss = norm(add(positive.position, -1.0, from_fn(|i| row[i])));
        let kick = norm(add(add(positive.momentum, 1.0, negative.momentum), -1.0, from_fn(|i| row[3 + i])));
        assert!(miss < 1e-7 && kick < 1e-9 && row[6] < 2e-6 && row[7] < 1e-7, "in {field:?}: {miss}, {kick}, {row:?}");
    }
}

#[test]
fn noise_free_decays_come_back_exact_in_any_field() {
    let mut rng = Rng::new(1, 0);
    for field in FIELDS {
        let truth: Vec<_> = (0..3000).map(|_| decay(&mut rng)).collect();
        let given: Vec<_> = truth.iter().map(|&pair| elsewhere(&mut rng, pair, 80.0, field)).collect();
        assert_exact(field, &truth, &given);
        for (pair, row) in
            find(&setup(field), &given, ERRORS, ORIGIN, &[Mass, Flight, ImpactParameter, ProperLength]).rows
        {
            let [positive, negative] = truth[pair];
            let (flight, momentum) = (norm(positive.position), norm(add(positive.momentum, 1.0, negative.momentum)));
            for (found, expected) in row.iter().zip([LAMBDA, flight, 0.0, flight * LAMBDA / momentum]) {
                assert!((found - expected).abs() < 1e-7, "in {field:?}: {row:?}");
            }
        }
    }
}

#[test]
fn awkward_decays_come_back_exact() {
    let field = [0.0, 0.0, 2.0];
    let momenta = [
        [(1.0, [0.5, 0.0, 0.3]), (-1.0, [0.2, 0.0, -0.1])], // the circles touch
        [(1.0, [0.5, 0.0, 0.3]), (-1.0, [-0.3, 0.0, 0.1])], // one circle touches the other from inside
        [(1.0, [0.0, 0.0, 1.0]), (-1.0, [0.2, 0.1, 0.4])],  // one runs along the field
        [(1.0, [0.5, 0.3, 0.0]), (-1.0, [0.4, -0.3, 0.0])], // both crossings are exact
        [(2.0, [1.5, 0.3, 0.7]), (-1.0, [0.1, -0.1, 0.1])], // a helium nucleus
        [(1.0, [0.01, 0.0, 0.002]), (-1.0, [0.0, 0.008, -0.003])], // loopers
        [(1.0, [900.0, 1.0, 50.0]), (-1.0, [700.0, -1.0, 41.0])], // nearly straight and nearly parallel
    ];
    let truth =
        momenta.map(|pair| pair.map(|(charge, momentum)| Track { charge, position: [3.0, 1.0, 2.0], momentum }));
    for path in [-3.0, 0.0, 2.5] {
        assert_exact(field, &truth, &truth.map(|[a, b]| [a.moved(path, field), b.moved(0.5 * path, field)]));
    }
}

#[test]
fn parallel_tracks_and_tracks_without_errors_are_counted() {
    let track = |charge, y| Track { charge, position: [1.0, y, 0.0], momentum: [0.5, 0.0, 0.2] };
    for field in [[0.0; 3], [0.0, 0.0, 2.0]] {
        let pairs = [[track(1.0, 0.0), track(-1.0, 0.0)], [track(1.0, 0.0), track(-1.0, 0.1)]];
        let counts = find(&setup(field), &pairs, ERRORS, ORIGIN, &[]).counts;
        assert_eq!((counts.close, counts.not_parallel, counts.converged), (2, 0, 0), "in {field:?}");
    }
    let no_errors = Errors::Covariance(Box::new([[None; 6]; 6]));
    let counts = find(&setup(FIELDS[0]), &[decay(&mut Rng::new(2, 0))], no_errors, ORIGIN, &[]).counts;
    assert_eq!((counts.not_parallel, counts.has_errors, counts.converged), (1, 0, 0));
}

#[test]
fn wild_pairs_give_finite_values_and_the_same_bits_at_every_width() {
    let mut rng = Rng::new(3, 0);
    let wild = |rng: &mut Rng| if rng.chance(0.15) { 0.0 } else { rng.normal() * libm::exp(3.0 * rng.normal()) };
    let pairs: Vec<[Track; 2]> = (0..5001)
        .map(|i| match i % 2 {
            0 => random_pair(&mut rng, 2.0),
            _ => [1.0, -1.0].map(|charge| Track {
                charge,
                position: from_fn(|_| wild(&mut rng)),
                momentum: add(from_fn(|_| wild(&mut rng)), 1e-9, [1.0, 0.0, 0.0]),
            }),
        })
        .collect();
    for field in FIELDS {
        let vertices = [[0.0; 3], [0.1, 0.0, 5.0]];
        let run = |level| find(&Setup { level, ..setup(field) }, &pairs, ERRORS, &vertices, &EVERYTHING);
        let results: Vec<Found> = available_levels().into_iter().map(run).collect();
        assert!(results[0].rows.len() > 3000, "{:?}", results[0].counts);
        assert!(results[0].rows.iter().flat_map(|row| &row.1).all(|value| value.is_finite()));
        let bits = |found: &Found| found.rows.iter().flat_map(|row| &row.1).map(|v| v.to_bits()).collect::<Vec<_>>();
        assert!(results.iter().all(|found| found.counts == results[0].counts && bits(found) == bits(&results[0])));
    }
}

#[test]
fn max_dr_keeps_the_same_pairs_as_a_cut_afterwards() {
    let mut rng = Rng::new(4, 0);
    let pairs: Vec<_> = (0..100_000).map(|_| random_pair(&mut rng, 2.0)).collect();
    let close = |max_dr| {
        let found = find(&Setup { max_dr, ..setup(FIELDS[1]) }, &pairs, ERRORS, ORIGIN, &[Dr]);
        found.rows.into_iter().filter(|row| row.1[0] < 0.5).map(|row| row.0).collect::<Vec<_>>()
    };
    let (early, late) = (close(0.5), close(f64::INFINITY));
    let lost = late.iter().filter(|pair| early.binary_search(pair).is_err()).count();
    assert!(late.len() > 10_000 && lost * 2000 < late.len(), "{lost} of {}", late.len());
}

#[test]
fn distances_agree_with_brute_force() {
    let (mut rng, field) = (Rng::new(5, 0), [0.3, 1.3, 0.2]);
    let vertices = [[0.5, 0.0, -1.0], [0.0, 0.3, 1.5]];
    let pairs: Vec<_> = (0..60).map(|_| random_pair(&mut rng, 0.5)).collect();
    let found = find(&setup(field), &pairs, ERRORS, &vertices, &[Dr, ProductDca(0), ProductDca(1)]);
    assert!(found.rows.len() > 55, "{:?}", found.counts);
    for (pair, row) in found.rows {
        let reach = |track: Track| 0.9 * track.half_turn(field);
        let distance = |track: Track, point: Vector| {
            minimise(-reach(track), reach(track), |path| norm(add(track.moved(path, field).position, -1.0, point))).1
        };
        let [a, b] = pairs[pair];
        let dr = minimise(-30.0, 30.0, |path| distance(b, a.moved(path, field).position)).1;
        let dca = |track| distance(track, vertices[0]).min(distance(track, vertices[1]));
        assert!((row[0] - dr).abs() < 1e-4, "dr of pair {pair}: {} against {dr}", row[0]);
        assert!((row[1] - dca(a)).abs() < 1e-5 && (row[2] - dca(b)).abs() < 1e-5, "pair {pair}: {row:?}");
    }
}

#[test]
fn a_candidate_takes_the_vertex_that_it_points_at_and_its_plane() {
    let mut rng = Rng::new(6, 0);
    for field in [[0.0, 1.3, 0.0], [0.0, 0.0, 1.3], [0.5, 0.5, 0.5], [0.0; 3]] {
        let forward = |pair: &[Track; 2]| pair.iter().all(|track| track.momentum[2] > 0.8 * norm(track.momentum));
        let truth: Vec<_> = (0..1000).map(|_| decay(&mut rng)).filter(forward).collect();
        let given: Vec<_> = truth.iter().map(|&pair| elsewhere(&mut rng, pair, 30.0, field)).collect();
        let vertices = [[0.0, 1.0, 3.0], [0.0; 3], [0.2, 0.0, -2.0]];
        let found = find(&setup(field), &given, ERRORS, &vertices, &[Primary(2), CosPointing, PairDistance]);
        assert!(found.rows.len() > 40);
        for (pair, row) in found.rows {
            let nearest = |track: &Track| minimise(-35.0, 0.0, |path| track.moved(path, field).position[2].abs()).0;
            let [a, b] = truth[pair].map(|track| track.moved(nearest(&track), field).position);
            let d_pair = libm::hypot(a[0] - b[0], a[1] - b[1]);
            assert!(row[0].abs() < 1e-12 && row[1] > 1.0 - 1e-12, "{row:?}");
            assert!((row[2] - d_pair).abs() < 1e-4, "in {field:?}: {} against {d_pair}", row[2]);
        }
    }
}

/// Asserts that the pulls of the vertex, the flight and the mass are unit Gaussians, and that P(chi2) is flat.
fn assert_calibrated(field: Vector, truth: &[[Track; 2]], measured: &[[Track; 2]], errors: Errors) {
    let asked = [
        Vertex(0),
        VertexError(0),
        Vertex(1),
        VertexError(1),
        Vertex(2),
        VertexError(2),
        Flight,
        FlightError,
        Mass,
        MassError,
        Chi2,
    ];
    let found = find(&setup(field), measured, errors, ORIGIN, &asked);
    assert!(found.rows.len() as f64 > 0.998 * truth.len() as f64, "{:?}", found.counts);
    for i in 0..5 {
        let pulls = found.rows.iter().map(|(pair, row)| {
            let vertex = truth[*pair][0].position;
            (row[2 * i] - [vertex[0], vertex[1], vertex[2], norm(vertex), LAMBDA][i]) / row[2 * i + 1]
        });
        // Where the helices come within their errors of each other twice, nothing tells which place is right.
        let core: Vec<f64> = pulls.filter(|pull| pull.abs() < 5.0).collect();
        let count = core.len() as f64;
        let (mean, width) =
            (core.iter().sum::<f64>() / count, (core.iter().map(|x| x * x).sum::<f64>() / count).sqrt());
        assert!(count > 0.995 * truth.len() as f64, "{:?} in {field:?}: {count}", asked[2 * i]);
        assert!(mean.abs() < 0.03 && (width - 1.0).abs() < 0.03, "{:?} in {field:?}: {mean}, {width}", asked[2 * i]);
    }
    let mut tenths = [0.0; 10];
    for (_, row) in &found.rows {
        tenths[((10.0 * libm::erfc((row[10] / 2.0).sqrt())) as usize).min(9)] += 10.0 / found.rows.len() as f64;
    }
    assert!(tenths.iter().all(|share| (share - 1.0).abs() < 0.06), "P(chi2) in {field:?}: {tenths:?}");
}

#[test]
fn errors_from_a_resolution_are_calibrated() {
    let mut rng = Rng::new(7, 0);
    for field in [[0.0, 1.3, 0.0], [0.6, -0.9, 1.1], [0.0; 3]] {
        let truth: Vec<_> = (0..40_000).map(|_| decay(&mut rng)).collect();
        let measure = |&pair| elsewhere(&mut rng, pair, 25.0, field).map(|track| track.smeared(&mut rng, RESOLUTION));
        assert_calibrated(field, &truth, &truth.iter().map(measure).collect::<Vec<_>>(), ERRORS);
    }
}

#[test]
fn errors_from_a_correlated_covariance_of_rank_five_are_calibrated() {
    let (mut rng, field) = (Rng::new(8, 0), [0.4, 1.2, -0.3]);
    let truth: Vec<_> = (0..40_000).map(|_| decay(&mut rng)).collect();
    let mut columns: [[Vec<f64>; 6]; 6] = Default::default();
    let mut measure = |&pair| {
        elsewhere(&mut rng, pair, 25.0, field).map(|track| {
            let scale = |i| if i < 3 { 0.005 } else { 0.0005 * norm(track.momentum) };
            let root: [[f64; 5]; 6] = from_fn(|i| from_fn(|_| scale(i) * rng.normal()));
            let product = |a: [f64; 5], b: [f64; 5]| (0..5).map(|n| a[n] * b[n]).sum::<f64>();
            (0..36).for_each(|n| columns[n / 6][n % 6].push(product(root[n / 6], root[n % 6])));
            let noise = from_fn(|_| rng.normal());
            let shift = root.map(|row| product(row, noise));
            let (position, momentum) =
                (from_fn(|i| track.position[i] + shift[i]), from_fn(|i| track.momentum[i] + shift[3 + i]));
            Track { position, momentum, ..track }
        })
    };
    let measured: Vec<_> = truth.iter().map(&mut measure).collect();
    let matrix = from_fn(|i| from_fn(|j| (i <= j).then(|| &columns[i][j][..])));
    assert_calibrated(field, &truth, &measured, Errors::Covariance(Box::new(matrix)));
}
