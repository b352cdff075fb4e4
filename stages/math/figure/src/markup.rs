//! The markup of labels: TeX between dollar signs, and elsewhere only `\alpha`, `_{...}` and `^{...}`.
//!
//! Everything else, a bare `_` and an unknown command included, stays as it was typed.

use crate::canvas::escape;

/// Deeper groups are left as text, which bounds the recursion.
const MAX_DEPTH: usize = 8;

const SYMBOLS: &str = "alpha α beta β gamma γ delta δ epsilon ε varepsilon ε zeta ζ eta η theta θ vartheta ϑ iota ι \
    kappa κ lambda λ mu μ nu ν xi ξ pi π rho ρ sigma σ tau τ upsilon υ phi ϕ varphi φ chi χ psi ψ omega ω \
    Gamma Γ Delta Δ Theta Θ Lambda Λ Xi Ξ Pi Π Sigma Σ Upsilon Υ Phi Φ Psi Ψ Omega Ω \
    pm ± mp ∓ times × cdot · le ≤ leq ≤ ge ≥ geq ≥ ne ≠ neq ≠ ll ≪ gg ≫ approx ≈ sim ∼ simeq ≃ propto ∝ equiv ≡ \
    to → rightarrow → leftarrow ← leftrightarrow ↔ infty ∞ ell ℓ hbar ℏ partial ∂ nabla ∇ sum ∑ int ∫ in ∈ \
    perp ⊥ parallel ∥ langle ⟨ rangle ⟩ circ ∘ degree ° prime ′ ast * dagger † ldots … dots …";
const FUNCTIONS: [&str; 10] = ["ln", "log", "exp", "sin", "cos", "tan", "tanh", "min", "max", "det"];
/// TeX puts a space on each side of these.
const RELATIONS: &str = "=<>≤≥≠≪≫≈∼≃∝≡→←↔∈";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Piece {
    Letter { letter: char, italic: bool },
    Scripts { below: Vec<Piece>, above: Vec<Piece> },
    Barred(Vec<Piece>),
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Text,
    Math,
    /// Inside `\mathrm`.
    Upright,
}

