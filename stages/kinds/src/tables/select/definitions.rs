//! Hands all of a `select`'s expressions to the engine, as columns.
//!
//! The tasks read the cuts as they would any column. So a variation that does not touch a cut finds it computed.

use cutflow_api::defined::{DefinedColumns, Definition};
use cutflow_table::Computation;
use foldhash::HashSet;

use super::vary::Variations;
use crate::shared::cuts::Definitions;
use cutflow_api::prelude::*;

const INPUT: &str = "table";

/// A definition that is still to be checked, with the setting to blame.
#[derive(Clone)]
pub struct Step {
    pub name: String,
    pub expr: Expr,
    pub at: String,
}

pub struct Computed {
    /// The input's columns and the defined ones.
    pub visible: Schema,
    pub(super) defined: DefinedColumns,
    /// The visible columns that are defined here.
    own: HashSet<String>,
    for_tasks: Vec<Field>,
}

impl Computed {
    pub fn plan(plan: &mut Plan<'_>, define: &Definitions, vary: &Variations) -> Self {
        let step = |(name, expr): (&String, &Expr)| Step {
            name: name.clone(),
            expr: expr.clone(),
            at: format!("define.{name}"),
        };
        let steps = Vec::from_iter(define.0.iter().map(step));
        let nominal = Self::plan_steps(plan, &steps);
        if !plan.mistakes.is_empty() {
            return nominal;
        }
        let Some(variation) = vary.own() else { return nominal };
        match variation.steps(&steps, &nominal) {
            Ok(steps) => {
                let mut varied = Self::plan_steps(plan, &steps);
                if plan.mistakes.is_empty() {
                    plan.mistakes.extend(variation.check_types(&nominal.visible, &mut varied.visible));
                }
                varied
            }
            Err(mistake) => {
                plan.mistakes.push(mistake);
                nominal
            }
        }
    }

    fn plan_steps(plan: &mut Plan<'_>, steps: &[Step]) -> Self {
        let stored = plan.schema(INPUT);
        let define = steps.iter().map(|step| (step.name.as_str(), &step.expr)).collect();
        let places = Vec::from_iter(steps.iter().map(|step| step.at.clone()));
        let all_fields = plan.definitions(INPUT, stored, &to_check(define), &places);
        let mut computed = Self {
            visible: stored.clone(),
            defined: DefinedColumns { inputs: stored.clone(), ..DefinedColumns::default() },
            own: HashSet::default(),
            for_tasks: Vec::new(),
        };
        for (Step { name, expr, .. }, fields) in steps.iter().zip(all_fields) {
            let column = fields.first().map_or(name, |field| &field.name).clone();
            computed.defined.definitions.push(Definition { name: name.clone(), expr: expr.clone(), column });
            computed.own.extend(fields.iter().map(|field| field.name.clone()));
            computed.visible.define(name, fields);
        }
        computed.visible.fields.retain(|field| !field.name.starts_with('#') || stored.has(&field.name));
        computed
    }

    fn computation(&self) -> Computation<'_> {
        to_check(
            self.defined.definitions.iter().map(|definition| (definition.name.as_str(), &definition.expr)).collect(),
        )
    }

    fn add(&mut self, name: String, expr: Expr) {
        self.defined.definitions.push(Definition { column: name.clone(), name, expr });
    }

    /// One more column for the output, whose expression is known to be sound.
    pub(super) fn define(&mut self, field: Field, expr: Expr) {
        self.own.insert(field.name.clone());
        self.add(field.name.clone(), expr);
        self.visible.set(field);
    }

    /// Has the tasks read an expression as the column `name`.
    pub fn read(&mut self, plan: &mut Plan<'_>, name: String, expr: &Expr, at: &str) -> Option<Type> {
        let ty = plan.expression_after(INPUT, plan.schema(INPUT), &self.computation(), expr, at)?.ty;
        self.for_tasks.push(Field::new(&name, ty.clone()));
        self.add(name, expr.clone());
        Some(ty)
    }

    /// As [`Self::read`] for a cut, which is false in the rows that failed those before it, whatever it would be there.
    pub fn read_cut(&mut self, plan: &mut Plan<'_>, name: String, cut: &Expr, at: &str) {
        let mistakes = plan.mistakes.len();
        plan.condition_after(INPUT, plan.schema(INPUT), &self.computation(), cut, at);
        if plan.mistakes.len() > mistakes {
            return;
        }
        let before = self.defined.cuts.last();
        let passed = before.map_or_else(|| "true".to_owned(), |before| format!("ifnull(`{before}`, false)"));
        match Expr::parse(&format!("{passed} and not not ({cut})")) {
            Ok(expr) => {
                self.for_tasks.push(Field::new(&name, Type::Bool));
                self.defined.cuts.push(name.clone());
                self.add(name, expr);
            }
            Err(error) => plan.mistake(at, error),
        }
    }

    /// Gives the definitions the columns of the event's id, which the table may no longer show.
    fn identify_events(&mut self, plan: &mut Plan<'_>, event: &Event) {
        let mistakes = plan.mistakes.len();
        if event.plan(plan, INPUT).is_empty() && plan.mistakes.len() == mistakes {
            plan.mistake(
                "event",
                "random numbers follow from the event's id, so name the columns that tell rows apart",
            );
        }
        let Some(input) = plan.inputs.iter().position(|input| input.name == INPUT) else { return };
        let needs = &plan.work.needs[input];
        let id = needs.event_key.form();
        for field in needs.columns.iter().filter(|field| id.contains(&field.name)) {
            self.defined.inputs.set(field.clone());
        }
        self.defined.event = Some(id);
    }

    /// `output` has the columns that the stage keeps.
    pub fn declare(mut self, plan: &mut Plan<'_>, output: &Schema, event: &Event) {
        if self.defined.definitions.iter().any(|definition| definition.expr.is_random()) {
            self.identify_events(plan, event);
        }
        self.defined.for_output = output.names().filter(|name| self.own.contains(*name)).map(str::to_owned).collect();
        self.defined.exploded.retain(|list| output.has(list));
        plan.define(INPUT, self.defined, self.for_tasks);
    }
}

/// The types of random numbers do not depend on the id.
fn to_check<'a>(define: Vec<(&'a str, &'a Expr)>) -> Computation<'a> {
    Computation { define, event: Some(&[]), ..Computation::default() }
}
