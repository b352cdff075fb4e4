//! The simulated time projection chamber, and the V0 paper.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::project::{Project, assert_has, repository};

const SIMULATION: &str = "
params: {events: 300, first: 0, trigger: all, truth: all}
stages:
  sim:
    uses: simulate_tpc
    with: {events: $params.events, first_event: $params.first, trigger: $params.trigger, truth: $params.truth}
publish: {tracks.parquet: sim.tracks, vertices.csv: sim.vertices, particles.parquet: sim.particles}
";

#[test]
fn an_event_is_the_same_in_any_range_and_under_any_trigger() {
    let project = Project::new(SIMULATION);
    // The range crosses the border between two tasks.
    let whole = project.csv("sim.tracks -S first=16200");
    let later = project.csv("sim.tracks -S first=16400 -S events=100");
    assert!(whole.ends_with(later.split_once('\n').unwrap().1) && later.lines().count() > 1000);

    let strange = project.csv("sim.tracks -S first=16200 -S trigger=strange");
    let every_track: BTreeSet<&str> = whole.lines().collect();
    assert!(strange.lines().all(|track| every_track.contains(track)));
    assert!((100..every_track.len() / 4).contains(&strange.lines().count()));
}

#[test]
fn a_track_names_a_listed_particle_or_none() {
    let project = Project::new(SIMULATION);
    project.edit(
        "publish:",
        "  unlisted:
    uses: join
    in: {left: sim.tracks, right: sim.particles}
    with: {on: [event, particle], how: anti}
publish:",
    );
    assert_eq!(project.csv("unlisted").lines().count(), 1);
    let unlisted = project.table("unlisted -S truth=strange");
    assert!(unlisted.numbers::<i32>("particle").unwrap().iter().all(|&particle| particle == -1));
    assert!((1000..project.table("sim.tracks").rows()).contains(&unlisted.rows()));
}

#[test]
fn no_events_give_empty_tables_with_their_columns() {
    assert_eq!(Project::new(SIMULATION).csv("sim.vertices -S events=0"), "event,x,y,z\n");
}

#[test]
fn a_simulation_has_the_same_bits_everywhere() {
    Project::new(SIMULATION).assert_same_bits("-S first=16200");
}

#[test]
fn settings_beyond_their_limits_are_refused_with_their_place() {
    let project = Project::new(
        "stages:
  sim:
    uses: simulate_tpc
    with:
      events: 1e15
      detector: {field: 0}
      collision: {centrality: [0.5, 0.1]}
",
    );
    let said = project.refusal("");
    for part in ["pipeline.yaml:5:", "events at most", "pipeline.yaml:6:", "between 0.01 and 10", "pipeline.yaml:7:"] {
        assert_has(&said, part);
    }
}

/// With no tails in the errors, the fit's own error on the mass must describe its spread.
#[test]
fn fitted_lambdas_have_the_right_mass_and_pulls_of_unit_width() {
    let project = Project::new(
        "stages:
  sim:
    uses: simulate_tpc
    with:
      events: 3000
      truth: strange
      collision: {strange_pairs_per_participant: 0.3, centrality: [0.5, 0.6]}
      detector: {mismeasured: 0, split_tracks: 0, window_radiation_lengths: 0}
  pairs:
    uses: fit_v0
    in: {tracks: sim.tracks, vertices: sim.vertices}
    with: {decay: lambda, field: [0, 1.3, 0], positive: particle >= 0, negative: particle >= 0, daughters: [particle]}
  labelled: {uses: label, in: {table: pairs, truth: sim.particles}, with: {pdg: 3122}}
  pulls:
    uses: aggregate
    in: labelled
    with:
      define: {pull: 'where(label, (mass - 1.115683) / mass_error, nan)'}
      values:
        lambdas: count(label)
        centre: median(pull)
        width: (quantile(pull, 0.8413) - quantile(pull, 0.1587)) / 2
checks:
  pulls: {assert: [lambdas > 2000, abs(centre) < 0.1, 0.93 < width < 1.07]}
",
    );
    project.cutflow("check").expect(0);
}

/// The paper at a tenth of its size, which is too small for its checks. `run` does not fail on them.
const SMALL_PAPER: &str = "
include: [justice1996.yaml]
params:
  events: {train: 30000, tune: 17000, test: 17000, data: 8000}
  purity: 0.9
  seeds: [0, 1]
";

fn small_paper(more: &str) -> Project {
    let project = Project::new(&format!("{SMALL_PAPER}{more}"));
    for name in [
        "justice1996.yaml",
        "justice1996/studies.yaml",
        "justice1996/checks.yaml",
        "justice1996/report.yaml",
        "justice1996/decay.svg",
        "justice1996/published/table1.csv",
        "justice1996/published/samples.csv",
    ] {
        project.write(name, fs::read(repository("pipelines").join(name)).unwrap());
    }
    project
}

/// The stages among these instances, each once.
fn stages_of(instances: Vec<String>) -> BTreeSet<String> {
    instances.iter().map(|instance| instance.split('@').next().unwrap().to_owned()).collect()
}

const FROM_FILES: &str = "
stages:
  collisions: null
  tracks:
    uses: read
    foreach: &samples {sample: [train, tune, test, data, no_deuterons]}
    with: {path: 'simulated/${item.sample}_tracks.parquet'}
  vertices: {uses: read, foreach: *samples, with: {path: 'simulated/${item.sample}_vertices.parquet'}}
  particles: {uses: read, foreach: *samples, with: {path: 'simulated/${item.sample}_particles.parquet'}}
  pairs: {in: {tracks: tracks, vertices: vertices}}
  candidates: {in: {truth: particles}}
  decays: {in: particles}
  recorded: {in: vertices}
";

#[test]
fn the_paper_gives_the_same_tables_from_its_published_simulation() {
    let project = small_paper(
        "publish:
  ${item.sample}_tracks.parquet: collisions.tracks
  ${item.sample}_vertices.parquet: collisions.vertices
  ${item.sample}_particles.parquet: collisions.particles
",
    );
    project.run("--out simulated");

    project.write("from_files.yaml", format!("{SMALL_PAPER}{FROM_FILES}"));
    project.run("from_files.yaml --out read --cache another-cache");

    let (simulated, read) = (project.files("simulated"), project.files("read"));
    for name in ["table1.csv", "gains.csv", "variants.csv", "cuts_lambda.csv", "network_k0s.json"].map(Path::new) {
        assert!(simulated[name] == read[name], "{} differs", name.display());
    }
    assert_has(&project.read("read/table1.csv"), "lambda,network,false,0.5,0.");
}

#[test]
fn a_tweak_to_the_paper_reruns_only_what_it_touches() {
    let project = small_paper("");
    project.run("");
    let after_threshold = stages_of(project.run("-S threshold=0.5"));
    let below = ["selected", "peak", "compared", "peaks", "peak_counts", "projections", "spectra", "report"];
    assert!(after_threshold.iter().all(|stage| below.contains(&stage.as_str())), "{after_threshold:?}");
    assert!(after_threshold.contains("peak") && after_threshold.contains("report"));

    let after_training = stages_of(project.run("-S transform=range"));
    assert!(after_training.contains("attempt") && after_training.contains("tested"));
    for stage in ["collisions", "pairs", "loose", "candidates", "traditional", "optimised", "modern"] {
        assert!(!after_training.contains(stage), "{stage} ran");
    }
}
