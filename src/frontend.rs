//! How the library tells its user what is going on.

use crate::engine::Observer;
use crate::graph::{Graph, Id};

pub trait Frontend: Sync {
    /// A line that is neither a result nor an error, such as the news that jobs were submitted.
    fn say(&self, line: &str);

    /// Gives an observer that follows the `pending` instances while they run.
    fn progress<'a>(&self, graph: &'a Graph, pending: &[Id]) -> Box<dyn Observer + 'a>;
}
