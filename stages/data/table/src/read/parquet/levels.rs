//! Turns a page's repetition and definition levels into the starts of its lists and its nulls.
//!
//! Each value, null and empty list has both levels. The repetition level is the depth of the list to which it adds an
//! item, or 0 where a row starts. [`Nesting`] says what the definition level means.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use polars_arrow::bitmap::Bitmap;

use super::fields::Nesting;
use super::header::{Header, PageKind};
use super::thrift::{TOO_SHORT, take, varint};

/// The lists of one depth that start in a page.
pub struct Lists {
    /// How many of the page's items stand before each, and then how many there are. A page's first items may belong to
    /// a list that started in the page before.
    pub starts: Vec<u32>,
    pub valid: Option<Bitmap>,
}

pub struct Structure {
    /// From the outermost.
    pub lists: Vec<Lists>,
    /// How many values and nulls the innermost lists have, or the rows if there are no lists.
    pub slots: usize,
    pub valid: Option<Bitmap>,
    /// Whether it starts within a row.
    pub continues: bool,
}

impl Structure {
    /// Takes the levels from the front of a page's bytes.
    pub fn read(bytes: &mut &[u8], header: &Header, nesting: &Nesting) -> Result<Self> {
        let deepest = nesting.lists.len() as u8;
        let repetitions = level_bytes(bytes, header, deepest, header.repetition_bytes, header.has_old_repetitions)?;
        let definitions =
            level_bytes(bytes, header, nesting.value, header.definition_bytes, header.has_old_definitions)?;
        let mut structure = Self { lists: Vec::new(), slots: header.values, valid: None, continues: false };
        if deepest == 0 && (nesting.value == 0 || is_one_run(definitions, nesting.value, header.values)) {
            return Ok(structure);
        }
        let definitions = levels(definitions, nesting.value, header.values)?;
        let repetitions = if deepest > 0 { levels(repetitions, deepest, header.values)? } else { Vec::new() };
        structure.continues = repetitions.first().is_some_and(|&level| level > 0);
        // The definition level from which there is a list, or a value, of the depth in hand.
        let mut exists = 0;
        for (depth, &has_item) in nesting.lists.iter().enumerate() {
            let starts = if deepest == 1 {
                starts_of_rows(&repetitions, &definitions, has_item)
            } else {
                starts(&repetitions, &definitions, depth as u8, exists, has_item)
            };
            let lists = Lists { starts, valid: valid_lists(&repetitions, &definitions, depth as u8, exists, has_item) };
            structure.slots = lists.starts[lists.starts.len() - 1] as usize;
            structure.lists.push(lists);
            exists = has_item;
        }
        if has_level_in(&definitions, exists, nesting.value) {
            let slots = definitions.iter().filter(|&&level| level >= exists);
            structure.valid = Some(slots.map(|&level| level == nesting.value).collect());
        }
        Ok(structure)
    }

    /// How many rows start in the page.
    pub fn rows(&self) -> usize {
        self.lists.first().map_or(self.slots, |lists| lists.starts.len() - 1)
    }
}

/// For each byte, the positions of its bits that are 0, and their number.
static ZEROS: LazyLock<[([u32; 8], usize); 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| {
        let mut zeros = (0..8).filter(|bit| byte >> bit & 1 == 0);
        (std::array::from_fn(|_| zeros.next().unwrap_or(0)), (byte as u8).count_zeros() as usize)
    })
});

/// As [`starts`] for lists that hold no lists, eight levels at a time.
fn starts_of_rows(repetitions: &[u8], definitions: &[u8], has_item: u8) -> Vec<u32> {
    /// Multiplying by this gathers the lowest bits of eight bytes in the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let rows = repetitions.len() - repetitions.iter().map(|&level| u32::from(level)).sum::<u32>() as usize;
    let (groups, rest) = repetitions.as_chunks::<8>();
    let last = std::array::from_fn(|index| rest.get(index).copied().unwrap_or(1));
    let zeros = &*ZEROS;
    let mut starts = vec![0; rows + 8];
    let mut count = 0;
    for (index, &group) in groups.iter().chain([&last]).enumerate() {
        let (positions, found) = &zeros[(u64::from_le_bytes(group).wrapping_mul(GATHER) >> 56) as usize];
        starts[count..count + 8].copy_from_slice(&positions.map(|position| position + 8 * index as u32));
        count += found;
    }
    starts.truncate(rows);
    // A null or an empty list has a level but no item.
    let mut itemless = 0;
    for start in &mut starts {
        let has_none = definitions[*start as usize] < has_item;
        *start -= itemless;
        itemless += u32::from(has_none);
    }
    starts.push(repetitions.len() as u32 - itemless);
    starts
}

