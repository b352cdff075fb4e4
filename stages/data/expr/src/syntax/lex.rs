//! Cuts source text into tokens.

use super::{KEYWORDS, Node};

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    /// A number, a text or a column in backticks.
    Atom(Node),
    Word(&'a str),
    /// A word after a dot, which follows a bracket.
    Member(&'a str),
    /// A word before `=`.
    Named(&'a str),
    /// An operator, a bracket or a keyword.
    Symbol(&'a str),
}

/// Longest first.
const SYMBOLS: [&str; 27] = [
    "**", "//", "<<", ">>", "&&", "||", "<=", ">=", "==", "!=", "<", ">", "!", "~", "&", "|", "+", "-", "*", "/", "%",
    "(", ")", "[", "]", ",", ":",
];

const NAMESPACES: [&str; 4] = ["TMath::", "std::", "ROOT::VecOps::", "VecOps::"];

pub const LONE_EQUALS: &str = "`=` does not compare: write `==`";

pub fn starts_word(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

pub fn continues_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '.'
}

/// Each token with the text that it was made from.
pub fn tokens(source: &str) -> Result<Vec<(Token<'_>, &str)>, String> {
    let mut tokens = Vec::new();
    let mut rest = source.trim_start();
    while let Some(first) = rest.chars().next() {
        let (token, length) = match first {
            '"' | '\'' => quoted(rest).map(|(text, length)| (Token::Atom(Node::Text(text)), length))?,
            '`' => quoted(rest).map(|(name, length)| (Token::Atom(Node::Column(name)), length))?,
            '.' if rest[1..].starts_with(starts_word) => member(rest),
            '0'..='9' | '.' => number(rest)?,
            _ if starts_word(first) => word(rest),
            _ => symbol(rest, first)?,
        };
        tokens.push((token, &rest[..length]));
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

fn word(rest: &str) -> (Token<'_>, usize) {
    let namespace = NAMESPACES.iter().find(|prefix| rest.starts_with(**prefix)).map_or(0, |p| p.len());
    let length = rest[namespace..].find(|c| !continues_word(c)).map_or(rest.len(), |end| namespace + end);
    let word = &rest[..length];
    if let Some(value) = rest[length..].trim_start().strip_prefix('=').filter(|value| !value.starts_with('=')) {
        return (Token::Named(word), rest.len() - value.len());
    }
    (if KEYWORDS.contains(&word) { Token::Symbol(word) } else { Token::Word(word) }, length)
}

fn member(rest: &str) -> (Token<'_>, usize) {
    let length = rest.find(|c| !continues_word(c)).unwrap_or(rest.len());
    (Token::Member(&rest[1..length]), length)
}

fn symbol(rest: &str, first: char) -> Result<(Token<'_>, usize), String> {
    let symbol = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)).ok_or_else(|| match first {
        '=' => LONE_EQUALS.to_owned(),
        '^' => "`^` is not a power: write `**`".to_owned(),
        '?' => "there is no `? :`: write `where(condition, a, b)`".to_owned(),
        '≥' => "write `>=` for `≥`".to_owned(),
        '≤' => "write `<=` for `≤`".to_owned(),
        '≠' => "write `!=` for `≠`".to_owned(),
        '−' | '–' => format!("`{first}` is a typeset minus: write `-`"),
        '‘' | '’' | '“' | '”' => format!("`{first}` is a typeset quote: write ' or \""),
        '$' => "`$` starts only `$params.`, `$item.` and `$in.`".to_owned(),
        _ => format!("`{first}` has no meaning here. Put an odd column name in backticks"),
    })?;
    Ok((Token::Symbol(symbol), symbol.len()))
}

fn number(rest: &str) -> Result<(Token<'_>, usize), String> {
    let is_hexadecimal = rest.starts_with("0x") || rest.starts_with("0X");
    let mut previous = ' ';
    let ends = |c: char| {
        let exponent_sign = matches!(c, '+' | '-') && matches!(previous, 'e' | 'E') && !is_hexadecimal;
        previous = c;
        !(continues_word(c) || exponent_sign)
    };
    let length = rest.find(ends).unwrap_or(rest.len());
    Ok((Token::Atom(literal(&rest[..length])?), length))
}

/// A number as Python or C++ writes it, suffixes included.
fn literal(text: &str) -> Result<Node, String> {
    let plain = text.replace('_', "").to_lowercase();
    let integer = plain.trim_end_matches(['u', 'l']);
    let in_radix = |digits: &str, radix: u32| i128::from_str_radix(digits, radix).ok().map(Node::Int);
    let node = if let Some(digits) = integer.strip_prefix("0x") {
        in_radix(digits, 16)
    } else if let Some(digits) = integer.strip_prefix("0b") {
        in_radix(digits, 2)
    } else if let Ok(decimal) = integer.parse::<i128>() {
        if let Ok(octal) = i128::from_str_radix(integer, 8)
            && integer.starts_with('0')
            && octal != decimal
        {
            return Err(format!("`{text}` is octal in ROOT: write `{octal}` for that, or else `{decimal}`"));
        }
        Some(Node::Int(decimal))
    } else if let Some(single) = plain.strip_suffix('f') {
        single.parse().ok().filter(|value: &f32| value.is_finite()).map(Node::Float32)
    } else {
        plain.parse().ok().map(Node::Float)
    };
    node.ok_or_else(|| format!("`{text}` is not a number"))
}

/// The text up to the closing quote, and the length with both quotes. A backslash escapes a quote or itself.
fn quoted(rest: &str) -> Result<(String, usize), String> {
    let quote = char::from(rest.as_bytes()[0]);
    let mut text = String::new();
    let mut chars = rest.char_indices().skip(1).peekable();
    while let Some((at, c)) = chars.next() {
        match c {
            _ if c == quote => return Ok((text, at + 1)),
            '\\' => text.push(chars.next_if(|&(_, next)| next == quote || next == '\\').map_or(c, |(_, next)| next)),
            _ => text.push(c),
        }
    }
    Err(format!("a {quote} is not closed"))
}
