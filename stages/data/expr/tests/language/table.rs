//! Tables of single cells, and the way from them through a compiled program and back.

use cutflow_expr::{
    Array, Bitmap, Bits, Compiler, Error, Evaluated, Expr, ExprType, Program, Results, Slice, Texts, ValueType,
};

#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Cell {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
    List(Vec<Cell>),
}

impl std::fmt::Display for Cell {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Null => f.write_str("?"),
            Self::Bool(value) => f.write_str(if *value { "T" } else { "F" }),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::List(items) => write!(f, "[{}]", shown(items)),
        }
    }
}

pub fn shown(cells: &[Cell]) -> String {
    cells.iter().map(Cell::to_string).collect::<Vec<_>>().join(" ")
}

struct Words(Vec<String>);

impl Texts for Words {
    fn get(&self, position: usize) -> &str {
        &self.0[position]
    }
}

enum Stored {
    Bool(Bitmap),
    I32(Vec<i32>),
    I64(Vec<i64>),
    U64(Vec<u64>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    Text(Words),
}

pub struct Column {
    name: &'static str,
    pub cells: Vec<Cell>,
    values: Stored,
    valid: Bitmap,
    offsets: Vec<Vec<i64>>,
}

impl Column {
    /// `stored` names a type. Under each null lies a value that would show if it were used.
    pub fn new(name: &'static str, stored: &str, cells: Vec<Cell>) -> Self {
        let mut items = Vec::from_iter(&cells);
        let mut offsets = Vec::new();
        while matches!(items.first(), Some(Cell::List(_))) {
            let mut level = vec![0];
            for cell in std::mem::take(&mut items) {
                let Cell::List(list) = cell else { panic!("{cell} is no list") };
                items.extend(list);
                level.push(items.len() as i64);
            }
            offsets.push(level);
        }
        let ints = items.iter().map(|item| if let Cell::Int(value) = item { *value } else { i64::MAX.into() });
        let floats = items.iter().map(|item| if let Cell::Float(value) = item { *value } else { 7e30 });
        let values = match stored {
            "bool" => Stored::Bool(Bitmap::from_fn(items.len(), |at| *items[at] != Cell::Bool(false))),
            "i32" => Stored::I32(ints.map(|value| value as i32).collect()),
            "i64" => Stored::I64(ints.map(|value| value as i64).collect()),
            "u64" => Stored::U64(ints.map(|value| value as u64).collect()),
            "f32" => Stored::F32(floats.map(|value| value as f32).collect()),
            "f64" => Stored::F64(floats.collect()),
            _ => Stored::Text(Words(items.iter().map(ToString::to_string).collect())),
        };
        let valid = Bitmap::from_fn(items.len(), |at| *items[at] != Cell::Null);
        Self { name, cells, values, valid, offsets }
    }

    /// From cells as they are shown, such as `[1 2] [] [?]`.
    pub fn parse(name: &'static str, stored: &str, text: &str) -> Self {
        let mut open = vec![Vec::new()];
        for word in text.replace('[', "[ ").replace(']', " ]").split_whitespace() {
            let cell = match (word, stored) {
                ("[", _) => {
                    open.push(Vec::new());
                    continue;
                }
                ("]", _) => Cell::List(open.pop().unwrap()),
                ("?", _) => Cell::Null,
                (_, "bool") => Cell::Bool(word == "T"),
                (_, "f32") => Cell::Float(word.parse::<f32>().unwrap().into()),
                (_, "f64") => Cell::Float(word.parse().unwrap()),
                (_, "text") => Cell::Text(word.to_owned()),
                _ => Cell::Int(word.parse().unwrap()),
            };
            open.last_mut().unwrap().push(cell);
        }
        Self::new(name, stored, open.remove(0))
    }

    fn expr_type(&self) -> ExprType {
        let value_type = match self.values {
            Stored::Bool(_) => ValueType::Bool,
            Stored::I32(_) | Stored::I64(_) | Stored::U64(_) => ValueType::Int,
            Stored::F32(_) | Stored::F64(_) => ValueType::Float,
            Stored::Text(_) => ValueType::Text,
        };
        self.offsets.iter().fold(value_type.into(), |item, _| ExprType::list(item))
    }

    fn array(&self) -> Array<'_> {
        fn bits(bitmap: &Bitmap) -> Bits<'_> {
            Bits { bytes: bytemuck::cast_slice(bitmap.words()), offset: 0 }
        }
        let values = match &self.values {
            Stored::Bool(values) => Slice::Bool(bits(values)),
            Stored::I32(values) => Slice::I32(values),
            Stored::I64(values) => Slice::I64(values),
            Stored::U64(values) => Slice::U64(values),
            Stored::F32(values) => Slice::F32(values),
            Stored::F64(values) => Slice::F64(values),
            Stored::Text(values) => Slice::Text(values),
        };
        Array { values, valid: Some(bits(&self.valid)), offsets: self.offsets.iter().map(Vec::as_slice).collect() }
    }
}

