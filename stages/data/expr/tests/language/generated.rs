//! Random expressions on random tables give the oracle's bits.

use cutflow_expr::ValueType::{self, Bool, Float, Int, Text};
use cutflow_expr::{Error, Expr};
use cutflow_numeric::mix;

use crate::oracle::{Tree, evaluate};
use crate::table::{Cell, Column, Table};

/// A form's operands are a letter each: bool, int, float, any number or text. A small one is a list if the result is,
/// or may then be a single value. A capital is always a list, and `1` is one integer.
const FORMS: &[(ValueType, &str, &str)] = &[
    (Bool, "{} < {}", "nn"),
    (Bool, "{} <= {}", "nn"),
    (Bool, "{} > {}", "nn"),
    (Bool, "{} >= {}", "nn"),
    (Bool, "{} == {}", "nn"),
    (Bool, "{} != {}", "nn"),
    (Bool, "{} == {}", "tt"),
    (Bool, "{} != {}", "tt"),
    (Bool, "{} > {}", "tt"),
    (Bool, "{} != {}", "bb"),
    (Bool, "{} in [{}, {}]", "nnn"),
    (Bool, "{} && {}", "bb"),
    (Bool, "{} || {}", "bb"),
    (Bool, "!{}", "b"),
    (Bool, "isnan({})", "n"),
    (Bool, "isnull({})", "n"),
    (Bool, "isnull({})", "b"),
    (Bool, "ifnull({}, {})", "bb"),
    (Bool, "where({}, {}, {})", "bbb"),
    (Bool, "any({})", "B"),
    (Bool, "all({})", "B"),
    (Bool, "max({}) < {}", "N1"),
    (Bool, "{}[{} + 0]", "B1"),
    (Int, "{} + {}", "ii"),
    (Int, "{} - {}", "ii"),
    (Int, "{} * {}", "ii"),
    (Int, "{} // {}", "ii"),
    (Int, "mod({}, {})", "ii"),
    (Int, "fmod({}, {})", "ii"),
    (Int, "{} & {}", "ii"),
    (Int, "{} | {}", "ii"),
    (Int, "{} << {}", "ii"),
    (Int, "{} >> {}", "ii"),
    (Int, "min({}, {})", "ii"),
    (Int, "max({}, {})", "ii"),
    (Int, "-{}", "i"),
    (Int, "abs({})", "i"),
    (Int, "{}**3", "i"),
    (Int, "int({})", "f"),
    (Int, "int({})", "b"),
    (Int, "ifnull({}, {})", "ii"),
    (Int, "where({}, {}, {})", "bii"),
    (Int, "len({})", "N"),
    (Int, "len({}[{}])", "NB"),
    (Int, "sum({})", "I"),
    (Int, "sum({})", "B"),
    (Int, "sum({}[{}])", "IB"),
    (Int, "argmin({})", "N"),
    (Int, "argmax({})", "N"),
    (Int, "{}[-1]", "I"),
    (Int, "take({}, {})", "II"),
    (Float, "{} + {}", "fn"),
    (Float, "{} - {}", "nf"),
    (Float, "{} * {}", "fn"),
    (Float, "{} / {}", "nf"),
    (Float, "fmod({}, {})", "fn"),
    (Float, "hypot({}, {})", "fn"),
    (Float, "atan2({}, {})", "nf"),
    (Float, "min({}, {})", "fn"),
    (Float, "max({}, {})", "nf"),
    (Float, "-{}", "f"),
    (Float, "abs({})", "f"),
    (Float, "sqrt({})", "n"),
    (Float, "floor({})", "n"),
    (Float, "tan({})", "n"),
    (Float, "{}**2", "f"),
    (Float, "{}**3", "f"),
    (Float, "ifnull({}, {})", "nf"),
    (Float, "where({}, {}, {})", "bfn"),
    (Float, "sum({})", "F"),
    (Float, "sum({}[{}])", "FB"),
    (Float, "mean({})", "F"),
    (Float, "{}[{} + 0]", "F1"),
    (Float, "{}[{}][0]", "FB"),
    (Float, "take({}, {})", "FI"),
    (Text, "ifnull({}, {})", "tt"),
    (Text, "where({}, {}, {})", "btt"),
    (Text, "{}[-1]", "T"),
    (Text, "take({}, {})", "TI"),
];

struct Generator(u64);

