//! The values of `$in`, which come from other stages.
//!
//! Before those have run, a stand-in of the right type takes each value's place, so that the stage can still be planned.
//! Its settings are then provisional, and only mistakes that no value could mend are reported.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use cutflow_api::settings::{Found, Mistake, MistakeKind, Reference, Root, Scope};
use cutflow_table::{Scalar, Type};

use super::content::Use;
use crate::engine::Engine;
use crate::graph::{Id, Wire};
use crate::pipeline::Bindings;

/// Stands in for text that another stage has yet to compute.
pub const UNKNOWN_TEXT: &str = "not_yet_known";

pub(in crate::engine) struct InstanceScope<'a> {
    engine: &'a Engine<'a>,
    pub bindings: Bindings<'a>,
    wires: Option<&'a [Wire]>,
    pub provisional: Cell<bool>,
    /// A failure to load a value, which is no mistake in the file.
    pub failure: RefCell<Option<anyhow::Error>>,
}

impl Scope for InstanceScope<'_> {
    fn find(&self, reference: &Reference<'_>) -> Result<Found<'_>, Mistake> {
        if reference.root != Root::In {
            return self.bindings.find(reference);
        }
        let (input, column) =
            reference.path.split_once('.').ok_or_else(|| Mistake::new("", "write `$in.NAME.COLUMN`"))?;
        let value = match self.value(input, column)? {
            Scalar::Float(value) => crate::pipeline::float(value),
            other => other.to_json(),
        };
        Ok(Found::Data(Cow::Owned(value)))
    }
}

impl InstanceScope<'_> {
    fn stand_in(&self, ty: &Type) -> Scalar {
        self.provisional.set(true);
        match ty {
            Type::Bool => Scalar::Bool(true),
            Type::Text => Scalar::Text(UNKNOWN_TEXT.to_owned()),
            Type::List(element) => Scalar::List(vec![self.stand_in(element)]),
            _ if ty.is_whole() => Scalar::Int(1),
            _ => Scalar::Float(0.5),
        }
    }

    fn value(&self, input: &str, column: &str) -> Result<Scalar, Mistake> {
        let fail = |error| {
            self.failure.replace(Some(error));
            Mistake::new("", "")
        };
        let Some(wires) = self.wires else { return Ok(self.stand_in(&Type::F64)) };
        let unknown = || Mistake::unknown("", "input", input, wires.iter().map(|wire| &wire.name));
        let wire = wires.iter().find(|wire| wire.name == input).ok_or_else(unknown)?;
        let Some(table) = self.engine.wire(wire).map_err(fail)? else { return Ok(self.stand_in(&Type::F64)) };
        let certain = |message: String| Mistake::new("", message).of_kind(MistakeKind::UnfitInput);
        let schema = table.schema().map_err(|error| certain(format!("`$in` cannot use input `{input}`: {error}")))?;
        let field = schema.get(column).ok_or_else(|| Mistake::unknown("", "column", column, schema.names()))?;
        if !self.engine.is_ready(wire) {
            return Ok(self.stand_in(&field.ty));
        }
        if table.rows() != 1 {
            return Err(certain(format!("`$in` needs a table of one row, and input `{input}` has {}", table.rows())));
        }
        self.engine.file_content(wire, &[column], Use::Certain).map_err(fail)?;
        let frame = self.engine.store.head(&table, &[field.clone()].into_iter().collect(), 1).map_err(fail)?;
        Ok(frame.column(column).map_err(fail)?.get(0))
    }
}

impl Engine<'_> {
    pub(in crate::engine) fn scope(&self, id: Id) -> InstanceScope<'_> {
        let instance = &self.graph[id];
        InstanceScope {
            engine: self,
            bindings: Bindings { params: &self.pipeline.params, coordinates: &instance.coordinates },
            wires: instance.inputs.as_deref(),
            provisional: Cell::new(false),
            failure: RefCell::default(),
        }
    }
}
