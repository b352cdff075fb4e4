//! Writes records in Thrift's compact protocol.

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I32: u8 = 5;
const I64: u8 = 6;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

/// Appends an integer, seven bits to a byte.
pub fn varint(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Its fields must be added in rising order, at most 15 apart. Its integers are never negative.
#[derive(Default)]
pub struct Record {
    bytes: Vec<u8>,
    last_field: u8,
}

impl Record {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.bytes.push(0);
        self.bytes
    }

    fn field(mut self, number: u8, kind: u8) -> Self {
        self.bytes.push((number - self.last_field) << 4 | kind);
        self.last_field = number;
        self
    }

    fn varint(mut self, value: usize) -> Self {
        varint(&mut self.bytes, value);
        self
    }

    fn raw(mut self, bytes: &[u8]) -> Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    fn list(self, number: u8, kind: u8, length: usize) -> Self {
        let record = self.field(number, LIST).raw(&[(length.min(15) as u8) << 4 | kind]);
        if length < 15 { record } else { record.varint(length) }
    }

    pub fn bool(self, number: u8, value: bool) -> Self {
        self.field(number, if value { TRUE } else { FALSE })
    }

    pub fn byte(self, number: u8, value: u8) -> Self {
        self.field(number, BYTE).raw(&[value])
    }

    pub fn i32(self, number: u8, value: usize) -> Self {
        self.field(number, I32).varint(2 * value)
    }

    pub fn i64(self, number: u8, value: usize) -> Self {
        self.field(number, I64).varint(2 * value)
    }

    pub fn binary(self, number: u8, value: &[u8]) -> Self {
        self.field(number, BINARY).varint(value.len()).raw(value)
    }

    pub fn record(self, number: u8, value: Self) -> Self {
        self.field(number, STRUCT).raw(&value.finish())
    }

    pub fn i32s(self, number: u8, values: &[usize]) -> Self {
        values.iter().fold(self.list(number, I32, values.len()), |record, value| record.varint(2 * value))
    }

    pub fn texts(self, number: u8, values: &[&str]) -> Self {
        let list = self.list(number, BINARY, values.len());
        values.iter().fold(list, |record, value| record.varint(value.len()).raw(value.as_bytes()))
    }

    pub fn records(self, number: u8, values: Vec<Self>) -> Self {
        let list = self.list(number, STRUCT, values.len());
        values.into_iter().fold(list, |record, value| record.raw(&value.finish()))
    }
}