fn starts(repetitions: &[u8], definitions: &[u8], depth: u8, exists: u8, has_item: u8) -> Vec<u32> {
    let most = repetitions.iter().map(|&repetition| u32::from(repetition <= depth)).sum::<u32>() as usize;
    let mut starts = vec![0; most + 1];
    let mut count = 0;
    let mut items = 0;
    // The lengths of lists cannot be predicted, so this has no branches.
    for (&repetition, &definition) in repetitions.iter().zip(definitions) {
        starts[count] = items;
        count += usize::from((repetition <= depth) & (definition >= exists));
        items += u32::from((repetition <= depth + 1) & (definition >= has_item));
    }
    starts[count] = items;
    starts.truncate(count + 1);
    starts
}

fn valid_lists(repetitions: &[u8], definitions: &[u8], depth: u8, exists: u8, has_item: u8) -> Option<Bitmap> {
    if !has_level_in(definitions, exists, has_item - 1) {
        return None;
    }
    let pairs = repetitions.iter().zip(definitions);
    let firsts = pairs.filter(|&(&repetition, &definition)| repetition <= depth && definition >= exists);
    Some(firsts.map(|(_, &definition)| definition >= has_item - 1).collect())
}

fn has_level_in(levels: &[u8], from: u8, below: u8) -> bool {
    from < below && levels.iter().fold(false, |found, level| found | (from..below).contains(level))
}

fn level_bytes<'a>(
    bytes: &mut &'a [u8],
    header: &Header,
    highest: u8,
    stated: usize,
    is_old: bool,
) -> Result<&'a [u8]> {
    if header.kind == PageKind::DataV2 || highest == 0 {
        return take(bytes, stated);
    }
    ensure!(!is_old, "its levels are in the obsolete encoding BIT_PACKED, which cannot be read");
    with_length(bytes)
}

/// Takes bytes that follow their length.
pub fn with_length<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = take(bytes, 4)?.first_chunk().context(TOO_SHORT)?;
    take(bytes, u32::from_le_bytes(*length) as usize)
}

fn is_one_run(mut bytes: &[u8], level: u8, count: usize) -> bool {
    varint(&mut bytes).is_ok_and(|run| run == 2 * count as u64) && bytes.first() == Some(&level)
}

/// Decodes `count` levels, which are stored as runs of one level and as groups of eight that are packed in bits.
pub fn levels(bytes: &[u8], highest: u8, count: usize) -> Result<Vec<u8>> {
    // With a constant width, the usual cases compile to a few instructions for each group.
    let levels = match highest {
        1 => unpack(bytes, 1, count)?,
        2 | 3 => unpack(bytes, 2, count)?,
        _ => unpack(bytes, highest.ilog2() as usize + 1, count)?,
    };
    ensure!(levels.iter().copied().max() <= Some(highest), "its levels are damaged");
    Ok(levels)
}

#[inline(always)]
fn unpack(mut bytes: &[u8], bits: usize, count: usize) -> Result<Vec<u8>> {
    let mut levels = Vec::with_capacity(count + 8);
    while levels.len() < count {
        let run = varint(&mut bytes)? as usize;
        let missing = count - levels.len();
        if run & 1 == 0 {
            levels.resize(levels.len() + missing.min(run >> 1), take(&mut bytes, 1)?[0]);
            continue;
        }
        // The last group may be cut short.
        let length = bytes.len().min(missing.div_ceil(8).min(run >> 1) * bits);
        for group in take(&mut bytes, length)?.chunks(bits) {
            let word = group.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
            levels.extend_from_slice(&spread(word, bits).to_le_bytes());
        }
    }
    levels.truncate(count);
    Ok(levels)
}

/// Moves eight fields of so many bits into a byte each, by halving them three times.
#[inline(always)]
fn spread(mut word: u64, bits: usize) -> u64 {
    for (fields, each_group) in [(4, 1), (2, 0x1_0000_0001), (1, 0x1_0001_0001_0001)] {
        let low = ((1 << (fields * bits)) - 1) * each_group;
        word = word & low | (word >> (fields * bits) & low) << (fields * 8);
    }
    word
}
