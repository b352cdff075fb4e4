//! One module for each command.

mod check;
mod dag;
mod diff;
mod fetch;
mod gc;
mod init;
mod run;
mod show;
mod show_file;
mod stages;
mod watch;

use anyhow::{Result, anyhow};

use crate::cli::arguments::{Command, Common};
use crate::cli::driver::Driver;
use crate::cli::terminal::{describe, is_closed_pipe, print};
use crate::cli::{complete, misuse};
use cutflow_core::pipeline::{Rendered, schema};
use cutflow_core::results::publish::published_earlier;
use cutflow_core::wording::abridged;

/// Chains of stages nest their parts, and those are walked by recursion.
const STACK_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    CheckFailed = 1,
    CouldNotRun = 2,
}

pub fn run(command: Command) -> Result<Exit> {
    cutflow_numeric::check_simd_setting().map_err(|message| anyhow!(message))?;
    match command {
        Command::Init(init) => init::init(&init),
        Command::Run(run) if run.watch => on_pipeline(&run.common, watch::watch),
        Command::Run(run) => {
            on_pipeline(&run.common, |common| run::run(common, &run).map_err(|error| with_old_results(error, common)))
        }
        Command::Status(status) => on_pipeline(&status.common, |common| run::status(common, status.json)),
        Command::Check(check) => on_pipeline(&check.common, |common| check::check(common, &check)),
        Command::Diff(diff) => on_pipeline(&diff.common, |common| diff::diff(common, &diff)),
        Command::Show(show) => {
            size_pool(show.common.jobs);
            show::show(&show.common, &show)
        }
        Command::Dag(dag) => on_pipeline(&dag.common, |common| dag::dag(common, dag.format)),
        Command::Stages(stages) => stages::stages(&stages),
        Command::Schema => print(schema::text(&crate::PROGRAM)).map(|()| Exit::Success),
        Command::Completions { shell } => print(complete::script(shell)?).map(|()| Exit::Success),
        Command::Gc(gc) => gc::gc(&gc),
        Command::Fetch(common) => on_pipeline(&common, fetch::fetch),
        Command::Work(work) => {
            size_pool(Some(work.jobs));
            cutflow_core::cluster::worker::work(&crate::PROGRAM, &work.orders).map(|()| Exit::Success)
        }
    }
}

/// A run that is refused cannot tell which results still hold, so it names them all.
fn with_old_results(error: anyhow::Error, common: &Common) -> anyhow::Error {
    let folder = common.out();
    let error_text = describe(&error);
    match published_earlier(&folder).as_slice() {
        _ if is_closed_pipe(&error) => error,
        [] => error,
        files => Rendered(format!(
            "{error_text}\n\nMay be out of date in {}: {}",
            folder.display(),
            abridged(files, 8, ", ")
        ))
        .into(),
    }
}

fn on_pipeline(common: &Common, command: impl FnOnce(&Common) -> Result<Exit>) -> Result<Exit> {
    size_pool(common.jobs);
    if common.driven {
        Driver::start(common)?;
        return command(common);
    }
    command(common).map_err(|error| misuse::stray_name(common).map_or(error, |cause| anyhow!(cause)))
}

/// Sizes the one pool, which Polars owns and builds from the environment.
#[allow(unsafe_code)]
fn size_pool(jobs: Option<std::num::NonZeroU16>) {
    let jobs =
        jobs.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), |jobs| jobs.get().into());
    // SAFETY: no other thread exists yet.
    unsafe {
        std::env::set_var("POLARS_MAX_THREADS", jobs.to_string());
        std::env::set_var("RUST_MIN_STACK", STACK_BYTES.to_string());
    }
}
