//! Checks a fit's settings and inputs, and declares what it reads and makes.

use cutflow_vertex::Mass;

use super::background::{Pairs, turned_field};
use super::columns::{CONJUGATED, CandidateColumns, ColumnSource, MAKEUP, TRACK, makeup_type};
use super::inputs::{COMPONENTS, COORDINATES};
use super::physics::{Length, MOMENTUM, Momentum, POSITION, WITH_MASS, covariance_columns, is_size};
use super::recipe::Recipe;
use super::request::{FIELD_MAP, Request, Style, VERTICES, holds_candidates};
use super::selection::IMPACTS;
use crate::shared::cut_flow::CutFlow;
use crate::shared::particles::Named;
use cutflow_api::prelude::*;

const MOST_PLANES: usize = 1000;

impl Request<'_> {
    pub fn plan(&self, plan: &mut Plan<'_>) {
        self.check_values(plan);
        self.plan_field(plan);
        let id = self.event.plan(plan, self.inputs()[0]);
        self.plan_events(plan, &id);
        for input in self.inputs() {
            self.plan_table(plan, input);
        }
        for product in 0..self.roles.len() {
            self.plan_role(plan, product);
        }
        self.plan_columns(plan, &id);
        plan.output("cutflow", CutFlow::schema(false));
    }

    fn check_values(&self, plan: &mut Plan<'_>) {
        let finite = |values: &[f64]| values.iter().all(|value| value.is_finite());
        plan.require(finite(&self.beam) && self.beam != [0.0; 3], "beam", "a direction is finite and not zero");
        plan.require(self.primary_vertex.is_none_or(|point| finite(&point)), "primary_vertex", "it must be finite");
        plan.require(self.max_dr.is_none_or(|length| length > 0.0), "max_dr", "it must be more than zero");
        plan.require(self.min_flight.is_none_or(is_size), "min_flight", "a length is finite and not negative");
        let has_one_each = self.min_dca.len() <= 1 || self.min_dca.len() == self.roles.len();
        let are_lengths = self.min_dca.iter().all(|&length| is_size(length));
        plan.require(has_one_each && are_lengths, "min_dca", "it takes one length, or one for each product");
        if let Some(resolution) = self.resolution {
            resolution.check(plan);
        }
        for (name, others) in self.hypotheses {
            let is_free = self.roles.iter().all(|role| role.name != name);
            plan.require(is_free, format!("hypotheses.{name}"), format_args!("`mass_{name}` is a product's own mass"));
            for (product, Named(other)) in others {
                let at = format!("hypotheses.{name}.{product}");
                let Some(role) = self.roles.iter().find(|role| role.name == product) else {
                    plan.mistakes.push(Mistake::unknown(
                        at,
                        "product",
                        product,
                        self.roles.iter().map(|role| role.name),
                    ));
                    continue;
                };
                let is_alike = (role.sign == 0) == (other.charge == 0);
                plan.require(is_alike, &at, format_args!("of `{product}` and {other}, only one is charged"));
                // Without a particle of its own, the product has no charge from which to rescale its momentum.
                let message = format!("{other} has more than one unit of charge, which only `fit_decay` corrects for");
                plan.require(role.particle.is_some() || other.charge.abs() <= 1, at, message);
            }
        }
    }

    fn plan_field(&self, plan: &mut Plan<'_>) {
        match (self.field, plan.has(FIELD_MAP)) {
            (None, false) => plan.mistake("", format_args!("it needs the setting `field`, or the input `{FIELD_MAP}`")),
            (Some(_), true) => {
                plan.mistake("field", format_args!("give this or the input `{FIELD_MAP}`, but not both"))
            }
            (Some(field), false) => {
                plan.require(field.iter().all(|value| value.is_finite()), "field", "the field must be finite");
                let can_turn = self.pairs != Pairs::Rotated || turned_field(field, self.beam).is_some();
                plan.require(can_turn, "pairs", "`rotated` needs a field along the beam or across it");
            }
            (None, true) => {
                let map = plan.schema(FIELD_MAP);
                let coordinates =
                    Vec::from_iter(COORDINATES.map(|(name, _)| name).into_iter().filter(|name| map.has(name)));
                let components =
                    Vec::from_iter(COMPONENTS[usize::from(map.has("r"))].into_iter().filter(|name| map.has(name)));
                let is_mixed = match map.has("r") {
                    true => ["x", "y", "bx", "by"].iter().any(|name| map.has(name)),
                    false => map.has("br") || map.has("bphi"),
                };
                let forms = "some of `x y z` with some of `bx by bz`, or `r` and `z` with some of `br bphi bz`";
                let is_sound = !coordinates.is_empty() && !components.is_empty() && !is_mixed;
                plan.require(is_sound, "", format_args!("the columns of `{FIELD_MAP}` must be {forms}"));
                read_in_unit(plan, FIELD_MAP, &coordinates, self.units.length.name(), &Length::ALL.map(Length::name));
                for component in components {
                    plan.read_number(FIELD_MAP, component, "");
                }
            }
        }
        plan.require(self.material.len() <= MOST_PLANES, "material", format_args!("the limit is {MOST_PLANES} planes"));
        for (index, plane) in self.material.iter().enumerate() {
            let is_sound = plane.z.is_finite() && is_size(plane.radiation_lengths) && plane.radius.is_none_or(is_size);
            let rule = "a plane has a finite `z`, and a thickness and a radius that are not negative";
            plan.require(is_sound, format!("material.{index}"), rule);
        }
    }

    fn plan_events(&self, plan: &mut Plan<'_>, id: &[String]) {
        let mut inputs = self.inputs();
        match (plan.has(VERTICES), self.primary_vertex) {
            (false, None) => plan.mistake("", "it needs the input `vertices`, or the setting `primary_vertex`"),
            (true, Some(_)) => plan.mistake("primary_vertex", "give this or the input `vertices`, but not both"),
            _ => {}
        }
        if plan.has(VERTICES) {
            inputs.push(VERTICES);
            read_in_unit(plan, VERTICES, &POSITION, self.units.length.name(), &Length::ALL.map(Length::name));
            read_covariance(plan, VERTICES, 3);
        }
        if self.pairs == Pairs::Mixed {
            plan.whole_by_events(&inputs, id.to_vec());
        } else {
            plan.by_events(&inputs, id.to_vec());
        }
        if let Some(mixing) = self.mix {
            plan.require(self.pairs == Pairs::Mixed, "mix", "this needs `pairs: mixed`");
            mixing.plan(plan, if plan.has(VERTICES) { VERTICES } else { inputs[0] });
        }
    }

    fn plan_table(&self, plan: &mut Plan<'_>, input: &str) {
        let table = plan.schema(input);
        let lacks = |columns: &[&str]| columns.iter().any(|column| !table.has(column));
        if self.style == Style::Decay && holds_candidates(table) {
            if lacks(&["charge", MAKEUP, "cov_x_x"]) || lacks(&WITH_MASS) {
                let advice = "Keep them, or in `fit_v0` add `extra: [charge, tracks, cov_*]`";
                let needs = "`charge`, `tracks` and their covariance";
                return plan.mistake(
                    "",
                    format_args!("the candidates of `{input}` need {needs} to be fitted again. {advice}"),
                );
            }
            for column in ["mass", "mass_error"].into_iter().chain(WITH_MASS) {
                plan.read_number(input, column, "");
            }
            if let Some(Field { ty, .. }) = plan.read(input, MAKEUP, "") {
                let is_list = matches!(ty, Type::List(item) if item.is_whole());
                plan.require(is_list, "", format_args!("column `{MAKEUP}` of `{input}` is {ty}, not a list of tracks"));
            }
        } else if (lacks(&["charge"]) || lacks(&POSITION) || lacks(&MOMENTUM))
            && let Some(advice) = super::forms::advice(table)
        {
            return plan.mistake("", advice);
        }
        plan.read_number(input, "charge", "");
        read_in_unit(plan, input, &POSITION, self.units.length.name(), &Length::ALL.map(Length::name));
        read_in_unit(plan, input, &MOMENTUM, self.units.momentum.name(), &Momentum::ALL.map(Momentum::name));
        if !read_covariance(plan, input, 6) && self.resolution.is_none() {
            let example = "`resolution: {position: 0.01, angle: 0.001, momentum: 0.01}`";
            plan.mistake("", format_args!("the tracks have no covariance, so give their errors, as in {example}"));
        }
        if self.style == Style::Decay {
            read_if_there(plan, input, TRACK);
            let leader = self.inputs()[0];
            if makeup_type(table) != makeup_type(plan.schema(leader)) {
                let problem =
                    format!("of `{leader}` and `{input}`, only one numbers its tracks with the column `track`");
                plan.mistake(
                    "",
                    format_args!("{problem}, so a track could be used twice. Give it to both, or to neither"),
                );
            }
        }
    }

    fn plan_role(&self, plan: &mut Plan<'_>, product: usize) {
        let role = &self.roles[product];
        let table = plan.schema(role.input);
        let at = format!("products.{}", role.name);
        let mut visible = table.clone();
        for name in IMPACTS.into_iter().filter(|name| !table.has(name)) {
            visible = visible.with(name, Type::F64);
        }
        for cut in &role.cuts {
            plan.condition_in(role.input, &visible, cut.condition, &cut.at);
        }
        if let Mass::Given(mass) | Mass::Constrained(mass) = role.mass {
            let at = if self.style == Style::V0 { "decay".to_owned() } else { format!("{at}.mass") };
            plan.require(is_size(mass), at, "a mass is a number that is not negative");
        }
        if let Some(earlier) = role.same_as {
            let conditions =
                |of: usize| Vec::from_iter(self.roles[of].cuts.iter().map(|cut| cut.condition.to_string()));
            if conditions(earlier) != conditions(product) || self.min_dca_of(earlier) != self.min_dca_of(product) {
                let first = self.roles[earlier].name;
                let second = role.name;
                let advice =
                    format!("Put the harder one in the stage's `cuts`, as in `max(pt_{first}, pt_{second}) > 1`");
                plan.mistake(
                    &at,
                    format_args!("`{first}` and `{second}` are identical, and so need the same cuts. {advice}"),
                );
            }
        }
        let Some(particle) = role.particle.filter(|particle| particle.charge == 0 && !particle.is_own_antiparticle())
        else {
            return;
        };
        if table.has(CONJUGATED) {
            plan.condition(role.input, &Expr::column(CONJUGATED), &at);
        } else if self.conjugate && holds_candidates(table) {
            let problem = format!(
                "`{}` has no column `{CONJUGATED}` to tell {particle} from {}",
                role.input,
                particle.conjugate()
            );
            plan.mistake("conjugate", format_args!("{problem}. Make its candidates with `conjugate: true` too"));
        }
    }

    fn plan_columns(&self, plan: &mut Plan<'_>, id: &[String]) {
        let mut schemas = Vec::new();
        for role in &self.roles {
            let mut schema = plan.schema(role.input).clone();
            // The candidates show the whole id, even where the tracks no longer do.
            schema
                .fields
                .extend(plan.events(role.input).dropped.iter().filter(|field| id.contains(&field.name)).cloned());
            schemas.push(schema);
        }
        let schemas: Vec<&Schema> = schemas.iter().collect();
        let callables = plan.callables();
        let columns = CandidateColumns::new(self, &schemas, id, &callables);
        for name in &columns.clashes {
            if id.contains(name) {
                plan.mistake("event", format_args!("the id's column `{name}` has the name of a result. Rename it"));
            } else {
                plan.mistake("", format_args!("`{name}` would name two results. Rename the product or the hypothesis"));
            }
        }
        let visible = self.define.plan(plan, "", &columns.schema);
        self.prefit_cuts.plan_at(plan, "", &visible, "prefit_cuts");
        self.cuts.plan(plan, "", &visible);
        let stored = columns.stored(&schemas).unwrap_or_else(|mistake| {
            plan.mistakes.push(mistake);
            Schema::default()
        });
        for (at, cut) in self.prefit_cuts.placed("prefit_cuts") {
            for (name, source) in Recipe::of_cut(cut, self, &columns).sources {
                let is_known = !matches!(source, ColumnSource::Fitted(quantity) if !quantity.can_be_estimated());
                plan.require(is_known, &at, format_args!("`{name}` is known only after the fit, so use it in `cuts`"));
            }
        }
        let cuts = self.prefit_cuts.conditions().into_iter().chain(self.cuts.conditions());
        let values = Vec::from_iter(stored.names().map(Expr::column));
        for recipe in
            cuts.map(|cut| Recipe::of_cut(cut, self, &columns)).chain([Recipe::of_values(&values, self, &columns)])
        {
            for (_, source) in recipe.sources {
                match source {
                    ColumnSource::Product(product, column) => read_if_there(plan, self.roles[*product].input, column),
                    ColumnSource::Makeup => read_if_there(plan, self.roles[0].input, TRACK),
                    _ => {}
                }
            }
        }
        plan.output("table", stored);
    }
}

