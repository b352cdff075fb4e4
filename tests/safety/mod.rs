//! Nothing that a user has is lost or leaked, and nothing is dropped in silence.

mod comparing;
mod downloads;
mod inputs;
mod old_references;
mod provenance;
mod results_folder;
mod secrets;
mod writing_pipelines;

use crate::project::{Project, repository};

/// A project with the results and the reference that cutflow 0.1.0 made of it.
fn stored_by_the_first_release() -> Project {
    let project = Project::new("");
    let stored = repository("tests/safety/stored_by_0.1.0");
    for (name, bytes) in project.files(stored.to_str().unwrap()) {
        project.write(&name.to_string_lossy().replace("published/", "results/pipeline/"), bytes);
    }
    project
}

fn names_in(project: &Project, folder: &str) -> Vec<String> {
    project.files(folder).keys().map(|name| name.display().to_string()).collect()
}
