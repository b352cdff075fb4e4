//! Progress while stages run: bars on a terminal, and plain lines anywhere else.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use indicatif::{
    HumanCount, HumanDuration, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle,
};

use super::{say, seconds};
use crate::cli::stage_count::StageCount;
use cutflow_core::engine::{Observer, Outcome, Status};
use cutflow_core::graph::{Graph, Id};

/// Without a terminal, a line this often shows that a long run is alive.
const LINE_INTERVAL: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(100);

pub struct Progress<'a> {
    graph: &'a Graph,
    /// Absent without a terminal.
    screen: Option<MultiProgress>,
    stages: StageCount<'a>,
    overall: ProgressBar,
    /// Each with what it counts.
    bars: HashMap<Id, (ProgressBar, &'static str)>,
    last_line: Instant,
    /// Whether each stage gets a line in a log.
    is_verbose: bool,
}

fn style(template: &str) -> ProgressStyle {
    let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        _ = write!(out, "{}", HumanCount(state.per_sec() as u64))
    };
    ProgressStyle::with_template(template).expect("the template is valid").with_key("rate", rate).progress_chars("=> ")
}

impl<'a> Progress<'a> {
    pub fn new(graph: &'a Graph, pending: &[Id], is_verbose: bool) -> Self {
        let screen =
            (std::io::stderr().is_terminal() && !ProgressDrawTarget::stderr().is_hidden()).then(MultiProgress::new);
        let stages = StageCount::of(graph, pending);
        let overall = ProgressBar::with_draw_target(Some(stages.total() as u64), ProgressDrawTarget::hidden());
        if let Some(screen) = &screen {
            screen
                .add(overall.clone().with_style(style("{spinner} {pos} of {len} stages, {elapsed}")))
                .enable_steady_tick(TICK);
        }
        Self { graph, screen, stages, overall, bars: HashMap::default(), last_line: Instant::now(), is_verbose }
    }
}

impl Observer for Progress<'_> {
    fn started(&mut self, id: Id, size: u64, measure: &'static str) {
        let bar = ProgressBar::with_draw_target(Some(size), ProgressDrawTarget::hidden());
        if let Some(screen) = &self.screen {
            let template = "  {prefix:32!} [{bar:16}] {human_pos:>11} {msg}, {rate}/s, {eta} left";
            screen
                .add(
                    bar.clone()
                        .with_style(style(template))
                        .with_prefix(self.graph[id].own_name().into_owned())
                        .with_message(measure),
                )
                .tick();
        }
        self.bars.insert(id, (bar, measure));
    }

    fn advanced(&mut self, id: Id, size: u64) {
        let Some((bar, measure)) = self.bars.get(&id) else { return };
        bar.inc(size);
        if self.screen.is_none() && bar.elapsed() > LINE_INTERVAL && self.last_line.elapsed() > LINE_INTERVAL {
            let [done, all, rate] = [bar.position(), bar.length().unwrap_or(0), bar.per_sec() as u64].map(HumanCount);
            say(format_args!(
                "{}: {done} of {all} {measure}, {rate}/s, {} left",
                self.graph[id].name,
                HumanDuration(bar.eta())
            ));
            self.last_line = Instant::now();
        }
    }

    fn ended(&mut self, outcome: &Outcome) {
        self.stages.end(outcome.id);
        self.overall.set_position(self.stages.done() as u64);
        let Some((bar, measure)) = self.bars.remove(&outcome.id) else { return };
        bar.finish_and_clear();
        if let Some(screen) = &self.screen {
            screen.remove(&bar);
        } else if outcome.status == Status::Ran && (self.is_verbose || self.last_line.elapsed() > LINE_INTERVAL) {
            let done = self.stages.done();
            let all = self.stages.total();
            let name = self.graph[outcome.id].own_name();
            let size = super::count(bar.position() as usize, measure.trim_end_matches('s'));
            say(format_args!("[{done}/{all}] {name}: {size} in {}", seconds(outcome.seconds)));
            self.last_line = Instant::now();
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        for (bar, _) in self.bars.values() {
            bar.finish_and_clear();
        }
        self.overall.finish_and_clear();
    }
}