fn read_if_there(plan: &mut Plan<'_>, input: &str, column: &str) {
    if plan.schema(input).has(column) {
        plan.read(input, column, "daughters");
    }
}

/// Of so many `parameters`, if the input has any of it. Its diagonal is then needed.
fn read_covariance(plan: &mut Plan<'_>, input: &str, parameters: usize) -> bool {
    let table = plan.schema(input);
    let elements = || covariance_columns().filter(|(_, j, _)| *j < parameters);
    let has_any = elements().any(|(.., name)| table.has(&name));
    for (.., name) in elements().filter(|(i, j, name)| has_any && (i == j || table.has(name))) {
        plan.read_number(input, &name, "");
    }
    has_any
}

/// Reads some columns, and refuses them if they are marked with one of the `known` units other than `unit`.
fn read_in_unit(plan: &mut Plan<'_>, input: &str, columns: &[&str], unit: &str, known: &[&str]) {
    let fields = Vec::from_iter(columns.iter().filter_map(|column| plan.read_number(input, column, "")));
    let mut marks = fields.into_iter().filter_map(|field| Some((&field.name, field.unit.as_deref()?)));
    if let Some((column, other)) = marks.find(|(_, mark)| *mark != unit && known.contains(mark)) {
        plan.mistake("units", format_args!("column `{column}` of `{input}` is in {other}, but `units` says {unit}"));
    }
}
