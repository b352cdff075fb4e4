//! The report's last section: the stages, settings and parameters, and which of them lie behind each figure and table.

use std::collections::BTreeSet;

use cutflow_api::About;
use cutflow_figure::{Gallery, graph};
use indexmap::IndexSet;
use minijinja::{Value, context};

use super::page::html;

pub struct Provenance<'a> {
    about: &'a About,
    /// The places that the links of figures and tables lead to.
    trails: Vec<Value>,
}

fn spaced(positions: impl IntoIterator<Item = usize>) -> String {
    Vec::from_iter(positions.into_iter().map(|position| position.to_string())).join(" ")
}

impl<'a> Provenance<'a> {
    pub fn new(about: &'a About) -> Self {
        Self { about, trails: Vec::new() }
    }

    /// The link from a figure or a table, with this `name` and `id`, to what made it.
    pub fn link(&mut self, input: Option<&str>, name: &str, id: &str) -> Option<Value> {
        let stages = &self.about.stages;
        let input = self.about.inputs.iter().find(|known| Some(known.name.as_str()) == input)?;
        let params = BTreeSet::from_iter(input.behind.iter().flat_map(|&stage| &stages[stage].params).copied());
        let trail = format!("behind-{id}");
        self.trails.push(context! {
            id => trail,
            name,
            back => id,
            makers => spaced(input.makers.iter().copied()),
            stages => spaced(input.behind.iter().copied()),
            params => spaced(params),
        });
        let makers = Vec::from_iter(input.makers.iter().map(|&stage| stages[stage].name.as_str()));
        Some(context! { trail, makers => makers.join(", ") })
    }

    pub fn finish(self, gallery: &mut Gallery) -> Value {
        let About { version, params, stages, edges, .. } = self.about;
        let mut listed = Vec::new();
        for position in self.order() {
            let stage = &stages[position];
            listed.push(context! {
                position,
                name => stage.name,
                kind => stage.kind,
                settings => stage.settings,
                inputs => Vec::from_iter(self.inputs_of(position).map(|input| &stages[input].name)),
                params => Vec::from_iter(stage.params.iter().map(|&param| &params[param].0)),
            });
        }
        let boxes = Vec::from_iter(stages.iter().map(|stage| (stage.name.clone(), stage.kind.clone())));
        let graph = html(gallery.inline(&graph(&boxes, edges)).unwrap_or_default());
        context! { version, params, graph, stages => listed, trails => self.trails }
    }

    fn inputs_of(&self, stage: usize) -> impl Iterator<Item = usize> {
        self.about.edges.iter().filter(move |edge| edge.1 == stage).map(|edge| edge.0)
    }

    /// Each stage after those that feed it.
    fn order(&self) -> IndexSet<usize> {
        let count = self.about.stages.len();
        let mut unmet = vec![0; count];
        let mut users = vec![Vec::new(); count];
        for &(from, to) in &self.about.edges {
            unmet[to] += 1;
            users[from].push(to);
        }
        let mut order = IndexSet::from_iter((0..count).filter(|&stage| unmet[stage] == 0));
        let mut next = 0;
        while let Some(&stage) = order.get_index(next) {
            next += 1;
            for &user in &users[stage] {
                unmet[user] -= 1;
                if unmet[user] == 0 {
                    order.insert(user);
                }
            }
        }
        order
    }
}
