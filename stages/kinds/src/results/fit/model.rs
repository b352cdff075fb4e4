//! Turns the settings of `fit` into a model, or into the mistakes that keep them from being one.

use std::sync::Arc;

use cutflow_api::prelude::*;
use cutflow_expr::Order;
use cutflow_stats::Estimate;
use cutflow_stats::fit::{
    self as stats, Call, Circle, Domain, Factor, MAX_DEGREE, Model, Parameter, Role, Rule, Shape,
};

use super::component::{Component, SETTINGS, YIELD};
use super::{Fit, Setup};
use crate::shared::groups::key_name;

/// A model has at most so many parameters in one category.
pub const MAX_PARAMETERS: usize = 200;
/// A formula may use this name for its observable.
const ANY_OBSERVABLE: &str = "x";

struct Compiled {
    formula: cutflow_expr::Formula,
    /// How many names it has for the observable: none in a tie, and at most its own and `x`.
    variables: usize,
}

impl stats::Formula for Compiled {
    fn evaluate(&self, x: &[f64], arguments: &[f64], out: &mut [f64]) {
        self.formula.evaluate(Order::Gradient, &[x, x][..self.variables], arguments, out);
    }
}

/// What a component says of one observable.
struct Written<'a> {
    factor: &'a Component,
    at: String,
    shape: Shape,
    /// The shape's parameters, and then the formula's own, by their short names.
    own: Vec<(String, usize)>,
}

struct Builder<'a> {
    fit: &'a Fit,
    setup: &'a Setup,
    parameters: Vec<Parameter>,
    /// Where each was given a number or a tie.
    given_at: Vec<Option<String>>,
    mistakes: Vec<Mistake>,
}

impl Fit {
    pub(super) fn build(&self, setup: &Setup) -> Result<Model, Vec<Mistake>> {
        let mut builder =
            Builder { fit: self, setup, parameters: Vec::new(), given_at: Vec::new(), mistakes: Vec::new() };
        // All components get their parameters first, since a tie may name those of a later one.
        let declared: Vec<_> =
            self.components.iter().map(|(name, component)| builder.declare(name, component)).collect();
        if builder.parameters.len() > MAX_PARAMETERS {
            let message =
                format!("the model has {} parameters, and the limit is {MAX_PARAMETERS}", builder.parameters.len());
            builder.mistakes.push(Mistake::new("components", message));
        }
        if !builder.mistakes.is_empty() {
            return Err(builder.mistakes);
        }
        let components = self.components.iter().zip(declared);
        let components =
            components.map(|((name, component), (size, written))| builder.define(name, component, size, written));
        let components: Vec<stats::Component> = components.collect();
        builder.apply_settings();
        let Builder { parameters, given_at, mut mistakes, .. } = builder;
        let names: Vec<String> = parameters.iter().map(|parameter| format!("`{}`", parameter.name)).collect();
        match Model::new(setup.observables.clone(), components, parameters, setup.keys.len()) {
            Ok(model) if mistakes.is_empty() => return Ok(model),
            Ok(_) => {}
            Err(Circle(ties)) => {
                let path: Vec<&str> = ties.iter().chain(&ties[..1]).map(|&tied| names[tied].as_str()).collect();
                let message = format!("the ties go in a circle: {}. Leave one of them free", path.join(" needs "));
                mistakes.push(Mistake::new(given_at[ties[0]].clone().unwrap_or_default(), message));
            }
        }
        Err(mistakes)
    }

    /// Whether `start`, `fix`, `bounds` or `constrain` names it.
    pub(super) fn mentions(&self, name: &str) -> bool {
        self.start.contains_key(name)
            || self.fix.contains_key(name)
            || self.bounds.contains_key(name)
            || self.constrain.contains_key(name)
    }

    /// The path of a factor's settings.
    pub(super) fn factor_at(&self, component: usize, observable: &str) -> (&Component, String) {
        let (name, component) = self.components.get_index(component).expect("the model has the settings' components");
        component.factor(observable, &format!("components.{name}"))
    }
}

impl<'a> Builder<'a> {
    fn mistake(&mut self, at: &str, message: impl std::fmt::Display) {
        self.mistakes.push(Mistake::new(at, message));
    }

    fn add(&mut self, parameter: Parameter) -> usize {
        self.parameters.push(parameter);
        self.given_at.push(None);
        self.parameters.len() - 1
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.parameters.iter().position(|parameter| parameter.name == name)
    }

