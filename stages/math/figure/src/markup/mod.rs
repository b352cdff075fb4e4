//! The markup of labels: TeX between dollar signs, and elsewhere `\alpha`, ROOT's `#alpha`, `_{...}` and `^{...}`.
//!
//! Everything else, a bare `_` and an unknown command included, stays as it was typed.

mod parse;
mod symbols;

pub(crate) use parse::parse;

use crate::canvas::escape;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Font {
    pub bold: bool,
    pub italic: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Accent {
    Bar,
    Hat,
    Tilde,
    Arrow,
    Dot,
    Slash,
}

impl Accent {
    fn named(name: &str) -> Option<Self> {
        match name {
            "bar" | "overline" => Some(Self::Bar),
            "hat" | "widehat" => Some(Self::Hat),
            "tilde" | "widetilde" => Some(Self::Tilde),
            "vec" => Some(Self::Arrow),
            "dot" => Some(Self::Dot),
            "slash" | "slashed" => Some(Self::Slash),
            _ => None,
        }
    }

    /// The character that puts it on the one before.
    fn combining(self) -> char {
        match self {
            Self::Bar => '\u{305}',
            Self::Hat => '\u{302}',
            Self::Tilde => '\u{303}',
            Self::Arrow => '\u{20d7}',
            Self::Dot => '\u{307}',
            Self::Slash => '\u{338}',
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Piece {
    Letter { letter: char, font: Font },
    Scripts { below: Vec<Piece>, above: Vec<Piece> },
    Fraction { above: Vec<Piece>, below: Vec<Piece> },
    Lines { above: Vec<Piece>, below: Vec<Piece> },
    Accented(Accent, Vec<Piece>),
    Root(Vec<Piece>),
    Scaled(f64, Vec<Piece>),
}

/// Markup that shows `text` exactly, for a column's name or a value from the data.
pub fn literal(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        if matches!(letter, '\\' | '$' | '{' | '}' | '#') {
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
    html(&parse(label)).replace("</b><b>", "").replace("</i><i>", "")
}

pub(crate) fn flatten(pieces: &[Piece]) -> String {
    let term = |pieces: &[Piece]| match pieces {
        [_] | [_, Piece::Scripts { .. }] => flatten(pieces),
        _ => format!("({})", flatten(pieces)),
    };
    let mut text = String::new();
    for piece in pieces {
        match piece {
            Piece::Letter { letter, .. } => text.push(*letter),
            Piece::Scripts { below, above } => text += &(flatten(above) + &flatten(below)),
            Piece::Fraction { above, below } => text += &format!("{}/{}", term(above), term(below)),
            Piece::Lines { above, below } => text += &format!("{} {}", flatten(above), flatten(below)),
            Piece::Root(inner) => text += &format!("√{}", flatten(inner)),
            Piece::Accented(_, inner) | Piece::Scaled(_, inner) => text += &flatten(inner),
        }
    }
    text
}

fn html(pieces: &[Piece]) -> String {
    const OVERLINE: &str = "<span style=\"text-decoration:overline\">";
    const STACKED: &str = "display:inline-grid;vertical-align:middle;line-height:1.15";
    let wrap = |tag: &str, inner: &[Piece]| match inner {
        [] => String::new(),
        _ => format!("<{tag}>{}</{tag}>", html(inner)),
    };
    let element = |piece: &Piece| match piece {
        Piece::Letter { letter, font } => {
            let text = escape(letter.encode_utf8(&mut [0; 4]));
            let text = if font.italic { format!("<i>{text}</i>") } else { text };
            if font.bold { format!("<b>{text}</b>") } else { text }
        }
        Piece::Scripts { below, above } if below.is_empty() || above.is_empty() => {
            wrap("sup", above) + &wrap("sub", below)
        }
        Piece::Scripts { below, above } => {
            format!("<span class=\"scripts\">{}{}</span>", wrap("sup", above), wrap("sub", below))
        }
        Piece::Fraction { above, below } => format!(
            "<span style=\"{STACKED};text-align:center;font-size:80%\">{}<span style=\"border-top:1px solid\">{}</span></span>",
            wrap("span", above),
            html(below)
        ),
        Piece::Lines { above, below } => {
            format!("<span style=\"{STACKED}\">{}{}</span>", wrap("span", above), wrap("span", below))
        }
        Piece::Accented(Accent::Bar, inner) => format!("{OVERLINE}{}</span>", html(inner)),
        Piece::Accented(accent, inner) => format!("{}{}", html(inner), accent.combining()),
        Piece::Root(inner) => format!("√{OVERLINE}{}</span>", html(inner)),
        Piece::Scaled(_, inner) => html(inner),
    };
    pieces.iter().map(element).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_gives_greek_letters_and_scripts() {
        assert_eq!(to_html(r"$\chi^2$/ndof"), "<i>χ</i><sup>2</sup>/ndof");
        assert_eq!(to_html(r"K_{S} \to \pi^{+}\pi^{-}"), "K<sub>S</sub> → π<sup>+</sup>π<sup>−</sup>");
        assert_eq!(to_html(r"$p_\mathrm{T}>2$"), "<i>p</i><sub>T</sub> &gt; 2");
        assert_eq!(to_html(r"$p_{\rm T} x$"), "<i>p</i><sub>T</sub><i>x</i>");
    }

    #[test]
    fn letters_are_bold_or_italic_in_tex_and_in_root() {
        for label in [r"\textbf{CMS} \textit{2016-18}", "#bf{CMS} #it{2016-18}", "#font[62]{CMS} #font[52]{2016-18}"] {
            assert_eq!(to_html(label), "<b>CMS</b> <i>2016-18</i>");
        }
        assert_eq!(to_html(r"$\mathbf{p}\boldsymbol{q}$"), "<b>p<i>q</i></b>");
    }

    #[test]
    fn root_spells_what_tex_spells() {
        for (root, tex) in [
            ("#it{p}_{T} (GeV/#it{c})", r"$p_\mathrm{T}$ (GeV/$c$)"),
            ("#frac{1}{2#pi} #sqrt{s_{NN}}", r"\frac{1}{2\pi} \sqrt{s_{NN}}"),
            ("#DeltaR(#mu#mu) [#mum]", r"ΔR(μμ) [μm]"),
            ("#LT#bar{#Lambda}#GT#pm1 #color[2]{red}", r"⟨\bar{\Lambda}⟩±1 red"),
            ("#left|#eta#right| 90^{#circ}", r"|\eta| 90°"),
        ] {
            assert_eq!(parse(root), parse(tex), "{root}");
        }
    }

    #[test]
    fn a_fraction_in_plain_text_has_one_meaning() {
        assert_eq!(plain(r"$\frac{1}{2\pi p_T}$, $\frac{a+b}{c^2}$"), "1/(2πpT), (a+b)/c2");
    }

    #[test]
    fn ordinary_text_stays_as_typed() {
        for text in ["dca_pos", "x^2", "100%", "=SUM(A1)", "from $5 to $6", r"C:\data", "{a}", "<script>"] {
            assert_eq!(plain(text), text);
        }
        for text in ["# of tracks", "#events", "#pixels", "#muons", "#top", "#3", "#bar", "#font[x]{a}", "a#"] {
            assert_eq!(plain(text), text);
        }
        for text in [r"$\alpha$", "x_{1}", r"\\", r"a\_b", "#mu"] {
            assert_eq!(plain(&literal(text)), text);
        }
        assert_eq!(to_html("<script>"), "&lt;script&gt;");
    }

    #[test]
    fn endless_nesting_is_cut_off() {
        assert!(plain(&"x^{".repeat(100_000)).ends_with("x^{"));
        assert!(plain(&r"\frac".repeat(100_000)).contains('\\'));
    }
}
