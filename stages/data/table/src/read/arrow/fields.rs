//! Flattens Arrow's fields into columns: one for each member of a record, named as in `muons.pt`.

use anyhow::{Context, Result, ensure};
use polars_arrow::io::ipc::format::ipc::{FieldRef, IntRef, MetadataVersion, Precision, SchemaRef, TypeRef, UnionMode};

use crate::Type;

const MAX_NESTING: usize = 32;
/// Fields may share their children, so a small file could otherwise describe any number of them.
const MAX_FIELDS: usize = 1 << 20;

pub struct Leaf {
    pub name: String,
    /// The arrays that lead from a row to its values.
    pub path: Vec<Node>,
}

/// One array of each batch.
#[derive(Clone)]
pub struct Node {
    pub layout: Layout,
    pub place: Place,
    /// How many buffers it has, without those that hold the characters of text views.
    pub buffers: usize,
}

/// How much stands before an array in a batch's header.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub nodes: usize,
    pub buffers: usize,
    /// Arrays of views, whose numbers of buffers differ from batch to batch.
    pub views: usize,
}

#[derive(Clone)]
pub enum Layout {
    Null,
    Bool,
    Number(Type),
    Text {
        is_large: bool,
    },
    TextViews,
    List {
        is_large: bool,
    },
    ListViews {
        is_large: bool,
    },
    FixedList(usize),
    Record,
    /// Where each run of equal values ends.
    Runs(Box<Node>),
    /// The rest of the path lies in the dictionary's batches.
    Dictionary {
        id: i64,
        index: Type,
    },
    Unsupported(&'static str),
}

pub fn type_of(path: &[Node]) -> Type {
    let Some((node, rest)) = path.split_first() else { return Type::Unsupported("empty records".to_owned()) };
    match &node.layout {
        Layout::Null => Type::F64,
        Layout::Bool => Type::Bool,
        Layout::Number(ty) => ty.clone(),
        Layout::Text { .. } | Layout::TextViews => Type::Text,
        Layout::List { .. } | Layout::ListViews { .. } | Layout::FixedList(_) => Type::list_if_readable(type_of(rest)),
        Layout::Record | Layout::Runs(_) | Layout::Dictionary { .. } => type_of(rest),
        Layout::Unsupported(kind) => Type::Unsupported(format!("{kind} values")),
    }
}

pub fn leaves(schema: SchemaRef<'_>, version: MetadataVersion) -> Result<Vec<Leaf>> {
    let mut walk = Walk { version, next: Place::default(), fields: 0, leaves: Vec::new() };
    for field in schema.fields()?.into_iter().flatten() {
        let field = field?;
        walk.add(field, field.name()?.unwrap_or_default(), Vec::new())?;
    }
    Ok(walk.leaves)
}

struct Walk {
    version: MetadataVersion,
    next: Place,
    fields: usize,
    leaves: Vec<Leaf>,
}

impl Walk {
    fn add(&mut self, field: FieldRef<'_>, name: &str, mut path: Vec<Node>) -> Result<()> {
        self.fields += 1;
        ensure!(path.len() < MAX_NESTING, "its fields are nested more than {MAX_NESTING} deep");
        ensure!(self.fields <= MAX_FIELDS, "it has more than {MAX_FIELDS} fields");
        let Some(encoding) = field.dictionary()? else { return self.add_values(field, name, path) };
        let index = encoding.index_type()?.map_or(Ok(Type::I32), integer)?;
        path.push(self.node(Layout::Dictionary { id: encoding.id()?, index }, 2));
        let outside = std::mem::take(&mut self.next);
        self.add_values(field, name, path)?;
        self.next = outside;
        Ok(())
    }

