//! The classes that can be read, by their names.

use anyhow::{Result, bail};

use super::graph::Errors;
use super::{Object, binned, efficiency, graph, many_axes, profile};
use crate::Element;
use crate::cursor::Cursor;
use crate::tree::buffer::{Buffer, Pointer, named, object_base};

/// No class here is further from `TNamed`.
const MAX_BASE_CLASSES: usize = 6;

#[derive(Clone, Copy)]
pub enum Class {
    Histogram {
        axes: usize,
        element: Element,
    },
    Profile {
        axes: usize,
    },
    Sparse,
    /// `THnD` and its like.
    Dense(Element),
    Efficiency,
    Graph(Errors),
    /// RooFit's classes, whose first base is a graph.
    WithinGraph(Errors),
    Container(Container),
}

#[derive(Clone, Copy)]
pub enum Container {
    List,
    Array,
    /// Its first base is a list.
    WithinList,
    /// A name, and a pointer to a list.
    NamedList,
}

impl Class {
    pub fn of(name: &str) -> Option<Self> {
        if let [b'T', b'H', axes @ b'1'..=b'3', letter] = name.as_bytes() {
            return Some(Self::Histogram { axes: usize::from(axes - b'0'), element: element_of_letter(*letter)? });
        }
        if let Some(number) = name.strip_prefix("THnT<").and_then(|rest| rest.strip_suffix('>')) {
            return element_of_type(number).map(Self::Dense);
        }
        Some(match name {
            _ if name.starts_with("THnSparseT<") => Self::Sparse,
            "TProfile" => Self::Profile { axes: 1 },
            "TProfile2D" => Self::Profile { axes: 2 },
            "TProfile3D" => Self::Profile { axes: 3 },
            "TEfficiency" => Self::Efficiency,
            "TGraph" => Self::Graph(Errors::None),
            "TGraphErrors" => Self::Graph(Errors::Symmetric),
            "TGraphAsymmErrors" | "TGraphBentErrors" => Self::Graph(Errors::Asymmetric),
            "RooCurve" => Self::WithinGraph(Errors::None),
            "RooHist" => Self::WithinGraph(Errors::Asymmetric),
            "TList" | "THashList" | "TSortedList" => Self::Container(Container::List),
            "TObjArray" => Self::Container(Container::Array),
            "AliEmcalList" => Self::Container(Container::WithinList),
            "TFolder" | "THStack" | "TMultiGraph" => Self::Container(Container::NamedList),
            _ => return None,
        })
    }

    pub fn decode(self, buffer: &Buffer, mut cursor: Cursor<'_>) -> Result<Object> {
        Ok(match self {
            Self::Histogram { axes, element } => {
                Object::Histogram(binned::histogram(buffer, &mut cursor, axes, element)?)
            }
            Self::Profile { axes } => Object::Profile(profile::read(buffer, cursor, axes)?.into()),
            Self::Sparse => Object::Histogram(many_axes::sparse(buffer, cursor)?),
            Self::Dense(element) => Object::Histogram(many_axes::dense(buffer, cursor, element)?),
            Self::Efficiency => Object::Efficiency(efficiency::read(buffer, cursor)?.into()),
            Self::Graph(errors) => Object::Graph(graph::read(cursor, errors)?),
            Self::WithinGraph(errors) => Object::Graph(graph::read(cursor.object()?.1, errors)?),
            Self::Container(_) => bail!("it is a list. Name one of its items, as in `list/name`"),
        })
    }
}

/// The name of an object of any class that starts with a `TNamed` or a collection.
pub fn name_of(mut cursor: Cursor<'_>) -> Result<String> {
    for _ in 0..MAX_BASE_CLASSES {
        cursor = cursor.object()?.1;
        if !cursor.is_at_length() {
            object_base(&mut cursor)?;
            return cursor.text();
        }
    }
    bail!("an object has no name, so the file is damaged")
}

impl Container {
    pub fn items(self, buffer: &Buffer, mut cursor: Cursor<'_>) -> Result<Vec<Pointer>> {
        let items = match self {
            Self::List => buffer.list(cursor)?,
            Self::Array => buffer.array(cursor)?,
            Self::WithinList => buffer.list(cursor.object()?.1)?,
            Self::NamedList => {
                let (_, mut members) = cursor.object()?;
                named(&mut members)?;
                let Some(list) = buffer.pointer(&mut members)? else { return Ok(Vec::new()) };
                match buffer.follow(list)? {
                    ("TObjArray", array) => buffer.array(array)?,
                    (_, list) => buffer.list(list)?,
                }
            }
        };
        Ok(items.into_iter().flatten().collect())
    }

    /// The items of a list that owns them. Each is then written in its place, so none is decoded twice.
    pub fn own_items(self, buffer: &Buffer, cursor: Cursor<'_>) -> Result<Vec<Pointer>> {
        let items = self.items(buffer, cursor)?;
        if !items.is_sorted_by(|a, b| a < b) {
            bail!("a list has one item twice, so the file is damaged");
        }
        Ok(items)
    }
}

/// The last letter of `TH1F` or `TArrayF`.
pub fn element_of_letter(letter: u8) -> Option<Element> {
    Some(match letter {
        b'C' => Element::I8,
        b'S' => Element::I16,
        b'I' => Element::I32,
        b'L' => Element::I64,
        b'F' => Element::F32,
        b'D' => Element::F64,
        _ => return None,
    })
}

fn element_of_type(name: &str) -> Option<Element> {
    Some(match name {
        "char" => Element::I8,
        "short" => Element::I16,
        "int" => Element::I32,
        "long" | "long long" | "Long64_t" => Element::I64,
        "float" => Element::F32,
        "double" => Element::F64,
        _ => return None,
    })
}
