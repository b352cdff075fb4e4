//! Checks a correction's JSON and adds its nodes to a tree.

use anyhow::{Context, Result, bail, ensure};
use cutflow_expr::{Takes, unknown_name};
use foldhash::HashMap;
use serde_json::Value;

use crate::binning::{Axis, Binning, Flow};
use crate::file::{Fields, number};
use crate::formula::{Formula, Parsed};
use crate::network::Network;
use crate::random::Distribution;
use crate::tree::{Category, Node, NodeId, Special, Tree, Variable};

pub fn variables(correction: &Value) -> Result<Vec<Variable>> {
    let mut variables = Vec::new();
    for input in correction.list("inputs")? {
        let takes = match input.text("type")? {
            "real" => Takes::Number,
            "int" => Takes::Integer,
            "string" => Takes::Text,
            other => bail!(unknown_name("type", other, ["real", "int", "string"])),
        };
        variables.push(Variable { name: input.text("name")?.to_owned(), takes, keys: Vec::new(), is_open: false });
    }
    Ok(variables)
}

#[derive(Default)]
pub struct Builder {
    pub tree: Tree,
    formulas: HashMap<Formula, u32>,
    /// The place of each input's keys in [`Variable::keys`].
    keys: HashMap<(usize, String), usize>,
    /// The generic formulas of the correction that is being added.
    generic_formulas: Vec<(u32, Parsed)>,
}

impl Builder {
    pub fn new(variables: Vec<Variable>) -> Self {
        Self { tree: Tree { variables, ..Tree::default() }, ..Self::default() }
    }

    /// Adds a correction to the tree, and gives its root node.
    pub fn add(&mut self, correction: &Value) -> Result<NodeId> {
        ensure!(correction.field("output")?.text("type")? == "real", "its output must be of type `real`");
        for Variable { name, takes, .. } in variables(correction)? {
            let shared = self.input(&name)?;
            ensure!(self.tree.variables[shared].takes == takes, "its input `{name}` has another type in the compound");
        }
        self.generic_formulas.clear();
        for json in correction.optional_list("generic_formulas")? {
            let formula = self.formula(json)?;
            self.generic_formulas.push(formula);
        }
        self.child(correction.field("data")?)
    }

    pub fn input(&self, name: &str) -> Result<usize> {
        let names = || self.tree.variables.iter().map(|variable| variable.name.as_str());
        names().position(|known| known == name).with_context(|| unknown_name("input", name, names()))
    }

    fn numeric_input(&self, name: &str) -> Result<usize> {
        let input = self.input(name)?;
        ensure!(self.tree.variables[input].takes != Takes::Text, "the input `{name}` is a string, not a number");
        Ok(input)
    }

    /// Makes room for so many nodes in a row, and gives the first.
    fn reserve(&mut self, count: usize) -> NodeId {
        let first = self.tree.nodes.len();
        self.tree.nodes.resize_with(first + count, || Node::Value(f64::NAN));
        first as NodeId
    }

    fn child(&mut self, json: &Value) -> Result<NodeId> {
        let id = self.reserve(1);
        self.set(id, json)?;
        Ok(id)
    }

    fn missing(&mut self, parent: NodeId) -> NodeId {
        self.tree.nodes.push(Node::Missing(parent));
        self.tree.nodes.len() as NodeId - 1
    }

    fn set(&mut self, id: NodeId, json: &Value) -> Result<()> {
        self.tree.nodes[id as usize] = if json.is_object() {
            let nodetype = json.text("nodetype")?;
            self.node(id, nodetype, json).with_context(|| format!("in a {nodetype}"))?
        } else {
            Node::Value(number(json)?)
        };
        Ok(())
    }