    fn add_values(&mut self, field: FieldRef<'_>, name: &str, mut path: Vec<Node>) -> Result<()> {
        let ty = field.type_()?.context("a field has no type")?;
        let mut children: Vec<FieldRef<'_>> = field.children()?.into_iter().flatten().collect::<Result<_, _>>()?;
        let (layout, buffers) = layout(ty, self.version)?;
        let mut node = self.node(layout, buffers);
        match ty {
            TypeRef::Utf8View(_) | TypeRef::BinaryView(_) => self.next.views += 1,
            TypeRef::RunEndEncoded(_) if !children.is_empty() => {
                let (layout, buffers) =
                    self::layout(children.remove(0).type_()?.context("a field has no type")?, self.version)?;
                node.layout = Layout::Runs(Box::new(self.node(layout, buffers)));
            }
            _ => {}
        }
        let is_record = matches!(node.layout, Layout::Record);
        let is_leaf = children.is_empty() || matches!(node.layout, Layout::Unsupported(_));
        path.push(node);
        let found = self.leaves.len();
        for child in children {
            // The items of a list have no name worth showing, and awkward gives none to the record that is the row.
            let own = child.name()?.unwrap_or_default();
            let name = match name {
                _ if !is_record => name.to_owned(),
                "" => own.to_owned(),
                _ => format!("{name}.{own}"),
            };
            self.add(child, &name, path.clone())?;
        }
        if is_leaf {
            self.leaves.truncate(found);
            self.leaves.push(Leaf { name: name.to_owned(), path });
        }
        Ok(())
    }

    fn node(&mut self, layout: Layout, buffers: usize) -> Node {
        let place = self.next;
        self.next.nodes += 1;
        self.next.buffers += buffers;
        Node { layout, place, buffers }
    }
}

/// A type's layout, and its number of buffers.
fn layout(ty: TypeRef<'_>, version: MetadataVersion) -> Result<(Layout, usize)> {
    use Layout::*;
    Ok(match ty {
        TypeRef::Null(_) => (Null, 0),
        TypeRef::Bool(_) => (Bool, 2),
        TypeRef::Int(int) => (Number(integer(int)?), 2),
        TypeRef::FloatingPoint(float) => match float.precision()? {
            Precision::Half => (Unsupported("float16"), 2),
            Precision::Single => (Number(Type::F32), 2),
            Precision::Double => (Number(Type::F64), 2),
        },
        TypeRef::Utf8(_) => (Text { is_large: false }, 3),
        TypeRef::LargeUtf8(_) => (Text { is_large: true }, 3),
        TypeRef::Utf8View(_) => (TextViews, 2),
        TypeRef::List(_) | TypeRef::Map(_) => (List { is_large: false }, 2),
        TypeRef::LargeList(_) => (List { is_large: true }, 2),
        TypeRef::ListView(_) => (ListViews { is_large: false }, 3),
        TypeRef::LargeListView(_) => (ListViews { is_large: true }, 3),
        TypeRef::FixedSizeList(list) => (FixedList(list.list_size()?.try_into()?), 1),
        TypeRef::Struct(_) => (Record, 1),
        // `Walk` makes it `Runs` when it finds their ends.
        TypeRef::RunEndEncoded(_) => (Unsupported("run-end encoded"), 0),
        TypeRef::Binary(_) | TypeRef::LargeBinary(_) => (Unsupported("binary"), 3),
        TypeRef::FixedSizeBinary(_) | TypeRef::BinaryView(_) => (Unsupported("binary"), 2),
        TypeRef::Decimal(_) => (Unsupported("decimal"), 2),
        TypeRef::Date(_) => (Unsupported("date"), 2),
        TypeRef::Time(_) => (Unsupported("time"), 2),
        TypeRef::Timestamp(_) => (Unsupported("timestamp"), 2),
        TypeRef::Interval(_) => (Unsupported("interval"), 2),
        TypeRef::Duration(_) => (Unsupported("duration"), 2),
        TypeRef::Union(union) => {
            let offsets = usize::from(union.mode()? == UnionMode::Dense);
            let validity = usize::from(version != MetadataVersion::V5);
            (Unsupported("union"), validity + 1 + offsets)
        }
    })
}

fn integer(int: IntRef<'_>) -> Result<Type> {
    Type::integer(int.bit_width()?, int.is_signed()?)
}
