//! Puts the YAML parser's errors in a user's words, with what to change.

/// Counted after aliases are expanded, so that an alias bomb stops here.
pub const MAX_VALUES: usize = 1_000_000;
pub const TOO_DEEP: &str = "lists and maps nest deeper than the limit of 128";

pub struct SyntaxError {
    pub message: String,
    pub offset: usize,
}

pub fn explain(error: &serde_yaml::Error, text: &str) -> SyntaxError {
    let offset = text.floor_char_boundary(error.location().map_or(0, |location| location.index()));
    let full = error.to_string();
    let cause = full.split(" at line ").next().unwrap_or(&full);
    let line_start = text[..offset].rfind('\n').map_or(0, |end| end + 1);
    let before = &text[line_start..offset];
    let line = text[line_start..].lines().next().unwrap_or_default();
    let line_above = text[..line_start].lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    let lacks_space = |line: &str| line.contains(':') && !line.contains(": ") && !line.trim_end().ends_with(':');

    let instead = |message: &str, offset| SyntaxError { message: message.to_owned(), offset };
    let advice = match cause {
        _ if cause.contains("repetition limit") => {
            return instead(
                &format!("aliases expand past the limit of 100 for each value in the file, or {MAX_VALUES} values"),
                offset,
            );
        }
        _ if cause.contains("recursion limit") => return instead(TOO_DEEP, offset),
        _ if cause.contains("more than one document") => {
            let offset = text.rfind("\n---").map_or(offset, |end| end + 1);
            return instead("a pipeline is one YAML document. Remove the `---`", offset);
        }
        _ if line.trim_start_matches(' ').starts_with('\t') => "YAML is indented with spaces, never tabs".to_owned(),
        _ if cause.contains("escape") => "Put TeX in 'single quotes', where a backslash is only a character".to_owned(),
        _ if cause.ends_with("given twice") => "Remove one, or check the indentation".to_owned(),
        _ if before.ends_with('*') || text[offset..].starts_with('*') => {
            "Put a glob that starts with `*` in quotes".to_owned()
        }
        _ if before.ends_with('|') => "For an absolute value, write `abs(x)`".to_owned(),
        _ if text[offset..].starts_with('`') => "Put a value that starts with a backtick in quotes".to_owned(),
        _ if let Some((_, place)) = full.split_once("while parsing a flow ")
            && let Some((_, opening)) = place.split_once(" at ") =>
        {
            format!(
                "Close the bracket at {opening}, and put in quotes a value in it that holds any of , [ ] {{ }} or `: `"
            )
        }
        _ if lacks_space(line_above) && cause.contains("not allowed") => {
            "The line above needs a space after its colon".to_owned()
        }
        _ if full.contains("while ") || cause.contains("not allowed") => {
            "Check the indentation, and put in quotes a value that holds any of ! & * [ ] { } ` or `: `".to_owned()
        }
        _ => return instead(cause, offset),
    };
    SyntaxError { message: format!("{cause}. {advice}"), offset }
}
