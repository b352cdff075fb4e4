//! The value of a variable in `env`, or of a small file, cannot be guessed from what is stored.

use super::running;
use crate::project::Outcome;

#[test]
fn a_right_guess_matches_nothing_without_the_salt() {
    let project =
        running("wc -c < FOLDER/pin > $out.o", "      env: [PIN]\n      versions: printf $PIN\npublish: {o.txt: tool}");
    project.edit("FOLDER", &project.path("").to_string_lossy()).write("pin", "4711");
    std::fs::create_dir(project.path("remote")).unwrap();
    let ran = |user: &str, salt: &str| {
        let mut command = project.command(&format!("run --json --remote remote --push --cache cache-{user}"));
        command.env("PIN", "4711").env("XDG_STATE_HOME", project.path(user)).env("CUTFLOW_SALT", salt);
        Outcome::of(&mut command).expect(0).stages("ran") == ["tool"]
    };
    assert_eq!([ran("owner", ""), ran("owner", ""), ran("guesser", "")], [true, false, true]);

    let salt = project.read("owner/cutflow/salt");
    let plain_hash = blake3::hash(b"4711").to_hex();
    for (path, bytes) in ["remote", "cache-owner", "results"].into_iter().flat_map(|folder| project.files(folder)) {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains(&plain_hash[..16]) && !text.contains(salt.trim()), "{}", path.display());
    }
    assert!(!ran("colleague", salt.trim()));
}
