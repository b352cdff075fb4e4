//! What a run did and when, in the format that Perfetto and Chrome's `about:tracing` open.
//!
//! Each span has a category and a name. A task of the stage `cut` that ran is the span `task`, `cut`, and within it
//! may lie `decode`, `a.parquet: x, y`. The categories are listed in docs/reruns.md.

use std::time::Instant;

use parking_lot::Mutex;
use serde_json::{Value, json};

/// By default it records nothing.
#[derive(Default)]
pub struct Trace {
    start: Option<Instant>,
    events: Mutex<Vec<Value>>,
}

/// It is recorded when it is dropped.
pub struct Span<'a> {
    trace: &'a Trace,
    category: &'static str,
    name: String,
    start: Instant,
}

impl Trace {
    pub fn recording() -> Self {
        Self { start: Some(Instant::now()), events: Mutex::default() }
    }

    fn microseconds(&self, time: Instant) -> f64 {
        self.start.map_or(0.0, |start| 1e6 * time.duration_since(start).as_secs_f64())
    }

    pub fn span(&self, category: &'static str, name: impl FnOnce() -> String) -> Option<Span<'_>> {
        self.start?;
        Some(Span { trace: self, category, name: name(), start: Instant::now() })
    }

    /// Notes the value that a quantity has from now on.
    pub fn count(&self, name: &'static str, value: impl FnOnce() -> usize) {
        if self.start.is_some() {
            let now = self.microseconds(Instant::now());
            self.events.lock().push(json!({"ph": "C", "name": name, "ts": now, "pid": 0, "args": {"count": value()}}));
        }
    }

    pub fn to_json(&self) -> String {
        json!({"traceEvents": *self.events.lock()}).to_string() + "\n"
    }
}

impl Drop for Span<'_> {
    fn drop(&mut self) {
        let start = self.trace.microseconds(self.start);
        let duration = self.trace.microseconds(Instant::now()) - start;
        let thread = rayon::current_thread_index().map_or(0, |index| index + 1);
        let event = json!({
            "ph": "X", "cat": self.category, "name": self.name, "ts": start, "dur": duration, "pid": 0, "tid": thread,
        });
        self.trace.events.lock().push(event);
    }
}
