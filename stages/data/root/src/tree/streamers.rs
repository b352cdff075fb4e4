//! Reads objects by the descriptions of their classes that the file carries, so that any version of ROOT will do.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use super::buffer::{Buffer, Pointer, named};
use crate::Element;
use crate::cursor::Cursor;
use crate::directory::Key;
use crate::file::File;

/// The codes of `TStreamerInfo::EReadWrite`. A fixed or a counted array adds its code to that of its numbers.
pub mod code {
    pub const BASE: u32 = 0;
    pub const DOUBLE32: u32 = 9;
    pub const BITS: u32 = 15;
    pub const FLOAT16: u32 = 19;
    pub const FIXED_ARRAY: u32 = 20;
    pub const COUNTED_ARRAY: u32 = 40;
    pub const OBJECT: u32 = 61;
    pub const ANY: u32 = 62;
    pub const POINTER: u32 = 64;
    pub const TSTRING: u32 = 65;
    pub const TOBJECT: u32 = 66;
    pub const TNAMED: u32 = 67;
    pub const CONTAINER: u32 = 300;
    pub const STD_STRING: u32 = 365;
    pub const OWN_STREAMER: u32 = 500;
}

/// A branch has about so many, and a leaf fewer.
const USUAL_MEMBERS: usize = 24;
const MAX_BASE_CLASSES: usize = 8;
/// In place of the flag before a counted array, old versions say so that its positions take eight bytes.
const WIDENED_ARRAY: u8 = 2;

pub fn element_of(code: u32) -> Option<Element> {
    use Element::*;
    Some(match code {
        1 | 10 => I8,
        2 => I16,
        3 | 6 => I32,
        4 | 16 => I64,
        5 => F32,
        8 => F64,
        11 => U8,
        12 => U16,
        13 | 15 => U32,
        14 | 17 => U64,
        18 => Bool,
        _ => return None,
    })
}

#[derive(Default)]
pub struct Member {
    pub name: String,
    /// The comment in the class's source, which holds the range of a packed real.
    pub title: String,
    code: u32,
    pub type_name: String,
    /// For a counted array, the member that holds its length.
    count: String,
}

/// Each class's versions with their members.
#[derive(Default)]
pub struct Streamers(HashMap<String, Vec<(u16, Vec<Member>)>>);

enum Value<'a> {
    Integer(i64),
    Integers(Vec<i64>),
    Text(String),
    Object(Cursor<'a>),
    Pointer(Option<Pointer>),
}

/// An object's members, with those of its base classes.
pub struct Object<'a> {
    pub name: String,
    pub title: String,
    members: Vec<(&'a str, Value<'a>)>,
}

impl Streamers {
    pub fn read(file: &File, position: u64) -> Result<Self> {
        ensure!(position > 0, "the file does not describe its classes");
        let buffer = Buffer::read(file, &Key::at(file, position)?.0)?;
        let mut streamers = Self::default();
        for pointer in buffer.list(buffer.start())?.into_iter().flatten() {
            let ("TStreamerInfo", mut cursor) = buffer.follow(pointer)? else { continue };
            let (_, mut info) = cursor.object()?;
            let (class, _) = named(&mut info)?;
            let _checksum = info.u32()?;
            let version = info.u32()?;
            let Some(members) = buffer.pointer(&mut info)? else { continue };
            let members = buffer.array(buffer.follow(members)?.1)?.into_iter().flatten();
            let members = members.map(|pointer| member(&buffer, pointer)).collect::<Result<_>>()?;
            streamers.0.entry(class).or_default().push((version as u16, members));
        }
        streamers.0.entry("TLeaf".to_owned()).or_insert_with(|| vec![(2, leaf_members())]);
        Ok(streamers)
    }

    /// A version that was not asked for serves only if it is the only one.
    pub fn members(&self, class: &str, version: u16) -> Option<&[Member]> {
        let versions = self.0.get(class)?;
        versions.iter().find(|(given, _)| *given == version || versions.len() == 1).map(|(_, members)| &members[..])
    }

    pub fn object<'a>(&'a self, buffer: &Buffer, class: &str, mut cursor: Cursor<'a>) -> Result<Object<'a>> {
        let mut object =
            Object { name: String::new(), title: String::new(), members: Vec::with_capacity(USUAL_MEMBERS) };
        self.fill(buffer, class, &mut cursor, &mut object, 0).map(|()| object)
    }

    fn fill<'a>(
        &'a self,
        buffer: &Buffer,
        class: &str,
        cursor: &mut Cursor<'a>,
        object: &mut Object<'a>,
        depth: usize,
    ) -> Result<()> {
        ensure!(depth < MAX_BASE_CLASSES, "class {class} derives from itself");
        let (version, mut cursor) = cursor.object()?;
        let members = self.members(class, version);
        // Some writers do not describe leaves. Their base class has all that is wanted of them.
        if members.is_none() && depth == 0 && class.starts_with("TLeaf") {
            return self.fill(buffer, "TLeaf", &mut cursor, object, depth + 1);
        }
        for member in members.with_context(|| format!("the file does not describe version {version} of {class}"))? {
            match (member.code, member.name.as_str()) {
                (_, "TNamed") => (object.name, object.title) = named(&mut cursor)?,
                (code::BASE, base) if base.starts_with("TAtt") => drop(cursor.object()?),
                (code::BASE, base) => self.fill(buffer, base, &mut cursor, object, depth + 1)?,
                // A tree's last members and a leaf's limits are of no use here, and some are stored in odd ways.
                (_, "fMinimum") => break,
                (_, "fLeaves") if class == "TTree" => break,
                (_, name) => object.members.push((name, value(buffer, member, object, &mut cursor)?)),
            }
        }
        Ok(())
    }
}

