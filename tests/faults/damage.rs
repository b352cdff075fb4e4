//! Files that change behind the program's back, in the cache or among the results.

use std::fs;

use cutflow_cache::{Cache, Hash, Links};

use super::{ALL_STAGES, CACHE, Damage, RESULTS, analysis, assert_results, cold, remove};
use crate::project::assert_has;

#[test]
fn each_cache_file_can_be_truncated_flipped_or_deleted() {
    let (project, same, other) = (analysis(), cold(""), cold("-S cut=0.6"));
    project.run("");
    let sound = project.files(CACHE);
    assert!(sound.keys().filter(|name| name.starts_with("objects")).count() >= 10);
    for (name, damage) in sound.keys().flat_map(|name| Damage::ALL.map(|damage| (name, damage))) {
        let case = format!("{damage:?} {}", name.display());
        remove(&project, CACHE);
        sound.iter().for_each(|(name, bytes)| _ = project.write(&format!("{CACHE}/{}", name.display()), bytes));
        damage.strike(&project.path(CACHE).join(name), 0.5);
        // The first run reads what is published, and the second what the stages read.
        for (arguments, expected) in [("", &same), ("-S cut=0.6", &other)] {
            remove(&project, RESULTS);
            project.run(arguments);
            assert_results(&project, RESULTS, expected, &case);
        }
    }
}

#[test]
fn only_the_stage_that_made_a_damaged_object_runs_again() {
    let project = analysis();
    project.run("");
    let figure = Hash::of(project.read("results/pipeline/spectrum.svg").as_bytes()).to_string();
    Damage::Flip.strike(&project.path(&format!("{CACHE}/objects/{}/{}", &figure[..2], &figure[2..])), 0.5);
    assert!(project.run("").is_empty(), "nothing has read it yet");
    remove(&project, RESULTS);
    assert_eq!(project.run(""), ["spectrum"]);
    remove(&project, RESULTS);
    assert!(project.run("").is_empty(), "it was mended");
    assert_results(&project, RESULTS, &cold(""), "mended");
}

#[test]
fn a_published_file_that_is_edited_or_deleted_is_restored() {
    let project = analysis();
    project.run("");
    Damage::Flip.strike(&project.path("results/pipeline/spectrum.svg"), 0.5);
    fs::remove_file(project.path("results/pipeline/best.csv")).unwrap();
    let outcome = project.cutflow("run --json").expect(0);
    assert_eq!(outcome.stages("cached"), ALL_STAGES);
    assert_has(&outcome.stderr, "Edited or deleted, and now restored in results/pipeline: best.csv, spectrum.svg");
    fs::remove_file(project.path("results/pipeline/spectrum.svg.edited")).unwrap();
    assert_results(&project, RESULTS, &cold(""), "restored");
}

#[test]
fn a_cache_of_another_version_is_a_miss() {
    let project = analysis();
    project.run("");
    // Sound records under the same keys, whose bodies are laid out in some other way.
    let cache = Cache::at(&project.path(".cutflow"));
    for name in project.files(&format!("{CACHE}/records")).keys() {
        let key = blake3::Hash::from_hex(name.to_string_lossy().replace('/', "")).unwrap().into();
        cache.put_record(key, &Links::default(), b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff").unwrap();
    }
    project.write(".cutflow/cutflow-v2/records/00/00", "from a later version");
    remove(&project, RESULTS);
    assert_eq!(project.run(""), ALL_STAGES);
    assert_results(&project, RESULTS, &cold(""), "another version");
    project.cutflow("gc --max-size 0").expect(0);
    assert_eq!(project.read(".cutflow/cutflow-v2/records/00/00"), "from a later version");
}
