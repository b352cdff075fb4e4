//! `stage.output@axis=value@other=*`, and the instances that it names.

use cutflow_api::settings::Mistake;
use indexmap::IndexMap;

use super::axis::label;
use super::{Id, Source};
use crate::pipeline::{Coordinate, StageSpec};

pub struct Selector<'a> {
    pub stage: &'a str,
    pub output: Option<&'a str>,
    /// An axis with one label, or with `*` to stack along it.
    choices: Vec<(&'a str, &'a str)>,
    stack_all: bool,
}

/// The instances that differ only along stacked axes, with the coordinates that a consumer inherits from them.
#[derive(Clone, Default)]
pub struct Group {
    pub coordinates: Vec<Coordinate>,
    pub sources: Vec<Source>,
}

impl<'a> Selector<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Mistake> {
        let mut pieces = text.split('@').map(str::trim);
        let head = pieces.next().unwrap_or_default();
        let (stage, output) = head.split_once('.').map_or((head, None), |(stage, output)| (stage, Some(output)));
        let mut selector = Self { stage, output, choices: Vec::new(), stack_all: false };
        for piece in pieces {
            match piece.split_once('=') {
                Some((axis, value)) => selector.choices.push((axis.trim(), value.trim())),
                None if piece == "*" => selector.stack_all = true,
                None => {
                    return Err(Mistake::new(
                        "",
                        format!("`@{piece}` is no selector: write `stage.output@axis=value`, `@axis=*` or `@*`"),
                    ));
                }
            }
        }
        Ok(selector)
    }

    pub fn groups<'i>(
        &self,
        stage: &StageSpec,
        instances: impl Iterator<Item = (Id, &'i [Coordinate])>,
    ) -> Result<Vec<Group>, Mistake> {
        let names = || stage.outputs.iter().map(|(name, _)| name);
        let (output, holds) = match self.output {
            None => &stage.outputs[0],
            Some(name) => stage
                .outputs
                .iter()
                .find(|(known, _)| **known == *name)
                .ok_or_else(|| Mistake::unknown("", "output", name, names()))?,
        };
        let mut instances: Vec<_> = instances.collect();
        for &(axis, value) in &self.choices {
            let axes = instances.first().map_or(&[][..], |(_, coordinates)| coordinates);
            let unknown_axis =
                || Mistake::new("", format!("stage `{}` has no axis `{axis}`. {}", self.stage, list_axes(axes)));
            let position = axes.iter().position(|item| item.axis == axis).ok_or_else(unknown_axis)?;
            let as_number = value.parse::<f64>().ok().map(|number| label(&number.into()));
            let labels = || instances.iter().map(|(_, coordinates)| coordinates[position].label.as_str());
            let Some(chosen) = [Some(value), as_number.as_deref()]
                .into_iter()
                .flatten()
                .find(|&wanted| wanted == "*" || labels().any(|label| label == wanted))
            else {
                return Err(Mistake::unknown("", "item", value, labels().collect::<indexmap::IndexSet<_>>()));
            };
            instances.retain(|(_, coordinates)| chosen == "*" || coordinates[position].label == chosen);
        }

        let choice = |item: &Coordinate| {
            self.choices
                .iter()
                .find(|(axis, _)| *axis == item.axis)
                .map(|(_, value)| *value)
                .or(self.stack_all.then_some("*"))
        };
        let mut groups: IndexMap<Vec<&str>, Group, foldhash::fast::RandomState> = IndexMap::default();
        for (instance, coordinates) in instances {
            let free = || coordinates.iter().filter(|item| choice(item).is_none());
            let group = groups
                .entry(free().map(|item| item.label.as_str()).collect())
                .or_insert_with(|| Group { coordinates: free().cloned().collect(), sources: Vec::new() });
            let stacked = coordinates.iter().filter(|item| choice(item) == Some("*")).cloned().collect();
            group.sources.push(Source { instance, output: output.clone(), holds: *holds, stacked });
        }
        Ok(groups.into_values().collect())
    }
}

fn list_axes(coordinates: &[Coordinate]) -> String {
    match coordinates {
        [] => "It is not fanned out".to_owned(),
        _ => format!(
            "Its axes are: {}",
            coordinates.iter().map(|item| item.axis.as_str()).collect::<Vec<_>>().join(", ")
        ),
    }
}
