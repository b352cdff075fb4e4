//! A shared cache and files at addresses, with a folder and with servers that misbehave. A real S3 server is tried in
//! tests/services.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cutflow_cache::{Cache, Hash};

use super::server::{Server, respond};
use super::{ALL_STAGES, CACHE, Damage, RESULTS, analysis, assert_results, cold, remove};
use crate::project::{Outcome, Project, assert_has};

const KEYS: [(&str, &str); 3] = [
    ("AWS_ACCESS_KEY_ID", "made-up-id"),
    ("AWS_SECRET_ACCESS_KEY", "made-up-secret"),
    ("AWS_SESSION_TOKEN", "made-up-token"),
];

/// A project that has pushed to a folder, and the option that names the folder.
fn pushed(author: Project) -> (Project, String) {
    let remote = format!("--remote {}", author.path("shared").display());
    assert_has(&author.cutflow(&format!("run {remote} --push")).expect(0).stderr, "Pushed ");
    (author, remote)
}

fn objects(project: &Project, cache: &str) -> usize {
    project.files(cache).keys().filter(|name| name.starts_with("objects")).count()
}

fn run_against(project: &Project, server: &Server, keys: &[(&str, &str)], arguments: &str) -> Outcome {
    let mut command = project.command(&format!("run --json {arguments}"));
    command.env("AWS_ENDPOINT_URL", &server.address).env("CUTFLOW_REMOTE_TIMEOUT", "2").envs(keys.iter().copied());
    Outcome::of(&mut command)
}

#[test]
fn a_colleague_computes_nothing_and_fetches_only_what_is_needed() {
    let ((author, remote), colleague) = (pushed(analysis()), analysis());
    let shared = author.files("shared");
    assert!(colleague.run(&remote).is_empty());
    assert_results(&colleague, RESULTS, &cold(""), "fetched");
    // No result holds `unused`, or `x`, or the event's id before the cut.
    assert!(objects(&colleague, CACHE) + 4 <= objects(&author, "shared/cutflow-v1"));
    assert!(colleague.run("").is_empty(), "what was fetched stays");

    // A change reruns what it touches, on parts that are fetched only now.
    colleague.edit("highest: r", "lowest: unused");
    assert_eq!(colleague.run(&remote), ["best", "copied", "spectrum", "totals"]);
    assert!(author.files("shared") == shared, "nothing is uploaded without --push");
}

#[test]
fn what_was_left_in_the_remote_is_computed_when_it_is_out_of_reach() {
    let ((_author, remote), colleague) = (pushed(analysis()), analysis());
    colleague.run(&remote);
    assert_eq!(colleague.csv("selected"), analysis().csv("selected"));
}

#[test]
fn a_push_uploads_earlier_results_and_nothing_twice() {
    let project = analysis();
    project.run("");
    let (author, remote) = pushed(project);
    assert!(!author.cutflow(&format!("run {remote} --push")).expect(0).stderr.contains("Pushed"));
    assert!(author.run(&format!("{remote} --cache empty")).is_empty());
    assert_has(&author.refusal("--push"), "--push needs a shared cache");
}

#[test]
fn damage_in_a_remote_costs_a_computation_and_a_push_mends_it() {
    for (shelf, damage) in
        ["objects", "records"].into_iter().flat_map(|shelf| Damage::ALL.map(|damage| (shelf, damage)))
    {
        let ((author, remote), colleague) = (pushed(analysis()), analysis());
        let (folder, case) = (format!("shared/cutflow-v1/{shelf}"), format!("{damage:?} {shelf}"));
        author.files(&folder).keys().for_each(|name| damage.strike(&author.path(&folder).join(name), 0.5));
        let outcome = colleague.cutflow(&format!("run --json {remote} --push")).expect(0);
        assert!(outcome.stages("ran").len() >= 3, "{case}");
        assert_eq!(outcome.stderr.contains("damaged file"), !matches!(damage, Damage::Delete), "{case}");
        assert_results(&colleague, RESULTS, &cold(""), &case);
        assert_eq!(analysis().run(&remote), [""; 0], "{case}");
    }
}

#[test]
fn a_record_cannot_choose_where_a_file_is_written() {
    let (author, remote) = pushed(Project::new(
        "stages: {made: {uses: command, with: {run: echo text > $out.file, outputs: {file: a.abcdefghijklmnopqrstuv}}}}",
    ));
    // Someone who can write to the remote puts a path in the place of the output's extension.
    let (shared, [old, new]) =
        (Cache::at(&author.path("shared")), ["abcdefghijklmnopqrstuv", "/../../../../../../out"]);
    for name in author.files("shared/cutflow-v1/records").keys() {
        let key: Hash = blake3::Hash::from_hex(name.to_string_lossy().replace('/', "")).unwrap().into();
        let record = shared.record(key).unwrap();
        let mut body = record.body().to_vec();
        while let Some(at) = body.windows(old.len()).position(|bytes| bytes == old.as_bytes()) {
            body[at..at + old.len()].copy_from_slice(new.as_bytes());
        }
        shared.put_record(key, &record.links(), &body).unwrap();
    }
    let user = "}}}, used: {uses: command, in: {a: made}, with: {run: cp $in.a $out.b, outputs: {b: b.txt}}}}";
    author.edit("}}}}", user);
    assert_has(&author.refusal(&format!("{remote} --cache deep/er")), "has a path for its extension");
    assert!(author.files("").keys().all(|name| !name.ends_with("out")));
}

