//! A stack of corrections, of which each may change the inputs of the next, as the levels of a jet energy correction do.

use anyhow::{Context, Result, bail, ensure};
use cutflow_expr::{Operand, Parameter, Takes, Tally, unknown_name};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::build::{Builder, variables};
use crate::file::{self, Contents, Fields};
use crate::input::InputValues;
use crate::tree::{NodeId, Tree, Variable};

#[derive(Serialize, Deserialize)]
pub struct Compound {
    tree: Tree,
    /// The root of each correction.
    stack: Vec<NodeId>,
    /// The inputs that each correction's result changes.
    updated: Vec<usize>,
    input_operator: Operator,
    output_operator: Operator,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Operator {
    Add,
    Multiply,
    Divide,
    Last,
}

impl Operator {
    fn named(name: &str) -> Result<Self> {
        Ok(match name {
            "+" => Self::Add,
            "*" => Self::Multiply,
            "/" => Self::Divide,
            "last" => Self::Last,
            _ => bail!(unknown_name("operator", name, ["+", "*", "/", "last"])),
        })
    }

    fn apply(self, so_far: &mut [f64], next: &[f64]) {
        for (so_far, &next) in so_far.iter_mut().zip(next) {
            match self {
                Self::Add => *so_far += next,
                Self::Multiply => *so_far *= next,
                Self::Divide => *so_far /= next,
                // A call that an earlier correction had no value for still has none.
                Self::Last if so_far.is_nan() => {}
                Self::Last => *so_far = next,
            }
        }
    }
}

impl Compound {
    pub fn read(text: &[u8], name: &str) -> Result<Self> {
        let contents = Contents::read(text)?;
        let plain = Vec::from_iter(contents.corrections.iter().map(|correction| correction.name.as_str()));
        let compounds = contents.compound_corrections.as_deref().unwrap_or_default();
        let compound_names = compounds.iter().map(|compound| compound.text("name")).collect::<Result<Vec<_>>>()?;
        let all = || plain.iter().chain(&compound_names);
        match all().filter(|known| **known == name).count() {
            0 => bail!(unknown_name("correction", name, all())),
            1 => {}
            _ => bail!("several corrections are called `{name}`"),
        }
        let compound = compound_names.iter().position(|known| *known == name).map(|place| &compounds[place]);
        Self::build(text, &plain, name, compound).with_context(|| format!("in correction `{name}`"))
    }

    /// `plain` has the names of the file's plain corrections.
    fn build(text: &[u8], plain: &[&str], name: &str, compound: Option<&Value>) -> Result<Self> {
        let names = compound.map_or(Ok(vec![name]), |compound| compound.texts("stack"))?;
        ensure!(!names.is_empty(), "its `stack` is empty");
        let corrections = file::corrections(text, &Vec::from_iter(plain.iter().map(|name| names.contains(name))))?;
        let find = |name: &str| {
            let place = plain.iter().position(|known| *known == name);
            place.map(|place| &corrections[place]).with_context(|| unknown_name("correction", name, plain))
        };
        let Some(compound) = compound else {
            let mut builder = Builder::new(variables(find(name)?)?);
            let stack = vec![builder.add(find(name)?)?];
            let unused = Operator::Last;
            return Ok(Self {
                tree: builder.tree,
                stack,
                updated: Vec::new(),
                input_operator: unused,
                output_operator: unused,
            });
        };

        let mut builder = Builder::new(variables(compound)?);
        let mut stack = Vec::new();
        for name in names {
            stack.push(builder.add(find(name)?).with_context(|| format!("in `{name}`"))?);
        }
        let mut updated = Vec::new();
        for name in compound.texts("inputs_update")? {
            let input = builder.input(name)?;
            ensure!(builder.tree.variables[input].takes == Takes::Number, "it updates `{name}`, which is not real");
            updated.push(input);
        }
        let input_operator = Operator::named(compound.text("input_op")?)?;
        let output_operator = Operator::named(compound.text("output_op")?)?;
        Ok(Self { tree: builder.tree, stack, updated, input_operator, output_operator })
    }

    pub fn parameters(&self) -> Vec<Parameter> {
        let parameter = |variable: &Variable| Parameter {
            choices: if variable.is_open { Vec::new() } else { variable.keys.clone() },
            ..Parameter::new(&variable.name, variable.takes)
        };
        self.tree.variables.iter().map(parameter).collect()
    }

    pub fn evaluate(&self, operands: &[Operand<'_>], results: &mut [f64], tally: &mut Tally) {
        let mut inputs = Vec::from_iter(self.tree.variables.iter().zip(operands).map(input));
        let mut miss = None;
        let mut latest = Vec::new();
        self.tree.evaluate(self.stack[0], &inputs, results, &mut miss);
        if self.stack.len() > 1 {
            latest = results.to_vec();
        }
        for &root in &self.stack[1..] {
            for &updated in &self.updated {
                let mut values = inputs[updated].reals(results.len()).into_owned();
                self.input_operator.apply(&mut values, &latest);
                inputs[updated] = InputValues::Real(values.into());
            }
            self.tree.evaluate(root, &inputs, &mut latest, &mut miss);
            self.output_operator.apply(results, &latest);
        }
        tally.missing += results.iter().filter(|result| result.is_nan()).count() as u64;
        if tally.missing > 0 {
            tally.cause = miss.or_else(|| Some("the correction gives NaN".to_owned()));
        }
    }
}

fn input<'a>((variable, operand): (&Variable, &'a Operand<'_>)) -> InputValues<'a> {
    match operand {
        Operand::Numbers(values) => InputValues::Real(values[..].into()),
        Operand::Integers(values) => InputValues::Integer(values[..].into()),
        Operand::Texts(texts) => {
            let place = |text: &&str| variable.keys.iter().position(|key| key == text).map_or(-1, |place| place as i64);
            InputValues::Integer(texts.iter().map(place).collect())
        }
    }
}
