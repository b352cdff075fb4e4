//! The header of a Geant4 ntuple in CSV, which describes the columns in comments:
//!
//! ```text
//! #class tools::wcsv::ntuple
//! #separator 44
//! #vector_separator 59
//! #column double edep
//! #column vector<double> layers
//! ```

use super::form::Form;

const FIRST_LINE: &[u8] = b"#class tools::wcsv::ntuple";

pub struct Header {
    pub separator: u8,
    pub names: Vec<String>,
    pub forms: Vec<Form>,
    /// Its length in bytes.
    pub length: usize,
}

impl Header {
    pub fn of(head: &[u8]) -> Option<Self> {
        if !head.starts_with(FIRST_LINE) {
            return None;
        }
        let mut header = Self { separator: b',', names: Vec::new(), forms: Vec::new(), length: 0 };
        let mut vector_separator = b';';
        for line in head.split_inclusive(|&byte| byte == b'\n') {
            let text = String::from_utf8_lossy(line.trim_ascii());
            let (keyword, value) = text.split_once(' ').unwrap_or((&text, ""));
            match keyword {
                "#class" | "#title" | "#annotation" => {}
                "#separator" => header.separator = value.parse().ok()?,
                "#vector_separator" => vector_separator = value.parse().ok()?,
                "#column" => {
                    let value = value.replace("unsigned ", "u");
                    let (ty, name) = value.split_once(' ')?;
                    header.names.push(name.trim().to_owned());
                    header.forms.push(form(ty, vector_separator));
                }
                _ => break,
            }
            header.length += line.len();
        }
        (!header.names.is_empty()).then_some(header)
    }
}

fn form(ty: &str, separator: u8) -> Form {
    let ty = ty.trim_start_matches("std::");
    let in_vector = ty.strip_prefix("vector<").and_then(|rest| rest.strip_suffix('>'));
    if let Some(item) = in_vector.or_else(|| ty.strip_suffix("[]")) {
        return Form::Vector { separator, items: Box::new(form(item, separator)) };
    }
    match ty {
        "float" | "double" => Form::Float,
        "string" => Form::Text,
        _ => Form::Integer,
    }
}
