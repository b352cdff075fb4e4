//! The rule that sWeights unfold only what is independent of the observables that were fitted.

use crate::{Data, Sink, Task};

/// A task sees only the columns that it uses. So one that sees an sWeight beside its fit's observable breaks the rule.
pub fn warn_of_misuse(task: &Task, out: &mut dyn Sink) {
    for (_, data) in &task.inputs {
        let Data::Table { frame, .. } = data else { continue };
        let schema = frame.schema();
        let mut fitted = schema.fields.iter().flat_map(|field| &field.fitted_columns);
        if let Some(column) = fitted.find(|column| schema.has(column)) {
            out.warn(format!(
                "the sWeights come from a fit of `{column}`, which this stage uses too. They hold only for variables and \
                 cuts that are independent of it, so the result is biased. Use the fit's own curves or window"
            ));
        }
    }
}
