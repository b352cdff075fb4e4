//! How one value is spelled in a cell. The CSV writer asks the same questions, so that what it writes reads back equal.

use std::borrow::Cow;

/// In any column but one of text, these mean null.
const MISSING: [&[u8]; 8] = [b"", b"NA", b"N/A", b"n/a", b"#N/A", b"null", b"NULL", b"None"];
/// A float holds every integer below this, which is 2^53.
pub const EXACT_INTEGERS: f64 = 9_007_199_254_740_992.0;
const THOUSANDS_MARKS: [char; 5] = [',', '\'', ' ', '\u{a0}', '\u{202f}'];
const MAX_LIST_DEPTH: usize = 8;

/// A cell without its padding and its outer quotes.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub content: &'a [u8],
    pub is_quoted: bool,
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn of(raw: &'a [u8]) -> Self {
        match raw.trim_ascii() {
            [b'"', content @ .., b'"'] => Self { content, is_quoted: true },
            content => Self { content, is_quoted: false },
        }
    }

    /// Whether nothing at all was written, not even quotes.
    pub fn is_blank(self) -> bool {
        self.content.is_empty() && !self.is_quoted
    }

    pub fn is_missing(self) -> bool {
        MISSING.contains(&self.content)
    }

    /// Whether it is a number in some notation.
    pub fn is_number(self) -> bool {
        let is_spelled = |content: &[u8]| str::from_utf8(content).is_ok_and(is_point_number);
        is_spelled(self.content) || (!self.content.ends_with(b",") && is_spelled(&swap_marks(self.content)))
    }

    /// Whether it is a number or a boolean.
    pub fn is_value(self) -> bool {
        self.is_number() || boolean(self.content).is_some()
    }

    /// The content with each doubled quote as one. `None` if it is not UTF-8.
    #[inline]
    pub fn unescaped(self) -> Option<Cow<'a, str>> {
        let text = str::from_utf8(self.content).ok()?;
        let has_quotes = self.is_quoted && memchr::memchr(b'"', self.content).is_some();
        Some(if has_quotes { text.replace("\"\"", "\"").into() } else { text.into() })
    }

    /// As [`Self::unescaped`], without the `'` of [`needs_guard`].
    #[inline]
    pub fn text(self) -> Option<Cow<'a, str>> {
        let text = self.unescaped()?;
        let is_guarded = text.starts_with('\'') && needs_guard(&text);
        Some(if is_guarded { text[1..].to_owned().into() } else { text })
    }

    /// The content for a message.
    pub fn shown(self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.content)
    }
}

pub fn boolean(content: &[u8]) -> Option<bool> {
    if content.eq_ignore_ascii_case(b"true") {
        Some(true)
    } else if content.eq_ignore_ascii_case(b"false") {
        Some(false)
    } else {
        None
    }
}

/// A table copied from a paper has a typeset minus sign.
fn with_ascii_minus(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.replace('−', "-").into() }
}

/// A decimal or hexadecimal integer.
pub fn integer(text: &str) -> Option<i128> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) if !digits.starts_with('+') => u64::from_str_radix(digits, 16).ok().map(i128::from),
        _ => with_ascii_minus(text).parse().ok(),
    }
}

/// The float nearest to a number, however that is spelled.
pub fn nearest_float(text: &str) -> Option<f64> {
    let decimal = fast_float2::parse(&*with_ascii_minus(text)).ok();
    decimal.or_else(|| integer(text).map(|value| value as f64))
}

/// Whether `text` is an integer that its nearest float does not equal.
pub fn would_be_rounded(text: &str, nearest: f64) -> bool {
    if nearest.abs() < EXACT_INTEGERS {
        return false;
    }
    let digits = text.trim_start_matches(['+', '-', '−', '0']);
    match integer(text) {
        Some(value) => nearest as i128 != value,
        None => digits.bytes().all(|byte| byte.is_ascii_digit()) && format!("{:.0}", nearest.abs()) != digits,
    }
}

/// Whether it is a number whose decimal mark, if any, is a point.
fn is_point_number(text: &str) -> bool {
    is_plain_number(text) || without_thousands(text).is_some()
}

fn is_plain_number(text: &str) -> bool {
    nearest_float(text).is_some()
}