pub struct Table(pub Vec<Column>);

impl Table {
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.0.iter().find(|column| column.name == name)
    }

    /// The program that `build` makes, given only the columns that are `visible`.
    fn compile(
        &self,
        visible: &[&str],
        build: impl Fn(&mut Compiler<'_>) -> Result<(), Error>,
    ) -> Result<Program, Error> {
        let types = |name: &str| self.column(name).filter(|_| visible.contains(&name)).map(Column::expr_type);
        let event = Vec::from_iter(self.column("event").map(|id| id.name.to_owned()));
        let mut compiler = Compiler::of_table(visible.iter().copied(), types).with_event(Some(&event));
        build(&mut compiler)?;
        Ok(compiler.finish())
    }

    /// The columns that an expression reads.
    pub fn reads(&self, source: &str) -> String {
        let all = Vec::from_iter(self.0.iter().map(|column| column.name));
        let program = self.compile(&all, |compiler| output(compiler, source)).unwrap();
        let mut inputs = Vec::from_iter(program.inputs());
        inputs.sort_unstable();
        inputs.join(" ")
    }

    /// Each output of the program that `build` makes. As in a task, it is compiled again for only the columns that it reads.
    pub fn run(&self, build: impl Fn(&mut Compiler<'_>) -> Result<(), Error>) -> Result<Vec<Vec<Cell>>, Error> {
        let planned = self.compile(&Vec::from_iter(self.0.iter().map(|column| column.name)), &build)?;
        let program = self.compile(&Vec::from_iter(planned.inputs()), &build).expect("its inputs are enough");
        let arrays: Vec<Array<'_>> = program.inputs().map(|name| self.column(name).unwrap().array()).collect();
        Ok(program.run(self.0[0].cells.len(), &arrays)?.iter().map(cells).collect())
    }

    pub fn evaluate(&self, source: &str) -> Result<Vec<Cell>, Error> {
        Ok(self.run(|compiler| output(compiler, source))?.remove(0))
    }

    pub fn assert_values(&self, cases: &[(&str, &str)]) {
        for (source, expected) in cases {
            let found = self.evaluate(source).map_or_else(|error| error.to_string(), |cells| shown(&cells));
            assert_eq!(found, *expected, "{source}");
        }
    }

    /// Each cut is refused, with these words.
    pub fn assert_refusals(&self, cases: &[(&str, &str)]) {
        for (source, advice) in cases {
            let error = self.run(|compiler| compiler.cut(&Expr::parse(source)?)).expect_err(source).to_string();
            assert!(error.contains(advice), "{source}: {error}");
        }
    }
}

/// Adds an expression that may follow definitions, as in `y: x + 1; 2 * y`.
fn output(compiler: &mut Compiler<'_>, source: &str) -> Result<(), Error> {
    let (definitions, last) = source.rsplit_once("; ").unwrap_or(("", source));
    for (name, definition) in definitions.split("; ").filter_map(|definition| definition.split_once(": ")) {
        compiler.declare(name, &parse(definition)?);
    }
    compiler.output(&parse(last)?).map(drop)
}

fn parse(source: &str) -> Result<Expr, Error> {
    let expr = Expr::parse(source)?;
    assert_eq!(Expr::parse(&expr.to_string()).map(|back| back.to_string()), Ok(expr.to_string()), "{source}");
    Ok(expr)
}

fn cells(output: &Evaluated<'_>) -> Vec<Cell> {
    let mut cells: Vec<Cell> = match &output.values {
        Results::Bool(bits) => (0..bits.len()).map(|at| Cell::Bool(bits.get(at))).collect(),
        Results::Int(values) => values.iter().map(|&value| Cell::Int(value.into())).collect(),
        Results::Float(values) => values.iter().map(|&value| Cell::Float(value)).collect(),
        Results::Text(values) => values.iter().map(|&text| Cell::Text(text.to_owned())).collect(),
    };
    for (position, cell) in cells.iter_mut().enumerate() {
        if output.valid.as_ref().is_some_and(|valid| !valid.get(position)) {
            *cell = Cell::Null;
        }
    }
    for offsets in output.offsets.iter().rev() {
        cells = offsets.windows(2).map(|pair| Cell::List(cells[pair[0]..pair[1]].to_vec())).collect();
    }
    cells
}
