//! A table for the booktabs package, and its numbers as macros for the text of a paper.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use crate::display::{Cell, Grid, Notation, Rounded, Sides};

/// pdfLaTeX takes no Greek in text.
#[rustfmt::skip]
const GREEK: [(char, &str); 34] = [
    ('α', "alpha"), ('β', "beta"), ('γ', "gamma"), ('δ', "delta"), ('ε', "varepsilon"), ('ζ', "zeta"), ('η', "eta"),
    ('θ', "theta"), ('ι', "iota"), ('κ', "kappa"), ('λ', "lambda"), ('μ', "mu"), ('ν', "nu"), ('ξ', "xi"), ('π', "pi"),
    ('ρ', "rho"), ('σ', "sigma"), ('τ', "tau"), ('υ', "upsilon"), ('φ', "varphi"), ('χ', "chi"), ('ψ', "psi"),
    ('ω', "omega"), ('Γ', "Gamma"), ('Δ', "Delta"), ('Θ', "Theta"), ('Λ', "Lambda"), ('Ξ', "Xi"), ('Π', "Pi"),
    ('Σ', "Sigma"), ('Υ', "Upsilon"), ('Φ', "Phi"), ('Ψ', "Psi"), ('Ω', "Omega"),
];

fn escape(text: &str) -> String {
    let spell = |c: char| match c {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{c}"),
        '<' | '>' | '|' => format!("${c}$"),
        // After `\\` or a rule, a bare one would be taken for an option.
        '[' | '*' => format!("{{{c}}}"),
        '\\' => "\\textbackslash{}".to_owned(),
        '~' => "\\textasciitilde{}".to_owned(),
        '^' => "\\textasciicircum{}".to_owned(),
        '"' => "\\texttt{\\char34}".to_owned(),
        '`' => "\\textasciigrave{}".to_owned(),
        '±' => "$\\pm$".to_owned(),
        '≤' => "$\\leq$".to_owned(),
        '≥' => "$\\geq$".to_owned(),
        '−' => "$-$".to_owned(),
        '⁰' => "$^0$".to_owned(),
        '⁺' => "$^+$".to_owned(),
        '⁻' => "$^-$".to_owned(),
        _ if c.is_control() => " ".to_owned(),
        _ => GREEK.iter().find(|(letter, _)| *letter == c).map_or(c.to_string(), |(_, name)| format!("$\\{name}$")),
    };
    text.chars().map(spell).collect()
}

pub fn table(grid: &Grid) -> String {
    let line = |cells: Vec<String>| cells.join(" & ") + " \\\\\n";
    let alignment: String = grid.headings.iter().map(|heading| if heading.numeric { 'r' } else { 'l' }).collect();
    let head = line(grid.titles().map(|title| escape(&title)).collect());
    let typeset = |cell: &Cell| match cell {
        Cell::Text(text) => escape(text),
        Cell::Number(number) => format!("${}$", number.in_table(Notation::Latex)),
    };
    let row = |row: &Vec<Cell>| line(row.iter().map(typeset).collect());
    let body: String = grid.rows.iter().map(row).collect();
    let table =
        format!("\\begin{{tabular}}{{{alignment}}}\n\\toprule\n{head}\\midrule\n{body}\\bottomrule\n\\end{{tabular}}");
    // Asymmetric errors would touch those of the next row.
    if body.contains("}_{-") {
        format!("{{\\renewcommand{{\\arraystretch}}{{1.3}}%\n{table}}}\n")
    } else {
        table + "\n"
    }
}

/// How much of a row's label goes into its macros' names.
#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    /// Letters, digits and the sign of a negative number.
    Short,
    /// Also `+`, `-`, a decimal point and Greek letters, for rows such as `π+` and `π-`, or 1.5 and 15.
    Full,
}

