//! Valid YAML that does not say what its author meant. The parser keeps no trace of these, so each is first
//! suspected in the text, and then confirmed in the values that were read.

use serde_json::Value;

use super::syntax::SyntaxError;

/// In double quotes, these lose their first letter to a tab or a line break, which other text may well hold.
const TEX_AFTER_ESCAPE: [&str; 22] = [
    "nu", "nabla", "ne", "neq", "neg", "not", "tau", "theta", "times", "to", "top", "tan", "tanh", "tilde", "tfrac",
    "triangle", "text", "textrm", "textit", "textbf", "textsf", "texttt",
];
/// What double quotes make of the start of `\alpha`, `\beta`, `\eta`, `\frac`, `\rho`, `\varphi`, `\Lambda`, `\Psi`
/// and `\Nu`.
const SWALLOWED_TEX: [char; 9] = ['\x07', '\x08', '\x1b', '\x0c', '\r', '\x0b', '\u{2028}', '\u{2029}', '\u{85}'];
pub const TEX_IN_DOUBLE_QUOTES: &str = "in double quotes, a backslash starts an escape";

pub fn has_swallowed_tex(value: &str) -> bool {
    value.contains('$') && value.contains(SWALLOWED_TEX)
}

pub fn find(text: &str, tree: &Value) -> Option<SyntaxError> {
    tex_as_whitespace(text, tree).or_else(|| folded_item(text, tree))
}

fn any_text(tree: &Value, holds: &impl Fn(&str) -> bool) -> bool {
    match tree {
        Value::String(text) => holds(text),
        Value::Array(items) => items.iter().any(|item| any_text(item, holds)),
        Value::Object(entries) => entries.iter().any(|(key, entry)| holds(key) || any_text(entry, holds)),
        _ => false,
    }
}

/// `"$\tau$"` is a dollar, a tab and `au$`.
fn tex_as_whitespace(text: &str, tree: &Value) -> Option<SyntaxError> {
    let mut tried = foldhash::HashSet::default();
    for (offset, _) in text.match_indices('\\') {
        let rest = &text[offset + 1..];
        let word = rest.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        if !TEX_AFTER_ESCAPE.contains(&word) {
            continue;
        }
        // The characters around it tell it from a line that happens to start with `u`.
        let mut swallowed = String::new();
        swallowed.extend(text[..offset].chars().next_back().filter(|c| !c.is_whitespace()));
        swallowed.push(if word.starts_with('t') { '\t' } else { '\n' });
        swallowed += &word[1..];
        swallowed.extend(rest[word.len()..].chars().next().filter(|c| !"\\\"\r\n".contains(*c)));
        let has_it = |value: &str| {
            value.match_indices(&swallowed).any(|(at, _)| {
                let (before, after) = value.split_at(at + swallowed.find(['\t', '\n']).unwrap_or(0));
                before.rsplit('\n').next().unwrap_or_default().contains('$') && after.contains('$')
            })
        };
        let line = text[..offset].rsplit('\n').next().unwrap_or_default();
        if line.contains('"') && tried.insert(swallowed.clone()) && any_text(tree, &has_it) {
            let advice = "Put TeX in 'single quotes', where a backslash is only a character";
            return Some(SyntaxError { message: format!("{TEX_IN_DOUBLE_QUOTES}. {advice}"), offset });
        }
    }
    None
}

/// A line that starts a value without quotes, which the lines indented under it continue.
struct Opening<'a> {
    indent: usize,
    value: &'a str,
    is_item: bool,
}

/// An item whose dash is too far in continues the item above it, and the dash becomes a minus.
fn folded_item(text: &str, tree: &Value) -> Option<SyntaxError> {
    let mut opening: Option<Opening<'_>> = None;
    let mut next_offset = 0;
    for line in text.split_inclusive('\n') {
        let content = line.split(" #").next().unwrap_or_default().trim();
        let indent = line.len() - line.trim_start().len();
        let offset = next_offset + indent;
        next_offset += line.len();
        if content.is_empty() || content.starts_with('#') {
            continue;
        }
        let Some(above) = opening.as_ref().filter(|above| indent > above.indent) else {
            opening = opens(content, indent);
            continue;
        };
        // Under a key, a line may go on with a subtraction, unless both lines are conditions.
        let are_conditions = [above.value, content].iter().all(|text| text.contains(['<', '>', '=']));
        let is_folded = |value: &str| value.starts_with(above.value) && value.contains(content);
        if content.starts_with('-') && (above.is_item || are_conditions) && any_text(tree, &is_folded) {
            let message = format!(
                "YAML joins this line to the one above, as `{} {content}`. For an entry of its own, line the dashes \
                 up. For a subtraction, end the line above with the minus",
                above.value
            );
            return Some(SyntaxError { message, offset });
        }
    }
    None
}

fn opens(content: &str, indent: usize) -> Option<Opening<'_>> {
    let after_dash = content.strip_prefix("- ").map(str::trim_start);
    let entry = after_dash.unwrap_or(content);
    if entry.ends_with(':') {
        return None;
    }
    // A block's or a quoted value's lines are skipped too, and nothing read starts with its `|` or its quote.
    Some(match entry.split_once(": ") {
        Some((_, value)) => {
            Opening { indent: indent + content.len() - entry.len(), value: value.trim(), is_item: false }
        }
        None => Opening { indent, value: entry, is_item: after_dash.is_some() },
    })
}
