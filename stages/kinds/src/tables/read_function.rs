//! `read` of a file that holds a function: a correction, or a luminosity mask.

use std::path::Path;

use cutflow_api::prelude::*;
use cutflow_corrections::Function;

pub struct FunctionFile<'a> {
    correction: Option<&'a str>,
    is_mask: bool,
}

impl<'a> FunctionFile<'a> {
    /// `None` if the settings ask for no function.
    pub fn new(correction: Option<&'a str>, is_mask: bool) -> Option<Self> {
        (correction.is_some() || is_mask).then_some(Self { correction, is_mask })
    }

    pub fn plan(&self, plan: &mut Plan<'_>) {
        let [path] = plan.files else {
            return plan.mistake("path", format_args!("a function is read from one file, not {}", plan.files.len()));
        };
        match self.read(path) {
            Ok(function) => plan.output("table", Shape::Function(function.signature())),
            Err(error) => {
                let at = if self.is_mask { "luminosity_mask" } else { "correction" };
                plan.mistake(at, format_args!("{}: {error:#}", path.file_name().unwrap_or_default().display()));
            }
        }
    }

    pub fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        out.blob("table", self.read(task.file()?)?.to_bytes()?)
    }

    fn read(&self, path: &Path) -> Result<Function> {
        let file = fs_err::File::open(path)?;
        match self.correction {
            Some(name) => Function::correction(file, name),
            None => Function::luminosity_mask(file),
        }
    }
}
