//! Files that ROOT wrote with `files/make.C`: read whole and in pieces, written again, and damaged.

#[path = "files/histograms.rs"]
mod histograms;

use std::io::Cursor;
use std::ops::Range;
use std::path::{Path, PathBuf};

use cutflow_blocks::LocalFile;
use cutflow_numeric::Rng;
use cutflow_root::{Array, Element, Tree, Type, Values, Writer};
use twox_hash::XxHash3_64;

const ENTRIES: usize = 40;
const TREE: (&str, &str) = ("tree.root", "folder/events");
const NTUPLE: (&str, &str) = ("ntuple.root", "events");

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files").join(name)
}

fn open((file, tree): (&str, &str)) -> Tree {
    Tree::open(LocalFile::open(&fixture(file)).unwrap(), Some(tree)).unwrap()
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(" "))
}

/// Each entry as a text.
fn spelled(array: &Array) -> Vec<String> {
    macro_rules! texts {
        ($($variant:ident)+) => {
            match &array.values { $(Values::$variant(values) => values.iter().map(ToString::to_string).collect()),+ }
        };
    }
    let values: Vec<String> = texts!(Bool I8 I16 I32 I64 U8 U16 U32 U64 F32 F64 Text);
    array.offsets.iter().rev().fold(values, |items, offsets| {
        offsets.windows(2).map(|pair| list(items[pair[0]..pair[1]].iter().cloned())).collect()
    })
}

/// What `make.C` puts in entry `i`.
fn expected(column: &str, i: usize) -> String {
    let each = |i: usize, item: &dyn Fn(usize) -> String| list((i..i + i % 4).map(item));
    let items = |i: usize| each(i, &|item| item.to_string());
    let word = |i: usize| char::from(b'a' + (i % 26) as u8).to_string().repeat(if i % 7 == 6 { 300 } else { i % 3 });
    let signed = i as i64;
    match column {
        "flag" => i.is_multiple_of(3).to_string(),
        "tiny" => (-signed).to_string(),
        "small" => (65535 - i).to_string(),
        "id" => ((1 << 63) + i).to_string(),
        "wide" => (-signed << 33).to_string(),
        "x" | "ranged" | "split.single" => (i as f64 / 4.0).to_string(),
        "leaves.e" => (i as f64 / 8.0).to_string(),
        "n" | "leaves.size" | "split.n" | "split.hits" => (i % 4).to_string(),
        "counted" | "leaves.values" | "vector" | "rvec" | "split.hits.x" | "points.x" | "points.layer" => items(i),
        "grid" => list([i, i + 3].into_iter().map(|row| list((row..row + 3).map(|item| item.to_string())))),
        "coarse" => format!("[{i} -0.5]"),
        "text" | "string" | "split.tag" => word(i),
        "strings" => each(i, &word),
        "flags" => each(i, &|item| (item % 2 == 1).to_string()),
        "lists" | "split.hits.samples" => each(i, &items),
        "split.coarse" | "half" | "truncated" => (-signed - 1).to_string(),
        "split.hits.pads" => each(i, &|item| format!("[{} {}]", item - i, signed - item as i64)),
        "split.hits.angle" => each(i, &|item| (((item - i) as f64 - 1.0) * std::f64::consts::FRAC_PI_2).to_string()),
        "quantised" => i.to_string(),
        "late" => (if i < ENTRIES / 2 { 0 } else { i }).to_string(),
        _ => panic!("`{column}` should not be readable"),
    }
}

/// Checks every readable column over some entries. Gives how many there are, and the names of the others.
fn check(tree: &Tree, entries: Range<usize>) -> (usize, Vec<&str>) {
    let (readable, refused): (Vec<_>, Vec<_>) = tree.columns().iter().enumerate().partition(|(_, c)| c.ty.is_ok());
    for (index, column) in &readable {
        let wanted: Vec<String> = entries.clone().map(|i| expected(&column.name, i)).collect();
        assert_eq!(spelled(&tree.read(*index, entries.clone()).unwrap()), wanted, "{} {entries:?}", column.name);
    }
    (readable.len(), refused.iter().map(|(_, column)| column.name.as_str()).collect())
}

