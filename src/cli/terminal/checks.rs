//! The checks' outcome for a terminal, a pull request and a test panel.

use cutflow_api::Verdict;
use cutflow_figure::escape;

use crate::cli::terminal::{Document, Style};
use cutflow_core::results::checks::Judgement;

const MAX_CHANGES_SHOWN: usize = 20;

pub struct Checked {
    pub verdict: Verdict,
    pub judgement: Judgement,
    /// Of a failed reference: the settings and inputs that changed since it was stored, if that is on record.
    pub changes: Option<Vec<String>>,
}

impl Checked {
    pub fn fails(&self) -> bool {
        !self.verdict.passed && self.verdict.enforced
    }

    pub fn json(&self) -> serde_json::Value {
        let Verdict { name, passed, enforced, summary } = &self.verdict;
        serde_json::json!({"name": name, "passed": passed, "enforced": enforced, "summary": summary})
    }

    fn word(&self) -> &'static str {
        match (self.verdict.passed, self.verdict.enforced) {
            (true, _) => "passed",
            (false, true) => "FAILED",
            (false, false) => "differs (not enforced)",
        }
    }

    fn details(&self, document: &mut Document) {
        let Judgement { differences, moved, .. } = &self.judgement;
        let rows = differences.iter().map(|cell| {
            let tolerance = cell.tolerance.map_or("exact".to_owned(), |size| {
                cutflow_table::display::Cell::of(cutflow_table::Scalar::Float(size), None).to_string()
            });
            [cell.row.clone(), cell.column.clone(), cell.old.to_string(), cell.new.to_string(), tolerance]
        });
        document.table(["row", "column", "reference", "new", "tolerance"], 2..5, rows, *moved);
        match self.changes.as_deref() {
            None => {}
            Some([]) => document.line(
                "No setting or input changed since the reference was stored, so the program or the reference did.",
            ),
            Some(changes) => document.list("Changed since the reference was stored:", changes, MAX_CHANGES_SHOWN),
        }
    }
}

pub fn text(checks: &[Checked], style: Style) -> String {
    let mut document = Document::new(style);
    for check in checks.iter().filter(|check| !check.verdict.passed) {
        document.heading(&format!("{} {}: {}", check.verdict.name, check.word(), check.verdict.summary));
        check.details(&mut document);
    }
    let count = |word: &str| checks.iter().filter(|check| check.word().starts_with(word)).count();
    let known = Some(count("differs"))
        .filter(|&count| count > 0)
        .map_or_else(String::new, |count| format!(", {count} not enforced and differing"));
    document.heading(&format!("Checks: {} passed, {} failed{known}.", count("passed"), count("FAILED")));
    document.finish()
}

pub fn junit(suite: &str, checks: &[Checked]) -> String {
    let case = |check: &Checked| {
        let mut details = Document::new(Style::Terminal);
        check.details(&mut details);
        let (tag, message) = (if check.fails() { "failure" } else { "skipped" }, escape(&check.verdict.summary));
        let body = if check.verdict.passed {
            String::new()
        } else {
            format!("<{tag} message=\"{message}\">{}</{tag}>", escape(&details.finish()))
        };
        format!(
            "    <testcase classname=\"{}\" name=\"{}\">{body}</testcase>\n",
            escape(suite),
            escape(&check.verdict.name)
        )
    };
    let failures = checks.iter().filter(|check| check.fails()).count();
    let skipped = checks.iter().filter(|check| !check.verdict.passed).count() - failures;
    let counts = format!("tests=\"{}\" failures=\"{failures}\" errors=\"0\" skipped=\"{skipped}\"", checks.len());
    let cases: String = checks.iter().map(case).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"{}\" {counts}>\n{cases}  </testsuite>\n</testsuites>\n",
        escape(suite)
    )
}