/// A macro's name may hold only letters: `table1`, `k0s` and `purity` give `TableOneKZeroSPurity`.
fn macro_name(words: &str, spelling: Spelling) -> String {
    const DIGITS: [&str; 10] = ["Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine"];
    let mut name = String::new();
    let mut previous = ' ';
    for (at, c) in words.char_indices() {
        let rest = &words[at + c.len_utf8()..];
        let starts_number = rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') || rest.starts_with("inf");
        // The dash in the bin `1-2` is no sign, and that in `1e-7` is one.
        let is_exponent = words[..at].strip_suffix('e').is_some_and(|before| before.ends_with(char::is_numeric));
        let is_sign = starts_number && (!previous.is_alphanumeric() || is_exponent);
        match c {
            _ if let Some(digit) = c.to_digit(10) => name += DIGITS[digit as usize],
            _ if c.is_ascii_alphabetic() => {
                name.push(if previous.is_ascii_alphabetic() { c } else { c.to_ascii_uppercase() });
            }
            '-' | '−' if is_sign => name += "Minus",
            _ if spelling == Spelling::Short => {}
            '-' | '−' | '⁻' => name += "Minus",
            '+' | '⁺' => name += "Plus",
            '.' => name += "Point",
            _ if let Some((_, letter)) = GREEK.iter().find(|(letter, _)| *letter == c) => {
                name += &macro_name(letter, spelling);
            }
            _ => {}
        }
        previous = c;
    }
    name
}

/// Names each row by as few leading columns as tell the rows apart. Also gives how many those are.
fn row_names(grid: &Grid) -> Result<(Vec<String>, usize)> {
    for keys in 0..grid.headings.len() {
        for spelling in [Spelling::Short, Spelling::Full] {
            let label = |row: &Vec<Cell>| row[..keys].iter().map(|cell| format!("{cell} ")).collect::<String>();
            let names: Vec<String> = grid.rows.iter().map(|row| macro_name(&label(row), spelling)).collect();
            if names.iter().collect::<BTreeSet<_>>().len() == names.len() {
                return Ok((names, keys));
            }
        }
    }
    bail!("macros are named after each row's leading columns, and these do not tell the rows apart")
}

/// The suffix and the body of each macro that a cell gives: the whole of it, and then its parts.
fn macros_of(cell: &Cell) -> Vec<(String, String)> {
    let number = match cell {
        Cell::Text(text) => return vec![(String::new(), escape(text))],
        Cell::Number(number) => number,
    };
    let math = |number: &Rounded| format!("\\ensuremath{{{}}}", number.in_sentence(Notation::Latex));
    let part =
        |digits: &str| math(&Rounded { value: digits.to_owned(), exponent: number.exponent, ..Rounded::default() });
    let mut macros = vec![(String::new(), math(number))];
    if number.has_error() {
        macros.push(("Value".to_owned(), part(&number.value)));
    }
    for (suffix, sides) in [("Error", &number.stat), ("Syst", &number.syst)] {
        let Some(Sides { down, up }) = sides else { continue };
        // A paper's text must still compile when an error becomes lopsided, so that keeps its macro.
        let both = if up == down { up.clone() } else { format!("{{}}^{{+{up}}}_{{-{down}}}") };
        macros.push((suffix.to_owned(), part(&both)));
    }
    macros
}

pub fn macros(prefix: &str, grid: &Grid) -> Result<String> {
    let (row_names, keys) = row_names(grid)?;
    let mut names = BTreeSet::new();
    let mut text = String::new();
    for (row, row_name) in grid.rows.iter().zip(&row_names) {
        for (heading, cell) in grid.headings.iter().zip(row).skip(keys) {
            let name = macro_name(prefix, Spelling::Short) + row_name + &macro_name(&heading.name, Spelling::Short);
            for (suffix, body) in macros_of(cell) {
                let name = format!("{name}{suffix}");
                text += &format!("\\newcommand{{\\{name}}}{{{body}}}\n");
                ensure!(names.insert(name.clone()), "two cells would both be the macro \\{name}. Rename a column");
            }
        }
    }
    Ok(text)
}