    fn names(&self) -> Vec<String> {
        self.parameters.iter().map(|parameter| parameter.name.clone()).collect()
    }

    fn is_observable(&self, name: &str) -> bool {
        self.setup.observables.iter().any(|observable| observable.name == name)
    }

    fn category_column(&self, name: &str) -> Option<usize> {
        self.fit.by.iter().position(|by| key_name(by) == name)
    }

    /// Adds a component's parameters, and gives its yield and its factors.
    fn declare(&mut self, name: &str, component: &'a Component) -> (usize, Vec<Written<'a>>) {
        let at = format!("components.{name}");
        let observables: Vec<&str> = self.setup.observables.iter().map(|observable| observable.name.as_str()).collect();
        let is_word = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        if !is_word {
            self.mistakes.push(Mistake::new(&at, "a component's name is a word of letters, digits and `_`").at_key());
        }
        for (key, _) in component.observables().filter(|(key, _)| !observables.contains(key)) {
            self.mistakes.push(Mistake::unknown(format!("{at}.{key}"), "observable", key, &observables).at_key());
        }
        let is_nested = component.observables().next().is_some();
        if (is_nested && component.forms() > 0)
            || (observables.len() > 1 && component.observables().count() < observables.len())
        {
            let example: Vec<String> =
                observables.iter().map(|observable| format!("{observable}: {{shape: …}}")).collect();
            self.mistake(&at, format_args!("give each observable its own shape: `{{{}}}`", example.join(", ")));
            return (0, Vec::new());
        }

        let size = self.add(Parameter::free(format!("{name}.{YIELD}")));
        let mut written: Vec<Written> = Vec::new();
        for (index, observable) in observables.iter().enumerate() {
            let (factor, at) = component.factor(observable, &at);
            let shape = self.shape(name, index, factor, &at);
            let mut own: Vec<&str> = shape.slots().iter().map(|slot| slot.name).collect();
            for used in factor.formula.iter().chain(&factor.acceptance).flat_map(Expr::columns) {
                let is_taken = used.contains('.')
                    || used == ANY_OBSERVABLE
                    || self.is_observable(used)
                    || self.category_column(used).is_some();
                if !is_taken && !own.contains(&used) && !self.fit.mentions(used) {
                    own.push(used);
                }
            }
            written.push(Written { factor, at, shape, own: own.into_iter().map(|own| (own.to_owned(), 0)).collect() });
        }
        let all: Vec<String> = written.iter().flat_map(|written| &written.own).map(|own| own.0.clone()).collect();
        for (written, observable) in written.iter_mut().zip(observables) {
            for (number, (short, parameter)) in written.own.iter_mut().enumerate() {
                let is_unique = all.iter().filter(|other| *other == short).count() == 1 && short != YIELD;
                let full = if is_unique { format!("{name}.{short}") } else { format!("{name}.{observable}.{short}") };
                let usual = written.shape.slots().get(number).and_then(|slot| slot.usual_value());
                let rule = match usual {
                    Some(value) if !self.fit.mentions(&full) => Rule::Fixed(value),
                    _ => Rule::Free,
                };
                *parameter = self.add(Parameter { rule, ..Parameter::free(full) });
            }
        }
        (size, written)
    }

    fn shape(&mut self, component: &str, observable: usize, factor: &Component, at: &str) -> Shape {
        if factor.forms() != 1 {
            let misspelt = factor
                .parameters()
                .find(|(key, _)| factor.forms() == 0 && cutflow_expr::nearest_name(key, &SETTINGS).is_some());
            match misspelt {
                Some((key, _)) => {
                    self.mistakes.push(Mistake::unknown(format!("{at}.{key}"), "setting", key, SETTINGS).at_key())
                }
                None => self.mistake(at, "a component has one of `shape`, `formula` and `template`"),
            }
        }
        let takes_degree = factor.shape.is_some_and(|shape| shape.takes_degree());
        let misplaced = [
            ("degree", factor.degree.is_some() && !takes_degree, "only a `chebyshev` or a `bernstein` has a degree"),
            ("degree", factor.degree.is_some_and(|degree| degree > MAX_DEGREE), "the degree is at most 10"),
            ("shape", takes_degree && factor.degree.is_none(), "this polynomial needs a `degree`"),
            ("bins", factor.bins.is_some() && factor.template.is_none(), "only a template has bins of its own"),
            ("weight", factor.weight.is_some() && factor.template.is_none(), "only a template has a weight of its own"),
            ("acceptance", factor.acceptance.is_some() && factor.formula.is_some(), "multiply the `formula` by it"),
        ];
        for (key, _, message) in misplaced.into_iter().filter(|(_, is_wrong, _)| *is_wrong) {
            self.mistake(&format!("{at}.{key}"), message);
        }
        match factor.shape {
            Some(name) => name.shape(factor.degree.unwrap_or_default().min(MAX_DEGREE)),
            None => self.setup.template(component, observable).unwrap_or(Shape::FLAT),
        }
    }

