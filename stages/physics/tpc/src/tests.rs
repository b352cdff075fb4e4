//! The simulation against closed forms, particle data and its own truth.

use cutflow_numeric::{Real, Rng, vectorised};
use cutflow_particles::energy;

use crate::helix::{Helices, Helix};
use crate::lanes::Vectors;
use crate::*;

fn simulate(collision: &Collision, detector: &Detector, trigger: Trigger, events: u64) -> Vec<Event> {
    let mut simulation = Simulation::new(collision, detector, trigger, 1);
    (0..events).filter_map(|number| simulation.event(number).cloned()).collect()
}

/// Every track is found whole, with Gaussian errors and nothing in its way.
fn clean() -> Detector {
    Detector {
        window_radiation_lengths: 0.0,
        interactions: 0.0,
        efficiency: 1.0,
        split_tracks: 0.0,
        mismeasured: 0.0,
        ..Detector::default()
    }
}

fn rich_in_strangeness() -> Collision {
    Collision { strange_pairs_per_participant: 0.3, ..Collision::default() }
}

/// Asserts that the mean of `values` is within four of its standard errors of `expected`.
#[track_caller]
fn assert_mean(values: impl IntoIterator<Item = f64>, expected: f64) {
    let values: Vec<f64> = values.into_iter().collect();
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let error = values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>().sqrt() / count;
    assert!(count >= 1000.0 && (mean - expected).abs() < 4.0 * error, "{mean} +- {error} against {expected}");
}

fn of_species(events: &[Event], pdg: i32) -> impl Iterator<Item = &Particle> {
    events.iter().flat_map(|event| &event.particles).filter(move |particle| particle.species.pdg == pdg)
}

/// The arc to the plane at `z`, and the helix there.
fn at_plane(position: Vector, momentum: Vector, charge: f64, field: f64, z: f64) -> Option<(f64, Helix)> {
    vectorised!(simd => {
        let [position, momentum] = [position, momentum].map(|vector| Vectors::gather(simd, &[vector], |&vector| vector));
        Helices::new(position, momentum, Real::splat(simd, charge), field).at_plane(Real::splat(simd, z)).lane(0)
    })
}

fn mean_dedx(mass: f64, momentum_squared: f64) -> f64 {
    vectorised!(simd => ionisation::mean_dedx(simd, Real::splat(simd, mass), Real::splat(simd, momentum_squared)).lanes()[0])
}

#[test]
fn a_helix_follows_the_lorentz_force() {
    let start = Vector::new(1.0, 2.0, 3.0);
    let momentum = Vector::new(0.1, -0.05, 0.2);
    for (charge, field) in [(1, 1.3), (-1, 1.3), (1, -0.5)] {
        let (arc, end) = at_plane(start, momentum, f64::from(charge), field, 25.0).unwrap();
        // Midpoint steps of dp/ds = 0.003 q (p / |p|) x B.
        let step = arc / libm::hypot(momentum.x, momentum.z) / 1e4;
        let force = |p: Vector| Vector::new(-p.z, 0.0, p.x) * (0.002_997_924_58 * f64::from(charge) * field);
        let mut x = start;
        let mut p = momentum;
        for _ in 0..10_000 {
            let middle = p + force(p) * (step / 2.0);
            (x, p) = (x + middle * step, p + force(middle) * step);
        }
        assert!((x.z - 25.0).abs() < 1e-6 && (x - end.position).length() < 1e-6);
        assert!((p - end.momentum()).length() < 1e-8);
    }
}

#[test]
fn an_event_depends_only_on_its_seed_and_number() {
    let collision = Collision::default();
    let detector = Detector::default();
    let all = simulate(&collision, &detector, Trigger::All, 300);
    let mut backwards = Simulation::new(&collision, &detector, Trigger::Strange, 1);
    let mut triggered = 0;
    for (number, event) in all.iter().enumerate().rev() {
        let again = backwards.event(number as u64);
        assert_eq!(again.is_some(), event.particles.iter().any(|particle| particle.strange));
        if let Some(again) = again {
            assert_eq!((&again.tracks, again.vertex), (&event.tracks, event.vertex));
            triggered += 1;
        }
    }
    assert!(triggered > 5);
    assert_ne!(Simulation::new(&collision, &detector, Trigger::All, 2).event(0).unwrap().vertex, all[0].vertex);
}

