//! Tells the shape of an entry from the classes, types and titles of a branch and its leaves.
//!
//! Whatever is not recognised is refused, with words for what it holds.

use super::real::Packing;
use super::shape::{Length, Shape};
use super::streamers::{Object, Streamers, code, element_of};
use super::vectors::Coordinate;
use crate::Element::{self, *};

/// `TBranchElement::fType` of the branch that counts a split collection, and of those that hold its members.
const COUNTERS: [i64; 2] = [3, 4];
const MEMBERS_OF_COLLECTIONS: [i64; 2] = [31, 41];
const SEQUENCES: [&str; 7] = ["vector", "ROOT::VecOps::RVec", "list", "deque", "set", "multiset", "unordered_set"];
const MAX_NESTING: usize = 8;

/// A leaf of a plain branch, without the list that its counter makes of it.
pub fn leaf(class: &str, leaf: &Object<'_>) -> Result<Shape, String> {
    let integer =
        |signed, unsigned| Shape::Number(if leaf.integer("fIsUnsigned").ok() == Some(1) { unsigned } else { signed });
    let item = match class {
        "TLeafC" => return Ok(Shape::CString),
        "TLeafO" => Shape::Number(Bool),
        "TLeafB" => integer(I8, U8),
        "TLeafS" => integer(I16, U16),
        "TLeafI" => integer(I32, U32),
        "TLeafL" | "TLeafG" => integer(I64, U64),
        "TLeafF" => Shape::Number(F32),
        "TLeafD" => Shape::Number(F64),
        "TLeafF16" => packed(F32, leaf_range(&leaf.title))?,
        "TLeafD32" => packed(F64, leaf_range(&leaf.title))?,
        "TLeafObject" if let Some(first) = Coordinate::of_class(&leaf.title) => {
            return Ok(Shape::Named(Box::new(Shape::Coordinate(first))));
        }
        _ => return Err(unsplit(&leaf.title)),
    };
    fixed(item, leaf)
}

/// A `TBranchElement`, whose only leaf is `leaf`. `None` for one that only groups other branches.
pub fn element(
    streamers: &Streamers,
    branch: &Object<'_>,
    leaf: &Object<'_>,
    has_branches: bool,
) -> Option<Result<Shape, String>> {
    let kind = branch.integer("fType").unwrap_or(0);
    let class = branch.text("fClassName");
    Some(if COUNTERS.contains(&kind) {
        Ok(Shape::Number(I32))
    } else if has_branches {
        return None;
    } else if branch.integer("fID").is_ok_and(|id| id >= 0) {
        member(streamers, branch, leaf, MEMBERS_OF_COLLECTIONS.contains(&kind))
    } else {
        match named_type(class, 0) {
            Some(list @ Shape::List(..)) => Ok(list.object()),
            Some(one @ (Shape::Text | Shape::Coordinate(_))) => Ok(one),
            _ => Err(unsplit(class)),
        }
    })
}

/// One data member of a split object, or of each object in a split collection.
fn member(streamers: &Streamers, branch: &Object<'_>, leaf: &Object<'_>, in_collection: bool) -> Result<Shape, String> {
    let class = branch.text("fClassName");
    let version = branch.integer("fClassVersion").unwrap_or(0);
    let name = branch.name.split('[').next().and_then(|name| name.rsplit('.').next()).unwrap_or_default();
    // A branch's own name may have a prefix that the user chose.
    let members = streamers.members(class, version as u16).unwrap_or_default();
    let by_position = members.get(branch.count("fID").unwrap_or(0)).filter(|member| name.ends_with(&member.name));
    let described = by_position.or_else(|| members.iter().find(|member| member.name == name));
    let described = || described.ok_or_else(|| format!("a member of {class} that the file does not describe"));
    let refusal = || described().map_or_else(|unknown| unknown, |member| unsplit(&member.type_name));
    let number = |code: u32| match code {
        code::BITS => Ok(Shape::ObjectBits),
        code::DOUBLE32 => packed(F64, &described()?.title),
        code::FLOAT16 => packed(F32, &described()?.title),
        _ => element_of(code).map(Shape::Number).ok_or_else(refusal),
    };
    let each = |shape: Shape| if in_collection { shape.list(Length::Rest) } else { shape };
    match branch.count("fStreamerType").map_err(|_| refusal())? as u32 {
        code @ ..code::COUNTED_ARRAY => fixed(number(code % code::FIXED_ARRAY)?, leaf).map(each),
        code @ ..code::OBJECT if !in_collection && leaf.count("fLen").ok() == Some(1) => {
            Ok(Shape::Flagged(Box::new(number(code - code::COUNTED_ARRAY)?.list(Length::Rest))))
        }
        code::TSTRING => Ok(each(Shape::Text)),
        code::OBJECT | code::ANY => {
            Coordinate::of_class(&described()?.type_name).map(Shape::Coordinate).map(each).ok_or_else(refusal)
        }
        code::CONTAINER | code::STD_STRING | code::OWN_STREAMER => match named_type(&described()?.type_name, 0) {
            Some(shape @ (Shape::List(..) | Shape::Text)) => Ok(each(shape).object()),
            _ => Err(refusal()),
        },
        _ => Err(refusal()),
    }
}

