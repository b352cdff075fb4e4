//! The fit and the expected hits, held against the simulation's truth in a detector with nothing but Gaussian errors.

use cutflow_numeric::Rng;
use cutflow_numeric::tails::ln_upper_gamma;
use cutflow_tracker::expected::HitCounter;
use cutflow_tracker::simulate::{BySensor, Process, Response, Simulation, TrueParticle};
use cutflow_tracker::{Detector, FittedTrack, Geometry, PARAMETERS, SidedHit, State, fit_tracks};

const EVERYWHERE: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// The true hits of each long pion that comes from a collision, with a starting state that is well off the truth.
fn true_tracks(detector: &Detector, events: u64) -> Vec<(TrueParticle, State, Vec<SidedHit>)> {
    let response = &Response {
        efficiency: BySensor { velo_r: 1.0, velo_phi: 1.0, tt: 1.0, it: 1.0 },
        straw_efficiency: 1.0,
        noise: 0.0,
        straw_noise: 0.0,
        crosstalk: 0.0,
        merge_distance: 0.0,
        interactions: 0.0,
        decays_in_flight: false,
        ..Response::default()
    };
    let simulation = Simulation { detector, response, process: Process::InclusiveB, luminosity: 0.0, seed: 5 };
    let (mut rng, mut tracks) = (Rng::new(6, 0), Vec::new());
    for event in (0..events).map(|number| simulation.event(number)) {
        for (number, particle) in event.particles.iter().enumerate() {
            if !(particle.pdg.abs() == 211
                && particle.parent < 0
                && particle.reconstructible.velo
                && particle.reconstructible.t)
            {
                continue;
            }
            let own = event.hits.iter().filter(|hit| hit.particle == number as i16);
            let hits: Vec<_> = own
                .map(|hit| SidedHit { hit: detector.hit(hit.number, hit.reading).unwrap(), side: hit.side })
                .collect();
            let ([x, y, z], [px, py, pz]) = (particle.origin, particle.momentum);
            let q_over_p =
                f64::from(particle.charge) / (px * px + py * py + pz * pz).sqrt() * (1.0 + 0.01 * rng.normal());
            let start = State::from_slopes(z, [x, y], [px / pz, py / pz].map(|t| t + 3e-4 * rng.normal()), q_over_p);
            tracks.push((particle.clone(), start, hits));
        }
    }
    tracks
}

fn fit_true_tracks(detector: &Detector, events: u64) -> Vec<(TrueParticle, Vec<u32>, FittedTrack)> {
    let tracks = true_tracks(detector, events);
    let fits = fit_tracks(detector, &tracks.iter().map(|(_, start, hits)| (*start, &hits[..])).collect::<Vec<_>>());
    let numbers = |hits: Vec<SidedHit>| hits.iter().map(|sided| sided.hit.number).collect();
    tracks.into_iter().zip(fits).map(|((particle, _, hits), fit)| (particle, numbers(hits), fit)).collect()
}

#[test]
fn a_fit_does_not_depend_on_the_tracks_that_are_fitted_with_it() {
    let detector = Detector::new(&Geometry::default());
    let tracks = true_tracks(&detector, 5);
    // Each lacks other hits at either end.
    let shortened = tracks.iter().enumerate().map(|(i, (_, start, hits))| (*start, &hits[i % 9..hits.len() - i % 7]));
    let tracks: Vec<_> = shortened.collect();
    assert!(tracks.len() > 30);
    for (track, among_others) in tracks.iter().zip(fit_tracks(&detector, &tracks)) {
        assert_eq!(format!("{:?}", fit_tracks(&detector, &[*track])[0]), format!("{among_others:?}"));
    }
}

