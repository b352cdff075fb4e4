//! Sorts the varied rows into results and sources, and gives each source its error.

use cutflow_api::prelude::*;
use cutflow_expr::unknown_name;
use cutflow_table::errors::{ErrorColumns, Errors, Extent, Extents};
use indexmap::{IndexMap, IndexSet};

use super::super::histograms::VARIATION;
use super::super::stack::variations::{LEAST_FAMILY, family_of, without_side};
use super::Systematics;
use super::method::{Method, Shift};
use crate::shared::groups::{ABSENT, Groups};

/// These would be taken for the total's own columns or rows.
const RESERVED: [&str; 6] = ["up", "down", "low", "high", "total", "statistical"];

pub struct Budget<'a> {
    pub column: &'a str,
    pub by: &'a [String],
    /// A row for each result.
    pub nominal: Frame,
    pub varied: &'a Frame,
    /// For each varied row, a position in `sources`.
    pub source_of: Vec<usize>,
    pub shifts: Vec<Shift>,
    pub sources: Vec<SourceErrors>,
}

pub struct SourceErrors {
    pub name: String,
    pub method: &'static str,
    pub barlow: f64,
    pub is_symmetric: bool,
    /// One for each result.
    pub entries: Vec<Entry>,
}

#[derive(Clone, Default)]
pub struct Entry {
    pub variations: u32,
    pub counted: u32,
    pub significance: Option<f64>,
    /// With no variations, a source that has no error does not apply. With some, its error is not known.
    pub error: Option<Extent>,
}

/// Each row's value with its statistical error.
fn measurements(frame: &Frame, column: &str) -> Result<Vec<[f64; 2]>> {
    let mut errors = Errors::for_text(frame.schema(), column);
    // Barlow's test is one of variances, so `_error` serves it better than an interval.
    errors.stat.reverse();
    let size = |error: Option<Extent>| error.map_or(f64::NAN, |error| 0.5 * (error.up + error.down));
    Ok(frame.floats(column)?.iter().zip(errors.stat(frame)?).map(|(&value, error)| [value, size(error)]).collect())
}

impl<'a> Budget<'a> {
    pub fn of(
        settings: &Systematics,
        column: &'a str,
        by: &'a [String],
        nominal: &Frame,
        varied: &'a Frame,
        out: &mut dyn Sink,
    ) -> Result<Self> {
        let results = Groups::of(&nominal.select(by)?)?;
        let first_rows = if nominal.rows() == 0 { Vec::new() } else { results.first_rows() };
        let values = nominal.floats(column)?;
        // A fan-out over cuts and steps has the same nominal row once for each cut.
        for (row, value) in values.iter().enumerate() {
            let first = values[first_rows[results.group(row)] as usize];
            ensure!(
                first.total_cmp(value).is_eq(),
                "two nominal rows of one result differ: `{column}` is {first} and {value}. Name the columns that tell \
                 the results apart in `by`"
            );
        }
        let nominal = nominal.take(&first_rows);

        let result_of = results.find(&varied.select(by)?)?;
        let central = measurements(&nominal, column)?;
        let mut shifts = Vec::with_capacity(varied.rows());
        for (&result, measurement) in result_of.iter().zip(measurements(varied, column)?) {
            shifts.push(Shift::between(*central.get(result as usize).unwrap_or(&[f64::NAN; 2]), measurement));
        }
        let (names, source_of) = source_names(settings, varied)?;
        let mut members = vec![vec![Vec::new(); nominal.rows()]; names.len()];
        for ((&source, &result), &shift) in source_of.iter().zip(&result_of).zip(&shifts) {
            if let Some(members) = members[source].get_mut(result as usize) {
                members.push(shift);
            }
        }

        let orphans = result_of.iter().filter(|&&result| result == ABSENT).count();
        if orphans > 0 {
            out.warn(format!("{orphans} varied rows have no nominal row with the same `by`, and are left out"));
        }
        let failed = shifts.iter().filter(|shift| !shift.size.is_finite()).count() - orphans;
        if failed > 0 {
            out.warn(format!("{failed} of {} shifts are not known, as `{column}` is null or not finite", shifts.len()));
        }
        let mut sources = Vec::new();
        for (name, members) in names.iter().zip(&members) {
            let absent = members.iter().filter(|shifts| shifts.is_empty()).count();
            if absent > 0 {
                out.warn(format!("{absent} of {} results have no variation of `{name}`", members.len()));
            }
            sources.push(SourceErrors::from_shifts(settings, name, members)?);
        }
        sources.extend(given_sources(settings, &names, &nominal, column)?);

        let mut seen = IndexSet::new();
        for SourceErrors { name, .. } in &sources {
            ensure!(seen.insert(name), "the source `{name}` is there twice. Give one of them another name");
            ensure!(!RESERVED.contains(&name.as_str()), "a source cannot be called `{name}`. Name it with `source`");
        }
        Ok(Self { column, by, nominal, varied, source_of, shifts, sources })
    }

