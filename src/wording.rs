//! Counts, sizes and lists as messages spell them.

pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number as u64), if number == 1 { "" } else { "s" })
}

pub fn usage(usage: cutflow_cache::Usage) -> String {
    format!("{} in {}", bytesize::ByteSize(usage.bytes).display().si(), count(usage.files as usize, "file"))
}

/// The first few items, and how many more there are.
pub fn abridged(items: &[impl AsRef<str>], shown: usize, separator: &str) -> String {
    let listed = items.iter().take(shown).map(AsRef::as_ref).collect::<Vec<_>>().join(separator);
    if items.len() > shown { format!("{listed} and {} more", items.len() - shown) } else { listed }
}

/// As in "svg, png or pdf".
pub fn alternatives(items: &[&str]) -> String {
    match items.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => items.concat(),
    }
}
