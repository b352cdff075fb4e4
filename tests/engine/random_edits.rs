//! After any edit to settings, wiring or files, an incremental run publishes what a cold run does.

use std::fs;

use cutflow_numeric::Rng;

use super::*;

const EDITS: usize = 30;

/// All that an edit can change.
struct State {
    /// The value chosen for each of [`CHOICES`].
    chosen: Vec<usize>,
    /// Each file's seed, unless it is absent.
    files: [Option<u64>; 3],
}

const CHOICES: &[(&str, &[&str])] = &[
    ("INDEX", &["false", "true"]),
    ("RADIUS", &["hypot(x, y)", "x + y", "exp(x)"]),
    ("EXTRA", &["", ", unused: 2 * y", ", y: y + 1"]),
    ("LOW", &["0.2", "0.5", "0.500001"]),
    ("BEST_FROM", &["cut", "sorted", "[low, high]"]),
    ("SORT", &["x", "-r"]),
    ("SWEEP", &["[0.3, 0.6]", "[0.6, 0.9]"]),
    ("COUNTED", &["best", "cut", "joined"]),
    ("TITLE", &["One", "Two"]),
];

const PIPELINE: &str = "
stages:
  data: {uses: read, with: {path: data/*, index: INDEX}}
  cut: {uses: select, in: data, with: {define: {r: 'RADIUS' EXTRA}, cuts: [x > LOW]}}
  sorted: {uses: select, in: cut, with: {sort: [SORT]}}
  low: {uses: select, in: cut, with: {cuts: [x < 0.7]}}
  high: {uses: select, in: cut, with: {cuts: [x >= 0.7]}}
  best: {uses: select, in: BEST_FROM, with: {best: {highest: r}}}
  sizes: {uses: aggregate, in: data, with: {by: event, values: {tracks: count()}}}
  joined: {uses: join, in: {left: best, right: sizes}, with: {on: event}}
  swept: {uses: select, in: COUNTED, foreach: {cut: SWEEP}, with: {cuts: [y > $item.cut]}}
  spectrum: {uses: histogram, in: swept, with: {column: r, bins: 10, range: [0, 3], weight: x, title: TITLE}}
publish: {joined.arrow: joined, spectrum.csv: spectrum@*, spectrum.svg: spectrum.figure@*, flow.csv: cut.cutflow}
";

/// The first file has two parts, with scattered events under an odd seed. Other seeds change one value.
fn table(file: usize, seed: u64) -> Frame {
    let count = [70_000, 900, 300][file];
    let mut rng = Rng::new(seed % 2, file as u64);
    let mut events = Vec::from_iter((0..count).map(|row| (100_000 * file + row / 3) as i64));
    if seed % 2 == 1 {
        rng.shuffle(&mut events);
    }
    let mut x = Vec::from_iter((0..count).map(|_| rng.uniform()));
    x[count / 3] = 0.9 + seed as f64 / 100.0;
    Frame::new(count).with("event", events).with("x", x).with("y", Vec::from_iter((0..count).map(|_| rng.uniform())))
}

impl State {
    fn write_pipeline(&self, project: &Project) {
        let mut text = PIPELINE.to_owned();
        for ((name, values), &chosen) in CHOICES.iter().zip(&self.chosen) {
            text = text.replace(name, values[chosen]);
        }
        project.write("pipeline.yaml", text);
    }

    /// An Arrow file keeps its size when its values change, and here its time too.
    fn write_file(&self, project: &Project, file: usize) {
        let name = ["data/a.arrow", "data/b.parquet", "data/c.csv"][file];
        let Some(seed) = self.files[file] else { return fs::remove_file(project.path(name)).unwrap() };
        project.write_table(name, &table(file, seed));
        fs::File::options().write(true).open(project.path(name)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
}

fn edit_at_random(seed: u64, edits: usize) {
    let mut rng = Rng::new(seed, 0);
    let mut pick = |count: usize| (count as f64 * rng.uniform()) as usize;
    let mut state = State { chosen: vec![0; CHOICES.len()], files: [Some(0); 3] };
    let project = Project::new("");
    state.write_pipeline(&project);
    for file in 0..3 {
        state.write_file(&project, file);
    }
    project.run("");
    for _ in 0..edits {
        if pick(3) == 0 {
            let file = pick(3);
            let goes = file > 0 && state.files[file].is_some() && pick(3) == 0;
            state.files[file] = if goes { None } else { Some(pick(6) as u64) };
            state.write_file(&project, file);
        } else {
            let choice = pick(CHOICES.len());
            state.chosen[choice] = pick(CHOICES[choice].1.len());
            state.write_pipeline(&project);
        }
        match pick(8) {
            0 => drop(project.cutflow("gc").expect(0)),
            1 => drop(project.run("best")),
            _ => {}
        }
        project.run(&format!("-j{}", 1 + pick(4)));
        assert_as_cold(&project, "");
    }
}

#[test]
fn random_edits_give_what_a_cold_run_does() {
    edit_at_random(1, EDITS);
}

#[test]
#[ignore = "takes minutes"]
fn soak_random_edits() {
    for seed in 2..12 {
        edit_at_random(seed, 100);
    }
}
