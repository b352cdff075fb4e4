//! A table for the booktabs package, and its numbers as macros for the text of a paper.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use crate::display::{Cell, Grid};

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

fn typeset(cell: &Cell, math: fn(String) -> String) -> String {
    match cell {
        Cell::Text(text) => escape(text),
        Cell::Number { value, error, exponent } => math(match (error, exponent) {
            (None, None) => value.clone(),
            (Some(error), None) => format!("{value} \\pm {error}"),
            (None, Some(exponent)) => format!("{value} \\times 10^{{{exponent}}}"),
            (Some(error), Some(exponent)) => format!("({value} \\pm {error}) \\times 10^{{{exponent}}}"),
        }),
    }
}

pub fn table(grid: &Grid) -> String {
    let line = |cells: Vec<String>| cells.join(" & ") + " \\\\\n";
    let alignment: String = grid.headings.iter().map(|heading| if heading.numeric { 'r' } else { 'l' }).collect();
    let head = line(grid.headings.iter().map(|heading| escape(&heading.to_string())).collect());
    let row = |row: &Vec<Cell>| line(row.iter().map(|cell| typeset(cell, |math| format!("${math}$"))).collect());
    let body: String = grid.rows.iter().map(row).collect();
    format!("\\begin{{tabular}}{{{alignment}}}\n\\toprule\n{head}\\midrule\n{body}\\bottomrule\n\\end{{tabular}}\n")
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

pub fn macros(prefix: &str, grid: &Grid) -> Result<String> {
    let (row_names, keys) = row_names(grid)?;
    let mut names = BTreeSet::new();
    let mut text = String::new();
    for (row, row_name) in grid.rows.iter().zip(&row_names) {
        for (heading, cell) in grid.headings.iter().zip(row).skip(keys) {
            let name = macro_name(prefix, Spelling::Short) + row_name + &macro_name(&heading.name, Spelling::Short);
            let mut variants = vec![(name.clone(), cell.clone())];
            if let Cell::Number { value, error: Some(error), exponent } = cell {
                let bare = |value: &String| Cell::Number { value: value.clone(), error: None, exponent: *exponent };
                variants.extend([(format!("{name}Value"), bare(value)), (format!("{name}Error"), bare(error))]);
            }
            for (name, cell) in variants {
                let body = typeset(&cell, |math| format!("\\ensuremath{{{math}}}"));
                text += &format!("\\newcommand{{\\{name}}}{{{body}}}\n");
                ensure!(names.insert(name.clone()), "two cells would both be the macro \\{name}. Rename a column");
            }
        }
    }
    Ok(text)
}