#[test]
fn v0s_decay_with_their_lifetimes_and_branching_fractions_and_conserve_four_momentum() {
    let events = simulate(&rich_in_strangeness(), &clean(), Trigger::All, 2000);
    for (pdg, mass, ctau, charged) in [(3122, 1.115_683, 7.845, 0.641), (310, 0.497_611, 2.6844, 0.692)] {
        assert_mean(of_species(&events, pdg).map(|v0| f64::from(v0.charged_decay)), charged);
        let mut proper_lengths = Vec::new();
        for Event { particles, .. } in &events {
            for pair in particles.windows(2).filter(|pair| pair[0].parent == pair[1].parent) {
                let Some(v0) = pair[0].parent.map(|parent| particles[parent]).filter(|v0| v0.species.pdg == pdg) else {
                    continue;
                };
                let total: f64 = pair.iter().map(|daughter| energy(daughter.species.mass, daughter.momentum)).sum();
                assert!((total - energy(mass, v0.momentum)).abs() < 1e-9);
                assert!((pair[0].momentum + pair[1].momentum - v0.momentum).length() < 1e-9);
                proper_lengths.push((pair[0].position - v0.position).length() * mass / v0.momentum.length());
            }
        }
        assert_mean(proper_lengths, ctau);
    }
}

#[test]
fn a_source_has_its_temperature_and_sits_at_mid_rapidity() {
    let events = simulate(&rich_in_strangeness(), &clean(), Trigger::All, 2000);
    let m = 0.497_611;
    let t = 0.110;
    let momenta: Vec<Vector> = of_species(&events, 310).map(|kaon| kaon.momentum).collect();
    // The mean of mT - m under mT^2 exp(-mT / T).
    let kinetic = t * (m * m + 4.0 * m * t + 6.0 * t * t) / (m * m + 2.0 * m * t + 2.0 * t * t);
    assert_mean(momenta.iter().map(|&p| energy(m, Vector { z: 0.0, ..p }) - m), kinetic);
    let offsets = || momenta.iter().map(|&p| libm::atanh(p.z / energy(m, p)) - 0.904);
    assert_mean(offsets(), 0.0);
    assert_mean(offsets().map(|y| y * y), 0.45 * 0.45);
}

#[test]
fn central_collisions_have_the_measured_multiplicities() {
    // Ni + Ni at 1.93 GeV per nucleon, spectators aside, has about 40 protons, 10 deuterons and 6 negative pions.
    let central = Collision { centrality: [0.0, 0.03], ..Collision::default() };
    let events = simulate(&central, &clean(), Trigger::All, 500);
    for (pdg, least, most) in [(2212, 38.0, 48.0), (1_000_010_020, 7.0, 12.0), (-211, 5.5, 7.0)] {
        let mean = of_species(&events, pdg).filter(|particle| particle.parent.is_none()).count() as f64 / 500.0;
        assert!(least < mean && mean < most, "{mean} of {pdg}");
    }
}

#[test]
fn coalescence_conserves_baryons_and_can_be_switched_off() {
    let [with, without] = [true, false].map(|deuterons| {
        let collision = Collision { deuterons, strange_pairs_per_participant: 0.0, ..Collision::default() };
        let events = simulate(&collision, &clean(), Trigger::All, 200);
        [2212, 2112, 1_000_010_020].map(|pdg| of_species(&events, pdg).count())
    });
    assert!(with[2] > 200);
    assert_eq!(without, [with[0] + with[2], with[1] + with[2], 0]);
}

#[test]
fn paths_end_where_small_steps_leave_the_gas() {
    let detector = clean();
    let rng = &mut Rng::new(5, 0);
    let mut particles = Vec::new();
    let mut paths = Vec::new();
    for _ in 0..500 {
        let position = Vector::new(rng.between(-48.0, 48.0), rng.between(-37.0, 37.0), rng.between(17.0, 167.0));
        let momentum = Vector::new(0.3 * rng.normal(), 0.2 * rng.normal(), rng.between(0.2, 1.0));
        particles.push(Particle::new(&species::PROTON, position, momentum));
    }
    transport::follow(&detector, &mut particles, &mut paths, &mut Default::default(), rng);
    assert!(paths.len() > 450);
    for path in paths {
        let measurable = |arc: f64| {
            let Helix { position: Vector { x, y, z }, sin, .. } = path.start.after(arc);
            x.abs() < 48.0 && y.abs() < 37.5 && z < 167.0 && sin.abs() < 0.94
        };
        let first_outside = (0..).map(|step| f64::from(step) * 0.1).find(|&arc| !measurable(arc)).unwrap();
        assert!((first_outside - path.arc - 0.05).abs() < 0.051, "{first_outside} against {path:?}");
    }
}

