//! A table for the booktabs package, and its numbers as macros for the text of a paper.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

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

/// A macro's name may hold only letters: `table1`, `k0s` and `purity` give `TableOneKZeroSPurity`.
fn macro_name(words: &str) -> String {
    const DIGITS: [&str; 10] = ["Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine"];
    let (mut name, mut starts_word) = (String::new(), true);
    for c in words.chars() {
        match c.to_digit(10) {
            Some(digit) => name.push_str(DIGITS[digit as usize]),
            None if c.is_ascii_alphabetic() => name.push(if starts_word { c.to_ascii_uppercase() } else { c }),
            None => {}
        }
        starts_word = !c.is_ascii_alphabetic();
    }
    name
}

/// With several rows, as few leading columns as tell them apart name each row.
pub fn macros(prefix: &str, grid: &Grid) -> Result<String> {
    let row_name = |row: &[Cell]| macro_name(&row.iter().map(|cell| format!("{cell} ")).collect::<String>());
    let distinct = |keys: &usize| {
        grid.rows.iter().map(|row| row_name(&row[..*keys])).collect::<BTreeSet<_>>().len() == grid.rows.len()
    };
    let keys = (0..grid.headings.len()).find(distinct);
    ensure!(keys.is_some(), "macros are named after each row's leading columns, and these do not tell the rows apart");
    let (keys, mut names, mut text) = (keys.unwrap_or(0), BTreeSet::new(), String::new());
    for row in &grid.rows {
        for (heading, cell) in grid.headings.iter().zip(row).skip(keys) {
            let name = macro_name(prefix) + &row_name(&row[..keys]) + &macro_name(&heading.name);
            let mut variants = vec![(name.clone(), cell.clone())];
            if let Cell::Number { value, error: Some(error), exponent } = cell {
                let bare = |value: &String| Cell::Number { value: value.clone(), error: None, exponent: *exponent };
                variants.extend([(format!("{name}Value"), bare(value)), (format!("{name}Error"), bare(error))]);
            }
            for (name, cell) in variants {
                text += &format!(
                    "\\newcommand{{\\{name}}}{{{}}}\n",
                    typeset(&cell, |math| format!("\\ensuremath{{{math}}}"))
                );
                ensure!(names.insert(name.clone()), "two cells would both be the macro \\{name}. Rename a column");
            }
        }
    }
    Ok(text)
}
