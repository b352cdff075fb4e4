//! Kills at random moments, and damage to random cache files. The long form is too slow for CI:
//!
//!     cargo test --release --test e2e faults::soak -- --ignored --nocapture

use std::time::Instant;

use cutflow_numeric::Rng;

use super::{CACHE, Damage, RESULTS, analysis, assert_results, cold, remove, start};

const VARIANTS: [&str; 3] = ["", "-S cut=0.5", "-S cut=0.7"];

/// Only a kill that meets a live run counts.
pub fn kills(count: usize) {
    let (project, expected, mut rng) = (analysis(), VARIANTS.map(cold), Rng::new(1, 0));
    let timer = Instant::now();
    project.run("");
    let (mut span, mut killed, mut runs) = (timer.elapsed(), 0, 0);
    while killed < count {
        // Half start from nothing, and the others from what the rounds before them left.
        if rng.chance(0.5) {
            remove(&project, CACHE);
        }
        let (variant, before) = (rng.below(VARIANTS.len()), project.files(RESULTS));
        let mut run = start(project.command(&format!("run {}", VARIANTS[variant])));
        std::thread::sleep(span.mul_f64(rng.uniform()));
        run.kill().unwrap();
        let ended = run.wait().unwrap().code();
        assert!(ended.is_none_or(|code| code == 0));
        (killed, runs) = (killed + usize::from(ended.is_none()), runs + 1);

        let now = project.files(RESULTS);
        for (name, new) in &expected[variant] {
            assert!(
                now[name] == before[name] || now[name] == *new,
                "kill {killed}: {} is half written",
                name.display()
            );
        }
        let timer = Instant::now();
        // The moments follow the length of a whole run, however busy the machine is.
        if project.run(VARIANTS[variant]).len() >= 5 {
            span = timer.elapsed();
        }
        assert_results(&project, RESULTS, &expected[variant], &format!("kill {killed}"));
    }
    println!("{killed} kills in {runs} runs, each followed by the right results");
}

/// The damage piles up, but for what each run reads and mends.
fn damages(count: usize) {
    let (project, expected, mut rng) = (analysis(), VARIANTS.map(cold), Rng::new(2, 0));
    VARIANTS.iter().for_each(|variant| _ = project.run(variant));
    let mut recomputed = 0;
    for round in 0..count {
        let files = Vec::from_iter(project.files(CACHE).into_keys().filter(|name| !name.starts_with("logs")));
        let (file, damage) = (&files[rng.below(files.len())], Damage::ALL[rng.below(Damage::ALL.len())]);
        damage.strike(&project.path(CACHE).join(file), rng.uniform());
        let variant = rng.below(VARIANTS.len());
        remove(&project, RESULTS);
        recomputed += usize::from(!project.run(VARIANTS[variant]).is_empty());
        assert_results(&project, RESULTS, &expected[variant], &format!("{round}: {damage:?} {}", file.display()));
    }
    assert!(recomputed > count / 20, "the damage was hardly ever met");
    println!("{count} damaged files, each followed by the right results. {recomputed} runs had to compute");
}

#[test]
#[ignore = "takes minutes"]
fn a_thousand_kills() {
    kills(1000);
}

#[test]
#[ignore = "takes minutes"]
fn a_thousand_damaged_files() {
    damages(1000);
}
