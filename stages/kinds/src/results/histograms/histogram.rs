//! `histogram`: counts in bins, from rows or from another histogram.

use cutflow_api::Step;
use cutflow_api::histogram::{self as value, Content, Layout, Storage};

use super::super::binned::Normalise;
use super::arithmetic::{Operation, plan_match};
use super::counting::{Counted, Counting, PartialCounts, plan_numbers, with_counting_settings};
use super::drawing::Drawing;
use super::flow::Flow;
use cutflow_api::prelude::*;

with_counting_settings! {
    /// Counts values in bins, or projects, slices, rebins, adds and divides histograms, and draws the result.
    ///
    /// A bin holds its lower edge, and the last one its upper edge too. With `range` or `edges` the table is read a
    /// part at a time, so it may be of any size. Of an input that is a histogram, every axis that is in neither `column`
    /// nor `by` is summed over.
    pub struct Histogram {
        /// The error of each row's `weight`, for rows that are measurements, such as yields from fits.
        weight_error: Option<Expr>,
        /// Multiplies the contents and their errors.
        scale: Option<f64>,
        /// Scales each histogram within its range, and adds the column `fraction`, `density` or `per_unit` with its error.
        #[serde(default, alias = "normalize")]
        normalise: Normalise,
        /// The name of the contents: by default `count`, or `ratio` for counts over counts. Only a `count` can be
        /// projected, rebinned or added later.
        #[serde(rename = "as")]
        name: Option<String>,
    }
}

#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "only one is in memory at a time")]
enum Partial<'a> {
    /// With `weight_error`, those errors are counted as weights too.
    Rows {
        #[serde(borrow)]
        counts: PartialCounts<'a>,
        errors: Option<PartialCounts<'a>>,
    },
    Reshaped {
        counted: Counted,
        operands: Vec<(Operation, value::Histogram)>,
    },
}

fn counts_of(bytes: &[u8]) -> Result<PartialCounts<'_>> {
    let Partial::Rows { counts, .. } = postcard::from_bytes(bytes)? else { bail!("a part has no counts") };
    Ok(counts)
}

fn errors_of(bytes: &[u8]) -> Result<PartialCounts<'_>> {
    let Partial::Rows { errors: Some(errors), .. } = postcard::from_bytes(bytes)? else {
        bail!("a part has no errors")
    };
    Ok(errors)
}

