//! Hands all of a `select`'s expressions to the engine, as columns.
//!
//! The tasks read the cuts as they would any column. So a variation that does not touch a cut finds it computed.

use cutflow_api::defined::{DefinedColumns, Definition};
use cutflow_expr::Compiler;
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
    last_cut: Option<String>,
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
        let Some(variation) = vary.own().filter(|_| plan.mistakes.is_empty()) else { return nominal };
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
        let mut computed = Self {
            visible: stored.clone(),
            defined: DefinedColumns { inputs: stored.clone(), ..DefinedColumns::default() },
            own: HashSet::default(),
            for_tasks: Vec::new(),
            last_cut: None,
        };
        for Step { name, expr, at } in steps {
            // A faulty definition still makes its column, so that one mistake is reported once.
            let field = computed.check(plan, expr, at);
            computed.visible.set(field.map_or_else(|| Field::new(name, Type::I64), |field| field.renamed(name)));
            computed.own.insert(name.clone());
            computed.add(name.clone(), expr.clone());
        }
        computed.visible.fields.retain(|field| !(field.name.starts_with('#') && !stored.has(&field.name)));
        computed
    }

    fn check(&self, plan: &mut Plan<'_>, expr: &Expr, at: &str) -> Option<Field> {
        let field = plan.expression_in(INPUT, &self.visible, expr, at)?;
        if !plan.mistakes.is_empty() || expr.as_column().is_some() {
            return Some(field);
        }
        // Some things are ambiguous only through a definition, such as `q == 5` after `q: pdg / 100`.
        let types = |name: &str| self.defined.inputs.expr_type(name);
        let mut compiler = Compiler::new(&types).calling(&plan.callables());
        let definitions = &self.defined.definitions;
        for position in self.defined.needed(&expr.columns(), definitions.len(), |_| false) {
            compiler.define(&definitions[position].name, &definitions[position].expr).ok()?;
        }
        compiler.output(expr).map(|_| field).map_err(|error| plan.mistake(at, error)).ok()
    }

    fn add(&mut self, name: String, expr: Expr) {
        self.defined.definitions.push(Definition { column: name.clone(), name, expr });
    }

    /// Has the tasks read an expression as the column `name`.
    pub fn read(&mut self, plan: &mut Plan<'_>, name: String, expr: &Expr, at: &str) -> Option<Type> {
        let ty = self.check(plan, expr, at)?.ty;
        self.for_tasks.push(Field::new(&name, ty.clone()));
        self.add(name, expr.clone());
        Some(ty)
    }

    /// As [`Self::read`] for a cut, which is false in the rows that failed those before it, whatever it would be there.
    pub fn read_cut(&mut self, plan: &mut Plan<'_>, name: String, cut: &Expr, at: &str) {
        let mistakes = plan.mistakes.len();
        plan.condition_in(INPUT, &self.visible, cut, at);
        if plan.mistakes.len() > mistakes || self.check(plan, cut, at).is_none() {
            return;
        }
        let before = self.last_cut.replace(name.clone());
        let passed = before.map_or_else(|| "true".to_owned(), |before| format!("ifnull(`{before}`, false)"));
        match Expr::parse(&format!("{passed} and not not ({cut})")) {
            Ok(expr) => {
                self.for_tasks.push(Field::new(&name, Type::Bool));
                self.add(name, expr);
            }
            Err(error) => plan.mistake(at, error),
        }
    }

    /// `output` has the columns that the stage keeps.
    pub fn declare(mut self, plan: &mut Plan<'_>, output: &Schema) {
        self.defined.for_output = output.names().filter(|name| self.own.contains(*name)).map(str::to_owned).collect();
        plan.define(INPUT, self.defined, self.for_tasks);
    }
}
