//! An RNTuple as columns. Within each cluster, a range of entries is followed down through the lists to its values.

mod envelope;
mod fields;
mod page;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};
use cutflow_blocks::overlaps;
use twox_hash::XxHash3_64;

use crate::directory::Key;
use crate::expanded::Expanded;
use crate::file::File;
use crate::{Array, Contents, Decoder, Element, Values};
use envelope::{Cluster, Metadata, Page};
use fields::{Alternatives, Leaf, Path, Step};

/// The most that one read may be asked to make up without bytes in the file to show for them.
const MAX_UNSTORED_VALUES: usize = 1 << 24;

struct Ntuple {
    metadata: Metadata,
    paths: Vec<Option<Path>>,
    /// Each stored column has its own decompressed pages.
    expanded: Vec<Expanded>,
}

pub fn open(file: &File, key: &Key) -> Result<Contents> {
    let metadata = Metadata::read(file, key)?;
    let (columns, paths) = fields::flatten(&metadata)?.into_iter().unzip();
    let expanded = metadata.columns.iter().map(|_| Expanded::default()).collect();
    Ok(Contents { entries: metadata.entries(), columns, decoder: Box::new(Ntuple { metadata, paths, expanded }) })
}

/// Some items of one cluster, on the way down.
struct Descent<'a> {
    ntuple: &'a Ntuple,
    file: &'a File,
    cluster: usize,
    items: Range<usize>,
    /// How many of them each entry has, until a list makes that vary.
    per_entry: Option<usize>,
}

impl Decoder for Ntuple {
    fn stored_ranges(&self, column: usize) -> Vec<Range<u64>> {
        let mut ranges = Vec::new();
        for id in self.paths[column].iter().flat_map(Path::stored_columns) {
            for cluster in &self.metadata.clusters {
                ranges.extend(pages_of(cluster, id).iter().map(Page::range));
            }
        }
        ranges
    }

    fn decode(&self, file: &File, column: usize, entries: Range<usize>, out: &mut Array) -> Result<()> {
        let path = self.paths[column].as_ref().context("it has no type")?;
        for (cluster, items) in overlaps(&self.metadata.clusters, |cluster| cluster.entries.clone(), entries) {
            Descent { ntuple: self, file, cluster, items, per_entry: Some(1) }.follow(path, out)?;
        }
        Ok(())
    }
}