    /// It is not known where one source's error is not.
    pub fn total(&self, result: usize) -> Option<Extent> {
        let mut total = None;
        for Entry { variations, error, .. } in self.sources.iter().map(|source| &source.entries[result]) {
            if error.is_some() || *variations > 0 {
                total = Some(total.unwrap_or(Extent::default()).in_quadrature((*error)?));
            }
        }
        total
    }
}

/// The sources' names, and each row's position among them.
fn source_names(settings: &Systematics, varied: &Frame) -> Result<(IndexSet<String>, Vec<usize>)> {
    let labels = match &settings.source {
        Some(source) => varied.evaluate(source)?,
        None if varied.has(VARIATION) => varied.column(VARIATION)?.clone(),
        None => vec!["trials"; varied.rows()].into(),
    };
    let groups = Groups::new(varied.rows(), [&labels])?;
    let variations = Vec::from_iter(labels.take(&groups.first_rows()).scalars().iter().map(Scalar::to_string));
    let mut family_sizes: IndexMap<&str, usize> = IndexMap::new();
    for family in variations.iter().filter_map(|variation| family_of(variation)) {
        *family_sizes.entry(family).or_default() += 1;
    }
    let mut names = IndexSet::new();
    let mut sources = Vec::new();
    for variation in &variations {
        ensure!(!variation.is_empty(), "a varied row has no source: its name is null or empty");
        let is_family = |family: &&str| family_sizes[family] >= LEAST_FAMILY || settings.sources.contains_key(*family);
        let name = family_of(variation).filter(is_family).unwrap_or(without_side(variation));
        sources.push(names.insert_full(name.to_owned()).0);
    }
    Ok((names, (0..varied.rows()).map(|row| sources[groups.group(row)]).collect()))
}

/// The sources that have no variations here: those of the settings, and those that the nominal rows bring along.
fn given_sources(
    settings: &Systematics,
    varied: &IndexSet<String>,
    nominal: &Frame,
    column: &str,
) -> Result<Vec<SourceErrors>> {
    let mut sources = Vec::new();
    let earlier = Errors::of(nominal.schema(), column);
    let total = earlier.syst(nominal)?;
    if earlier.has_syst() && earlier.sources.is_empty() {
        let is_symmetric = matches!(earlier.total[..], [ErrorColumns::Symmetric(_)]);
        sources.push(SourceErrors::given("other", is_symmetric, total));
    }
    for (name, columns) in &earlier.sources {
        let mut source = SourceErrors::given(name, columns.names().len() == 1, columns.extents(nominal, column)?);
        // A total that was not known must not become known by leaving its missing source out.
        for (entry, total) in source.entries.iter_mut().zip(earlier.syst(nominal)?) {
            entry.variations = u32::from(total.is_none() && entry.error.is_none());
        }
        sources.push(source);
    }
    for (name, source) in &settings.sources {
        if let Some(share) = source.relative {
            let error = |value: &f64| value.is_finite().then(|| Extent::symmetric(share * value));
            sources.push(SourceErrors::given(name, true, nominal.floats(column)?.iter().map(error).collect()));
        } else if !varied.contains(name) && nominal.rows() > 0 {
            bail!("in `sources`, {}", unknown_name("source", name, varied));
        }
    }
    Ok(sources)
}

impl SourceErrors {
    fn given(name: &str, is_symmetric: bool, errors: Extents) -> Self {
        let entries = errors.into_iter().map(|error| Entry { error, ..Entry::default() }).collect();
        Self { name: name.to_owned(), method: "given", barlow: 0.0, is_symmetric, entries }
    }

    /// `members` has the source's shifts of each result.
    fn from_shifts(settings: &Systematics, name: &str, members: &[Vec<Shift>]) -> Result<Self> {
        let own = settings.sources.get(name);
        let barlow = own.and_then(|own| own.barlow).or(settings.barlow).unwrap_or(0.0);
        let most = members.iter().map(Vec::len).max().unwrap_or(0);
        let method = own.and_then(|own| own.method).or(settings.method);
        ensure!(
            method.is_some() || most <= 2,
            "say what the {most} variations of `{name}` mean together, as in `sources: {{{name}: {{method: rms}}}}`. \
             The other methods are envelope, largest, replicas, independent and uniform"
        );
        let method = method.unwrap_or(Method::Envelope);

        let mut entries = Vec::with_capacity(members.len());
        for shifts in members {
            let known = Vec::from_iter(shifts.iter().filter(|shift| shift.size.is_finite()));
            let sizes =
                Vec::from_iter(known.iter().map(|shift| if shift.is_counted(barlow) { shift.size } else { 0.0 }));
            entries.push(Entry {
                variations: shifts.len() as u32,
                counted: known.iter().filter(|shift| shift.is_counted(barlow)).count() as u32,
                significance: known.iter().map(|shift| shift.significance()).reduce(f64::max),
                error: method.error(&sizes),
            });
        }
        let is_symmetric = method != Method::Envelope || most < 2;
        Ok(Self { name: name.to_owned(), method: method.name(), barlow, is_symmetric, entries })
    }
}
