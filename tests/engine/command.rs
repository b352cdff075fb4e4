//! Other programs as stages.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use super::tweaking::eventually;
use super::*;
use crate::project::{Outcome, assert_has, ignores_interrupts};

fn running(run: &str, more: &str) -> Project {
    with_csv(
        "x\n1\n2\n",
        &format!(
            "  tool:\n    uses: command\n    with:\n      run: |\n        {run}\n      outputs: {{result: out/result.csv}}\n{more}"
        ),
    )
}

#[test]
fn tables_arrive_as_parquet_and_a_program_that_changes_them_harms_nothing() {
    let project = running(
        "cp $in.rows $out.result; echo ruined > $in.rows",
        "    in: {rows: data}\n  next: {uses: select, in: tool, with: {cuts: x > 1}}",
    );
    project.edit("result.csv", "result.parquet");
    assert_eq!(project.csv("next"), "x\n2\n");
    assert_eq!(project.csv("data"), "x\n1\n2\n");
}

#[test]
fn a_value_is_one_argument_whatever_its_characters() {
    let run = r#"printf '[%s]\n' $params.text "a $params.text" 'b ${params.text}c' $params.list $in.top.x "$OWN" > $out.result"#;
    let project = running(
        run,
        "    in: {top: top}\n  top: {uses: select, in: data, with: {limit: 1}}\nparams: {text: x, list: [p q, 3]}\npublish: {out.txt: tool}",
    );
    project.edit("result.csv", "result.txt");
    let text = "it's \"$(touch hacked)\" * ; `id` \\";
    Outcome::of(project.command("run -S").arg(format!("text={text}")).env("OWN", "shell")).expect(0);
    assert_eq!(
        project.read("results/pipeline/out.txt"),
        format!("[{text}]\n[a {text}]\n[b {text}c]\n[p q]\n[3]\n[1]\n[shell]\n")
    );
}

#[test]
fn only_what_is_declared_is_there_and_a_changed_script_reruns() {
    let project = running("sh lib/make.sh > $out.result", "      files: []");
    project.write("lib/make.sh", "echo x; echo 1");
    assert_has(&project.refusal(""), "lib/make.sh");
    assert_eq!(project.edit("files: []", "files: [lib/*.sh]").csv("tool"), "x\n1\n");
    assert_eq!(project.write("lib/make.sh", "echo x; echo 2").run("tool"), ["tool"]);
    assert_eq!(project.run("tool"), NOTHING);
}

#[test]
fn the_executable_the_named_variables_and_the_versions_enter_the_key() {
    let project = running("tool > $out.result", "      env: [MODE]\n      versions: cat versions.txt");
    let install = |digit: u8| {
        project.write("bin/tool", format!("#!/bin/sh\necho x; echo {digit}\n"));
        std::fs::set_permissions(project.path("bin/tool"), std::fs::Permissions::from_mode(0o755)).unwrap();
    };
    let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
    let reason = |mode: &str, other: &str| {
        let outcome = Outcome::of(project.command("run tool --json").envs([
            ("PATH", path.as_str()),
            ("MODE", mode),
            ("OTHER", other),
        ]))
        .expect(0);
        assert!(!outcome.stdout.contains("secret"));
        outcome.json()["stages"][0]["reason"].as_str().unwrap().split(':').next().unwrap().to_owned()
    };
    install(1);
    project.write("versions.txt", "1");
    assert_eq!([reason("a", "a"), reason("a", "b"), reason("secret", "b")], ["it has not run before", "", "$MODE"]);
    install(2);
    assert_eq!(reason("secret", "b"), "executable tool");
    project.write("versions.txt", "2");
    assert_eq!(reason("secret", "b"), "versions");
}

#[test]
fn a_program_that_fails_in_any_way_leaves_nothing_cached() {
    for (run, said) in [
        ("echo done", "did not write `out/result.csv`"),
        ("echo x > $out.result; seq 100; kill -9 $$", "    99\n    100"),
        ("false\n        echo x > $out.result", "exit status: 1"),
        ("printf 'x,y\\n1,2\\n3,4\\n5' > $out.result", "line 4 has 1 cells"),
    ] {
        let project = running(run, "");
        for _ in 0..2 {
            assert_has(&project.refusal("tool"), said);
        }
    }
}

#[test]
fn a_declared_file_edited_during_the_run_is_named() {
    let project =
        running("echo x > $out.result; echo more >> $params.script", "      files: [script]\nparams: {script: ''}");
    project.write("script", "");
    assert_has(
        &project.refusal(&format!("tool -S script={}", project.path("script").display())),
        "script changed while it was being read",
    );
}

fn is_alive(pid: &str) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

#[test]
fn no_child_outlives_the_time_limit_or_an_interrupt() {
    let interrupt = if ignores_interrupts() { "-TERM" } else { "-INT" };
    for signal in ["", interrupt, "-KILL"] {
        let limit = if signal.is_empty() { "    resources: {time: 1s}\n" } else { "" };
        let project = running(
            "sleep 600 & echo $! > $params.pid.new; mv $params.pid.new $params.pid; wait",
            &format!("{limit}params: {{pid: ''}}"),
        );
        project.edit("$params.pid.new", "${params.pid}.new");
        let run = project
            .command(&format!("run tool -S pid={}", project.path("pid").display()))
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        eventually(|| project.path("pid").exists());
        if !signal.is_empty() {
            assert!(is_alive(&project.read("pid")));
            std::process::Command::new("kill").args([signal, &run.id().to_string()]).status().unwrap();
        }
        let ended = run.wait_with_output().unwrap();
        assert!(!ended.status.success(), "the command ran to its end");
        let said = String::from_utf8(ended.stderr).unwrap();
        assert_eq!(said.contains("time limit of 1s"), signal.is_empty(), "{said}");
        eventually(|| !is_alive(&project.read("pid")));
    }
}

#[test]
fn per_part_runs_only_for_a_new_file() {
    let project = running(
        "cp $in.data $out.result; echo >> $params.calls",
        "      per_part: data\n    in: data\nparams: {calls: ''}",
    );
    project.edit("result.csv", "result.parquet").edit("path: data.csv", "path: data*.csv");
    let arguments = format!("tool -S calls={}", project.path("calls").display());
    project.write("data2.csv", "x\n3\n").run(&arguments);
    assert_eq!(project.write("data1.csv", "x\n4\n").csv(&arguments), "x\n1\n2\n4\n3\n");
    assert_eq!(project.read("calls").len(), 3);
}

#[test]
fn with_several_outputs_one_must_be_named() {
    let project = running("echo x > $out.result; echo hi > $out.note", "  next: {uses: select, in: tool}");
    project.edit("{result:", "{note: note.txt, result:");
    assert_has(&project.refusal(""), "several outputs");
    assert_eq!(project.edit("in: tool", "in: tool.result").run("next"), ["next", "tool"]);
    assert_eq!(project.cutflow("show tool.note").expect(0).stdout, "hi\n");
}