    fn node(&mut self, id: NodeId, nodetype: &str, json: &Value) -> Result<Node> {
        let special = match nodetype {
            "binning" => {
                return self.binning(id, json, &[json.text("input")?], std::slice::from_ref(json.field("edges")?));
            }
            "multibinning" => return self.binning(id, json, &json.texts("inputs")?, json.list("edges")?),
            "category" => return self.category(id, json),
            "formula" => {
                let (formula, parsed) = self.formula(json)?;
                return Ok(self.leaf(formula, parsed.bind(&json.numbers("parameters")?)?));
            }
            "formularef" => {
                let index = json.field("index")?;
                let generic = index.as_u64().and_then(|index| self.generic_formulas.get(index as usize));
                let (formula, parsed) = generic.with_context(|| format!("there is no generic formula {index}"))?;
                return Ok(self.leaf(*formula, parsed.bind(&json.numbers("parameters")?)?));
            }
            "transform" => {
                let input = self.numeric_input(json.text("input")?)?;
                self.tree.variables[input].is_open = true;
                let rule = self.child(json.field("rule")?)?;
                Special::Transform { input, rule, content: self.child(json.field("content")?)? }
            }
            "hashprng" => Special::Random {
                inputs: json
                    .texts("inputs")?
                    .into_iter()
                    .map(|name| self.numeric_input(name))
                    .collect::<Result<_>>()?,
                distribution: Distribution::named(json.text("distribution")?)?,
            },
            "lwtnn" => Special::Network(Network::read(json, &|name| self.numeric_input(name))?),
            _ => bail!("schema 2 has no such node"),
        };
        self.tree.specials.push(special);
        Ok(Node::Special(self.tree.specials.len() as u32 - 1))
    }

    fn binning(&mut self, id: NodeId, json: &Value, inputs: &[&str], edges: &[Value]) -> Result<Node> {
        ensure!(inputs.len() == edges.len(), "it has {} inputs, and edges for {}", inputs.len(), edges.len());
        let mut axes = Vec::new();
        for (name, edges) in inputs.iter().zip(edges) {
            axes.push(Axis::read(self.numeric_input(name)?, edges).with_context(|| format!("on `{name}`"))?);
        }
        let content = json.list("content")?;
        let bins = axes.iter().fold(1usize, |bins, axis| bins.saturating_mul(axis.bins as usize));
        ensure!(content.len() == bins, "it has {bins} bins, and content for {}", content.len());
        let first = self.reserve(bins);
        for (child, json) in (first..).zip(content) {
            self.set(child, json)?;
        }
        let flow = json.field("flow")?;
        let flow = match flow.as_str() {
            Some("clamp") => Flow::Clamp,
            Some("wrap") => Flow::Wrap,
            Some("error") => Flow::To(self.missing(id)),
            _ => Flow::To(self.child(flow).context("in `flow`")?),
        };
        Ok(Node::Binning(Box::new(Binning { axes, first, flow })))
    }

    fn category(&mut self, id: NodeId, json: &Value) -> Result<Node> {
        let name = json.text("input")?;
        let input = self.input(name)?;
        let mut content = Vec::new();
        for item in json.list("content")? {
            let written = item.field("key")?;
            let key = match (self.tree.variables[input].takes, written.as_str(), written.as_i64()) {
                (Takes::Text, Some(text), _) => self.note_key(input, text.to_owned()) as i64,
                (Takes::Integer, _, Some(integer)) => {
                    self.note_key(input, integer.to_string());
                    integer
                }
                _ => bail!("the key {written} is not of the type of `{name}`"),
            };
            content.push((key, self.child(item.field("value")?).with_context(|| format!("under {written}"))?));
        }
        // Of two equal keys, the first counts.
        content.sort_by_key(|&(key, _)| key);
        content.dedup_by_key(|&mut (key, _)| key);
        let default = match json.get("default").filter(|default| !default.is_null()) {
            Some(default) => {
                self.tree.variables[input].is_open = true;
                self.child(default)?
            }
            None => self.missing(id),
        };
        Ok(Node::Category(Box::new(Category { input, content, default })))
    }

    /// Gives its place among the input's keys.
    fn note_key(&mut self, input: usize, key: String) -> usize {
        let keys = &mut self.tree.variables[input].keys;
        *self.keys.entry((input, key)).or_insert_with_key(|(_, key)| {
            keys.push(key.clone());
            keys.len() - 1
        })
    }

    /// Parses a formula, and gives its position in [`Tree::formulas`] with its parameters.
    fn formula(&mut self, json: &Value) -> Result<(u32, Parsed)> {
        let (formula, parsed) = Formula::read(json, &|name| self.numeric_input(name))?;
        let formulas = &mut self.tree.formulas;
        let place = self.formulas.entry(formula).or_insert_with_key(|formula| {
            formulas.push(formula.clone());
            formulas.len() as u32 - 1
        });
        Ok((*place, parsed))
    }

    fn leaf(&mut self, formula: u32, values: Vec<f64>) -> Node {
        let parameters = self.tree.parameters.len() as u32;
        self.tree.parameters.extend(values);
        Node::Formula { formula, parameters }
    }
}
