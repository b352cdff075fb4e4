//! The message for a misspelt name.

/// Up to this many valid names are listed when none is near, if the whole list can be had elsewhere.
pub const LISTED_NAMES: usize = 24;

/// The valid name that is nearly the same, or else the only one that contains it.
pub fn nearest_name<'a, S: AsRef<str>>(name: &str, valid: &'a [S]) -> Option<&'a str> {
    let wanted = name.to_lowercase();
    let names = || valid.iter().map(AsRef::as_ref);
    let distance = |candidate: &&str| {
        let plain = strsim::damerau_levenshtein(name, candidate);
        (strsim::damerau_levenshtein(&wanted, &candidate.to_lowercase()), plain)
    };
    let near = |candidate: &&str| distance(candidate).0 <= wanted.chars().count().div_ceil(3);
    if let Some(nearest) = names().min_by_key(distance).filter(near) {
        return Some(nearest);
    }
    let mut longer = names().filter(|candidate| wanted.len() > 1 && candidate.to_lowercase().contains(&wanted));
    match (longer.next(), longer.next()) {
        (Some(only), None) => Some(only),
        _ => None,
    }
}

/// Where a user finds every name of a sort that can have hundreds.
fn whole_list(what: &str) -> Option<&'static str> {
    match what {
        "column" => Some("`cutflow show` lists them all"),
        "histogram" => Some("`cutflow show FILE` lists them all"),
        "function" => Some("docs/expressions.md lists them all"),
        _ => None,
    }
}

/// Says that there is no `what` called `name`, and gives the nearest valid name or else the choices.
pub fn unknown_name<S: AsRef<str>>(what: &str, name: &str, valid: impl IntoIterator<Item = S>) -> String {
    let valid: Vec<S> = valid.into_iter().collect();
    let listed = |shown: usize| valid.iter().take(shown).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    let advice = match (nearest_name(name, &valid), whole_list(what)) {
        (Some(nearest), _) => format!("Did you mean `{nearest}`?"),
        _ if valid.is_empty() => "There are none".to_owned(),
        (_, Some(place)) if valid.len() > LISTED_NAMES => {
            format!("Choose from: {} and {} more ({place})", listed(LISTED_NAMES), valid.len() - LISTED_NAMES)
        }
        _ => format!("Choose from: {}", listed(valid.len())),
    };
    format!("there is no {what} `{name}`. {advice}")
}

#[cfg(test)]
mod tests {
    use super::unknown_name;

    #[test]
    fn a_long_list_is_whole_or_says_where_the_rest_is() {
        let names: Vec<String> = (0..30).map(|number| format!("name{number}")).collect();
        assert!(unknown_name("column", "zz", &names).ends_with("name23 and 6 more (`cutflow show` lists them all)"));
        assert!(unknown_name("parameter", "zz", &names).ends_with("name28, name29"));
    }
}
