//! Decodes every column of a file's only tree in parts, on all cores, as the engine does. For `bench/decoding.py`.

use anyhow::{Context, Result};
use cutflow_blocks::LocalFile;
use cutflow_root::Tree;
use rayon::prelude::*;

/// The same as the program's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PART_ROWS: usize = 1 << 16;

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).context("give a ROOT file")?;
    let tree = Tree::open(LocalFile::open(path.as_ref())?, None)?;
    (0..tree.entries()).step_by(PART_ROWS).par_bridge().try_for_each(|start| {
        let read = |column| tree.read(column, start..tree.entries().min(start + PART_ROWS)).map(std::hint::black_box);
        (0..tree.columns().len()).into_par_iter().with_max_len(1).try_for_each(|column| read(column).map(drop))
    })
}