impl Kind for Histogram {
    const NAME: &'static str = "histogram";
    const INPUTS: &'static [Port] = &[
        Port::table("table", "The rows to count, or a histogram."),
        Port::table("plus", "A histogram to add to that.").optional(),
        Port::table("minus", "A histogram to subtract, such as a background.").optional(),
        Port::table("times", "A histogram to multiply by.").optional(),
        Port::table("over", "A histogram to divide by, such as an efficiency.").optional(),
    ];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "table",
            "The histogram. As a table it has a row for each bin: the `by` values, `low`, `high`, `centre`, `count`, \
             `count_error`, and in `counted` the setting `column`. Several axes have `pt_low` and so on.",
        ),
        Port::figure("figure", "The histograms in one frame, or with two axes as a map."),
    ];
    const STEPS: &'static [Step<Self>] = &[Self::FIGURE];
    const UNIT_SETTINGS: &'static [&'static str] =
        &["flow", "scale", "normalise", "as", "title", "x_label", "y_label", "z_label"];

    fn plan(&self, plan: &mut Plan<'_>) {
        let counting = self.counting();
        let is_reshaped = counting.given_layout(plan, "table").is_some();
        let mut layout = counting.plan(plan, "table");
        if !is_reshaped && counting.is_by_parts() {
            plan.by_rows("table");
        }
        if let Some(error) = &self.weight_error {
            plan.require(
                !is_reshaped && self.weight.is_some(),
                "weight_error",
                "this is for rows that have a `weight`",
            );
            if !is_reshaped {
                plan_numbers(plan, "table", error, "weight_error");
            }
        }
        for operation in Operation::ALL {
            let input = operation.input();
            let Some(theirs) = plan.read_histogram(input, "") else { continue };
            let message = format_args!("with `{input}`, `table` must be a histogram too. Fill it in an earlier stage");
            plan.require(is_reshaped, "", message);
            plan_match(plan, &layout, theirs, input);
            layout.content = operation.content(&layout.content, &theirs.content);
        }
        plan.require(self.scale.is_none_or(f64::is_finite), "scale", "it must be a finite number");
        plan.require(self.name.as_deref() != Some(""), "as", "the contents need a name");
        self.appearance().plan(plan);

        layout.content = self.named(layout.content);
        layout.titles = self.appearance().titles(layout.axes.len());
        let schema = layout.schema_with(self.normalised_columns().map(|name| Field::new(name, Type::F64)).collect());
        layout.content = self.normalised_content().unwrap_or(layout.content);
        plan.histogram_output_as("table", schema, layout);
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let counting = self.counting();
        if task.has_histogram("table") {
            let mut operands = Vec::new();
            for operation in Operation::ALL.into_iter().filter(|operation| task.has_histogram(operation.input())) {
                operands.push((operation, task.histogram(operation.input())?.clone()));
            }
            let counted = counting.reshaped(task, "table", None, out)?;
            return out.partial(&Partial::Reshaped { counted, operands });
        }
        counting.piece(task, "table", |counts| match self.counting_errors() {
            Some(errors) => {
                errors.piece(task, "table", |errors| out.partial(&Partial::Rows { counts, errors: Some(errors) }))
            }
            None => out.partial(&Partial::Rows { counts, errors: None }),
        })
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let first = partials.bytes(0)?;
        let (mut counted, operands) = match postcard::from_bytes(&first)? {
            Partial::Rows { counts, errors } => (self.add_up(partials, counts, errors)?, Vec::new()),
            Partial::Reshaped { counted, operands } => (counted, operands),
        };
        for warning in counted.settle_flow(self.flow)?.into_iter().chain(counted.emptiness()) {
            out.warn(warning);
        }
        let histogram = &mut counted.histogram;
        let combined =
            |content, (operation, theirs): &(Operation, value::Histogram)| operation.content(&content, &theirs.content);
        let content = self.named(operands.iter().fold(histogram.content.clone(), combined));
        for (operation, mut theirs) in operands {
            if theirs.content == Content::Counts {
                self.flow.apply(&mut theirs)?;
            }
            let applied = operation.apply(histogram, &theirs, content == Content::Counts, out);
            applied.with_context(|| format!("in input `{}`", operation.input()))?;
        }
        if histogram.content != content {
            histogram.content_title.clear();
        }
        histogram.content = content;
        if let Some(factor) = self.scale {
            histogram.scale(factor);
        }

        out.state(&Drawing::of(&counted.histogram, self.normalise, self.flow == Flow::Keep, &self.appearance()))?;
        self.publish(counted, out)
    }
}

impl Histogram {
    fn counting_errors(&self) -> Option<Counting<'_>> {
        self.weight_error.as_ref().map(|error| Counting { weight: Some(error), ..self.counting() })
    }

    fn add_up(
        &self,
        partials: &Partials<'_>,
        counts: PartialCounts<'_>,
        errors: Option<PartialCounts<'_>>,
    ) -> Result<Counted> {
        let mut counted = self.counting().merge(partials, counts, counts_of)?;
        let Some((counting, errors)) = self.counting_errors().zip(errors) else { return Ok(counted) };
        let errors = counting.merge(partials, errors, errors_of)?.histogram;
        for (group, errors) in counted.histogram.groups.iter_mut().zip(errors.groups) {
            let Storage::Dense(counts) = &mut group.cells else { continue };
            for (cell, count) in (0..).zip(counts) {
                count.squares = errors.cells.get(cell).squares;
            }
        }
        Ok(counted)
    }

    fn named(&self, content: Content) -> Content {
        match self.name.as_deref() {
            None => content,
            Some(name) if name == Content::Counts.name() => Content::Counts,
            Some(name) => Content::Values(name.to_owned()),
        }
    }

    fn normalised_content(&self) -> Option<Content> {
        (self.normalise != Normalise::None).then(|| Content::Values(self.normalise.column().to_owned()))
    }

    fn normalised_columns(&self) -> impl Iterator<Item = String> {
        let name = self.normalised_content().map(|content| content.name().to_owned());
        name.into_iter().flat_map(|name| [name.clone(), format!("{name}_error")])
    }

    /// The table keeps the counts beside what `normalise` makes of them, and the histogram is only the second.
    fn publish(&self, counted: Counted, out: &mut dyn Sink) -> Result<()> {
        let layout = counted.layout();
        let mut histogram = counted.histogram;
        let mut table = layout.table(&histogram)?;
        if let Some(content) = self.normalised_content() {
            self.normalise.apply(&mut histogram);
            histogram.content_title.clear();
            histogram.content = content.clone();
            let scaled = Layout { content, ..layout }.table(&histogram)?;
            for name in self.normalised_columns() {
                table.set(&name, scaled.column(&name)?.clone());
            }
        }
        out.histogram_with("table", &histogram, table)
    }
}
