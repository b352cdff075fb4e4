//! All that the program prints. Data goes to stdout, and the rest to stderr.

pub mod checks;
mod document;
pub mod moved;
mod progress;
pub mod settings;
mod stage_lines;
pub mod summary;
mod table;

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use anyhow::Result;
use cutflow_api::secrets;
use cutflow_core::engine::Observer;
use cutflow_core::graph::{Graph, Id};
pub use cutflow_core::wording::{count, usage};
pub use document::{Document, Style};
use progress::Progress;
pub use table::{by_column, fits_screen};

use cutflow_core::pipeline::Rendered;

const PAGE_WIDTH: usize = 100;

pub struct Terminal {
    pub is_verbose: bool,
}

impl cutflow_core::Frontend for Terminal {
    fn say(&self, line: &str) {
        say(line);
    }

    fn progress<'a>(&self, graph: &'a Graph, pending: &[Id]) -> Box<dyn Observer + 'a> {
        Box::new(Progress::new(graph, pending, self.is_verbose))
    }
}

pub fn print(data: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    Ok(stdout.write_all(data.as_ref()).and_then(|()| stdout.flush())?)
}

/// A line on stderr. Nobody listening is no reason to stop.
pub fn say(line: impl Display) {
    let _ = std::io::stderr().write_all(secrets::mask(&format!("{line}\n")).as_bytes());
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

pub fn describe(error: &anyhow::Error) -> String {
    secrets::mask(&if error.is::<Rendered>() { error.to_string() } else { format!("error: {error:#}") })
}

/// A paragraph as lines that each start with `indent`.
pub fn wrap(text: &str, indent: &str) -> String {
    let options = textwrap::Options::new(PAGE_WIDTH).initial_indent(indent).subsequent_indent(indent);
    let lines = textwrap::wrap(text, options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation));
    lines.iter().filter(|line| !line.trim().is_empty()).map(|line| format!("{line}\n")).collect()
}

pub fn seconds(seconds: f64) -> String {
    match seconds {
        ..0.0995 => format!("{:.0} ms", (1000.0 * seconds).max(1.0)),
        ..9.995 => format!("{seconds:.2} s"),
        _ => format!("{seconds:.0} s"),
    }
}