/// `1,234,567.5` as `1234567.5`. `None` unless it is a number whose digits are in such groups.
pub fn without_thousands(text: &str) -> Option<String> {
    let whole = text.split('.').next()?.trim_start_matches(['+', '-', '−']);
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let (first, rest) = whole.split_once(THOUSANDS_MARKS)?;
    let starts_well = (1..=3).contains(&first.len()) && is_digits(first) && !first.starts_with('0');
    if !starts_well || !rest.split(THOUSANDS_MARKS).all(|group| group.len() == 3 && is_digits(group)) {
        return None;
    }
    let plain = text.replacen(whole, &whole.replace(THOUSANDS_MARKS, ""), 1);
    is_plain_number(&plain).then_some(plain)
}

/// The items of a list such as `[1, 2]`, `[[1], []]` or `["a", "b"]`. They are not checked.
pub fn list_items(text: &[u8]) -> Option<Vec<&[u8]>> {
    let inside = text.strip_prefix(b"[")?.strip_suffix(b"]")?;
    let mut items = Vec::new();
    let mut item_start = 0;
    let mut depth = 0usize;
    let mut is_in_string = false;
    let mut position = 0;
    while position < inside.len() {
        match inside[position] {
            b'"' => is_in_string = !is_in_string,
            b'\\' if is_in_string => position += 1,
            _ if is_in_string => {}
            b'[' => depth += 1,
            b']' => depth = depth.checked_sub(1)?,
            b',' if depth == 0 && inside.get(position + 1) == Some(&b' ') => {
                items.push(&inside[item_start..position]);
                item_start = position + 2;
            }
            _ => {}
        }
        position += 1;
    }
    if !inside.is_empty() {
        items.push(&inside[item_start..]);
    }
    Some(items)
}

pub fn is_list(text: &[u8]) -> bool {
    is_list_within(text, MAX_LIST_DEPTH)
}

fn is_list_within(text: &[u8], depth: usize) -> bool {
    let is_item = |item: &[u8]| match item.first() {
        Some(b'[') => is_list_within(item, depth - 1),
        Some(b'"') => serde_json::from_slice::<String>(item).is_ok(),
        _ => !reads_as_text(item),
    };
    depth > 0 && list_items(text).is_some_and(|items| items.into_iter().all(is_item))
}

/// Whether these bytes, without quotes, would be neither a number, a boolean nor null.
pub fn reads_as_text(content: &[u8]) -> bool {
    // Most text is settled by its first letter.
    if content.first().is_some_and(|first| first.is_ascii_alphabetic() && !b"nNiItTfF".contains(first)) {
        return true;
    }
    let is_number = str::from_utf8(content).is_ok_and(is_point_number);
    !is_number && boolean(content).is_none() && !MISSING.contains(&content)
}

/// Whether a text is written with a `'` in front, since a spreadsheet would run it or it would read back as a list.
pub fn needs_guard(text: &str) -> bool {
    let unguarded = text.trim_start_matches('\'').as_bytes();
    match unguarded.first() {
        Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r') => true,
        Some(b'[') => is_list(unguarded),
        _ => false,
    }
}

/// Whether a text must be quoted to read back as it is. In a table's only column, a space could pass for a separator.
pub fn needs_quotes(text: &str, is_only_column: bool) -> bool {
    let bytes = text.as_bytes();
    let has_mark = bytes.iter().any(|byte| matches!(byte, b',' | b';' | b'\t' | b'|' | b'"' | b'\n' | b'\r' | 0));
    // These would start a comment, a web page or JSON, or be dropped as a byte-order mark.
    let starts_oddly = text.starts_with(['#', '<', '[', '\u{feff}']);
    let is_padded = bytes.trim_ascii().len() < bytes.len();
    has_mark || starts_oddly || is_padded || (is_only_column && bytes.contains(&b' ')) || !reads_as_text(bytes)
}

/// Turns a decimal comma into a point, and a point between thousands into a comma.
pub fn swap_marks(text: &[u8]) -> Vec<u8> {
    let swap = |&byte: &u8| if matches!(byte, b',' | b'.') { byte ^ b',' ^ b'.' } else { byte };
    text.iter().map(swap).collect()
}