    /// Applies a component's ties, and compiles its formulas.
    fn define(&mut self, name: &str, component: &Component, size: usize, written: Vec<Written>) -> stats::Component {
        let at = format!("components.{name}");
        let mut all_own = vec![(YIELD.to_owned(), size)];
        all_own.extend(written.iter().flat_map(|written| written.own.iter().cloned()));
        self.tie_all(component, &all_own, &all_own, &at);
        let mut factors = Vec::new();
        for (observable, Written { factor, at, shape, own }) in written.into_iter().enumerate() {
            let visible = [own.as_slice(), &all_own].concat();
            if !std::ptr::eq(factor, component) {
                self.tie_all(factor, &own, &visible, &at);
            }
            let formula = [("formula", &factor.formula), ("acceptance", &factor.acceptance)]
                .into_iter()
                .find_map(|(key, expr)| self.call(expr.as_ref()?, Some(observable), &visible, &format!("{at}.{key}")));
            let slots = own[..shape.slots().len()].iter().map(|own| own.1).collect();
            factors.push(Factor { shape, slots, formula });
        }
        stats::Component { name: name.to_owned(), size, factors }
    }

    /// Gives those of `own` that `settings` names their numbers or their ties.
    fn tie_all(&mut self, settings: &Component, own: &[(String, usize)], visible: &[(String, usize)], at: &str) {
        for (key, expr) in settings.parameters() {
            let at = format!("{at}.{key}");
            let Some(&(_, parameter)) = own.iter().find(|own| own.0 == key) else {
                let valid = own.iter().map(|own| own.0.as_str()).chain(SETTINGS);
                self.mistakes.push(Mistake::unknown(at, "parameter", key, valid).at_key());
                continue;
            };
            let Some(call) = self.call(expr, None, visible, &at) else { continue };
            self.parameters[parameter].rule = if call.arguments.is_empty() {
                let mut value = [0.0];
                call.formula.evaluate(&[0.0], &[], &mut value);
                Rule::Fixed(value[0])
            } else {
                Rule::Tied(call)
            };
            self.given_at[parameter] = Some(at);
        }
    }

    /// Compiles a tie, or a formula of an observable. `visible` are the parameters that go by their short names.
    fn call(&mut self, expr: &Expr, observable: Option<usize>, visible: &[(String, usize)], at: &str) -> Option<Call> {
        let own_name = observable.map(|observable| self.setup.observables[observable].name.as_str());
        let is_variable = |name: &&str| {
            Some(*name) == own_name || (own_name.is_some() && *name == ANY_OBSERVABLE && !self.is_observable(name))
        };
        let (variables, names): (Vec<&str>, Vec<&str>) = expr.columns().into_iter().partition(is_variable);
        if let Some(own_name) = own_name
            && variables.is_empty()
        {
            let hint = names.iter().find(|name| cutflow_expr::nearest_name(name, &[own_name]).is_some());
            let hint = hint.map(|name| format!(". Is `{name}` meant to be that?")).unwrap_or_default();
            self.mistake(at, format_args!("the formula does not use the observable `{own_name}`{hint}"));
            return None;
        }
        let arguments: Vec<Option<usize>> = names.iter().map(|name| self.resolve(name, visible, at)).collect();
        let arguments = arguments.into_iter().collect::<Option<Vec<usize>>>()?;
        match cutflow_expr::Formula::new(expr, &variables, &names) {
            Ok(formula) => {
                Some(Call { formula: Arc::new(Compiled { formula, variables: variables.len() }), arguments })
            }
            Err(error) => {
                self.mistake(at, error);
                None
            }
        }
    }

