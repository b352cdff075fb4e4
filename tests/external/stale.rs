//! A command reruns when its software changes, however that is reached.

use std::process::Command;

use super::{at_home, install, printed, running};
use crate::project::{Outcome, Project, assert_has};

fn install_tool(project: &Project, version: u8) {
    for path in ["bin/tool", "my bin/tool", "opt/real", "envs/fit/bin/fitter"] {
        install(project, path, &format!("#!/bin/sh\necho {version}\n"));
    }
    project.write("constants.txt", format!("{version}\n"));
}

#[test]
fn no_wrapper_hides_an_executable() {
    for script in [
        "timeout 60 nice -n 5 env -u X tool",
        "{ tool; }",
        "sh -c 'true; tool'",
        "echo | xargs tool",
        "x=`tool`; echo \"$x\"",
        "A=\"a b\" $params.program",
        "~/bin/tool",
        "\"${NOT_SET:-$HOME}/my bin/tool\"",
        "D=~/opt; $D/real",
        "(cd ~/opt && ./real)",
        "PATH=~/opt:$PATH real",
        ". ~/setup; real",
        "wrapper",
        "sh declared.sh",
        "MAMBA_ROOT_PREFIX=~ micromamba run -n fit fitter",
        "cat $HOME/constants.txt",
    ] {
        let project = running(&format!("{script} > $out.o"), "      files: [declared.sh]\nparams: {program: tool}");
        project.write("declared.sh", "tool").write("setup", "export PATH=$HOME/opt:$PATH");
        install(&project, "bin/wrapper", "#!/bin/sh\nexec \"$(dirname \"$0\")/../opt/real\"");
        install(&project, "bin/micromamba", "#!/bin/sh\nexec \"$MAMBA_ROOT_PREFIX/envs/$3/bin/$4\"");
        for version in [1, 2] {
            install_tool(&project, version);
            assert_eq!(printed(&mut at_home(&project, "show tool")), format!("{version}\n"), "{script}");
        }
        install_tool(&project, 2);
        assert_eq!(Outcome::of(&mut at_home(&project, "run --json")).stages("cached"), ["tool"], "{script}");
    }
}

fn virtual_environment(project: &Project, name: &str) -> String {
    printed(Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(project.path(name)));
    let ask = "import site; print(site.getsitepackages()[0])";
    printed(Command::new(project.path(name).join("bin/python3")).args(["-c", ask])).trim().to_owned()
}

#[test]
fn another_python_environment_or_module_reruns_and_an_unused_module_does_not() {
    let project = running("python3 -B fit.py > $out.o", "      files: [fit.py]");
    project.write("fit.py", "import lib\nprint(lib.K)");
    let show = |environment: &str, arguments: &str| {
        let path = format!("{}/bin:{}", project.path(environment).display(), std::env::var("PATH").unwrap());
        Outcome::of(project.command(arguments).env("PATH", path).env("PYTHONPATH", project.path("modules"))).expect(0)
    };
    for (environment, value) in [("one", 1), ("two", 2)] {
        let packages = virtual_environment(&project, environment);
        project.write(&format!("{packages}/lib.py"), format!("K = {value}"));
        project.write(&format!("{packages}/lib-{value}.0.dist-info/RECORD"), "lib.py,sha256=0,5\n");
        assert_eq!(show(environment, "show tool").stdout, format!("{value}\n"));
    }
    project.write("modules/lib/__init__.py", "from constants import K");
    for value in [3, 4] {
        project.write("modules/constants.py", format!("K = {value}"));
        assert_eq!(show("two", "show tool").stdout, format!("{value}\n"));
    }
    let elsewhere = project.path("elsewhere");
    project.write("fit.py", format!("import sys\nsys.path.insert(0, {elsewhere:?})\nimport lib\nprint(lib.K)"));
    for value in [5, 6] {
        project.write("elsewhere/lib.py", format!("K = {value}"));
        assert_eq!(show("two", "show tool").stdout, format!("{value}\n"));
    }
    project.write("modules/unused.py", "K = 5");
    assert_eq!(show("two", "run --json").stages("cached"), ["tool"]);
}

#[test]
fn a_tool_that_is_replaced_during_the_run_leaves_nothing_cached() {
    let project = running("tool > $out.o\nreinstall", "");
    install_tool(&project, 1);
    install(&project, "bin/reinstall", "#!/bin/sh\n[ -z \"$REINSTALL\" ] || echo 'echo 2' >> ~/bin/tool");
    let said = Outcome::of(at_home(&project, "run").env("REINSTALL", "yes")).expect(2).stderr;
    assert_has(&said, "executable tool changed while cutflow was running");
    install_tool(&project, 1);
    assert_eq!(Outcome::of(&mut at_home(&project, "run --json")).stages("ran"), ["tool"]);
}

#[test]
fn versions_count_on_both_outputs() {
    let project = running("echo > $out.o", "      versions: echo python; cat version >&2");
    for version in ["1", "2"] {
        assert_eq!(project.write("version", version).run(""), ["tool"]);
    }
}
