//! Servers that are awkward, and yet within their rights.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::faults::server::{Server, respond};
use crate::project::{Outcome, Project, assert_has};

fn show(server: &Server, paths: &str) -> Outcome {
    let project = Project::new(&format!("stages: {{rows: {{uses: read, with: {{path: {paths}}}}}}}"));
    let mut command = project.command("show rows");
    command.env("AWS_ENDPOINT_URL", &server.address).env("CUTFLOW_REMOTE_TIMEOUT", "4");
    Outcome::of(command.env("AWS_ACCESS_KEY_ID", "made-up").env("AWS_SECRET_ACCESS_KEY", "made-up"))
}

#[test]
fn a_url_is_asked_for_as_it_is_written_whatever_its_date_looks_like() {
    let server =
        Server::new(|head, stream| respond(head, stream, "200 OK\r\nLast-Modified: 2024-01-01T00:00Z", "x\n7\n"));
    for path in ["//eos/data/a.csv", "/files/data%2Fa.csv/raw", "/a%20b.csv/"] {
        assert_has(&show(&server, &format!("'{}{path}'", server.address)).expect(0).stdout, "7");
        assert_eq!(server.requests(), [format!("HEAD {path}"), format!("GET {path}")]);
    }
}

#[test]
fn a_busy_server_is_waited_for_but_not_for_ever() {
    let first_request = OnceLock::new();
    let recovers = Server::new(move |head, stream| {
        let is_busy = first_request.get_or_init(Instant::now).elapsed() < Duration::from_millis(1200);
        respond(head, stream, if is_busy { "503 Slow Down" } else { "200 OK" }, "x\n7\n");
    });
    assert_has(&show(&recovers, "'s3://bucket/a.csv'").expect(0).stdout, "7");
    let stays_busy = Server::new(|head, stream| respond(head, stream, "503 Slow Down", ""));
    assert_has(&show(&stays_busy, "'s3://bucket/a.csv'").expect(2).stderr, "s3://bucket/a.csv: it ");
}

#[test]
fn an_odd_key_fails_only_a_glob_that_matches_it() {
    let server = Server::new(|head, stream| {
        let entry = |key| {
            format!(
                "<Contents><Key>{key}</Key><Size>4</Size><LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
            )
        };
        let keys = ["data/a.csv", "data/folder/", "data/old//b.csv"].map(entry).concat();
        let listing = format!("<ListBucketResult>{keys}</ListBucketResult>");
        respond(head, stream, "200 OK", if head.contains("list-type") { &listing } else { "x\n7\n" });
    });
    assert_eq!(show(&server, "'s3://bucket/data/*'").expect(0).stdout.matches('7').count(), 1);
    assert_has(&show(&server, "'s3://bucket/data/**/*.csv'").expect(2).stderr, "it matches `data/old//b.csv`");
}
