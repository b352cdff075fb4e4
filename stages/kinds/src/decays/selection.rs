//! One task of a fit, as far as the choice of each product's rows. `search` takes it from there.

use cutflow_vertex::{Event, Impacts, MOST_COMBINATIONS};
use rayon::prelude::*;

use super::background::Pairs;
use super::columns::{CandidateColumns, ColumnSource};
use super::inputs::Inputs;
use super::mixing::{EventsToMix, donors};
use super::pairing::{Grouped, Pairing};
use super::recipe::{Recipe, Schedule};
use super::request::{Request, Style, VERTICES};
use super::search::{Search, groups};
use super::summary::{HAS_VERTEX, Tally, USABLE};
use crate::shared::cut_flow::CutFlow;
use cutflow_api::prelude::*;

/// What a product's own cuts can use besides its input's columns.
pub const IMPACTS: [&str; 2] = ["dca", "ip_chi2"];

pub fn run(request: &Request<'_>, task: &Task, out: &mut dyn Sink) -> Result<()> {
    let key = task.event_id(request.inputs()[0])?;
    let schemas = request.roles.iter().map(|role| Ok(task.table(role.input)?.schema())).collect::<Result<Vec<_>>>()?;
    let columns =
        CandidateColumns::new(request, &schemas, &key.columns, task.table(request.roles[0].input)?.callables());
    let names = columns.stored_names();
    let values = Vec::from_iter(names.iter().map(|name| Expr::column(name)));
    let schedule = Schedule::new(request, &columns);
    let output = Recipe::of_values(&values, request, &columns);
    let recipes = || schedule.on_candidates().map(|cut| &cut.recipe).chain([&output]);

    let with_makeup = request.style == Style::Decay || recipes().any(|recipe| recipe.uses(&ColumnSource::Makeup));
    let mut inputs = Inputs::new(request, task, with_makeup)?;
    inputs.setup.needs_ip_chi2 = recipes().any(Recipe::needs_ip_chi2);
    let inputs = &inputs;
    let mut tally = Tally::default();
    for table in &inputs.tables {
        tally.unknown_charges += table.measured.charge.iter().filter(|charge| charge.is_nan()).count() as u64;
    }
    if request.resolution.is_some() && inputs.tables.iter().all(|table| !table.measured.covariance.is_empty()) {
        out.warn("`resolution` is not used, because the tracks have a covariance".to_owned());
    }
    let mut lenders = Vec::new();
    if request.pairs == Pairs::Mixed {
        let leader = &inputs.tables[0];
        let vertices = &inputs.primaries.rows;
        let id = &key.form();
        let vertex_table = task.table(VERTICES).ok();
        lenders = donors(
            &EventsToMix { tracks: &leader.frame, id, bounds: leader.bounds, vertices, vertex_table },
            request.mix,
        )?;
        let has_tracks = |event: &usize| leader.bounds[*event] < leader.bounds[event + 1];
        tally.unmixed = vertices.events().filter(has_tracks).filter(|&event| lenders[event].is_empty()).count() as u64;
    }

    let mut pairing = Pairing::new(request, inputs, &lenders, request.style.combinations())?;
    choose_rows(request, inputs, &schedule, &mut pairing)?;
    let too_many = |row: u32, count: String| {
        let id = inputs.of(0).frame.columns().filter(|(field, _)| key.columns.contains(&field.name));
        let id = Vec::from_iter(id.map(|(field, column)| format!("`{}` = {}", field.name, column.get(row as usize))));
        let fewer =
            if request.style == Style::V0 { "`positive` and `negative`" } else { "`max_dr` and the products' cuts" };
        anyhow::anyhow!(
            "the event with {} has {count} of tracks, and the limit is {MOST_COMBINATIONS}. Check that `event` names \
             the right columns, or choose fewer tracks with {fewer}",
            id.join(" and ")
        )
    };
    let events = pairing.events(inputs).map_err(|(row, pairs)| too_many(row, format!("{pairs} pairs")))?;
    let search = Search { request, inputs, schedule: &schedule, output: &output, names: &names };
    let (flow, counts) = search.emit(&events, out, |row| too_many(row, "too many combinations".to_owned()))?;
    tally.flow = CutFlow([&pairing.steps[..], &flow.0].concat());
    tally.fits = counts.fitted + (counts.distinct - counts.approached);
    tally.failures = tally.fits - counts.converged - (counts.has_errors - counts.compatible);
    out.partial(&tally)
}

