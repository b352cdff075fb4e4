//! The label that says whose figure it is, and of which collisions.

use cutflow_figure::{self as figure, short_number};

use super::look::tidy;
use cutflow_api::prelude::*;

/// An experiment's label. Plain text is its `name`.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Experiment {
    /// The experiment and the result's status: `CMS Preliminary`, `ATLAS Simulation Internal`, `Belle II`.
    name: String,
    /// The integrated luminosity: a number in inverse femtobarns, or text with its unit.
    luminosity: Option<String>,
    /// The centre-of-mass energy: a number in TeV, or text such as `Pb–Pb, $\sqrt{s_\mathrm{NN}}$ = 5.02 TeV`.
    energy: Option<String>,
    /// Puts the label within the frame. By default it is above the frame for CMS, and within it for the others.
    inside: Option<bool>,
}

impl From<String> for Experiment {
    fn from(name: String) -> Self {
        Self { name, ..Self::default() }
    }
}

impl Experiment {
    pub fn plan(&self, plan: &mut Plan<'_>) {
        for (setting, text) in [("luminosity", &self.luminosity), ("energy", &self.energy)] {
            let is_usable = text.as_deref().and_then(number).is_none_or(|value| value > 0.0 && value.is_finite());
            plan.require(is_usable, format!("experiment.{setting}"), "it must be above zero");
        }
    }

    pub fn is_simulation(&self) -> bool {
        self.name.to_lowercase().contains("simulation")
    }

    /// In the experiment's own style, where it has one.
    pub fn label(&self) -> figure::Experiment {
        let (name, status) = self.name_and_status();
        let is_inside = self.inside.unwrap_or(name != "CMS");
        let status = if status.is_empty() { String::new() } else { format!(" {status}") };
        let name = match name {
            // A label with markup has been styled already.
            _ if self.name.contains(['\\', '#', '$', '{']) || name.is_empty() => self.name.clone(),
            "CMS" => format!(r"#scale[1.35]{{\textbf{{CMS}}}}\textit{{{status}}}"),
            "ATLAS" => format!(r"#scale[1.2]{{\textbf{{\textit{{ATLAS}}}}{status}}}"),
            "ALICE" | "LHCb" => format!("#scale[1.2]{{{name}{status}}}"),
            _ => format!(r"#scale[1.2]{{\textbf{{{name}}}{status}}}"),
        };
        let luminosity = self.luminosity.as_deref().map(|text| number(text).map_or_else(|| tidy(text), luminosity));
        let energy = self.energy.as_deref().map(|text| match number(text) {
            Some(tev) if is_inside || luminosity.is_none() => format!(r"$\sqrt{{s}}$ = {}", energy(tev)),
            Some(tev) => energy(tev),
            None => tidy(text),
        });
        let conditions = match (luminosity, energy) {
            (Some(luminosity), Some(energy)) if is_inside => format!("{energy}, {luminosity}"),
            (Some(luminosity), Some(energy)) => format!("{luminosity} ({energy})"),
            (luminosity, energy) => luminosity.or(energy).unwrap_or_default(),
        };
        figure::Experiment { name, conditions, is_inside }
    }

    /// The name is the first word, with the numeral of `Belle II`.
    fn name_and_status(&self) -> (&str, &str) {
        let text = self.name.trim();
        let mut words = text.split(' ');
        let mut length = words.next().unwrap_or_default().len();
        if let Some(numeral @ ("II" | "III")) = words.next() {
            length += 1 + numeral.len();
        }
        (&text[..length], text[length..].trim())
    }
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok()
}

fn luminosity(femtobarns: f64) -> String {
    let units = [(1.0, "fb"), (1e3, "pb"), (1e6, "nb"), (1e9, "μb")];
    let (factor, unit) = units.into_iter().find(|unit| femtobarns * unit.0 >= 1.0).unwrap_or(units[3]);
    format!("{} {unit}^{{-1}}", short_number(femtobarns * factor, 4))
}

fn energy(tev: f64) -> String {
    if tev < 1.0 { format!("{} GeV", short_number(1e3 * tev, 5)) } else { format!("{} TeV", short_number(tev, 5)) }
}
