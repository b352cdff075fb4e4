//! The ghost likelihood, and the chain from simulated hits to counted tracks.

use cutflow_table::{Column, Frame};

use crate::project::{Project, assert_has};

const LIKELIHOOD: &str = "
stages:
  tracks: {uses: read, with: {path: tracks.parquet}}
  scored:
    uses: ghost_likelihood
    in: tracks
    with:
      fit: {chi2: chi2, ndof: ndof}
      counts:
        velo_r: {found: 6, expected: 6, efficiency: 0.97}
        velo_phi: {found: 5, expected: 6, efficiency: 0.94}
        velo_high: {found: 11, expected: 11, efficiency: [0.955, 0.99]}
        tt: {found: tt, expected: tt_expected, efficiency: 0.9, when: tt_expected > 2}
        tt_high: {found: 3, expected: 3, efficiency: 0.91}
        it: {found: 0, expected: 4, efficiency: 0.99, when: ndof < 0}
        ot: {found: 20, expected: 22, efficiency: 0.94}
      misses:
        ot: {distances: misses, floor: 0.261, slope: 5.1, offset: -11.87}
";

/// Tracks that differ from a worked example in chi2, and in the TT hits found and expected.
fn tracks(rows: &[(f64, f64, f64)]) -> Project {
    let offsets: Vec<usize> = (0..=rows.len()).map(|row| 2 * row).collect();
    let frame = Frame::new(rows.len())
        .with("chi2", rows.iter().map(|row| row.0).collect::<Vec<_>>())
        .with("ndof", vec![2; rows.len()])
        .with("tt", rows.iter().map(|row| row.1).collect::<Vec<_>>())
        .with("tt_expected", rows.iter().map(|row| row.2).collect::<Vec<_>>())
        .with("misses", Column::from_lists(&offsets, [1.0, 2.25].repeat(rows.len())));
    let project = Project::new(LIKELIHOOD);
    project.write_table("tracks.parquet", &frame);
    project
}

#[track_caller]
fn assert_near(frame: &Frame, column: &str, expected: &[f64]) {
    let values = frame.floats(column).unwrap();
    let near = values.len() == expected.len() && values.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(near, "`{column}` is {values:?}, not {expected:?}");
}

/// With two degrees of freedom P = exp(-chi2 / 2), so this gives P = 0.2.
const CHI2: f64 = 3.218_875_824_868_2;

#[test]
fn the_worked_example_comes_out_term_by_term() {
    let scored = tracks(&[(CHI2, 3.0, 4.0)]).table("scored");
    for (term, value) in [
        ("", -7.57739),
        ("_fit", -1.60944),
        ("_velo_r", -0.18276),
        ("_velo_phi", -1.33103),
        ("_velo_high", -0.11055),
        ("_tt", -1.23237),
        ("_tt_high", -0.28293),
        ("_it", 0.0),
        ("_ot", -1.42191),
        ("_ot_misses", -1.40640),
    ] {
        assert_near(&scored, &format!("ln_l{term}"), &[value]);
    }
}

#[test]
fn a_huge_chi2_surplus_hits_and_an_unmet_condition_stay_finite() {
    let project = tracks(&[(1e5, 6.0, 4.0), (0.0, 0.0, 2.0), (1e300, 0.0, 4.0)]);
    assert_near(&project.table("scored"), "ln_l_fit", &[-5e4, 0.0, -5e299]);
    assert_near(&project.table("scored"), "ln_l_tt", &[-0.42144, 0.0, -9.21034]);
}

#[test]
fn the_fit_term_can_be_weighted_or_reshaped() {
    let project = tracks(&[(6.0, 4.0, 4.0), (1e5, 4.0, 4.0)]);
    project.edit("ndof: ndof}", "ndof: ndof, weight: 3}");
    assert_near(&project.table("scored"), "ln_l_fit", &[-1.0, -5e4 / 3.0]);
    // With u2 = 1 the beta distribution's integral is P to the power u1.
    project.edit("weight: 3", "beta: [0.63, 1]");
    assert_near(&project.table("scored"), "ln_l_fit", &[-3.0 * 0.63, -5e4 * 0.63]);
}

