//! `TEfficiency`.

use anyhow::{Context, Result, bail, ensure};
use cutflow_histogram::Histogram;
use serde::{Deserialize, Serialize};

use super::binned::{histogram, skip_drawing_style};
use super::classes::Class;
use crate::cursor::Cursor;
use crate::tree::buffer::{Buffer, object_base};

/// The bits of its `TObject`.
const TAKES_MODE: u32 = 1 << 15;
const TAKES_SHORTEST_INTERVAL: u32 = 1 << 16;
const HAS_BIN_PRIORS: u32 = 1 << 17;
const IS_WEIGHTED: u32 = 1 << 18;
const BIN_PRIORS_SINCE: u16 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Efficiency {
    pub title: String,
    pub passed: Histogram,
    pub total: Histogram,
    pub statistic: Statistic,
    /// The confidence level of its intervals.
    pub level: f64,
    pub is_weighted: bool,
}

/// How ROOT makes its intervals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Statistic {
    ClopperPearson,
    Normal,
    Wilson,
    AgrestiCoull,
    /// The central interval under a beta prior, about the posterior's mean or else its mode.
    Bayesian {
        alpha: f64,
        beta: f64,
        takes_mode: bool,
    },
    /// A method that is not implemented has its name here, for the warning.
    Other(String),
}

pub fn read(buffer: &Buffer, mut cursor: Cursor<'_>) -> Result<Efficiency> {
    let (version, mut members) = cursor.object()?;
    let (_, mut named) = members.object()?;
    let bits = object_base(&mut named)?.bits;
    let _name = named.text_bytes()?;
    let title = named.text()?;
    skip_drawing_style(&mut members)?;
    let alpha = members.f64()?;
    let beta = members.f64()?;
    if version >= BIN_PRIORS_SINCE {
        members.object()?;
    }
    let level = members.f64()?;
    ensure!(level > 0.0 && level < 1.0, "its confidence level is {level}");
    let _functions = buffer.pointer(&mut members)?;
    let passed = part(buffer, &mut members)?;
    let statistic = match members.u32()? {
        0 => Statistic::ClopperPearson,
        1 => Statistic::Normal,
        2 => Statistic::Wilson,
        3 => Statistic::AgrestiCoull,
        4 => Statistic::Other("Feldman and Cousins' intervals".to_owned()),
        5..=7 if bits & HAS_BIN_PRIORS != 0 => Statistic::Other("a prior for each bin".to_owned()),
        5..=7 if bits & TAKES_SHORTEST_INTERVAL != 0 => Statistic::Other("the shortest Bayesian intervals".to_owned()),
        5..=7 => Statistic::Bayesian { alpha, beta, takes_mode: bits & TAKES_MODE != 0 },
        8 => Statistic::Other("mid-P intervals".to_owned()),
        _ => bail!("its intervals are of an unknown kind"),
    };
    let total = part(buffer, &mut members)?;
    let counts = |histogram: &Histogram| Vec::from_iter(histogram.axes.iter().map(|axis| axis.bins.count()));
    ensure!(counts(&passed) == counts(&total), "its two histograms have different bins");
    Ok(Efficiency { title, passed, total, statistic, level, is_weighted: bits & IS_WEIGHTED != 0 })
}

fn part(buffer: &Buffer, members: &mut Cursor<'_>) -> Result<Histogram> {
    let (class, mut cursor) = buffer.follow(buffer.pointer(members)?.context("it has no histograms")?)?;
    let Some(Class::Histogram { axes, element }) = Class::of(class) else { bail!("it is made of a {class}") };
    histogram(buffer, &mut cursor, axes, element)
}
