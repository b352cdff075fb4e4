//! Numbers whose spelling says more than their value: `1.10` is 1.1 in a cut, and `v${params.version}.csv` is v1.10.csv.
//!
//! JSON's tree cannot hold a spelling, so such a number travels as a marked text. [`super::Setting`] reads it as either.

use serde_json::Value;

/// From Unicode's private use area, so that no user's text starts with it.
const MARK: char = '\u{e000}';

/// Whether a number ends in a zero that its value would not print: `1.10` and `2.00`, but not `2.0`.
pub fn has_trailing_zero(text: &str) -> bool {
    let Some((whole, fraction)) = text.trim_start_matches('-').split_once('.') else { return false };
    let are_digits = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    are_digits && !whole.is_empty() && fraction.len() > 1 && fraction.ends_with('0')
}

pub fn marked(spelling: &str) -> Value {
    format!("{MARK}{spelling}").into()
}

pub fn spelling(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix(MARK)
}

pub fn number(value: &Value) -> Option<f64> {
    spelling(value)?.parse().ok()
}