#[test]
fn a_missing_value_gives_nan_and_a_warning() {
    let project = tracks(&[(f64::NAN, 3.0, 4.0), (CHI2, f64::NAN, 4.0), (CHI2, 3.0, 4.0), (-1.0, 3.0, 4.0)]);
    assert_has(&project.cutflow("run").expect(0).stderr, "`ln_l` is NaN for 3 tracks");
    let undefined: Vec<bool> = project.table("scored").floats("ln_l").unwrap().iter().map(|x| x.is_nan()).collect();
    assert_eq!(undefined, [true, true, false, true]);
}

#[test]
fn what_is_no_count_or_no_efficiency_is_refused() {
    assert_has(&tracks(&[(CHI2, 2.5, 4.0)]).refusal(""), "`tt` is 2.5 for a track");
    assert_has(&tracks(&[(CHI2, 3.0, 4.0)]).edit("0.97", "97").refusal(""), "above 0 and below 1");
    assert_has(
        &tracks(&[(CHI2, 3.0, 4.0)]).edit("distances: misses", "distances: tt").refusal(""),
        "a list of numbers",
    );
    assert_has(&tracks(&[(CHI2, 3.0, 4.0)]).edit(" velo_r:", " fit:").refusal(""), "`ln_l_fit`");
}

const CHAIN: &str = "
stages:
  sim: {uses: simulate_tracker, with: {events: 20}}
  hits: {uses: select, in: sim.hits}
  found: {uses: find_tracks, in: hits}
  fitted: {uses: fit_tracks, in: {tracks: found.long, hits: hits}}
  counted: {uses: expected_hits, in: {tracks: fitted, hits: hits}}
  scored:
    uses: ghost_likelihood
    in: counted
    with:
      fit: {}
      misses: {ot: {distances: ot_miss_mm, floor: 0.261, slope: 5.1, offset: -11.87}}
publish:
  hits.parquet: sim.hits
  long.parquet: scored
  downstream.parquet: found.downstream
  velo_tt.parquet: found.velo_tt
  seed.parquet: found.seed
";

/// The published tracks of a cold run, after one edit of the chain.
fn tracks_after(from: &str, to: &str) -> Vec<Vec<u8>> {
    let project = Project::new(CHAIN);
    project.edit(from, to).run("");
    let read = |name| std::fs::read(project.path(&format!("results/pipeline/{name}.parquet"))).unwrap();
    ["long", "downstream", "velo_tt", "seed"].map(read).into()
}

#[test]
fn tracks_are_the_same_without_the_truth_and_with_the_hits_in_another_order() {
    let select = "in: sim.hits}";
    let tracks = tracks_after(select, select);
    assert!(tracks == tracks_after(select, "in: sim.hits, with: {drop: particle}}"));
    assert!(tracks == tracks_after(select, "in: sim.hits, with: {sort: [event, reading]}}"));
    assert!(tracks != tracks_after(select, "in: sim.hits, with: {cuts: reading != 100}}"));
}

#[test]
fn the_chain_gives_the_same_bits_everywhere() {
    Project::new(CHAIN).assert_same_bits("");
}

#[test]
fn an_event_depends_only_on_the_seed_and_its_number() {
    let project = Project::new(CHAIN);
    project.edit("in: sim.hits}", "in: sim.hits, with: {cuts: event == 19}}");
    let among_others = project.csv("hits");
    assert!(among_others.lines().count() > 500);
    assert_eq!(project.edit("events: 20", "events: 1, first_event: 19").csv("hits"), among_others);
    assert_ne!(project.edit("events: 1", "seed: 1, events: 1").csv("hits"), among_others);
}

#[test]
fn no_events_and_no_hits_give_empty_tables() {
    for (from, to) in [("events: 20", "events: 0"), ("in: sim.hits}", "in: sim.hits, with: {cuts: reading == 7}}")] {
        let scored = Project::new(CHAIN).edit(from, to).csv("scored");
        assert!(scored.lines().count() == 1 && scored.contains("ln_l_ot"));
    }
}