impl Descent<'_> {
    fn follow(mut self, path: &Path, out: &mut Array) -> Result<()> {
        // Fixed arrays store nothing, so their offsets are made only once the values below have proved to be there.
        let mut repeats = Vec::new();
        for (depth, step) in path.steps.iter().enumerate() {
            match step {
                Step::List(ends) => {
                    for length in self.lists(ends)? {
                        out.push_list(depth, length);
                    }
                }
                Step::Repeat(length) => {
                    ensure!(*length > 0 || self.items.len() <= MAX_UNSTORED_VALUES, "it has too many empty arrays");
                    repeats.push((depth, self.items.len(), *length));
                    let end = self.items.end.checked_mul(*length).context("an array is impossibly long")?;
                    self.items = self.items.start * length..end;
                    self.per_entry = self.per_entry.and_then(|count| count.checked_mul(*length));
                }
            }
        }
        match (&path.leaf, &mut out.values) {
            (Leaf::Number(stored), values) => self.read(stored, self.items.clone(), values)?,
            (Leaf::Count(ends), Values::U32(values)) => values.extend(self.lists(ends)?.iter().map(|&n| n as u32)),
            (Leaf::Count(ends), values) => {
                for &length in self.lists(ends)?.iter() {
                    values.extend::<false>(&(length as u64).to_le_bytes());
                }
            }
            (Leaf::Text { ends, characters }, values) => {
                let lengths = self.lists(ends)?;
                let mut all = Values::new(Element::I8, 0);
                self.read(characters, self.items.clone(), &mut all)?;
                let all = all.number_bytes();
                let mut start = 0;
                for length in lengths {
                    values.extend::<false>(&all[start..start + length]);
                    start += length;
                }
            }
        }
        for (depth, count, length) in repeats {
            for _ in 0..count {
                out.push_list(depth, length);
            }
        }
        Ok(())
    }

    /// Goes down from some lists to their items. Gives the lists' lengths.
    fn lists(&mut self, ends: &Alternatives) -> Result<Vec<usize>> {
        let Range { start, end } = self.items;
        if start == end {
            self.items = 0..0;
            return Ok(Vec::new());
        }
        let mut bounds = Values::U64(if start == 0 { vec![0] } else { Vec::new() });
        self.read(ends, start.saturating_sub(1)..end, &mut bounds)?;
        let Values::U64(bounds) = bounds else { unreachable!("reading only appends") };
        ensure!(bounds.is_sorted(), "the offsets of its lists are damaged");
        self.items = bounds[0] as usize..bounds[end - start] as usize;
        self.per_entry = None;
        Ok(bounds.windows(2).map(|pair| (pair[1] - pair[0]) as usize).collect())
    }

    /// Appends exactly these elements of the cluster.
    fn read(&self, stored: &Alternatives, wanted: Range<usize>, out: &mut Values) -> Result<()> {
        let Metadata { clusters, columns, .. } = &self.ntuple.metadata;
        let cluster = &clusters[self.cluster];
        let found = stored.iter().find_map(|&(id, encoding)| Some((id, encoding, cluster.chunks.get(id)?.as_ref()?)));
        let found = found.filter(|(.., chunk)| !chunk.pages.is_empty());

        let is_deferred = stored.iter().any(|&(id, _)| columns[id].is_deferred);
        let unstored = match (self.per_entry, found) {
            _ if !is_deferred => 0,
            (Some(count), Some((.., chunk))) => {
                chunk.first_element.saturating_sub(cluster.entries.start.saturating_mul(count))
            }
            (Some(_), None) => wanted.end,
            (None, _) => 0,
        };
        if let (Some(count), Some((.., chunk))) = (self.per_entry, found) {
            let all = unstored.saturating_add(chunk.pages[chunk.pages.len() - 1].elements.end);
            ensure!(
                all == cluster.entries.len().saturating_mul(count),
                "a cluster's values do not line up with its entries, so the file is damaged. \
                 The hadd of ROOT 6.38 does this to fields that were added late: read the files that it merged"
            );
        } else {
            ensure!(found.is_none() || !is_deferred, "it was added late within a list, which cannot be read");
        }
        let zeros = wanted.end.min(unstored).saturating_sub(wanted.start);
        ensure!(zeros <= MAX_UNSTORED_VALUES, "more than {MAX_UNSTORED_VALUES} of its values were never written");
        out.extend::<false>(&vec![0; zeros * out.element().bytes()]);
        if zeros == wanted.len() {
            return Ok(());
        }

        let wanted = wanted.start.saturating_sub(unstored)..wanted.end - unstored;
        let found = found.filter(|(.., chunk)| chunk.pages.last().is_some_and(|last| wanted.end <= last.elements.end));
        let (id, encoding, chunk) = found.context("a cluster has too few of its values, so the file is damaged")?;
        for (index, elements) in overlaps(&chunk.pages, |page| page.elements.clone(), wanted) {
            let page = &chunk.pages[index];
            self.verify(page)?;
            let following = |step: usize| {
                let mut pages = clusters[self.cluster..].iter().flat_map(|cluster| pages_of(cluster, id));
                pages.nth(index + step).map(|page| page.record)
            };
            let read = |range| self.ntuple.expanded[id].read(self.file, page.record, range, &following);
            encoding.decode(&read, page.elements.len(), elements, out)?;
        }
        Ok(())
    }

    fn verify(&self, page: &Page) -> Result<()> {
        if page.has_checksum && !page.is_verified.load(Relaxed) {
            let bytes = self.file.read(page.record.position, page.record.stored.saturating_add(8))?;
            let (stored, checksum) = bytes.split_at(page.record.stored);
            ensure!(
                XxHash3_64::oneshot(stored).to_le_bytes() == checksum,
                "a page fails its checksum, so it is damaged"
            );
            page.is_verified.store(true, Relaxed);
        }
        Ok(())
    }
}

fn pages_of(cluster: &Cluster, column: usize) -> &[Page] {
    cluster.chunks.get(column).and_then(Option::as_ref).map_or(&[], |chunk| &chunk.pages)
}