/// Markup that shows `text` exactly, for a column's name or a value from the data.
pub fn literal(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        if matches!(letter, '\\' | '$' | '{' | '}') {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}

/// The label without its markup.
pub fn plain(label: &str) -> String {
    flatten(&parse(label))
}

/// The page must set the two parts of a `scripts` span one above the other.
pub fn to_html(label: &str) -> String {
    html(&parse(label)).replace("</i><i>", "")
}

pub(crate) fn flatten(pieces: &[Piece]) -> String {
    let text = |piece: &Piece| match piece {
        Piece::Letter { letter, .. } => letter.to_string(),
        Piece::Scripts { below, above } => flatten(above) + &flatten(below),
        Piece::Barred(inner) => flatten(inner),
    };
    pieces.iter().map(text).collect()
}

fn html(pieces: &[Piece]) -> String {
    let wrap = |tag: &str, inner: &[Piece]| match inner {
        [] => String::new(),
        _ => format!("<{tag}>{}</{tag}>", html(inner)),
    };
    let element = |piece: &Piece| match piece {
        Piece::Letter { letter, italic: true } => format!("<i>{letter}</i>"),
        Piece::Letter { letter, .. } => escape(letter.encode_utf8(&mut [0; 4])),
        Piece::Scripts { below, above } if below.is_empty() || above.is_empty() => {
            wrap("sup", above) + &wrap("sub", below)
        }
        Piece::Scripts { below, above } => {
            format!("<span class=\"scripts\">{}{}</span>", wrap("sup", above), wrap("sub", below))
        }
        Piece::Barred(inner) => format!("<span style=\"text-decoration:overline\">{}</span>", html(inner)),
    };
    pieces.iter().map(element).collect()
}

pub(crate) fn parse(label: &str) -> Vec<Piece> {
    Parser { rest: label }.group(Mode::Text, 0, None)
}

fn upright(text: &str) -> impl Iterator<Item = Piece> {
    text.chars().map(|letter| Piece::Letter { letter, italic: false })
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn eat(&mut self, letter: char) -> bool {
        self.rest.strip_prefix(letter).map(|rest| self.rest = rest).is_some()
    }

    fn group(&mut self, mode: Mode, depth: usize, end: Option<char>) -> Vec<Piece> {
        let mut pieces = Vec::new();
        while !self.rest.is_empty() && !end.is_some_and(|end| self.eat(end)) {
            self.item(mode, depth, &mut pieces);
        }
        pieces
    }

    /// A braced group, or one item.
    fn argument(&mut self, mode: Mode, depth: usize) -> Vec<Piece> {
        self.rest = self.rest.trim_start();
        if self.eat('{') {
            return self.group(mode, depth + 1, Some('}'));
        }
        let mut pieces = Vec::new();
        if !self.rest.starts_with('$') {
            self.item(mode, depth + 1, &mut pieces);
        }
        pieces
    }

    /// As in Markdown, a formula has no space just inside its dollars, and no digit after them.
    fn opens_formula(&self) -> bool {
        self.rest.split_once('$').is_some_and(|(formula, after)| {
            !formula.is_empty() && formula.trim() == formula && !after.starts_with(|c: char| c.is_ascii_digit())
        })
    }

    fn item(&mut self, mode: Mode, depth: usize, pieces: &mut Vec<Piece>) {
        let Some(letter) = self.rest.chars().next() else { return };
        self.eat(letter);
        let in_formula = mode != Mode::Text;
        match letter {
            _ if depth > MAX_DEPTH => pieces.push(Piece::Letter { letter, italic: false }),
            '$' if !in_formula && self.opens_formula() => pieces.extend(self.group(Mode::Math, depth, Some('$'))),
            '{' if in_formula => pieces.extend(self.group(mode, depth + 1, Some('}'))),
            '_' | '^' if in_formula || self.rest.starts_with('{') => {
                let script = self.argument(mode, depth);
                if !matches!(pieces.last(), Some(Piece::Scripts { .. })) {
                    pieces.push(Piece::Scripts { below: Vec::new(), above: Vec::new() });
                }
                if let Some(Piece::Scripts { below, above }) = pieces.last_mut() {
                    if letter == '_' { below } else { above }.extend(script);
                }
            }
            '\\' => self.command(mode, depth, pieces),
            ' ' if mode == Mode::Math => {}
            '~' if in_formula => pieces.extend(upright(" ")),
            '-' if in_formula || (depth > 0 && !self.rest.starts_with(char::is_alphabetic)) => {
                pieces.extend(upright("−"));
            }
            _ => push_symbol(letter, mode, depth, pieces),
        }
    }

    fn command(&mut self, mode: Mode, depth: usize, pieces: &mut Vec<Piece>) {
        let (name, rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_alphabetic).count());
        self.rest = rest;
        match name {
            "" => match rest.chars().next() {
                Some(letter @ ('\\' | '$' | '{' | '}' | '_' | '^' | '%' | '#' | '&')) if self.eat(letter) => {
                    pieces.push(Piece::Letter { letter, italic: false });
                }
                Some(space @ (',' | ';' | ' ')) if mode != Mode::Text && self.eat(space) => {
                    pieces.extend(upright(if space == ',' { "\u{2009}" } else { " " }));
                }
                _ => pieces.extend(upright("\\")),
            },
            "mathrm" | "mathcal" | "mathbf" | "operatorname" => pieces.extend(self.argument(Mode::Upright, depth)),
            "text" | "textrm" => pieces.extend(self.argument(Mode::Text, depth)),
            "mathit" => pieces.extend(self.argument(Mode::Math, depth)),
            "bar" | "overline" => pieces.push(Piece::Barred(self.argument(mode, depth))),
            "sqrt" => pieces.extend(upright("√").chain([Piece::Barred(self.argument(mode, depth))])),
            "frac" => {
                let (numerator, denominator) = (self.argument(mode, depth), self.argument(mode, depth));
                pieces.extend(bracketed(numerator).into_iter().chain(upright("/")).chain(bracketed(denominator)));
            }
            "left" | "right" if mode != Mode::Text => {}
            _ if mode != Mode::Text && FUNCTIONS.contains(&name) => {
                pieces.extend(upright(name).chain(upright(if rest.starts_with(['(', '_', '^']) {
                    ""
                } else {
                    "\u{2009}"
                })));
            }
            _ => match SYMBOLS.split(' ').skip_while(|word| *word != name).nth(1) {
                Some(symbol) => symbol.chars().for_each(|letter| push_symbol(letter, mode, depth, pieces)),
                None => pieces.extend(upright("\\").chain(upright(name))),
            },
        }
    }
}

fn bracketed(pieces: Vec<Piece>) -> Vec<Piece> {
    let is_sum = pieces.iter().any(|piece| matches!(piece, Piece::Letter { letter: '+' | '−', .. }));
    if is_sum { upright("(").chain(pieces).chain(upright(")")).collect() } else { pieces }
}

fn push_symbol(letter: char, mode: Mode, depth: usize, pieces: &mut Vec<Piece>) {
    let spaced = mode == Mode::Math && depth == 0 && RELATIONS.contains(letter);
    let space = if spaced { " " } else { "" };
    let italic = mode == Mode::Math && (letter.is_ascii_alphabetic() || ('α'..='ϕ').contains(&letter));
    let before = if pieces.is_empty() { "" } else { space };
    pieces.extend(upright(before).chain([Piece::Letter { letter, italic }]).chain(upright(space)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_gives_greek_letters_and_scripts() {
        assert_eq!(to_html(r"$\chi^2$/ndof"), "<i>χ</i><sup>2</sup>/ndof");
        assert_eq!(to_html(r"K_{S} \to \pi^{+}\pi^{-}"), "K<sub>S</sub> → π<sup>+</sup>π<sup>−</sup>");
        assert_eq!(to_html(r"$p_\mathrm{T}>2$"), "<i>p</i><sub>T</sub> &gt; 2");
    }

    #[test]
    fn ordinary_text_stays_as_typed() {
        for text in ["dca_pos", "x^2", "100%", "=SUM(A1)", "from $5 to $6", r"C:\data", "{a}", "<script>"] {
            assert_eq!(plain(text), text);
        }
        for text in [r"$\alpha$", "x_{1}", r"\\", r"a\_b"] {
            assert_eq!(plain(&literal(text)), text);
        }
        assert_eq!(to_html("<script>"), "&lt;script&gt;");
    }

    #[test]
    fn endless_nesting_is_cut_off() {
        assert!(plain(&"x^{".repeat(100_000)).ends_with("x^{"));
    }
}
