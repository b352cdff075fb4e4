//! Reads a label's markup into pieces.

use super::{Accent, Font, Piece, symbols};

/// Deeper groups are left as text, which bounds the recursion.
const MAX_DEPTH: usize = 8;
const FUNCTIONS: [&str; 10] = ["ln", "log", "exp", "sin", "cos", "tan", "tanh", "min", "max", "det"];
/// TeX puts a space on each side of these.
const RELATIONS: &str = "=<>≤≥≠≪≫≈∼≃≲≳∝≡→←↔⇒∈";
const THIN_SPACE: &str = "\u{2009}";

#[derive(Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    Text,
    Math,
    /// Inside `\mathrm`.
    Upright,
}

/// What the enclosing groups say about a letter.
#[derive(Clone, Copy, Default)]
struct Context {
    mode: Mode,
    font: Font,
    depth: usize,
    is_script: bool,
}

impl Context {
    fn deeper(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }

    fn letters(self, text: &str) -> impl Iterator<Item = Piece> {
        text.chars().map(move |letter| Piece::Letter { letter, font: self.font })
    }

    /// The context within a command that chooses a font, if `name` is one.
    fn restyled(mut self, name: &str) -> Option<Self> {
        match name {
            "mathrm" | "operatorname" | "mathsf" => (self.mode, self.font.italic) = (Mode::Upright, false),
            "mathbf" => (self.mode, self.font.bold) = (Mode::Upright, true),
            "mathit" => self.mode = Mode::Math,
            "text" | "mbox" => self.mode = Mode::Text,
            "textrm" | "textsf" => (self.mode, self.font.italic) = (Mode::Text, false),
            "textbf" => (self.mode, self.font.bold) = (Mode::Text, true),
            "textit" | "emph" => (self.mode, self.font.italic) = (Mode::Text, true),
            "bf" | "bm" | "boldsymbol" => self.font.bold = true,
            "it" => self.font.italic = true,
            "rm" if self.mode == Mode::Math => (self.mode, self.font.italic) = (Mode::Upright, false),
            "rm" => self.font.italic = false,
            _ => return None,
        }
        Some(self)
    }

    fn push_symbol(self, letter: char, pieces: &mut Vec<Piece>) {
        let is_math = self.mode == Mode::Math;
        let is_variable = is_math && (letter.is_ascii_alphabetic() || ('α'..='ϕ').contains(&letter));
        let space = if is_math && !self.is_script && RELATIONS.contains(letter) { " " } else { "" };
        if !pieces.is_empty() {
            pieces.extend(self.letters(space));
        }
        pieces.push(Piece::Letter { letter, font: Font { italic: self.font.italic || is_variable, ..self.font } });
        pieces.extend(self.letters(space));
    }
}

