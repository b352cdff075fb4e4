//! cutflow: pipeline file -> graph -> schedule -> terminal.

mod checks;
mod cli;
mod cluster;
mod commands;
mod compare;
mod complete;
mod engine;
mod export;
mod graph;
mod panics;
mod pipeline;
mod preview;
mod publish;
mod sharing;
mod templates;
mod terminal;
mod workspace;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    clap_complete::CompleteEnv::with_factory(cli::Cli::command).var(complete::VARIABLE).complete();
    let command = cli::Cli::try_parse().unwrap_or_else(|error| commands::misuse::with_tip(error).exit()).command;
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