    /// The parameter that a name in an expression stands for. A column of `by`, or a name that has a start, becomes one.
    fn resolve(&mut self, name: &str, visible: &[(String, usize)], at: &str) -> Option<usize> {
        if let Some(parameter) = visible.iter().find(|own| own.0 == name).map(|own| own.1).or(self.find(name)) {
            return Some(parameter);
        }
        if self.is_observable(name) {
            self.mistake(at, format_args!("only the shape in `{name}` can depend on that observable"));
        } else if let Some(column) = self.category_column(name) {
            match self.setup.keys.iter().map(|key| number(&key[column])).collect() {
                Some(constants) => {
                    return Some(self.add(Parameter { rule: Rule::PerCategory(constants), ..Parameter::free(name) }));
                }
                None => self.mistake(
                    at,
                    format_args!("`{name}` must be a number or a condition in every category, to be used here"),
                ),
            }
        } else if !name.contains('.') && self.fit.mentions(name) {
            return Some(self.add(Parameter::free(name)));
        } else {
            let mut valid = self.names();
            valid.extend(self.fit.start.keys().filter(|key| !key.contains('.')).cloned());
            let mut mistake = Mistake::unknown(at, "parameter", name, valid);
            if !name.contains('.') {
                mistake.message += "\nFor a new parameter, give it a value in `start`";
            }
            self.mistakes.push(mistake);
        }
        None
    }

    /// The parameter that a setting names, if that setting can apply to it.
    fn named(&mut self, setting: &str, name: &str) -> Option<usize> {
        let at = format!("{setting}.{name}");
        let Some(parameter) = self.find(name) else {
            self.mistakes.push(Mistake::unknown(at, "parameter", name, self.names()).at_key());
            return None;
        };
        let may_be_tied = setting == "constrain" && matches!(self.parameters[parameter].rule, Rule::Tied(_));
        if !may_be_tied && let Some(given_at) = &self.given_at[parameter] {
            self.mistakes
                .push(Mistake::new(at, format_args!("`{name}` is not free: `{given_at}` gives its value")).at_key());
            return None;
        }
        Some(parameter)
    }

    fn apply_settings(&mut self) {
        let fit = self.fit;
        for (name, &value) in &fit.start {
            if let Some(parameter) = self.named("start", name) {
                self.parameters[parameter].start = Some(value);
            }
        }
        for (name, &value) in &fit.fix {
            if let Some(parameter) = self.named("fix", name) {
                self.parameters[parameter].rule = Rule::Fixed(value);
            }
        }
        for (name, &bounds) in &fit.bounds {
            let Some(parameter) = self.named("bounds", name) else { continue };
            self.parameters[parameter].bounds = bounds;
            let [low, high] = [bounds[0].unwrap_or(f64::NEG_INFINITY), bounds[1].unwrap_or(f64::INFINITY)];
            if low >= high {
                self.mistake(&format!("bounds.{name}"), "bounds go from low to high. For one value, use `fix`");
            } else if self.parameters[parameter].start.is_some_and(|start| start < low || start > high) {
                self.mistake(&format!("start.{name}"), "the start is outside the bounds");
            }
        }
        for (name, &[value, error]) in &fit.constrain {
            if error <= 0.0 || error.is_infinite() {
                self.mistake(&format!("constrain.{name}"), "a constraint is a value and an error above zero");
            } else if let Some(parameter) = self.named("constrain", name) {
                self.parameters[parameter].constraint = Some(Estimate { value, error });
            }
        }
        for (index, name) in fit.shared.iter().enumerate() {
            let is_meant = |parameter: &Parameter| crate::shared::patterns::matches(name, &parameter.name);
            if !self.parameters.iter().any(is_meant) {
                self.mistakes.push(Mistake::unknown(format!("shared.{index}"), "parameter", name, self.names()));
            }
            for parameter in self.parameters.iter_mut().filter(|parameter| is_meant(parameter)) {
                parameter.shared = true;
            }
        }
        if fit.by.is_empty() && !fit.shared.is_empty() {
            self.mistake("shared", "parameters are shared among categories, which `by` makes");
        }
    }
}

fn number(value: &Scalar) -> Option<f64> {
    if let Scalar::Bool(truth) = value { Some(f64::from(*truth)) } else { value.as_float() }
}

/// Refuses a value with which a shape has no meaning. NaN is another stage's missing result, and gives no answer.
pub fn plan_value(plan: &mut Plan<'_>, model: &Model, parameter: usize, value: f64, at: &str) {
    let Role::Shape { slot, .. } = model.role(parameter) else { return };
    let rule = match slot.domain {
        Domain::Any => return,
        Domain::Positive => "must be above zero",
        Domain::NotNegative => "cannot be negative",
        Domain::Fraction => "must lie between 0 and 1",
    };
    plan.require(
        value.is_nan() || slot.allows(value),
        at,
        format_args!("`{}` {rule}", model.parameters[parameter].name),
    );
}
