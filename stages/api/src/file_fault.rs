//! An error that lies with some of a stage's files, for work that sees many of them and knows none by name.

use std::fmt;

#[derive(Debug)]
pub struct FileFault {
    /// Positions among the stage's files.
    files: Vec<usize>,
    cause: anyhow::Error,
}

impl FileFault {
    pub fn at(files: impl Into<Vec<usize>>, cause: anyhow::Error) -> anyhow::Error {
        Self { files: files.into(), cause }.into()
    }

    /// Puts the files' names in front of such an error. Any other stays as it is.
    pub fn explain(error: anyhow::Error, name: impl Fn(usize) -> String) -> anyhow::Error {
        match error.downcast::<Self>() {
            Ok(Self { files, cause }) => cause.context(Vec::from_iter(files.into_iter().map(name)).join(" and ")),
            Err(other) => other,
        }
    }
}

impl fmt::Display for FileFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.cause)
    }
}

impl std::error::Error for FileFault {}
