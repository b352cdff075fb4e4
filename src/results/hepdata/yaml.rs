//! Texts and numbers as HEPData reads them. It takes YAML 1.1, in which `no` is false and `1e-7` is a text, so a
//! library for today's YAML would not do.

/// The digits of a number that has no error. They leave out the noise in an edge such as 0.30000000000000004.
pub const ALL_DIGITS: i32 = 12;
pub const MISSING: &str = "\"-\"";

pub fn quoted(text: &str) -> String {
    let is_unprintable =
        |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}');
    serde_json::Value::from(text.replace(is_unprintable, " ")).to_string()
}

/// A number to so many significant digits. An integer keeps all of its own.
pub fn number(value: f64, digits: i32) -> String {
    if value.is_nan() {
        return MISSING.to_owned();
    }
    if value.is_infinite() {
        return if value > 0.0 { ".inf" } else { "-.inf" }.to_owned();
    }
    let decimals = (digits.clamp(1, 17) - 1) as usize;
    let scientific = format!("{value:.decimals$e}");
    let rounded: f64 = scientific.parse().unwrap_or(value);
    if value.fract() == 0.0 && value.abs() < 1e15 {
        return (value + 0.0).to_string();
    }
    if (1e-5..1e15).contains(&rounded.abs()) {
        return rounded.to_string();
    }
    let scientific = format!("{rounded:e}");
    let (mantissa, power) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    let point = if mantissa.contains('.') { "" } else { ".0" };
    format!("{mantissa}{point}e{}{power}", if power.starts_with('-') { "" } else { "+" })
}

/// A setting such as `13000` or `P P --> Z X`.
pub fn text_or_number(text: &str) -> String {
    match text.parse::<f64>() {
        Ok(value) if value.is_finite() => number(value, ALL_DIGITS),
        _ => quoted(text),
    }
}

/// `name: …, units: …` of a heading such as `mass [GeV]`, which otherwise has this `unit`.
pub fn name_and_units(heading: &str, unit: Option<&str>) -> String {
    let own = heading.trim().strip_suffix(']').and_then(|rest| rest.rsplit_once(" ["));
    match own.or(unit.map(|unit| (heading, unit))) {
        Some((name, unit)) => format!("name: {}, units: {}", quoted(name.trim()), quoted(unit)),
        None => format!("name: {}", quoted(heading)),
    }
}

/// A histogram's title, which is in ROOT's markup, as TeX: `#mu^{+} mass` is `$\mu^{+}$ mass`. `None` if it is empty.
pub fn tex_of_title(title: &str) -> Option<String> {
    let mut depth = 0;
    let ends_word = |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0 && matches!(c, ' ' | '[' | ']')
    };
    let mut tex = String::new();
    for piece in title.split_inclusive(ends_word) {
        let word = piece.trim_end_matches([' ', '[', ']']);
        let has_command = word.split('#').skip(1).any(|rest| rest.starts_with(char::is_alphabetic));
        if (has_command || word.contains("_{") || word.contains("^{")) && !title.contains('$') {
            tex += &format!("${}${}", word.replace('#', "\\"), &piece[word.len()..]);
        } else {
            tex += piece;
        }
    }
    (!tex.is_empty()).then_some(tex)
}
