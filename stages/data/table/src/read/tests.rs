//! What a file's description and a column's stored hash promise, in every format.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::*;
use crate::write::{Format, write};
use crate::{Frame, Scalar};

fn open(file: SharedFile, tree: Option<&str>) -> Result<ColumnarFile> {
    let view = View::of_tree(tree.map(str::to_owned));
    ColumnarFile::of(file, &view)?.context("it is not columnar")
}

fn written(format: &Format, frame: &Frame) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(format, frame.schema(), &mut std::iter::once(Ok(frame.clone())), &mut bytes).unwrap();
    bytes
}

fn fixture(path: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn values(file: &ColumnarFile, name: &str) -> Option<Vec<Scalar>> {
    Some(file.column(name, 0..file.rows()).ok()?.scalars())
}

/// Damages each `step`th byte in turn. A column whose identity stays the same must keep its values.
fn assert_identity_fixes_values(bytes: &[u8], tree: Option<&str>, step: usize) {
    let sound = open(Arc::new(bytes.to_vec()), tree).unwrap();
    let columns: Vec<_> =
        sound.schema().names().map(|name| (name, sound.stored_hash(name).unwrap(), values(&sound, name))).collect();
    let unharmed_columns = |position: usize| {
        let mut damaged = bytes.to_vec();
        damaged[position] ^= 1 << (position % 8);
        let Ok(file) = open(Arc::new(damaged), tree) else { return 0 };
        if file.description() != sound.description() {
            return 0;
        }
        let mut unharmed = 0;
        for (name, hash, expected) in &columns {
            if file.stored_hash(name).unwrap() == *hash {
                assert_eq!(values(&file, name), *expected, "`{name}`, with byte {position} flipped");
                unharmed += 1;
            }
        }
        unharmed
    };
    let counts: Vec<usize> = (0..bytes.len()).into_par_iter().step_by(step).map(unharmed_columns).collect();
    assert!(counts.contains(&(columns.len() - 1)), "some byte must belong to just one column");
}

#[test]
fn equal_identities_mean_equal_values_in_files_that_cutflow_writes() {
    let frame = Frame::new(100)
        .with("x", (0..100).map(f64::from).collect::<Vec<_>>())
        .with("id", (0..100).map(|row| row % 7).collect::<Vec<i64>>())
        .with("word", (0..100).map(|row| "ab".repeat(row % 9)).collect::<Vec<_>>())
        .with("hits", Column::from_lists(&(0..=100).map(|row| row / 2).collect::<Vec<_>>(), vec![1.5f32; 50]));
    for format in [Format::Root, Format::Parquet, Format::Arrow] {
        assert_identity_fixes_values(&written(&format, &frame), None, 1);
    }
}

#[test]
fn equal_identities_mean_equal_values_in_files_that_root_writes() {
    assert_identity_fixes_values(&fixture("../root/tests/files/ntuple.root"), Some("events"), 1);
    assert_identity_fixes_values(&fixture("../root/tests/files/tree.root"), Some("folder/events"), 61);
    assert_identity_fixes_values(&fixture("../root/tests/files/rare.root"), Some("sparing"), 3);
}

struct Counted {
    bytes: Vec<u8>,
    read: AtomicU64,
}

impl ReadAt for Counted {
    fn length(&self) -> u64 {
        self.bytes.length()
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read.fetch_add(buffer.len() as u64, Relaxed);
        self.bytes.read_at(position, buffer)
    }
}

#[test]
fn three_of_500_columns_read_under_three_percent_of_a_file() {
    let mut rng = cutflow_numeric::Rng::new(1, 0);
    let mut frame = Frame::new(4000);
    for column in 0..500 {
        frame.set(format!("x{column}"), (0..4000).map(|_| rng.uniform()).collect::<Vec<f64>>());
    }
    for format in [Format::Root, Format::Parquet, Format::Arrow] {
        let counted = Arc::new(Counted { bytes: written(&format, &frame), read: AtomicU64::new(0) });
        let file = open(counted.clone(), None).unwrap();
        for name in ["x0", "x250", "x499"] {
            file.stored_hash(name).unwrap();
            assert_eq!(values(&file, name).unwrap(), frame.column(name).unwrap().scalars());
        }
        let share = counted.read.load(Relaxed) as f64 / counted.length() as f64;
        assert!(share < 0.03, "{format:?}: {share}");
    }
}

#[test]
fn an_exploded_column_is_stored_as_itself_and_the_first_list() {
    let frame = Frame::new(1).with("a", Column::from_lists(&[0, 1], vec![1.0]));
    let frame = frame.clone().with("c", frame.column("a").unwrap().clone());
    let file = open(Arc::new(written(&Format::Arrow, &frame)), None).unwrap();
    let lists = ["a", "b", "c"].map(str::to_owned);
    let (explosion, _) = Explosion::parts(&file, &View::default(), &lists, 0..1).unwrap().remove(0);
    let view = View { explosion: Some(explosion), ..View::default() };
    assert_eq!(Explosion::reads(&lists), ["a", "c"]);
    assert_eq!(["a", "entry", "b"].map(|name| view.stored_columns(name).join(" ")), ["a", "a", "a b"]);
    assert_eq!(View::default().stored_columns("entry"), ["entry"]);
}
