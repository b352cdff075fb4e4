//! The checks' outcome for a terminal, a pull request and a test panel.

use std::io::Read;
use std::path::Path;

use cutflow_api::Verdict;
use cutflow_figure::escape;

use super::document::{Document, Style};
use cutflow_core::results::checks::Judgement;
use cutflow_core::results::checks::origin::Changes;

const MAX_CHANGES_SHOWN: usize = 20;
const JUNIT_START: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n";

pub struct Checked {
    pub verdict: Verdict,
    pub judgement: Judgement,
    /// Of a failed reference: the settings and inputs that changed since it was stored, if that is on record.
    pub changes: Option<Changes>,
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
        let Some(changes) = &self.changes else { return };
        if changes.lines.is_empty() {
            document.line(
                "No setting or input changed since the reference was stored, so the program or the reference did.",
            );
        } else {
            document.list("Changed since the reference was stored:", &changes.lines, MAX_CHANGES_SHOWN);
        }
        if let Some(version) = &changes.stored_by {
            let now = env!("CARGO_PKG_VERSION");
            document.line(&format!(
                "The program's version changed: cutflow {version} stored the reference, and this is {now}."
            ));
            document.line("The changelog lists the numbers that a release moves.");
        }
    }
}

pub fn text(checks: &[Checked], style: Style) -> String {
    let mut document = Document::new(style);
    for check in checks {
        let Verdict { name, passed, summary, .. } = &check.verdict;
        if !passed || !check.judgement.new_columns.is_empty() {
            document.heading(&format!("{name} {}: {summary}", check.word()));
            check.details(&mut document);
        }
    }
    let passed = checks.iter().filter(|check| check.verdict.passed).count();
    let failed = checks.iter().filter(|check| check.fails()).count();
    let known = match checks.len() - passed - failed {
        0 => String::new(),
        differing => format!(", {differing} not enforced and differing"),
    };
    document.heading(&format!("Checks: {passed} passed, {failed} failed{known}."));
    document.finish()
}

/// Why the pipeline could not run. An indented block keeps any text as it is.
pub fn markdown_failure(failure: &str) -> String {
    let lines: String = failure.split(['\n', '\r']).map(|line| format!("    {line}\n")).collect();
    format!("**The pipeline could not run.**\n\n{lines}\n")
}

/// `failure` says why the pipeline could not run, if it could not.
pub fn junit(suite: &str, checks: &[Checked], failure: Option<&str>) -> String {
    let suite = escape(suite);
    let case = |name: &str, body: &str| {
        format!("    <testcase classname=\"{suite}\" name=\"{}\">{body}</testcase>\n", escape(name))
    };
    let remark = |tag: &str, message: &str, details: &str| {
        format!("<{tag} message=\"{}\">{}</{tag}>", escape(message), escape(details))
    };
    let mut cases = String::new();
    if let Some(failure) = failure {
        cases += &case("the run", &remark("error", "the pipeline could not run", failure));
    }
    for check in checks {
        let mut body = String::new();
        if !check.verdict.passed {
            let mut details = Document::new(Style::Terminal);
            check.details(&mut details);
            body = remark(if check.fails() { "failure" } else { "skipped" }, &check.verdict.summary, &details.finish());
        }
        cases += &case(&check.verdict.name, &body);
    }
    let errors = usize::from(failure.is_some());
    let tests = checks.len() + errors;
    let failures = checks.iter().filter(|check| check.fails()).count();
    let skipped = checks.iter().filter(|check| !check.verdict.passed).count() - failures;
    let counts = format!("tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\"");
    format!("{JUNIT_START}  <testsuite name=\"{suite}\" {counts}>\n{cases}  </testsuite>\n</testsuites>\n")
}

/// Whether a file starts as those of [`junit`] do.
pub fn is_junit_file(path: &Path) -> bool {
    let mut start = [0; JUNIT_START.len()];
    let read = |start: &mut [u8]| std::fs::File::open(path)?.read_exact(start);
    path.is_file() && read(&mut start).is_ok() && start == JUNIT_START.as_bytes()
}
