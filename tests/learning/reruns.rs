//! A classifier's review is drawn when it is asked for, and never trains it again.

use super::{gaussians, project};
use crate::project::Project;

fn reviewed(published: &str) -> Project {
    let stages = format!(
        "
  defined: {{uses: select, in: rows, with: {{define: {{mass: 1 + noise}}}}}}
  model: {{uses: train, in: defined, with: {{features: [x, y], trees: 5}}}}
publish: {{model.json: model, {published}}}"
    );
    project(&gaussians(900, 1), &stages)
}

/// The tasks of `model` that a run needs.
fn tasks_of_model(project: &Project) -> Vec<String> {
    project.traced("run").tasks().split(", ").filter(|task| task.starts_with("model")).map(str::to_owned).collect()
}

#[test]
fn another_mass_draws_the_figures_again_and_trains_nothing() {
    let project = reviewed("review.svg: model.figure, sculpting.svg: model.sculpting");
    assert_eq!(tasks_of_model(&project).len(), 3);
    let first = project.read("results/pipeline/sculpting.svg");
    for (from, to) in [("1 + noise", "2 * noise"), ("trees: 5", "trees: 5, mass: y")] {
        let tasks = tasks_of_model(project.edit(from, to));
        assert!(tasks.len() == 2 && !tasks.contains(&"model".to_owned()), "{tasks:?}");
        assert_ne!(project.read("results/pipeline/sculpting.svg"), first);
    }
}

#[test]
fn the_figures_are_drawn_only_when_they_are_asked_for() {
    let project = reviewed("history.csv: model.history");
    let tasks = tasks_of_model(&project);
    assert!(tasks.contains(&"model".to_owned()) && !tasks.contains(&"model.figure".to_owned()), "{tasks:?}");
    assert_eq!(tasks_of_model(project.edit("history.csv: model.history", "roc.svg: model.roc")), ["model.figure"]);
}