#[test]
fn any_range_of_entries_has_the_values_that_were_written() {
    for (file, readable, refused) in [(TREE, 30, &["map", "unsplit"][..]), (NTUPLE, 16, &["variant"])] {
        let tree = open(file);
        assert_eq!(tree.entries(), ENTRIES);
        for start in 0..ENTRIES {
            for length in [0, 1, 5, 17, ENTRIES] {
                assert_eq!(check(&tree, start..ENTRIES.min(start + length)), (readable, refused.to_vec()));
            }
        }
    }
}

#[test]
fn a_tree_must_be_named_only_if_there_are_several() {
    let error = |name| Tree::open(LocalFile::open(&fixture("tree.root")).unwrap(), name).err().unwrap().to_string();
    assert!(error(None).ends_with("Choose one with `tree`: `folder/events`, `folder/tuple`"));
    assert!(error(Some("events")).starts_with("it has no tree `events`. Its trees are: `folder/events`"));
    assert_eq!(Tree::open(LocalFile::open(&fixture("ntuple.root")).unwrap(), None).unwrap().entries(), ENTRIES);
    assert_eq!(open(("tree.root", "folder/tuple")).read(1, 2..4).unwrap().values, Values::F64(vec![-2.0, -3.0]));
}

#[test]
fn rare_layouts_are_read_beside_an_empty_folder() {
    let last_three = |tree: &str, name: &str| {
        let tree = open(("rare.root", tree));
        let index = tree.columns().iter().position(|column| column.name == name).unwrap();
        tree.read(index, 3..6).unwrap()
    };
    let text = |tree, name| spelled(&last_three(tree, name)).join(" ");
    assert_eq!(text("packed", "grid"), "[[3 4 5] [6 7 8]] [[4 5 6] [7 8 9]] [[5 6 7] [8 9 10]]");
    assert_eq!(text("packed", "rows"), "[] [[4 5]] [[5 6] [7 8]]");
    assert_eq!(text("packed", "half"), "[[3 4] [5 6]] [[4 5] [6 7]] [[5 6] [7 8]]");
    assert_eq!(text("sparing", "counted"), "[] [4] [5 6]");
    assert_eq!(text("sparing", "vector"), "[] [4] [5 5]");
    assert_eq!(text("referenced", "Jet.fX"), "[] [4] [5 5]");
    let Values::U32(bits) = last_three("referenced", "Jet.fBits").values else { panic!("bits are u32") };
    assert_eq!(bits.iter().map(|bits| bits & 16 != 0).collect::<Vec<_>>(), [true, true, false]);
}

#[test]
fn a_file_that_was_never_closed_is_refused() {
    // Until then, its header has no position for the list of free space.
    let mut bytes = std::fs::read(fixture("rare.root")).unwrap();
    bytes[16..20].fill(0);
    let error = Tree::open(std::sync::Arc::new(bytes), Some("packed")).err().unwrap();
    assert!(error.to_string().contains("it was never closed"));
}

/// The columns of the fixture that a tree can be written from, in two baskets each.
fn written_again() -> Vec<u8> {
    let tree = open(TREE);
    let types = tree.columns().iter().enumerate().filter_map(|(i, c)| Some((i, (c.name.as_str(), c.ty.clone().ok()?))));
    let writable = |(_, (_, ty)): &(usize, (&str, Type))| ty.depth <= usize::from(ty.element != Element::Text);
    let (indices, columns): (Vec<usize>, Vec<_>) = types.filter(writable).unzip();
    let mut file = Writer::new(Cursor::new(Vec::new())).unwrap();
    let mut writer = file.tree("tree", &columns).unwrap();
    for entries in [0..25, 25..ENTRIES] {
        let arrays = indices.iter().map(|&index| tree.read(index, entries.clone()).unwrap()).collect();
        writer.add(entries.len(), arrays).unwrap();
    }
    writer.finish().unwrap();
    file.finish().unwrap().into_inner()
}

