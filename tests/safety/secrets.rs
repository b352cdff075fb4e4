//! A URL's signature or password reaches its server, and nothing else.

use crate::faults::server::{Server, respond};
use crate::project::{Project, assert_has};

const SECRET: &str = "made-up-123";

fn server() -> Server {
    Server::new(|head, stream| match head.contains(SECRET) {
        true => respond(head, stream, "200 OK\r\nETag: \"1\"", "x\n1\n"),
        false => respond(head, stream, "403 Forbidden", ""),
    })
}

#[track_caller]
fn assert_kept(project: &Project, command: &str, code: i32) {
    let outcome = project.cutflow(command).expect(code);
    let said = outcome.stdout + &outcome.stderr;
    assert!(!said.contains(SECRET), "{said}");
    for (name, bytes) in project.files("").into_iter().filter(|(name, _)| !name.ends_with("pipeline.yaml")) {
        let text = format!("{} {}", name.display(), String::from_utf8_lossy(&bytes));
        assert!(!text.contains(SECRET), "{} has it after `{command}`", name.display());
    }
}

#[test]
fn a_signature_reaches_only_its_server() {
    let server = server();
    let file = format!("{}/a.csv", server.address);
    for (params, read, assignment) in [
        ("{}".to_owned(), format!("with: {{path: '{file}?X-Amz-Signature={SECRET}'}}"), String::new()),
        ("{url: a.csv}".to_owned(), "with: {path: $params.url}".to_owned(), format!("-S url={file}?s={SECRET}")),
        (format!("{{q: '?sv=1&sig={SECRET}'}}"), format!("with: {{path: '{file}${{params.q}}'}}"), String::new()),
        (
            format!("{{file: '{file}', t: none}}"),
            "with: {path: '${params.file}?token=${params.t}'}".to_owned(),
            format!("-S t={SECRET}"),
        ),
        (format!("{{q: s={SECRET}}}"), format!("with: {{path: '{file}?${{params.q}}'}}"), String::new()),
        ("{}".to_owned(), format!("foreach: {{f: ['{file}?{SECRET}']}}, with: {{path: $item.f}}"), String::new()),
        (
            format!("{{all: {{a: {{t: {SECRET}}}}}}}"),
            format!("foreach: {{f: $params.all}}, with: {{path: '{file}?sig=${{item.f.t}}'}}"),
            String::new(),
        ),
    ] {
        let project = Project::new(&format!(
            "description: See https://me:{SECRET}@example.org/notes and https://example.org/find?q=a-long-question
params: {params}
stages:
  data: {{uses: read, {read}}}
  page: {{uses: report, in: {{data: data@*}}, with: {{text: 'https://example.org/find?q=a-long-question'}}}}
publish: {{page.html: page, data.csv: data@*}}
checks: {{data: {{stage: data@*, reference: data.csv}}}}"
        ));
        assert_kept(&project, &format!("check --update --json --junit out.xml --remote shared --push {assignment}"), 0);
        assert_has(&project.read("results/pipeline/data.csv"), "1\n");
        assert_has(&project.read("results/pipeline/page.html"), "find?q=a-long-question");
        assert_kept(project.edit("uses: read", "uses: raed"), &format!("run {assignment}"), 2);
    }
}

#[test]
fn a_command_gets_the_whole_url_and_reruns_when_it_changes() {
    let project = Project::new(
        "params: {url: none}
stages:
  fetch: {uses: command, with: {run: 'echo $params.url; echo $params.url | rev > $out.a', outputs: {a: a.txt}}}
publish: {a.txt: fetch}",
    );
    for end in ["a", "b"] {
        let url = format!("https://me:{SECRET}@example.org/a?sig={SECRET}{end}");
        assert_kept(&project, &format!("run -S url={url} --remote shared --push"), 0);
        assert_eq!(project.read("results/pipeline/a.txt").trim().chars().rev().collect::<String>(), url);
    }
}

#[test]
fn no_error_repeats_a_secret() {
    let url = format!("https://me:{SECRET}@127.0.0.1:1/a.csv?sig={SECRET}");
    let project = Project::new(&format!("stages: {{data: {{uses: read, with: {{path: '{url}'}}}}}}"));
    for arguments in ["run", "run -S nothing=", "run --remote ", "run -j ", "show ", "init --from ", ""] {
        assert_kept(&project, &format!("{arguments}{}", if arguments == "run" { "" } else { &url }), 2);
    }
    assert_kept(project.edit("}}}", "}]"), "check --md --junit out.xml", 2);
}
