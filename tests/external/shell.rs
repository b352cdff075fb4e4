//! Values in a script, and failures in it.

use super::{printed, running};
use crate::project::assert_has;

#[test]
fn a_value_arrives_whole_in_any_context() {
    let text = "it's \"$(touch x)\"  * `id` \\n\nE";
    for (script, expected) in [
        (
            "cat > $out.o <<E\n<$params.text> \"$params.n\" it's $((1 + $params.n))\nE",
            format!("<{text}> \"3\" it's 4\n"),
        ),
        (
            "cat <<'E' > $out.o\n$params.text $HOME `id` \\\\ \\\nE\necho '$params.n' >> $out.o",
            format!("{text} $HOME `id` \\\\ \\\n3\n"),
        ),
        ("cat > $out.o <<-\"A\"; cat >> $out.o <<B\n\t$params.n\n\tA\n$params.list\nB", "3\na b c\n".to_owned()),
        ("# it's $params.n\nprintf %s \"$(printf '[%s]' $params.text)\" > $out.o", format!("[{text}]")),
    ] {
        let project = running(script, "params: {text: x, n: 3, list: [a b, c]}");
        assert_eq!(printed(project.command("show tool -S").arg(format!("text={text}"))), expected, "{script}");
    }
}

#[test]
fn text_is_never_evaluated_as_arithmetic() {
    let project = running("echo $(($params.n)) > $out.o", "params: {n: 'a[$(id)]'}");
    assert_has(&project.refusal(""), "only a number can stand inside");
}

#[test]
fn a_failure_anywhere_in_a_pipe_fails_the_stage() {
    for script in [
        "sh -c 'echo 1; exit 3' | tee $out.o",
        "echo 1 | sh -c 'cat; exit 3' | cat > $out.o\necho more >> $out.o",
        "first=$(sh -c 'exit 3' | cat)\necho > $out.o",
        "f() { sh -c 'exit 3' | cat; echo; }\nf > $out.o",
        "yes | head -1 > $out.o\nsh -c 'exit 3' | cat\necho",
    ] {
        assert_has(&running(script, "").refusal(""), "exit status: 3");
    }
    running("echo > $out.o\nsh -c 'kill -PIPE $$'", "").refusal("");
}

#[test]
fn a_reader_that_stops_early_and_a_handled_failure_are_none() {
    for script in [
        "yes | head -1 > $out.o",
        "first=$(yes | head -1)\necho $first > $out.o",
        "(yes | head -1) | cat > $out.o\ntrue",
        "false | cat || echo y > $out.o",
        "set +e\nfalse\necho y > $out.o",
    ] {
        assert_eq!(printed(&mut running(script, "").command("show tool")), "y\n", "{script}");
    }
}

#[test]
fn a_table_gives_the_warnings_that_read_would() {
    let project = running("printf 'x\\n1\\n2\\nERROR\\n' > $out.o", "");
    assert_has(&project.edit("o.txt", "o.csv").cutflow("run").expect(0).stderr, "line 4 has `ERROR`");
}