#[test]
fn a_written_tree_reads_back() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, written_again()).unwrap();
    let tree = Tree::open(LocalFile::open(file.path()).unwrap(), None).unwrap();
    let columns = tree.columns();
    // `points.x` and `points.layer` share a counter.
    assert_eq!(columns.len(), 25 + 7);
    for (index, column) in columns.iter().enumerate() {
        let counts = columns.get(index + 1).filter(|_| column.name.starts_with('n') && column.name != "n");
        let value = |i| match counts {
            Some(lists) if lists.name == "coarse" => "2".to_owned(),
            Some(_) => expected("n", i),
            None => expected(&column.name, i),
        };
        assert_eq!(spelled(&tree.read(index, 3..ENTRIES).unwrap()), (3..ENTRIES).map(value).collect::<Vec<_>>());
    }
}

#[test]
fn lists_share_a_counter_for_as_long_as_they_are_equally_long() {
    let lists = |offsets: &[usize]| Array {
        offsets: vec![offsets.to_vec()],
        values: Values::U8(vec![7; offsets[offsets.len() - 1]]),
    };
    let columns = ["Jet_odd", "Jet_pt", "Jet_eta"].map(|name| (name, Type { element: Element::U8, depth: 1 }));
    let mut file = Writer::new(Cursor::new(Vec::new())).unwrap();
    let mut writer = file.tree("folder/events", &columns).unwrap();
    writer.add(2, vec![lists(&[0, 1, 3]); 3]).unwrap();
    writer.add(1, vec![lists(&[0, 0]), lists(&[0, 3]), lists(&[0, 3])]).unwrap();
    writer.finish().unwrap();
    let tree = Tree::open(std::sync::Arc::new(file.finish().unwrap().into_inner()), None).unwrap();
    let column = |index: usize| {
        format!("{} {}", tree.columns()[index].name, spelled(&tree.read(index, 0..3).unwrap()).join(" "))
    };
    let expected = ["nJet_odd 1 2 0", "Jet_odd [7] [7 7] []", "nJet 1 2 3", "Jet_pt [7] [7 7] [7 7 7]"];
    assert_eq!((tree.columns().len(), [0, 1, 2, 3].map(column)), (5, expected.map(str::to_owned)));
}

#[test]
fn threads_share_a_basket_of_several_blocks() {
    use rayon::prelude::*;
    const ROWS: usize = 4_500_000;
    const PART: usize = 1 << 16;
    let values = |rows: Range<usize>| Values::U64(rows.map(|row| row as u64 / 3).collect());
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut whole = Writer::new(file.as_file()).unwrap();
    let mut writer = whole.tree("tree", &[("x", Type { element: Element::U64, depth: 0 })]).unwrap();
    writer.add(ROWS, vec![Array { offsets: Vec::new(), values: values(0..ROWS) }]).unwrap();
    writer.finish().unwrap();
    whole.finish().unwrap();
    let tree = Tree::open(LocalFile::open(file.path()).unwrap(), None).unwrap();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    let parts = (0..ROWS).step_by(PART).map(|start| start..ROWS.min(start + PART));
    assert!(pool.install(|| parts.par_bridge().all(|rows| tree.read(0, rows.clone()).unwrap().values == values(rows))));
}

/// The spans of an uncompressed RNTuple's envelopes, up to their checksums.
fn envelopes(bytes: &[u8]) -> Vec<Range<usize>> {
    let envelope = |start: usize| {
        let head = u64::from_le_bytes(*bytes[start..].first_chunk()?);
        let end = start + (head >> 16).checked_sub(8)? as usize;
        let checksum = u64::from_le_bytes(*bytes.get(end..)?.first_chunk()?);
        (XxHash3_64::oneshot(&bytes[start..end]) == checksum).then_some(start..end)
    };
    (0..bytes.len()).filter_map(envelope).collect()
}

/// Makes the checksums agree with the damage, so that it reaches the parser. The header's is repeated in the others.
fn seal(bytes: &mut [u8], envelopes: &[Range<usize>]) {
    for span in envelopes {
        let old: [u8; 8] = *bytes[span.end..].first_chunk().unwrap();
        let new = XxHash3_64::oneshot(&bytes[span.clone()]).to_le_bytes();
        for at in (span.end..bytes.len() - 7).filter(|_| old != new) {
            if bytes[at..at + 8] == old {
                bytes[at..at + 8].copy_from_slice(&new);
            }
        }
    }
}