/// Applies all that can be decided of one product alone.
fn choose_rows(
    request: &Request<'_>,
    inputs: &Inputs<'_>,
    schedule: &Schedule<'_>,
    pairing: &mut Pairing<'_>,
) -> Result<()> {
    let usable = Vec::from_iter(inputs.tables.iter().map(|table| table.measured.tracks(request.resolution).usable()));
    for (product, &table) in inputs.table_of.iter().enumerate() {
        if usable[table].contains(&false) {
            pairing.keep(product, |row| usable[table][row]);
        }
    }
    pairing.add_step(USABLE);

    // The impacts that each product's own cuts use, and its input lacks.
    let uses = |product: usize, name: &str| {
        let is_used = request.roles[product].cuts.iter().any(|cut| cut.condition.columns().contains(&name));
        is_used && !inputs.of(product).frame.has(name)
    };
    let products = 0..request.roles.len();
    let hoisted = || schedule.on_products.iter().map(|(_, cut)| &cut.recipe);
    let with_chi2 = products.clone().any(|product| uses(product, IMPACTS[1])) || hoisted().any(Recipe::needs_ip_chi2);
    let needs_vertex =
        with_chi2 || products.clone().any(|product| uses(product, IMPACTS[0])) || hoisted().any(Recipe::needs_impacts);
    if needs_vertex {
        pairing.keep_with_vertices(HAS_VERTEX, &inputs.primaries.rows);
    }
    let mut known: Vec<Option<Frame>> = vec![None; inputs.tables.len()];
    for product in products.filter(|&product| request.roles[product].same_as.is_none()) {
        let place = inputs.table_of[product];
        let hoisted = Vec::from_iter(schedule.on_products.iter().filter(|(of, _)| *of == product).map(|(_, cut)| cut));
        let used = Vec::from_iter(IMPACTS.into_iter().filter(|name| uses(product, name)));
        let mut impacts = Frame::new(0);
        if !used.is_empty() || hoisted.iter().any(|cut| cut.recipe.needs_impacts()) {
            // Only in material do they depend on which particle a track is taken for.
            impacts = match known[place].take() {
                Some(known) if request.material.is_empty() => known,
                _ => measure_impacts(request, inputs, product, &usable[place], with_chi2),
            };
            known[place] = Some(impacts.clone());
        }
        let mut frame = inputs.of(product).frame.clone();
        for name in used {
            frame.set(name, impacts.column(name)?.clone());
        }
        for cut in &request.roles[product].cuts {
            pairing.cut(&cut.name, product, &frame.test(cut.condition)?);
        }
        for cut in hoisted {
            pairing.cut(&cut.name, product, &cut.recipe.for_rows(&frame, &impacts, inputs)?);
        }
    }
    if !needs_vertex {
        pairing.keep_with_vertices(HAS_VERTEX, &inputs.primaries.rows);
    }
    Ok(())
}

/// The [`IMPACTS`] of each row of a product's input. They are NaN for a row that cannot be used.
fn measure_impacts(
    request: &Request<'_>,
    inputs: &Inputs<'_>,
    product: usize,
    usable: &[bool],
    with_chi2: bool,
) -> Frame {
    let table = inputs.of(product);
    let primaries = &inputs.primaries;
    let rows = Grouped::new(table.bounds, |row| usable[row]);
    let mut events = Vec::new();
    for event in rows.events().filter(|&event| !primaries.rows.of(event).is_empty()) {
        let mut listed = Event { vertices: primaries.rows.of(event), ..Event::default() };
        listed.products[0] = rows.of(event);
        events.push(listed);
    }
    let mut role = inputs.setup.products[product];
    if request.material.is_empty() {
        role.charge = None;
    }
    let tracks = table.measured.tracks(request.resolution);
    let vertices = primaries.vertices();
    let groups = groups(&events);
    let measure = |events: &&[Event<'_>]| Impacts::new(&inputs.setup, &role, &tracks, &vertices, events, with_chi2);
    let found: Vec<Impacts> = groups.par_iter().map(measure).collect();

    let spread = |values: fn(&Impacts) -> &Vec<f64>| {
        let mut column = vec![f64::NAN; table.frame.rows()];
        for (events, impacts) in groups.iter().zip(&found) {
            for (&row, &value) in events.iter().flat_map(|event| event.products[0]).zip(values(impacts)) {
                column[row as usize] = value;
            }
        }
        column
    };
    let frame = Frame::new(table.frame.rows()).with(IMPACTS[0], spread(|impacts| &impacts.dca));
    if with_chi2 { frame.with(IMPACTS[1], spread(|impacts| &impacts.chi2)) } else { frame }
}
