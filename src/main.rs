//! The program: it hands the stage kinds to the library, and runs one command.

mod cli;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use cli::arguments::Cli;
use cli::{commands, complete, misuse, terminal};
use cutflow_api::Program;
use cutflow_core::panics;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

static PROGRAM: Program = Program {
    subjects: cutflow_kinds::SUBJECTS,
    conversions: cutflow_kinds::CONVERSIONS,
    fingerprint: env!("CUTFLOW_FINGERPRINT"),
};

fn main() -> ExitCode {
    clap_complete::CompleteEnv::with_factory(Cli::command).var(complete::VARIABLE).complete();
    let command = Cli::try_parse().unwrap_or_else(|error| misuse::exit(error)).command;
    panics::install_hook();
    match panics::caught(|| commands::run(command)) {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) if terminal::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::say(terminal::describe(&error));
            ExitCode::from(commands::Exit::CouldNotRun as u8)
        }
    }
}
