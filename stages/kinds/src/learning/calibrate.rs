//! `calibrate`: the probability that a row is signal, given its score.

use cutflow_figure::{self as figure, Axis, Colour, Dash, Figure, Marker, Point, Series};
use cutflow_learn::calibration::{Calibrated, Reliability, ReliabilityBin, calibrate};
use cutflow_learn::review::Scored;
use cutflow_learn::{Error, Sample, Scorer, check_finite};
use cutflow_numeric::tails::ln_upper_gamma;

use super::classes::{Classes, Labelled, Sidebands, default_label};
use super::inputs::{self, nullable};
use super::scan::Expected;
use cutflow_api::Step;
use cutflow_api::prelude::*;

/// A run warns of probabilities that miss by more than chance allows, and by enough to matter.
const ALARMING_P_VALUE: f64 = 0.001;
const ALARMING_MISS: f64 = 0.03;

/// Finds the probability that a row is signal, as a smooth, monotonic function of a score or any other variable.
///
/// Give the model to `score`, with `as: probability`. The variable may come from anywhere, and may rise or fall towards
/// the signal. A classifier's scores must be those of events that it was not trained on.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Calibrate {
    /// The column or expression to calibrate.
    variable: Expr,
    /// True or 1 for the rows whose probability is wanted, and false, 0 or -1 for the others.
    label: Expr,
    /// Each row's weight, which may be negative.
    weight: Option<Expr>,
    /// In place of labels, takes each row as signal with its `sweight_signal` and as background with its
    /// `sweight_background`.
    sweights: bool,
    /// In place of labels, subtracts sidebands, as in `scan`. The probability is then that of a row in the window.
    sidebands: Option<Sidebands>,
    /// The yields of the sample that the probability is meant for: `{signal: 1200, background: 50000}`. By default the
    /// classes count as they weigh in the table.
    expected: Option<Expected>,
}

impl Default for Calibrate {
    fn default() -> Self {
        Self {
            variable: Expr::column("score"),
            label: default_label(),
            weight: None,
            sweights: false,
            sidebands: None,
            expected: None,
        }
    }
}

/// The probabilities held against the labels.
#[derive(Serialize, Deserialize)]
struct Comparison {
    calibrated: Reliability,
    /// Of the variable itself, if it lies between 0 and 1.
    before: Option<Reliability>,
}

impl Kind for Calibrate {
    const NAME: &'static str = "calibrate";
    const STEPS: &'static [Step<Self>] = &[Step {
        outputs: &["figure"],
        settings: &[],
        plan: |_, plan| plan.output("figure", Shape::Figure),
        run: draw,
    }];
    const INPUTS: &'static [Port] = &[
        Port::table("table", "The labelled rows."),
        Port::table("test", "Other labelled rows, on which the outputs below are then measured.").optional(),
    ];
    const OUTPUTS: &'static [Port] = &[
        Port::model("model", "The map from the variable to the probability, for `score`."),
        Port::table(
            "reliability",
            "For bins of the probability from `low` to `high`: the `rows`, their mean `probability`, and the `fraction` \
             that is signal, with its error.",
        ),
        Port::table(
            "summary",
            "The `log_loss` and the `brier` score, the same `_before` for a variable between 0 and 1, and the `chi2`, \
             `ndof` and `p_value` of `.reliability`, which need labels.",
        ),
        Port::figure("figure", "The fraction of signal against the probability."),
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        let columns = inputs::plan_features(plan, &[("variable".to_owned(), &self.variable)], &self.label);
        self.classes().plan(plan);
        if plan.has("test") {
            for field in plan.work.needs[0].columns.clone() {
                plan.read("test", &field.name, "");
            }
        }
        if let Some(Expected { signal, background }) = self.expected {
            let is_wrong = [signal, background].into_iter().flatten().any(|size| size.is_infinite() || size <= 0.0);
            plan.require(!is_wrong, "expected", "a yield is finite, and above 0");
        }
        plan.output("model", Shape::model(columns, Vec::new(), false));
        plan.output("reliability", bins_table(&[]).schema().clone());
        plan.output("summary", summary([f64::NAN; SUMMARY.len()]).schema().clone());
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let mut sample = self.sample(task.table("table")?, out)?;
        let Calibrated { model, mut parameters } = calibrate(&sample, &self.variable.to_string())?;
        if let Ok(test) = task.table("test") {
            sample = self.sample(test, out).context("in `test`")?;
            parameters = 0.0;
        }
        let comparison = Comparison::new(sample, &Scorer::new(&model));
        let Comparison { calibrated, before } = &comparison;

        // A row of a mixture counts in both classes, so the errors of the two are not independent.
        let chi2 = if self.classes().is_mixture() { f64::NAN } else { calibrated.chi2() };
        let ndof = (calibrated.bins.len() as f64 - parameters).max(1.0);
        let p_value = libm::exp(ln_upper_gamma(0.5 * ndof, 0.5 * chi2));
        let misses = calibrated.bins.iter().map(|bin| (bin.fraction - bin.probability).abs());
        let miss = misses.fold(0.0, f64::max);
        if p_value < ALARMING_P_VALUE && miss > ALARMING_MISS {
            let cause = match task.input("test") {
                Some(_) => "`test` differs from the table, perhaps in its share of signal".to_owned(),
                None => format!("the share of signal does not rise or fall steadily with `{}`", self.variable),
            };
            out.warn(format!("the probability misses the fraction of signal by up to {miss:.2}: {cause}"));
        }
        let (log_loss, brier) = before.as_ref().map_or((f64::NAN, f64::NAN), |before| (before.log_loss, before.brier));
        out.table("summary", summary([calibrated.log_loss, calibrated.brier, log_loss, brier, chi2, ndof, p_value]))?;
        out.table("reliability", bins_table(&calibrated.bins))?;
        out.blob("model", model.to_json())?;
        out.state(&comparison)
    }
}

