//! The message for a misspelt name.

/// Up to this many valid names are listed when none is near.
pub const LISTED_NAMES: usize = 24;

/// The valid name that is nearly the same, or else the only one that contains it.
pub fn nearest_name<'a, S: AsRef<str>>(name: &str, valid: &'a [S]) -> Option<&'a str> {
    let (wanted, names) = (name.to_lowercase(), || valid.iter().map(AsRef::as_ref));
    let distance = |candidate: &&str| {
        let plain = strsim::damerau_levenshtein(name, candidate);
        (strsim::damerau_levenshtein(&wanted, &candidate.to_lowercase()), plain)
    };
    let near = |candidate: &&str| distance(candidate).0 <= wanted.chars().count().div_ceil(3);
    let mut longer = names().filter(|candidate| wanted.len() > 1 && candidate.to_lowercase().contains(&wanted));
    names().min_by_key(distance).filter(near).or_else(|| longer.next().filter(|_| longer.next().is_none()))
}

/// Says that there is no `what` called `name`, and gives the nearest valid name or else the choices.
pub fn unknown_name<S: AsRef<str>>(what: &str, name: &str, valid: impl IntoIterator<Item = S>) -> String {
    let valid: Vec<S> = valid.into_iter().collect();
    let listed = || valid.iter().take(LISTED_NAMES).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    let advice = match nearest_name(name, &valid) {
        Some(nearest) => format!("Did you mean `{nearest}`?"),
        None if valid.is_empty() => "There are none".to_owned(),
        None if valid.len() <= LISTED_NAMES => format!("Choose from: {}", listed()),
        None => format!("Choose from: {} and {} more", listed(), valid.len() - LISTED_NAMES),
    };
    format!("there is no {what} `{name}`. {advice}")
}