#[test]
fn a_range_in_z_counts_only_the_layers_in_it() {
    let project = Project::new(CHAIN);
    let everywhere = project.table("counted");
    let in_tt =
        project.edit("fitted, hits: hits}", "fitted, hits: hits}, with: {z_range: [2000, 3000]}").table("counted");
    for column in ["tt", "tt_expected", "tt_high"] {
        assert_eq!(in_tt.floats(column).unwrap(), everywhere.floats(column).unwrap());
    }
    for column in ["velo_r", "velo_phi_expected", "it_expected", "ot", "ot_expected"] {
        let total = |frame: &Frame| frame.floats(column).unwrap().iter().sum::<f64>();
        assert!(total(&in_tt) == 0.0 && total(&everywhere) > 100.0, "{column}");
    }
}

#[test]
fn another_geometry_works_if_every_stage_has_it() {
    let project = Project::new(CHAIN);
    let geometry =
        "geometry: {magnet: {peak: -3, width: 400}, velo: {modules: [-100, 0, 50, 100, 150, 200, 300, 400, 500, 600]}}";
    project.edit("events: 20", &format!("events: 20, {geometry}"));
    assert_has(&project.refusal(""), "is no channel of this `geometry`");

    project.edit("hits: hits}", &format!("hits: hits}}, with: {{{geometry}}}"));
    let fitted = project.edit("in: hits}", &format!("in: hits, with: {{{geometry}}}}}")).table("fitted");
    let good = fitted.floats("probability").unwrap().iter().filter(|&&probability| probability > 0.01).count();
    assert!(good > 100 && good > fitted.rows() / 2, "{good} of {}", fitted.rows());
}

#[test]
fn mistakes_in_the_chain_are_named() {
    let refusal = |from, to| Project::new(CHAIN).edit(from, to).refusal("");
    assert_has(&refusal("events: 20", "events: 20, luminosity: 2e32"), "from 0 to 50");
    assert_has(&refusal("events: 20", "events: 20, geometry: {ot: {pitch: 0}}"), "`ot.pitch` must");
    assert_has(&refusal("events: 20", "events: 20, response: {crosstalk: 2}"), "`crosstalk` must");
    assert_has(&refusal("tracks: fitted", "tracks: found.long"), "`states`");
    assert_has(&refusal("in: sim.hits}", "in: sim.hits, with: {define: {hit: 0}}}"), "has hit 0 twice");
    let project = Project::new(CHAIN);
    project.edit("in: sim.hits}", "in: sim.hits, with: {cuts: high}}").edit("in: hits}", "in: sim.hits}");
    assert_has(&project.refusal(""), "not among the event's hits");
}

#[test]
fn long_tracks_alone_are_the_same_and_a_cut_on_pt_leaves_no_soft_ones() {
    let project = Project::new(CHAIN);
    let among_others = project.csv("found.long");
    let soft = || project.table("fitted").floats("pt").unwrap().iter().filter(|&&pt| pt < 0.25).count();
    assert!(soft() > 30);
    project.write("pipeline.yaml", CHAIN.split("publish").next().unwrap());
    assert_eq!(project.edit("in: hits}", "in: hits, with: {only_long: true}}").csv("found.long"), among_others);
    project.edit("only_long: true", "min_pt: 0.3");
    assert!(soft() == 0 && project.table("fitted").rows() > 200);
}

const RESOLVE: &str = "
stages:
  tracks: {uses: read, with: {path: tracks.parquet}}
  resolved:
    uses: resolve_tracks
    in: tracks
    with: {hits: [strips, pixel], best: {lowest: chi2}, max_shared_hits: 1}
  kept: {uses: select, in: resolved, with: {keep: [chi2, shared_hits]}}
publish: {all.parquet: resolved.all}
";

fn rival_tracks() -> Project {
    let strips: [&[i32]; 7] = [&[3, 4, 5], &[1, 2, 3, 4], &[1, 2, 3, 4], &[4, 5, 6, 6], &[1, -1], &[7, -1], &[1, 2]];
    let mut offsets = vec![0];
    for hits in strips {
        offsets.push(offsets[offsets.len() - 1] + hits.len());
    }
    let frame = Frame::new(7)
        .with("event", vec![1, 1, 2, 1, 1, 1, 2])
        .with("chi2", vec![2.0, 1.0, 9.0, 3.0, 4.0, 5.0, f64::NAN])
        .with("pixel", vec![Some(10), Some(7), None, Some(11), Some(11), Some(1), None])
        .with("strips", Column::from_lists(&offsets, strips.concat()));
    let project = Project::new(RESOLVE);
    project.write_table("tracks.parquet", &frame);
    project
}

