//! Describes the classes that written trees and histograms are made of, so that later versions of ROOT can read them.
//!
//! `classes.txt` has a paragraph for each class: its name, version and checksum, and then on each line a type's code,
//! its name, and the members of that type. A class with no members is not described, and is there as a base of others.

use super::out::Out;
use crate::tree::streamers::{code, element_of};

const COUNTER: u32 = 6;
const POINTER_NEVER_NULL: u32 = 63;
const POINTER_BYTES: usize = 8;

struct Class {
    name: &'static str,
    version: u32,
    checksum: u32,
    members: Vec<Member>,
}

#[derive(Clone, Copy)]
struct Member {
    code: u32,
    type_name: &'static str,
    name: &'static str,
}

fn classes() -> Vec<Class> {
    let class = |paragraph: &'static str| {
        let mut lines = paragraph.lines().map(|line| line.split(' '));
        let mut head = lines.next()?;
        let name = head.next()?;
        let version = head.next()?.parse().ok()?;
        let checksum = head.next()?;
        let mut members = Vec::new();
        for mut words in lines {
            let code = words.next()?.parse().ok()?;
            let type_name = words.next()?;
            members.extend(words.map(|name| Member { code, type_name, name }));
        }
        Some(Class { name, version, checksum: u32::from_str_radix(checksum, 16).ok()?, members })
    };
    include_str!("classes.txt").split("\n\n").map(|text| class(text).expect("the list is well formed")).collect()
}

pub fn checksum(class: &str) -> u32 {
    classes().iter().find(|known| known.name == class).map_or(0, |known| known.checksum)
}

/// A `TList` of `TStreamerInfo`.
pub fn describe(out: &mut Out) {
    let classes = classes();
    let described = Vec::from_iter(classes.iter().filter(|class| !class.members.is_empty()));
    out.list(described.len(), |out, index| {
        let class = described[index];
        out.pointer_to("TStreamerInfo", |out| {
            out.object(9, |out| {
                out.named(class.name, "").u32(class.checksum).u32(class.version);
                out.pointer_to("TObjArray", |out| {
                    out.array(class.members.len(), |out, index| member(out, class, index, &classes));
                });
            });
        });
    });
}

fn member(out: &mut Out, class: &Class, index: usize, classes: &[Class]) {
    let Member { code, type_name, name } = class.members[index];
    let (kind, version) = match code {
        code::BASE | code::TOBJECT | code::TNAMED => ("Base", 3),
        code::OBJECT => ("Object", 2),
        code::ANY => ("ObjectAny", 2),
        POINTER_NEVER_NULL | code::POINTER => ("ObjectPointer", 2),
        code::TSTRING => ("String", 2),
        code::COUNTED_ARRAY.. => ("BasicPointer", 2),
        _ => ("BasicType", 2),
    };
    let base = classes.iter().find(|base| kind == "Base" && base.name == name);
    let counter =
        if kind == "BasicPointer" { class.members.iter().find(|member| member.code == COUNTER) } else { None };
    let bytes = element_of(code).map_or(if base.is_some() { 0 } else { POINTER_BYTES }, |element| element.bytes());
    out.pointer_to(&format!("TStreamer{kind}"), |out| {
        out.object(version, |out| {
            out.object(4, |out| {
                let title = counter.map_or(String::new(), |counter| format!("[{}]", counter.name));
                out.named(name, &title).u32(code).count(bytes);
                // No member is a fixed array, and the second of the five dimensions holds a base class's checksum.
                out.zeros(12).u32(base.map_or(0, |base| base.checksum)).zeros(12).text(type_name);
            });
            if let Some(base) = base {
                out.u32(base.version);
            }
            if let Some(counter) = counter {
                out.u32(class.version).text(counter.name).text(class.name);
            }
        });
    });
}