impl Calibrate {
    fn classes(&self) -> Classes<'_> {
        let Self { label, weight, sweights, sidebands, .. } = self;
        Classes { label, weight: weight.as_ref(), sweights: *sweights, sidebands: sidebands.as_ref() }
    }

    fn sample(&self, table: &Frame, out: &mut dyn Sink) -> Result<Sample<'static>> {
        let labelled = self.classes().label(table)?;
        self.classes().warn_of_unclassed(labelled.unclassed, out);
        ensure!(labelled.table.rows() > 0, Error::NoRows);
        let values = labelled.table.evaluate_floats(&self.variable)?.into_owned();
        check_finite(&self.variable.to_string(), &values)?;
        let Labelled { labels, mut weights, .. } = labelled;
        if let Some(expected) = self.expected {
            ensure!(
                expected.scale(&labels, &mut weights).iter().all(|factor| factor.is_finite()),
                "`expected` needs a yield that is known, and rows of its class whose weights add up to more than 0"
            );
        }
        let weights = weights.map(|weights| weights.into_owned()).unwrap_or_default();
        Ok(Sample { features: vec![values.into()], labels, weights, ..Sample::default() })
    }
}

impl Comparison {
    fn new(sample: Sample, scorer: &Scorer) -> Self {
        let values = &sample.features[0];
        let reliability = |scores: Vec<f64>| {
            let weights = if sample.weights.is_empty() { vec![1.0; scores.len()] } else { sample.weights.clone() };
            Reliability::of(&Scored { scores, labels: sample.labels.clone(), weights })
        };
        let is_probability = || values.iter().all(|value| (0.0..=1.0).contains(value));
        let after = || reliability(scorer.score(&sample.features, None));
        let before = || is_probability().then(|| reliability(values.to_vec()));
        let (calibrated, before) = rayon::join(after, before);
        Self { calibrated, before }
    }
}

const SUMMARY: [&str; 7] = ["log_loss", "brier", "log_loss_before", "brier_before", "chi2", "ndof", "p_value"];

fn summary(values: [f64; SUMMARY.len()]) -> Frame {
    let mut frame = Frame::new(1);
    for (name, value) in SUMMARY.into_iter().zip(values) {
        frame.set(name, nullable([value]));
    }
    frame
}

fn bins_table(bins: &[ReliabilityBin]) -> Frame {
    let column = |value: fn(&ReliabilityBin) -> f64| nullable(bins.iter().map(value));
    Frame::new(bins.len())
        .with("low", column(|bin| bin.ends[0]))
        .with("high", column(|bin| bin.ends[1]))
        .with("rows", bins.iter().map(|bin| bin.rows as i64).collect::<Vec<_>>())
        .with("probability", column(|bin| bin.probability))
        .with("fraction", column(|bin| bin.fraction))
        .with("fraction_error", column(|bin| bin.fraction_error))
}

fn draw(_: &Calibrate, task: &Task, out: &mut dyn Sink) -> Result<()> {
    let Comparison { calibrated, before } = task.state()?;
    let mut curves = vec![("Calibrated".to_owned(), &calibrated)];
    curves.extend(before.as_ref().map(|before| ("Before".to_owned(), before)));
    out.blob("figure", reliability_figure(&curves).to_svg().into_bytes())
}

/// True probabilities lie on the diagonal.
pub fn reliability_figure(curves: &[(String, &Reliability)]) -> Figure {
    let range = [Some(0.0), Some(1.0)];
    let mut figure = Figure { x: Axis { range, ..Axis::new("Predicted probability") }, ..Figure::default() };
    figure.main.y = Axis { range, ..Axis::new("Observed fraction") };
    let diagonal = Series::new("", figure::Shape::Line, Colour::GREY, vec![Point::new(0.0, 0.0), Point::new(1.0, 1.0)]);
    figure.main.series.push(Series { dash: Dash::Dotted, ..diagonal });
    for (index, (label, curve)) in curves.iter().enumerate() {
        let points =
            curve.bins.iter().map(|bin| Point::new(bin.probability, bin.fraction).with_error(bin.fraction_error));
        let series = Series::new(label, figure::Shape::Points, Colour::nth(index), points.collect());
        figure.main.series.push(Series { marker: Marker::nth(index), ..series });
    }
    figure
}