impl Generator {
    fn below(&mut self, count: usize) -> usize {
        self.0 = mix(self.0, 1);
        (self.0 % count as u64) as usize
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// One cell in `rarity` is null, and as many floats are special.
    fn cell(&mut self, stored: &str, rarity: usize) -> Cell {
        match stored {
            _ if self.below(rarity) == 0 => Cell::Null,
            "bool" => Cell::Bool(self.below(2) == 0),
            "i32" => Cell::Int(self.below(9) as i128 - 3),
            "i64" => Cell::Int(self.pick(&[-5, 0, 70, (1 << 53) + 1, i64::MIN.into(), i64::MAX.into()])),
            "u64" => Cell::Int(self.pick(&[0, 2, 1 << 53, 1 << 63, u64::MAX.into()])),
            "text" => Cell::Text(self.pick(&["", "e", "mu"]).to_owned()),
            _ if self.below(rarity) == 0 => Cell::Float(self.pick(&[f64::NAN, f64::INFINITY, -0.0])),
            "f32" => Cell::Float(self.below(41) as f64 / 4.0 - 5.0),
            _ => Cell::Float(self.below(1001) as f64 / 70.0 - 7.0),
        }
    }

    fn table(&mut self, rows: usize, rarity: usize) -> Table {
        let lengths: Vec<usize> = (0..rows).map(|_| self.below(4)).collect();
        let mut columns = Vec::new();
        for (name, stored) in
            [("b", "bool"), ("n", "i32"), ("big", "i64"), ("id", "u64"), ("x", "f32"), ("y", "f64"), ("s", "text")]
        {
            columns.push(Column::new(name, stored, (0..rows).map(|_| self.cell(stored, rarity)).collect()));
        }
        for (name, stored) in [("bs", "bool"), ("ns", "i32"), ("xs", "f32"), ("ys", "f64"), ("ss", "text")] {
            let list = |&length: &usize| Cell::List((0..length).map(|_| self.cell(stored, rarity)).collect());
            columns.push(Column::new(name, stored, lengths.iter().map(list).collect()));
        }
        Table(columns)
    }

    fn tree(&mut self, value_type: ValueType, is_list: bool, depth: usize) -> Tree {
        if depth == 0 || self.below(8) == 0 {
            let leaves: &[&str] = match (value_type, is_list) {
                (Bool, false) => &["b", "b", "true", "false"],
                (Int, false) => &["n", "n", "n", "n", "big", "id", "0", "2", "-3"],
                (Float, false) => &["x", "y", "x", "y", "0.5", "-2.0", "nan"],
                (Text, false) => &["s", "'mu'"],
                (Bool, true) => &["bs"],
                (Int, true) => &["ns"],
                (Float, true) => &["xs", "ys"],
                (Text, true) => &["ss"],
            };
            return Tree { form: self.pick(leaves), value_type, operands: Vec::new() };
        }
        let fits = |&&(result, form, letters): &&(ValueType, &str, &str)| {
            let takes_lists = letters.starts_with(char::is_uppercase);
            result == value_type && (!takes_lists || form.starts_with("take") == is_list)
        };
        let (_, form, letters) = *self.pick(&FORMS.iter().filter(fits).collect::<Vec<_>>());
        let surely_list = self.below(letters.len());
        let mut operands = Vec::new();
        for (index, letter) in letters.chars().enumerate() {
            let operand_type = match letter.to_ascii_lowercase() {
                'b' => Bool,
                'i' | '1' => Int,
                'f' => Float,
                't' => Text,
                _ => self.pick(&[Int, Float]),
            };
            let is_list = letter.is_uppercase() || (is_list && (index == surely_list || self.below(2) == 0));
            operands.push(self.tree(operand_type, is_list, depth - 1));
        }
        Tree { form, value_type, operands }
    }
}

fn is_storable(cell: &Cell) -> bool {
    match cell {
        Cell::Int(value) => i64::try_from(*value).is_ok(),
        Cell::List(items) => items.iter().all(is_storable),
        _ => true,
    }
}

/// Compares programs of several outputs, which share their subexpressions. Gives how many outputs had values.
fn compare(seed: u64, programs: usize, rows: usize, rarity: usize) -> usize {
    let mut generator = Generator(seed);
    let table = generator.table(rows, rarity);
    let run = |trees: &[&Tree]| {
        table.run(|compiler| {
            trees.iter().try_for_each(|tree| compiler.output(&Expr::parse(&tree.to_string())?).map(drop))
        })
    };
    let mut compared = 0;
    for _ in 0..programs {
        let mut cases = Vec::new();
        for _ in 0..5 {
            let value_type = generator.pick(&[Bool, Bool, Int, Int, Float, Float, Text]);
            let is_list = generator.below(3) == 0;
            let tree = generator.tree(value_type, is_list, 3);
            match (0..rows).map(|row| evaluate(&tree, &table, row)).collect::<Option<Vec<Cell>>>() {
                Some(expected) if expected.iter().all(is_storable) => cases.push((tree, expected)),
                Some(_) => assert!(matches!(run(&[&tree]), Err(Error::Overflow(_))), "{tree}"),
                None => {}
            }
        }
        let trees: Vec<&Tree> = cases.iter().map(|(tree, _)| tree).collect();
        let sources: Vec<String> = trees.iter().map(ToString::to_string).collect();
        let outputs = run(&trees).unwrap_or_else(|error| panic!("{sources:?}: {error}"));
        for ((tree, expected), found) in cases.iter().zip(outputs) {
            // Printed floats tell -0 from 0, and one NaN equals another.
            for row in 0..rows {
                assert_eq!(format!("{:?}", found[row]), format!("{:?}", expected[row]), "{tree} in row {row}");
            }
            compared += 1;
        }
    }
    compared
}

#[test]
fn small_tables_with_many_nulls() {
    let compared: usize = [1, 2, 63, 64, 65, 70].into_iter().map(|rows| compare(rows as u64, 200, rows, 6)).sum();
    assert!(compared > 5000, "{compared}");
}

#[test]
fn several_blocks_of_which_only_some_have_nulls() {
    assert!(compare(0, 25, 4500, 4000) > 100);
}