/// What follows the dimensions in a leaf's title, such as `x[2][3]/d[0, pi/2, 16]`. Old titles have nothing else.
fn leaf_range(title: &str) -> &str {
    let start = ["/d[", "/f["].iter().find_map(|letter| title.find(letter));
    &title[start.unwrap_or(0)..]
}

fn unsplit(class: &str) -> String {
    format!("unsplit `{class}` objects")
}

fn packed(element: Element, title: &str) -> Result<Shape, String> {
    let packing = Packing::of(element, title).ok_or_else(|| format!("reals packed in the unknown range `{title}`"))?;
    Ok(Shape::Packed(element, packing))
}

/// Adds the dimensions in a title such as `covariance[n][5][5]`.
fn fixed(item: Shape, leaf: &Object<'_>) -> Result<Shape, String> {
    let length = leaf.count("fLen").ok().filter(|&length| length > 0).ok_or("arrays of no length")?;
    let sizes = leaf.title.split('[').skip(1).filter_map(|rest| rest.split_once(']')?.0.trim().parse().ok());
    let mut sizes: Vec<usize> = sizes.take(MAX_NESTING).collect();
    if sizes.iter().try_fold(1, |product: usize, &size| product.checked_mul(size)) != Some(length) {
        sizes = if length > 1 { vec![length] } else { Vec::new() };
    }
    Ok(sizes.into_iter().rev().fold(item, |item, size| item.list(Length::Fixed(size))))
}

/// A C++ type as it is stored within a container.
fn named_type(name: &str, depth: usize) -> Option<Shape> {
    let name = name.trim().trim_start_matches("std::");
    if let Some(first) = Coordinate::of_class(name) {
        return Some(Shape::Coordinate(first));
    }
    if let Some((container, arguments)) = name.split_once('<') {
        if !SEQUENCES.contains(&container) || depth >= MAX_NESTING {
            return None;
        }
        let arguments = arguments.strip_suffix('>')?;
        // An allocator may follow the type of the items.
        let mut open = 0;
        let mut arguments = arguments.split(|c| {
            open += i32::from(c == '<') - i32::from(c == '>');
            c == ',' && open == 0
        });
        return Some(named_type(arguments.next()?, depth + 1)?.list(Length::Stated));
    }
    Some(Shape::Number(match name {
        "string" | "TString" => return Some(Shape::Text),
        "bool" | "Bool_t" => Bool,
        "char" | "signed char" | "Char_t" | "int8_t" => I8,
        "unsigned char" | "UChar_t" | "uint8_t" => U8,
        "short" | "Short_t" | "int16_t" => I16,
        "unsigned short" | "UShort_t" | "uint16_t" => U16,
        "int" | "Int_t" | "int32_t" => I32,
        "unsigned int" | "unsigned" | "UInt_t" | "uint32_t" => U32,
        "long" | "long long" | "Long_t" | "Long64_t" | "int64_t" => I64,
        "unsigned long" | "unsigned long long" | "ULong_t" | "ULong64_t" | "uint64_t" => U64,
        "float" | "Float_t" => F32,
        "double" | "Double_t" => F64,
        _ => return None,
    }))
}
