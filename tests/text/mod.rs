//! Reading and writing text tables.

mod cells;
mod dialects;
mod round_trip;
mod rows;

use cutflow_table::read::{TextOptions, read_text};
use cutflow_table::{Frame, Scalar};

use crate::project::Project;

/// A project whose stage `data` reads this content with these settings.
fn text(settings: &str, content: impl AsRef<[u8]>) -> Project {
    let project = Project::new(&format!("stages:\n  data: {{uses: read, with: {{path: in.txt, {settings}}}}}\n"));
    project.write("in.txt", content);
    project
}

struct Parsed {
    frame: Frame,
    warnings: String,
}

impl Parsed {
    /// Reads with the default settings, without starting the program.
    #[track_caller]
    fn of(content: &str) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), content).unwrap();
        let mut parts: Vec<Frame> = Vec::new();
        let warnings = read_text(file.path(), &TextOptions::default(), &mut parts);
        let warnings = warnings.unwrap_or_else(|error| panic!("{error:#} in:\n{content}")).join("\n");
        Self { frame: Frame::concat(parts[0].schema(), &parts).unwrap(), warnings }
    }

    /// A column's type and cells, as in `i64: 1|null|3`.
    #[track_caller]
    fn column(&self, name: &str) -> String {
        let column = self.frame.column(name).unwrap();
        let spell = |cell: &Scalar| if *cell == Scalar::Null { "null".to_owned() } else { cell.to_string() };
        format!("{}: {}", column.ty(), Vec::from_iter(column.scalars().iter().map(spell)).join("|"))
    }
}