#[test]
fn true_hits_give_unit_pulls_and_a_flat_chi2_probability() {
    let tracks = fit_true_tracks(&Detector::new(&Geometry::default()), 2000);
    let count = tracks.len() as f64;
    assert!(count > 30_000.0);

    for (name, index) in [("x", 0), ("y", 1), ("px", 3), ("py", 4), ("pz", 5)] {
        let pull = |(particle, _, track): &(TrueParticle, _, FittedTrack)| {
            let (state, [px, py, pz], [fitted_px, fitted_py, fitted_pz]) =
                (track.states[0], particle.momentum, track.momentum());
            let flight = (state.z - particle.origin[2]) / pz;
            let truth = [particle.origin[0] + flight * px, particle.origin[1] + flight * py, state.z, px, py, pz];
            let fitted = [state.x, state.y, state.z, fitted_px, fitted_py, fitted_pz];
            (fitted[index] - truth[index]) / track.cartesian_covariance()[index][index].sqrt()
        };
        let mean = tracks.iter().map(pull).sum::<f64>() / count;
        let width = (tracks.iter().map(|track| pull(track) * pull(track)).sum::<f64>() / count).sqrt();
        assert!(mean.abs() < 0.05 && (width - 1.0).abs() < 0.04, "the pull of {name} is {mean} +- {width}");
    }

    let probability = |(_, hits, track): &(_, Vec<u32>, FittedTrack)| {
        libm::exp(ln_upper_gamma(0.5 * (hits.len() - PARAMETERS) as f64, 0.5 * track.chi2))
    };
    let mut probabilities: Vec<f64> = tracks.iter().map(probability).collect();
    probabilities.sort_by(f64::total_cmp);
    let gap =
        probabilities.iter().enumerate().map(|(rank, p)| (p - (rank as f64 + 0.5) / count).abs()).fold(0.0, f64::max);
    // It is about 0.01, and grows with the number of hits, since particles in one strip share a cluster. Errors that
    // were 1% too small would fail.
    assert!(gap < 0.02, "P(chi2) is {gap} from flat");
}

#[test]
fn a_perfect_detector_gives_the_hits_that_are_expected() {
    let detector = Detector::new(&Geometry::default());
    let (counter, mut misses) = (HitCounter::new(&detector, EVERYWHERE), Vec::new());
    let (mut found, mut expected, mut missed_stations) = ([0.0; 5], [0.0; 5], 0.0);
    let tracks = fit_true_tracks(&detector, 60);
    for (_, hits, track) in &tracks {
        let counts = counter.count(&track.states, hits, &vec![true; hits.len()], &mut misses).unwrap();
        for (index, count) in [counts.velo_r, counts.velo_phi, counts.tt, counts.it, counts.ot].iter().enumerate() {
            found[index] += f64::from(count.found);
            expected[index] += f64::from(count.expected);
        }
        missed_stations += f64::from(counts.velo_missed);
    }
    // A few hits go to another particle in the same channel, and a straw is inefficient at its wall.
    for (index, loss) in [0.015, 0.015, 0.015, 0.015, 0.06].into_iter().enumerate() {
        let ratio = found[index] / expected[index];
        assert!(1.0 - loss < ratio && ratio < 1.003, "detector {index} has {ratio} of its expected hits");
    }
    assert!(missed_stations < 0.03 * tracks.len() as f64);
    assert!(misses.iter().all(|&distance| (0.0..=2.45).contains(&distance)));
}

#[test]
fn hits_taken_off_a_track_are_counted_as_missing() {
    let detector = Detector::new(&Geometry::default());
    let count = |range, track: &FittedTrack, hits: &[u32]| {
        let mut misses = Vec::new();
        (
            HitCounter::new(&detector, range)
                .count(&track.states, hits, &vec![false; hits.len()], &mut misses)
                .unwrap(),
            misses.len(),
        )
    };
    let mut tried = 0;
    for (_, hits, track) in fit_true_tracks(&detector, 10) {
        let (all, misses) = count(EVERYWHERE, &track, &hits);
        if all.ot.found != all.ot.expected
            || misses > 0
            || all.it.expected > 0
            || all.velo_r.found != all.velo_phi.found
        {
            continue;
        }
        tried += 1;
        // Without its first module and its last straw.
        let (fewer, misses) = count(EVERYWHERE, &track, &hits[2..hits.len() - 1]);
        assert_eq!((fewer.velo_r.expected, fewer.velo_missed), (all.velo_r.expected - 1, all.velo_missed + 1));
        assert_eq!((fewer.ot.found, fewer.ot.expected, misses), (all.ot.found - 1, all.ot.expected, 1));

        let ((before, _), (after, _)) = (count([-1000.0, 8300.0], &track, &hits), count([8300.0, 1e4], &track, &hits));
        assert_eq!((before.velo_r, before.tt, after.velo_r.expected), (all.velo_r, all.tt, 0));
        assert_eq!(before.ot.expected + after.ot.expected, all.ot.expected);
        assert!(before.ot.expected <= 16 && after.ot.expected > before.ot.expected);
    }
    assert!(tried > 10);
}