#[test]
fn a_track_loses_only_to_better_ones_of_its_event_that_are_kept() {
    let project = rival_tracks();
    assert_has(&project.cutflow("run").expect(0).stderr, "NaN or null for 1 track(s)");
    // 2 loses to 1, and so does not harm 3. 4 shares a strip with 1 and a pixel with 3. 5 shares nothing, since pixels
    // and strips are numbered apart and -1 is no hit.
    assert_near(&project.table("kept"), "chi2", &[1.0, 3.0, 5.0, 9.0]);
    assert_near(&project.table("kept"), "shared_hits", &[3.0, 3.0, 0.0, 2.0]);
    assert_eq!(project.table("resolved.all").rows(), 7);
    project.assert_same_bits("");
    project.edit("lowest: chi2}, max_shared_hits: 1", "highest: chi2}, max_shared_hits: 0.3 * len(strips)");
    assert_near(&project.table("kept"), "chi2", &[3.0, 4.0, 5.0, 9.0]);
}

#[test]
fn a_fraction_for_a_count_and_floats_for_ids_are_refused() {
    assert_has(&rival_tracks().edit("hits: 1}", "hits: 0.3}").refusal(""), "0.3 * len(hits)");
    assert_has(&rival_tracks().edit("pixel]", "chi2]").refusal(""), "an integer id or a list");
    assert_has(&rival_tracks().edit("hits: 1}", "hits: 2 - chi2}").refusal(""), "no number of hits");
}

const PERFORMANCE: &str = "
stages:
  tracks: {uses: read, with: {path: tracks.csv}}
  particles: {uses: read, with: {path: particles.csv}}
  rates:
    uses: track_performance
    in: {tracks: tracks, particles: particles}
    with: {column: pt, true_column: true_pt, true_particle: id, edges: [0, 1, 2, 3]}
publish: {rates.csv: rates, all.csv: rates.summary}
";

/// Particle 0 of event 1 has two tracks in different bins. Event 2 has no particle, and event 3 no track.
fn matched_tracks() -> Project {
    let project = Project::new(PERFORMANCE);
    project.write("tracks.csv", "event,particle,pt\n1,0,0.9\n2,0,0.5\n1,0,1.1\n1,-1,0.2\n2,,0.3\n1,1,7.0\n");
    project.write("particles.csv", "event,id,true_pt\n1,0,0.95\n3,0,0.5\n1,1,1.5\n1,2,1.6\n3,1,1.7\n");
    project
}

#[test]
fn rates_count_every_event_of_both_tables_and_share_a_clone_among_its_bins() {
    let project = matched_tracks();
    let (rates, all) = (project.table("rates"), project.table("rates.summary"));
    assert_near(&rates.slice(0..2), "efficiency", &[0.5, 1.0 / 3.0]);
    assert_near(&rates.slice(0..2), "ghost_rate", &[0.5, 0.0]);
    assert_near(&rates.slice(0..2), "clone_rate", &[0.25, 0.5]);
    assert_eq!(rates.column("ghost_rate_error").unwrap().valid(), Some(vec![true, true, false]));
    for (name, value) in [("efficiency", 0.4), ("ghost_rate", 1.0 / 3.0), ("clone_rate", 0.25), ("tracks", 6.0)] {
        assert_near(&all, name, &[value]);
    }
    project.assert_same_bits("");
    project.edit(", particles: particles", "").edit("true_column: true_pt, true_particle: id, ", "");
    assert!(!project.table("rates").has("efficiency"));
}

#[test]
fn particles_that_cannot_be_matched_are_refused_or_warned_of() {
    assert_has(&matched_tracks().edit("particle: id", "particle: 0").refusal(""), "particle 0 twice");
    assert_has(&matched_tracks().edit("particle: id", "particle: id - 1").refusal(""), "so it is no id");
    assert_has(&matched_tracks().edit("2, 3]", "3, 2]").refusal(""), "rising edges");
    let project = matched_tracks();
    assert_has(&project.edit("particle: id", "particle: id + 10").cutflow("run").expect(0).stderr, "no track has one");
}