#[test]
fn without_the_keys_that_it_needs_it_stops_before_any_request() {
    let server = Server::new(|head, stream| respond(head, stream, "404 Not Found", ""));
    let reader = Project::new("stages: {rows: {uses: read, with: {path: 's3://bucket/rows.csv'}}}");
    for keys in [&[][..], &KEYS[..1], &KEYS[1..], &[KEYS[0], (KEYS[1].0, "")]] {
        for (project, arguments) in [(&analysis(), "--remote s3://bucket/cache"), (&reader, "")] {
            // Without any, an input's bucket is taken for a public one.
            if keys.is_empty() && arguments.is_empty() {
                continue;
            }
            let said = run_against(project, &server, keys, arguments).expect(2).stderr;
            assert_has(&said, "S3 needs keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
        }
    }
    let said = run_against(&analysis(), &server, &KEYS, "--remote s3://id:hunter2@bucket").expect(2).stderr;
    assert!(said.contains("expected s3://BUCKET/PATH") && !said.contains("hunter2"), "{said}");
    assert_eq!(server.requests(), [""; 0]);
}

#[test]
fn a_remote_that_fails_costs_one_warning_and_shows_no_key() {
    let hangs_up = Server::new(|_, _| {});
    let is_silent = Server::new(|_, stream| _ = stream.read(&mut [0]));
    let drips = Server::new(|_, stream| {
        let _ = write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: 9999\r\nETag: 1\r\n");
        let _ = write!(stream, "Last-Modified: Thu, 01 Jan 2026 00:00:00 GMT\r\n\r\n");
        while stream.write_all(b".").is_ok() {
            std::thread::sleep(Duration::from_millis(100));
        }
    });
    let quotes_the_request = Server::new(|head, stream| {
        let body = format!("<Error><Message>Denied: {}</Message></Error>", head.replace('\n', " "));
        respond(head, stream, "403 Forbidden", &body);
    });
    for (server, cause) in
        [(hangs_up, ""), (is_silent, "too slow"), (drips, "too slow"), (quotes_the_request, "Denied")]
    {
        let project = analysis();
        let outcome = run_against(&project, &server, &KEYS, "--remote s3://bucket/cache --push").expect(0);
        assert_eq!(outcome.stages("ran"), ALL_STAGES);
        assert_eq!(outcome.stderr.matches("warning: the run went on without the remote s3://bucket/cache").count(), 1);
        assert_has(&outcome.stderr, cause);
        assert!((1..=3).contains(&server.requests().len()), "it is given up after one request and its retries");
        let written =
            project.files("").into_values().flatten().chain(outcome.stderr.bytes()).chain(outcome.stdout.bytes());
        assert!(!String::from_utf8_lossy(&Vec::from_iter(written)).contains("made-up"), "{}", outcome.stderr);
    }
    assert_has(&analysis().cutflow("run --remote nowhere").expect(0).stderr, "there is no such folder");
}

fn reading(address: &str) -> Project {
    Project::new(&format!("stages: {{rows: {{uses: read, with: {{path: '{address}'}}}}}}\npublish: {{rows.csv: rows}}"))
}

#[test]
fn a_file_at_an_address_is_downloaded_once_for_each_state_of_it() {
    let content = Arc::new(Mutex::new("x\n1\n"));
    let served = content.clone();
    let server = Server::new(move |head, stream| {
        let body = *served.lock().unwrap();
        respond(head, stream, &format!("200 OK\r\nETag: \"{}\"", Hash::of(body.as_bytes())), body);
    });
    let project = reading(&format!("{}/rows.csv", server.address));
    assert_eq!(project.run(""), ["rows"]);
    assert_eq!(server.requests(), ["HEAD /rows.csv", "GET /rows.csv", "HEAD /rows.csv"]);
    project.cutflow("gc").expect(0);
    assert_eq!(project.run("-F"), ["rows"]);
    assert_eq!(server.requests(), ["HEAD /rows.csv"]);

    *content.lock().unwrap() = "x\n2\n";
    assert_eq!(project.run("--remote shared --push"), ["rows"]);
    assert_eq!(project.read("results/pipeline/rows.csv"), "x\n2\n");
    assert_has(&project.read("results/pipeline/provenance.json"), &format!("{}/rows.csv", server.address));
    server.requests();

    remove(&project, CACHE);
    assert!(project.run("--remote shared").is_empty());
    assert_eq!(server.requests(), ["HEAD /rows.csv"], "the remote knows its hash");
    assert_eq!(project.run("-F"), ["rows"]);
    assert_eq!(server.requests(), ["HEAD /rows.csv", "GET /rows.csv"]);

    let folder = format!("{CACHE}/objects");
    project.files(&folder).keys().for_each(|name| Damage::Flip.strike(&project.path(&folder).join(name), 0.5));
    project.run("-F");
    assert_eq!(project.read("results/pipeline/rows.csv"), "x\n2\n");
}

#[test]
fn a_server_that_cannot_say_whether_a_file_changed_is_asked_for_it_each_time() {
    let server = Server::new(|head, stream| match head.split_once(" HTTP/").unwrap().0 {
        "GET /rows.csv?signature=hunter2" => respond(head, stream, "200 OK", "x\n1\n"),
        _ => respond(head, stream, "404 Not Found", ""),
    });
    let project = reading(&format!("{}/rows.csv?signature=hunter2", server.address));
    assert_eq!(project.run(""), ["rows"]);
    assert!(project.run("").is_empty());
    assert_eq!(server.requests().iter().filter(|request| request.starts_with("GET")).count(), 4, "two to look");
    assert!(!project.read("results/pipeline/provenance.json").contains("hunter2"));
    let said = project.edit("rows.csv?", "other.csv?").refusal("");
    assert!(
        said.contains(&format!("there is no file {}/other.csv", server.address)) && !said.contains("hunter2"),
        "{said}"
    );
}