pub(crate) fn parse(label: &str) -> Vec<Piece> {
    Parser { rest: label }.group(Context::default(), None)
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, letter: char) -> bool {
        let Some(rest) = self.rest.strip_prefix(letter) else { return false };
        self.rest = rest;
        true
    }

    fn word(&self) -> &'a str {
        &self.rest[..self.rest.bytes().take_while(u8::is_ascii_alphabetic).count()]
    }

    fn group(&mut self, mut context: Context, end: Option<char>) -> Vec<Piece> {
        let mut pieces = Vec::new();
        while !self.rest.is_empty() && !end.is_some_and(|end| self.eat(end)) {
            self.item(&mut context, &mut pieces);
        }
        pieces
    }

    /// A braced group, or one item.
    fn argument(&mut self, context: Context) -> Vec<Piece> {
        self.rest = self.rest.trim_start();
        if self.eat('{') {
            return self.group(context.deeper(), Some('}'));
        }
        let mut pieces = Vec::new();
        if !self.rest.starts_with('$') {
            self.item(&mut context.deeper(), &mut pieces);
        }
        pieces
    }

    /// The number in brackets after a command, as in `#font[42]`.
    fn option(&mut self) -> Option<f64> {
        let inside = self.rest.strip_prefix('[')?;
        let (number, rest) = inside.split_at(inside.find(|c: char| !c.is_ascii_digit() && !".-".contains(c))?);
        let number = number.parse().ok()?;
        let rest = rest.strip_prefix(']')?;
        self.rest = rest;
        Some(number)
    }

    /// As in Markdown, a formula has no space just inside its dollars, and no digit after them.
    fn opens_formula(&self) -> bool {
        self.rest.split_once('$').is_some_and(|(formula, after)| {
            !formula.is_empty() && formula.trim() == formula && !after.starts_with(|c: char| c.is_ascii_digit())
        })
    }

    fn item(&mut self, context: &mut Context, pieces: &mut Vec<Piece>) {
        let Some(letter) = self.rest.chars().next() else { return };
        self.eat(letter);
        let in_formula = context.mode != Mode::Text;
        match letter {
            _ if context.depth > MAX_DEPTH => pieces.push(Piece::Letter { letter, font: context.font }),
            '$' if !in_formula && self.opens_formula() => {
                pieces.extend(self.group(Context { mode: Mode::Math, ..*context }, Some('$')));
            }
            '{' if in_formula => pieces.extend(self.group(context.deeper(), Some('}'))),
            '_' | '^' if in_formula || self.rest.starts_with('{') => self.script(letter, *context, pieces),
            '\\' => self.tex_command(context, pieces),
            '#' => self.root_command(*context, pieces),
            ' ' if context.mode == Mode::Math => {}
            '~' if in_formula => pieces.extend(context.letters(" ")),
            '\'' if in_formula => pieces.extend(context.letters("′")),
            '-' if in_formula || (context.is_script && !self.rest.starts_with(char::is_alphabetic)) => {
                pieces.extend(context.letters("−"));
            }
            _ => context.push_symbol(letter, pieces),
        }
    }

    fn script(&mut self, sign: char, context: Context, pieces: &mut Vec<Piece>) {
        let script = self.argument(Context { is_script: true, ..context });
        // A ring is a degree sign, which is raised already.
        if let ('^', [Piece::Letter { letter: '∘', .. }]) = (sign, &script[..]) {
            return pieces.extend(context.letters("°"));
        }
        if !matches!(pieces.last(), Some(Piece::Scripts { .. })) {
            pieces.push(Piece::Scripts { below: Vec::new(), above: Vec::new() });
        }
        if let Some(Piece::Scripts { below, above }) = pieces.last_mut() {
            let side = if sign == '_' { below } else { above };
            side.extend(script);
        }
    }

    fn tex_command(&mut self, context: &mut Context, pieces: &mut Vec<Piece>) {
        let name = self.word();
        self.rest = &self.rest[name.len()..];
        let in_formula = context.mode != Mode::Text;
        match name {
            "" => match self.rest.chars().next() {
                Some(letter @ ('\\' | '$' | '{' | '}' | '_' | '^' | '%' | '#' | '&')) if self.eat(letter) => {
                    pieces.push(Piece::Letter { letter, font: context.font });
                }
                Some(',') if in_formula && self.eat(',') => pieces.extend(context.letters(THIN_SPACE)),
                Some(space @ (';' | ':' | ' ')) if in_formula && self.eat(space) => pieces.extend(context.letters(" ")),
                Some('!') if in_formula && self.eat('!') => {}
                _ => pieces.extend(context.letters("\\")),
            },
            // With no argument these hold to the end of the group, as in `p_{\rm T}`.
            "rm" | "it" | "bf" if !self.rest.starts_with('{') && (in_formula || context.depth > 0) => {
                *context = context.restyled(name).unwrap_or(*context);
                self.rest = self.rest.trim_start();
            }
            "left" | "right" if in_formula => {}
            "quad" => pieces.extend(context.letters("\u{2003}")),
            _ if in_formula && FUNCTIONS.contains(&name) => {
                let space = if self.rest.starts_with(['(', '_', '^']) { "" } else { THIN_SPACE };
                pieces.extend(context.letters(name).chain(context.letters(space)));
            }
            _ if self.construct(name, *context, pieces) => {}
            _ => match symbols::named(name) {
                Some(symbol) => context.push_symbol(symbol, pieces),
                None => pieces.extend(context.letters("\\").chain(context.letters(name))),
            },
        }
    }

    /// A `#` that starts nothing that ROOT knows is itself, as in `#events`.
    fn root_command(&mut self, context: Context, pieces: &mut Vec<Piece>) {
        let start = self.rest;
        let word = self.word();
        self.rest = &start[word.len()..];
        let is_bracket = matches!(word, "left" | "right") && self.rest.starts_with(['(', ')', '[', ']', '|']);
        if is_bracket || (self.rest.starts_with(['{', '[']) && self.construct(word, context, pieces)) {
            return;
        }
        let name = symbols::at_start(word).unwrap_or_default();
        self.rest = &start[name.len()..];
        context.push_symbol(symbols::named(name).unwrap_or('#'), pieces);
    }

    /// Reads the arguments of a command that takes some. False if `name` is no such command.
    fn construct(&mut self, name: &str, context: Context, pieces: &mut Vec<Piece>) -> bool {
        if let Some(restyled) = context.restyled(name) {
            pieces.extend(self.argument(restyled));
            return true;
        }
        if let Some(accent) = Accent::named(name) {
            pieces.push(Piece::Accented(accent, self.argument(context)));
            return true;
        }
        match name {
            "mathcal" => {
                for mut piece in self.argument(context) {
                    if let Piece::Letter { letter, .. } = &mut piece {
                        *letter = symbols::calligraphic(*letter);
                    }
                    pieces.push(piece);
                }
            }
            "sqrt" => {
                if let Some(degree) = self.option() {
                    let above = context.letters(&degree.to_string()).collect();
                    pieces.push(Piece::Scripts { below: Vec::new(), above });
                }
                pieces.push(Piece::Root(self.argument(context)));
            }
            "frac" | "dfrac" | "tfrac" => {
                pieces.push(Piece::Fraction { above: self.argument(context), below: self.argument(context) });
            }
            "splitline" => pieces.push(Piece::Lines { above: self.argument(context), below: self.argument(context) }),
            "font" | "scale" | "color" | "kern" | "lower" => {
                let Some(number) = self.option() else { return false };
                let font = if name == "font" { root_font(number) } else { context.font };
                let inner = self.argument(Context { font, ..context });
                if name == "scale" {
                    pieces.push(Piece::Scaled(number.clamp(0.3, 2.0), inner));
                } else {
                    pieces.extend(inner);
                }
            }
            _ => return false,
        }
        true
    }
}

/// ROOT's fonts are numbered in tens: Times, Helvetica and Courier, each upright or italic and plain or bold.
fn root_font(number: f64) -> Font {
    let family = number as u32 / 10;
    Font { bold: matches!(family, 2 | 3 | 6 | 7 | 10 | 11), italic: matches!(family, 1 | 3 | 5 | 7 | 9 | 11 | 15) }
}