/// Version 2 of `TLeaf`, which both ROOT 5 and ROOT 6 write.
fn leaf_members() -> Vec<Member> {
    const INT: u32 = 3;
    const BOOL: u32 = 18;
    let members = [
        ("TNamed", code::TNAMED),
        ("fLen", INT),
        ("fLenType", INT),
        ("fOffset", INT),
        ("fIsRange", BOOL),
        ("fIsUnsigned", BOOL),
        ("fLeafCount", code::POINTER),
    ];
    members.map(|(name, code)| Member { name: name.to_owned(), code, ..Member::default() }).into()
}

fn member(buffer: &Buffer, pointer: Pointer) -> Result<Member> {
    let (class, mut cursor) = buffer.follow(pointer)?;
    let (_, mut own) = cursor.object()?;
    if class == "TStreamerSTLstring" {
        own = own.object()?.1;
    }
    let (version, mut common) = own.object()?;
    let (name, title) = named(&mut common)?;
    let code = common.u32()?;
    let _size_and_dimensions = common.take(if version == 1 { 36 } else { 32 })?;
    let count = if class == "TStreamerBasicPointer" { own.u32().and_then(|_| own.text())? } else { String::new() };
    Ok(Member { name, title, code, type_name: common.text()?, count })
}

/// Old versions count entries in doubles.
fn integer(element: Element, cursor: &mut Cursor<'_>) -> Result<i64> {
    Ok(match element.bytes() {
        1 => cursor.u8()?.into(),
        2 => (cursor.u16()? as i16).into(),
        4 => (cursor.u32()? as i32).into(),
        _ if element == Element::F64 => f64::from_bits(cursor.u64()?) as i64,
        _ => cursor.u64()? as i64,
    })
}

/// A wide tree has millions of these in its tables of baskets.
fn integers(element: Element, count: usize, cursor: &mut Cursor<'_>) -> Result<Vec<i64>> {
    let bytes = cursor.take(count.saturating_mul(element.bytes()))?;
    match element {
        Element::I32 => Ok(bytes.as_chunks().0.iter().map(|&word| i32::from_be_bytes(word).into()).collect()),
        Element::I64 => Ok(bytes.as_chunks().0.iter().map(|&word| i64::from_be_bytes(word)).collect()),
        _ => bytes.chunks(element.bytes()).map(|number| integer(element, &mut Cursor::new(number))).collect(),
    }
}

fn value<'a>(buffer: &Buffer, member: &Member, before: &Object<'_>, cursor: &mut Cursor<'a>) -> Result<Value<'a>> {
    Ok(match member.code {
        code if let Some(element) = element_of(code) => Value::Integer(integer(element, cursor)?),
        code if let Some(element) = code.checked_sub(code::COUNTED_ARRAY).and_then(element_of) => {
            let flag = cursor.u8()?;
            let element = if flag == WIDENED_ARRAY { Element::I64 } else { element };
            let count = if flag == 0 { 0 } else { before.count(&member.count)? };
            Value::Integers(integers(element, count, cursor)?)
        }
        code::TSTRING => Value::Text(cursor.text()?),
        code::POINTER => Value::Pointer(buffer.pointer(cursor)?),
        code::OBJECT | code::ANY => {
            let start = *cursor;
            cursor.object().map(|_| Value::Object(start))?
        }
        _ => bail!("member {} is stored in an unknown way", member.name),
    })
}

impl<'a> Object<'a> {
    fn get(&self, name: &str) -> Option<&Value<'a>> {
        self.members.iter().find(|(member, _)| *member == name).map(|(_, value)| value)
    }

    pub fn integer(&self, name: &str) -> Result<i64> {
        if let Some(Value::Integer(integer)) = self.get(name) {
            Ok(*integer)
        } else {
            bail!("`{}` has no {name}", self.name)
        }
    }

    pub fn count(&self, name: &str) -> Result<usize> {
        usize::try_from(self.integer(name)?).ok().with_context(|| format!("`{}` has a negative {name}", self.name))
    }

    pub fn integers(&self, name: &str) -> &[i64] {
        if let Some(Value::Integers(integers)) = self.get(name) { integers } else { &[] }
    }

    pub fn text(&self, name: &str) -> &str {
        if let Some(Value::Text(text)) = self.get(name) { text } else { "" }
    }

    pub fn pointer(&self, name: &str) -> Option<Pointer> {
        if let Some(Value::Pointer(pointer)) = self.get(name) { *pointer } else { None }
    }

    /// Whether a branch may leave out the offsets of its entries, by ROOT's `kGenerateOffsetMap`.
    pub fn may_lack_offsets(&self) -> bool {
        let Some(&Value::Object(mut features)) = self.get("fIOFeatures") else { return false };
        features.object().is_ok_and(|(_, members)| members.rest().last().is_some_and(|bits| bits & 1 != 0))
    }

    pub fn array(&self, buffer: &Buffer, name: &str) -> Result<Vec<Option<Pointer>>> {
        let Some(Value::Object(cursor)) = self.get(name) else { bail!("`{}` has no {name}", self.name) };
        buffer.array(*cursor)
    }
}