/// The hadd of ROOT 6.38 writes wrong offsets for such a field, under right checksums.
#[test]
fn a_late_field_is_never_shifted_by_a_wrong_list_of_pages() {
    let sound = std::fs::read(fixture(NTUPLE.0)).unwrap();
    let late = |bytes: Vec<u8>| {
        let tree = Tree::open(std::sync::Arc::new(bytes), None)?;
        tree.read(tree.columns().iter().position(|column| column.name == "late").unwrap(), 0..ENTRIES)
    };
    let expected = late(sound.clone()).unwrap();
    let envelopes = envelopes(&sound);
    let page_list = envelopes.iter().find(|span| sound[span.start] == 3).unwrap();
    let mut misaligned = 0;
    let first_element = (ENTRIES as u64 / 2).to_le_bytes();
    for position in page_list.clone().filter(|&position| sound[position..].starts_with(&first_element)) {
        let mut bytes = sound.clone();
        bytes[position] += 1;
        seal(&mut bytes, &envelopes);
        match late(bytes) {
            Ok(array) => assert_eq!(array, expected, "byte {position}"),
            Err(error) => misaligned += usize::from(error.to_string().contains("do not line up")),
        }
    }
    assert!(misaligned > 0);
}

fn damage(bytes: &mut [u8], rng: &mut Rng) {
    let at = rng.below(bytes.len() - 8);
    match rng.below(5) {
        0 => bytes[at] ^= 1 << rng.below(8),
        1 => bytes[at] = rng.bits() as u8,
        2 => bytes[at..at + 1 + rng.below(8)].fill([0, 0x7f, 0xff][rng.below(3)]),
        3 => bytes[at] = bytes[at].wrapping_add([1, 255][rng.below(2)]),
        _ => {
            let from = rng.below(bytes.len() - 4);
            bytes.copy_within(from..from + 4, at);
        }
    }
}

/// Reads all there is. An array that comes back must be whole. Says whether anything was refused.
fn is_refused(path: &Path, name: &str, rng: &mut Rng) -> bool {
    let Ok(tree) = Tree::open(LocalFile::open(path).unwrap(), Some(name)) else { return true };
    let end = tree.entries().min(1 << 16);
    let mut refused = false;
    for (index, _) in tree.columns().iter().enumerate().filter(|(_, column)| column.ty.is_ok()) {
        let start = rng.below(end + 1) * rng.below(2);
        match tree.read(index, start..end) {
            Ok(array) => assert_eq!(spelled(&array).len(), end - start),
            Err(_) => refused = true,
        }
    }
    refused
}

/// `CUTFLOW_FUZZ_ROUNDS` makes it run longer.
#[test]
fn a_damaged_file_gives_an_error_and_never_a_panic() {
    let rounds: u64 = std::env::var("CUTFLOW_FUZZ_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap());
    let read = |name| std::fs::read(fixture(name)).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    for (sound, name) in [(read(TREE.0), TREE.1), (read(NTUPLE.0), NTUPLE.1), (written_again(), "tree")] {
        let envelopes = envelopes(&sound);
        assert_eq!(envelopes.len(), if name == NTUPLE.1 { 3 } else { 0 });
        let mut refusals = 0;
        for seed in 0..rounds {
            let (mut bytes, mut rng) = (sound.clone(), Rng::new(seed, 0));
            (0..=rng.below(6)).for_each(|_| damage(&mut bytes, &mut rng));
            seal(&mut bytes, &envelopes);
            std::os::unix::fs::FileExt::write_all_at(file.as_file(), &bytes, 0).unwrap();
            let outcome = std::panic::catch_unwind(|| is_refused(file.path(), name, &mut Rng::new(seed, 1)));
            refusals += u64::from(outcome.unwrap_or_else(|_| panic!("seed {seed} of `{name}`")));
        }
        assert!(refusals > rounds / 5, "the damage to `{name}` hardly reaches the parser");
        for length in (0..sound.len()).step_by(97).rev() {
            file.as_file().set_len(length as u64).unwrap();
            assert!(is_refused(file.path(), name, &mut Rng::new(0, 0)), "`{name}` cut to {length} bytes");
        }
    }
}
