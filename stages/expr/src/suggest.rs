//! The message for a misspelt name.

/// Up to this many valid names are listed when none is near.
const LISTED: usize = 24;

/// Says that there is no `what` called `name`, and gives the nearest valid name or else the choices.
pub fn unknown_name<S: AsRef<str>>(what: &str, name: &str, valid: impl IntoIterator<Item = S>) -> String {
    let valid: Vec<S> = valid.into_iter().collect();
    let wanted = name.to_lowercase();
    let distance = |candidate: &&str| {
        let plain = strsim::damerau_levenshtein(name, candidate);
        (strsim::damerau_levenshtein(&wanted, &candidate.to_lowercase()), plain)
    };
    let names = || valid.iter().map(AsRef::as_ref);
    let near = |candidate: &&str| distance(candidate).0 <= wanted.chars().count().div_ceil(3);
    let advice = match names().min_by_key(distance) {
        None => "There are none".to_owned(),
        Some(nearest) if near(&nearest) => format!("Did you mean `{nearest}`?"),
        Some(_) if valid.len() <= LISTED => format!("Choose from: {}", names().collect::<Vec<_>>().join(", ")),
        Some(nearest) => format!("The nearest of {} is `{nearest}`", valid.len()),
    };
    format!("there is no {what} `{name}`. {advice}")
}