/// For the protons that come straight from the collision: the chi-square of the measured y, and that of the momentum.
fn chi_squares(detector: &Detector) -> Vec<(f64, f64)> {
    let mut found = Vec::new();
    for event in simulate(&Collision::default(), detector, Trigger::All, 1000) {
        for track in &event.tracks {
            let truth = event.particles[track.particle];
            // Below 1 GeV the ionisation tells the fit that it is a proton.
            if truth.species.pdg != 2212 || truth.position.z != 0.0 || truth.momentum.length() > 1.0 {
                continue;
            }
            let (_, there) = at_plane(truth.position, truth.momentum, 1.0, 1.3, 17.0).unwrap();
            let Vector { x, y, z } = track.momentum - there.momentum();
            // Eliminates x and then y from the quadratic form.
            let [xx, xy, xz, yy, yz, zz] = track.momentum_covariance;
            let y = y - x * xy / xx;
            let z = z - x * xz / xx;
            let yy = yy - xy * xy / xx;
            let yz = yz - xy * xz / xx;
            let zz = zz - xz * xz / xx;
            let z = z - y * yz / yy;
            let zz = zz - yz * yz / yy;
            let miss = track.position.y - there.position.y;
            found.push((miss * miss / track.position_variance.y, x * x / xx + y * y / yy + z * z / zz));
        }
    }
    found
}

#[test]
fn the_covariance_describes_the_errors() {
    let found = chi_squares(&clean());
    assert_mean(found.iter().map(|chi2| chi2.0), 1.0);
    assert_mean(found.iter().map(|chi2| chi2.1), 3.0);
    // With the window the core is still right: the median of a chi-square of three degrees is 2.366.
    let found = chi_squares(&Detector { window_radiation_lengths: 0.02, ..clean() });
    assert_mean(found.iter().map(|chi2| f64::from(chi2.1 < 2.366)), 0.5);
}

#[test]
fn mismeasured_tracks_add_a_tail_that_the_covariance_does_not_know() {
    let detector = Detector { mismeasured: 0.2, mismeasured_scale: 3.0, two_track_distance: 0.0, ..clean() };
    assert_mean(chi_squares(&detector).iter().map(|chi2| chi2.0), 0.8 + 0.2 * 9.0);
}

#[test]
fn the_vertex_is_unbiased_and_better_than_the_beam_spot() {
    let central = Collision { centrality: [0.0, 0.3], ..Collision::default() };
    let events = simulate(&central, &Detector::default(), Trigger::All, 1000);
    let misses = || events.iter().map(|event| event.vertex - event.particles[0].position);
    assert_mean(misses().map(|miss| miss.x), 0.0);
    let spread = (misses().map(Vector::squared).sum::<f64>() / 2000.0).sqrt();
    assert!(0.0 < spread && spread < 0.08, "{spread}");
}

#[test]
fn ionisation_is_least_near_three_masses_and_confuses_fast_protons_with_pions() {
    assert!((mean_dedx(1.0, 3.2 * 3.2) - 1.0).abs() < 0.002);
    assert!(mean_dedx(1.0, 4.0) > 1.02 && mean_dedx(1.0, 100.0) > 1.02);
    let events = simulate(&Collision::default(), &clean(), Trigger::All, 1000);
    let protons = |least: f64, most: f64| {
        let tracks =
            events.iter().flat_map(|event| event.tracks.iter().map(|track| (track, event.particles[track.particle])));
        let chosen =
            tracks.filter(|(_, truth)| truth.species.pdg == 2212 && (least..most).contains(&truth.momentum.length()));
        chosen.map(|(track, _)| *track).collect::<Vec<Track>>()
    };
    let like_pions = |tracks: Vec<Track>| {
        tracks.iter().filter(|track| track.n_sigma_pion.abs() < 3.0).count() as f64 / tracks.len() as f64
    };
    assert!(like_pions(protons(0.0, 0.6)) < 0.01 && like_pions(protons(1.2, 1.8)) > 0.9);
    assert_mean(protons(1.0, 9.0).iter().map(|track| track.n_sigma_proton * track.n_sigma_proton), 1.0);
}

#[test]
fn settings_at_their_limits_give_finite_tracks_and_those_beyond_are_named() {
    let collision = Collision { beam_energy: 200.0, nuclei: [300, 2], ..rich_in_strangeness() };
    let harsh = Detector {
        field: -0.01,
        window_radiation_lengths: 1.0,
        interactions: 1.0,
        min_rows: 3,
        beam_spot: 0.0,
        ..clean()
    };
    for detector in [harsh, Detector { field: 10.0, distortion: 1.0, mismeasured: 1.0, split_tracks: 1.0, ..clean() }] {
        assert_eq!((collision.problems(), detector.problems()), (vec![], vec![]));
        let events = simulate(&collision, &detector, Trigger::All, 100);
        assert!(events.iter().all(|event| event.vertex.squared().is_finite()));
        let mut tracks = events.iter().flat_map(|event| &event.tracks).peekable();
        assert!(tracks.peek().is_some());
        assert!(tracks.all(|track| (track.momentum.squared() + track.momentum_covariance[0] + track.n_sigma_pion).is_finite()));
    }
    let wrong = Detector { field: 0.0, efficiency: f64::NAN, min_rows: 200, ..Detector::default() };
    let named: Vec<&str> = wrong.problems().iter().map(|problem| problem.setting).collect();
    assert_eq!(named, ["field", "min_rows", "efficiency"]);
}
