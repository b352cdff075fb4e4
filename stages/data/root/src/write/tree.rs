//! The `TTree` object with its branches and leaves, member by member in the order of `classes.txt`.

use super::branch::Branch;
use super::classes::checksum;
use super::out::Out;
use crate::Element::{self, *};
use crate::compression::SETTING;
use crate::tree::buffer::REFERENCE_OFFSET;

/// ROOT's defaults, which matter only if someone fills the tree further.
const BASKET_BYTES: u32 = 32_000;
const OFFSETS_PER_BASKET: u32 = 1000;
const MAX_ENTRIES: u64 = 1_000_000_000_000;
const AUTO_SAVE_BYTES: i64 = -300_000_000;
const AUTO_FLUSH_BYTES: i64 = -30_000_000;
const ESTIMATE: u64 = 1_000_000;

/// The letter of a leaf list. Its capital ends the name of the leaf's class, and a small one means unsigned.
fn letter(element: Element) -> char {
    match element {
        Bool => 'O',
        I8 => 'B',
        U8 => 'b',
        I16 => 'S',
        U16 => 's',
        I32 => 'I',
        U32 => 'i',
        I64 => 'L',
        U64 => 'l',
        F32 => 'F',
        F64 => 'D',
        Text => 'C',
    }
}

pub fn tree(name: &str, branches: &[Branch], entries: u64, key_length: usize) -> Out {
    let mut out = Out::default();
    let mut leaves = Vec::new();
    let mut features = Out::default();
    features.object(0, |out| _ = out.u32(checksum("ROOT::TIOFeatures")).u8(0));
    let [length, stored] = branches.iter().map(Branch::bytes).fold([0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]);
    out.object(20, |out| {
        out.named(name, "").drawing_style();
        out.u64(entries).u64(length).u64(stored).u64(0).u64(0).f64(1.0);
        out.u32(0).u32(25).u32(0).u32(OFFSETS_PER_BASKET).u32(0);
        out.u64(MAX_ENTRIES).u64(MAX_ENTRIES).u64(0).u64(AUTO_SAVE_BYTES as u64).u64(AUTO_FLUSH_BYTES as u64);
        out.u64(ESTIMATE).u8(0).u8(0).bytes(&features.0);
        out.array(branches.len(), |out, index| {
            let context = Context { branches, index, entries, key_length, features: &features.0 };
            out.pointer_to("TBranch", |out| _ = out.object(13, |out| context.branch(out, &mut leaves)));
        });
        out.array(leaves.len(), |out, index| _ = out.count(leaves[index]));
        // No aliases, index, friends, user's objects or references.
        out.zeros(7 * 4);
    });
    out
}

struct Context<'a> {
    branches: &'a [Branch],
    index: usize,
    entries: u64,
    key_length: usize,
    features: &'a [u8],
}

impl Context<'_> {
    /// `leaves` are the references to the leaves so far, to which this adds its own.
    fn branch(&self, out: &mut Out, leaves: &mut Vec<usize>) {
        let branch = &self.branches[self.index];
        let Branch { name, baskets, counter, .. } = branch;
        let title = counter.map_or(name.clone(), |counter| format!("{name}[{}]", self.branches[counter].name));
        let letter = letter(branch.element);
        let [length, stored] = branch.bytes();
        out.named(name, &format!("{title}/{letter}")).fill_style().u32(SETTING).u32(BASKET_BYTES);
        out.u32(if branch.has_offsets { OFFSETS_PER_BASKET } else { 0 }).count(baskets.len()).u64(self.entries);
        out.bytes(self.features).u32(0).count(baskets.len() + 1).u32(0);
        out.u64(self.entries).u64(0).u64(length).u64(stored).array(0, |_, _| {});
        out.array(1, |out, _| {
            leaves.push(out.0.len() + self.key_length + REFERENCE_OFFSET);
            let counter = counter.map_or(0, |counter| leaves[counter]);
            let class = format!("TLeaf{}", letter.to_ascii_uppercase());
            out.pointer_to(&class, |out| _ = out.object(1, |out| self.leaf(out, &title, counter)));
        });
        out.array(0, |_, _| {}).u8(1);
        for basket in baskets {
            out.count(basket.stored);
        }
        out.u32(0).u8(1);
        for basket in baskets {
            out.u64(basket.first_entry);
        }
        out.u64(self.entries).u8(1);
        for basket in baskets {
            out.u64(basket.position);
        }
        out.u64(0).text("");
    }

    fn leaf(&self, out: &mut Out, title: &str, counter: usize) {
        let Branch { name, element, longest, is_counter, .. } = &self.branches[self.index];
        // ROOT sizes its buffers by these, and a C string ends in a zero.
        let (length, maximum) = if *element == Text { (longest + 1, longest + 1) } else { (1, *longest) };
        out.object(2, |out| {
            out.named(name, title).count(length).count(element.bytes()).u32(0);
            out.u8((*is_counter).into()).u8(letter(*element).is_lowercase().into()).count(counter);
        });
        if *is_counter || *element == Text {
            out.u32(0).count(maximum);
        } else {
            out.zeros(2 * element.bytes());
        }
    }
}
