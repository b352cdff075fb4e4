//! The names of letters and signs, in TeX and in ROOT.

const GREEK: &str = "alpha α beta β gamma γ delta δ epsilon ε varepsilon ε zeta ζ eta η theta θ vartheta ϑ iota ι \
    kappa κ lambda λ mu μ nu ν xi ξ omicron ο pi π rho ρ sigma σ varsigma ς tau τ upsilon υ phi ϕ varphi φ chi χ psi ψ \
    omega ω Gamma Γ Delta Δ Theta Θ Lambda Λ Xi Ξ Pi Π Sigma Σ Upsilon Υ varUpsilon ϒ Phi Φ Psi Ψ Omega Ω";
const SIGNS: &str = "pm ± mp ∓ times × cdot · le ≤ leq ≤ ge ≥ geq ≥ ne ≠ neq ≠ ll ≪ gg ≫ approx ≈ sim ∼ simeq ≃ \
    lesssim ≲ gtrsim ≳ propto ∝ equiv ≡ to → rightarrow → leftarrow ← leftrightarrow ↔ Rightarrow ⇒ uparrow ↑ \
    downarrow ↓ infty ∞ ell ℓ hbar ℏ partial ∂ nabla ∇ sum ∑ prod ∏ int ∫ in ∈ perp ⊥ parallel ∥ langle ⟨ rangle ⟩ \
    circ ∘ degree ° prime ′ ast * star ⋆ dagger † ldots … dots … oplus ⊕ otimes ⊗ odot ⊙ bullet • mid | vert | \
    lt < gt > LT ⟨ GT ⟩ cbar | upoint · minus − plus +";
/// A name this long is hardly the start of an ordinary word.
const DISTINCT_LENGTH: usize = 5;

fn entries(table: &'static str) -> impl Iterator<Item = (&'static str, char)> {
    let mut words = table.split(' ');
    std::iter::from_fn(move || Some((words.next()?, words.next()?.chars().next()?)))
}

pub(super) fn named(name: &str) -> Option<char> {
    entries(GREEK).chain(entries(SIGNS)).find(|entry| entry.0 == name).map(|entry| entry.1)
}

/// The name with which `word` starts, since ROOT needs nothing after one: `#DeltaR`, `#mum`. `#pixels` has none.
pub(super) fn at_start(word: &str) -> Option<&'static str> {
    let greek = entries(GREEK).map(|entry| (entry.0, true));
    let signs = entries(SIGNS).map(|entry| (entry.0, false));
    let starts_word = |&(name, is_greek): &(&str, bool)| {
        word.strip_prefix(name).is_some_and(|rest| {
            !rest.starts_with(char::is_lowercase) || (is_greek && (rest.len() == 1 || name.len() >= DISTINCT_LENGTH))
        })
    };
    greek.chain(signs).filter(starts_word).map(|entry| entry.0).max_by_key(|name| name.len())
}

/// The letter of `\mathcal`, for those that have one.
pub(super) fn calligraphic(letter: char) -> char {
    match letter {
        'B' => 'ℬ',
        'E' => 'ℰ',
        'F' => 'ℱ',
        'H' => 'ℋ',
        'L' => 'ℒ',
        'M' => 'ℳ',
        'R' => 'ℛ',
        _ => letter,
    }
}
