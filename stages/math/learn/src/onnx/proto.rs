//! The fields of onnx.proto that a classifier's graph needs, and the means to build one.

use std::ops::Range;

use prost::Message;

pub const FLOAT: i32 = 1;
const INT64: i32 = 7;
pub const DOUBLE: i32 = 11;
const INT_ATTRIBUTE: i32 = 2;
const TENSOR_ATTRIBUTE: i32 = 4;
const FLOATS_ATTRIBUTE: i32 = 6;
const INTS_ATTRIBUTE: i32 = 7;
const TEXTS_ATTRIBUTE: i32 = 8;

impl Graph {
    /// Adds an operation and returns the name of its result.
    pub fn node(&mut self, operator: &str, inputs: &[&str], attributes: &[(&str, i64)]) -> String {
        let output = format!("value_{}", self.nodes.len());
        let attribute = |&(name, value): &(&str, i64)| Attribute { value, ..Attribute::new(name, INT_ATTRIBUTE) };
        self.nodes.push(Node {
            inputs: inputs.iter().map(|&name| name.to_owned()).collect(),
            output: output.clone(),
            operator: operator.into(),
            domain: String::new(),
            attributes: attributes.iter().map(attribute).collect(),
        });
        output
    }

    pub fn cast(&mut self, values: &str, element: i32) -> String {
        self.node("Cast", &[values], &[("to", element.into())])
    }

    /// These columns of a matrix.
    pub fn columns(&mut self, matrix: &str, columns: Range<usize>) -> String {
        let columns = self.integers(columns.map(|column| column as i64).collect());
        self.node("Gather", &[matrix, &columns], &[("axis", 1)])
    }

    pub fn reshape(&mut self, values: &str, shape: &[i64]) -> String {
        let shape = self.integers(shape.to_vec());
        self.node("Reshape", &[values, &shape], &[])
    }

    pub fn number(&mut self, value: f64) -> String {
        self.doubles(&[], vec![value])
    }

    pub fn last_node(&mut self) -> &mut Node {
        self.nodes.last_mut().expect("a node was just added")
    }

    /// Makes an output of values with a row for each candidate, and these further `sizes`.
    pub fn output(&mut self, name: &str, values: &str, element: i32, sizes: &[usize]) {
        let shape: Vec<i64> = [-1].into_iter().chain(sizes.iter().map(|&size| size as i64)).collect();
        let shaped = self.reshape(values, &shape);
        self.cast(&shaped, element);
        self.last_node().output = name.into();
        self.outputs.push(Value::new(name, element, sizes));
    }

    fn constant(&mut self, shape: &[usize], element: i32, bytes: Vec<u8>) -> String {
        let name = format!("constant_{}", self.constants.len());
        let shape = shape.iter().map(|&size| size as i64).collect();
        self.constants.push(Tensor { shape, element, name: name.clone(), bytes });
        name
    }

    pub fn floats(&mut self, shape: &[usize], values: Vec<f32>) -> String {
        self.constant(shape, FLOAT, values.into_iter().flat_map(f32::to_le_bytes).collect())
    }

    pub fn doubles(&mut self, shape: &[usize], values: Vec<f64>) -> String {
        self.constant(shape, DOUBLE, values.into_iter().flat_map(f64::to_le_bytes).collect())
    }

    pub fn integers(&mut self, values: Vec<i64>) -> String {
        self.constant(&[values.len()], INT64, values.into_iter().flat_map(i64::to_le_bytes).collect())
    }
}

impl Attribute {
    fn new(name: &str, kind: i32) -> Self {
        Self { name: name.into(), kind, ..Self::default() }
    }

    pub fn integers(name: &str, integers: Vec<i64>) -> Self {
        Self { integers, ..Self::new(name, INTS_ATTRIBUTE) }
    }

    pub fn floats(name: &str, floats: Vec<f32>) -> Self {
        Self { floats, ..Self::new(name, FLOATS_ATTRIBUTE) }
    }

    pub fn texts(name: &str, texts: Vec<String>) -> Self {
        Self { texts, ..Self::new(name, TEXTS_ATTRIBUTE) }
    }

    pub fn doubles(name: &str, values: Vec<f64>) -> Self {
        let shape = vec![values.len() as i64];
        let bytes = values.into_iter().flat_map(f64::to_le_bytes).collect();
        let tensor = Tensor { shape, element: DOUBLE, name: String::new(), bytes };
        Self { tensor: Some(tensor), ..Self::new(name, TENSOR_ATTRIBUTE) }
    }
}

impl Value {
    /// A tensor with any number of rows, and these further `sizes`.
    pub fn new(name: &str, element: i32, sizes: &[usize]) -> Self {
        let rows = Dimension { size: None, name: Some("rows".into()) };
        let others = sizes.iter().map(|&size| Dimension { size: Some(size as i64), name: None });
        let shape = Some(TensorShape { dimensions: [rows].into_iter().chain(others).collect() });
        Self { name: name.into(), kind: Some(Type { tensor: Some(TensorType { element, shape }) }) }
    }
}

macro_rules! messages {
    ($($name:ident { $($field:ident: $type:ty = ($($wire:tt)*),)* })*) => {
        $(#[derive(Clone, Message)] pub struct $name { $(#[prost($($wire)*)] pub $field: $type,)* })*
    };
}

messages! {
    File {
        ir_version: i64 = (int64, tag = "1"),
        producer: String = (string, tag = "2"),
        graph: Option<Graph> = (message, optional, tag = "7"),
        opsets: Vec<Opset> = (message, repeated, tag = "8"),
        metadata: Vec<Entry> = (message, repeated, tag = "14"),
    }
    Opset { domain: String = (string, tag = "1"), version: i64 = (int64, tag = "2"), }
    Entry { key: String = (string, tag = "1"), value: String = (string, tag = "2"), }
    Graph {
        nodes: Vec<Node> = (message, repeated, tag = "1"),
        name: String = (string, tag = "2"),
        constants: Vec<Tensor> = (message, repeated, tag = "5"),
        inputs: Vec<Value> = (message, repeated, tag = "11"),
        outputs: Vec<Value> = (message, repeated, tag = "12"),
    }
    Node {
        inputs: Vec<String> = (string, repeated, tag = "1"),
        output: String = (string, tag = "2"),
        operator: String = (string, tag = "4"),
        attributes: Vec<Attribute> = (message, repeated, tag = "5"),
        domain: String = (string, tag = "7"),
    }
    Attribute {
        name: String = (string, tag = "1"),
        value: i64 = (int64, tag = "3"),
        tensor: Option<Tensor> = (message, optional, tag = "5"),
        floats: Vec<f32> = (float, repeated, tag = "7"),
        integers: Vec<i64> = (int64, repeated, tag = "8"),
        texts: Vec<String> = (string, repeated, tag = "9"),
        kind: i32 = (int32, tag = "20"),
    }
    Tensor {
        shape: Vec<i64> = (int64, repeated, tag = "1"),
        element: i32 = (int32, tag = "2"),
        name: String = (string, tag = "8"),
        bytes: Vec<u8> = (bytes = "vec", tag = "9"),
    }
    Value { name: String = (string, tag = "1"), kind: Option<Type> = (message, optional, tag = "2"), }
    Type { tensor: Option<TensorType> = (message, optional, tag = "1"), }
    TensorType { element: i32 = (int32, tag = "1"), shape: Option<TensorShape> = (message, optional, tag = "2"), }
    TensorShape { dimensions: Vec<Dimension> = (message, repeated, tag = "1"), }
    Dimension { size: Option<i64> = (int64, optional, tag = "1"), name: Option<String> = (string, optional, tag = "2"), }
}
