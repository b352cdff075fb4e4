//! Columns and frames inside a partial result, for `#[serde(with = "…")]`.

use rayon::prelude::*;

use cutflow_api::prelude::*;

/// Decodes [`Partials::all_bytes`] on all threads. The values may borrow their bytes.
pub fn each<'a, T: Deserialize<'a> + Send>(partials: &'a [Vec<u8>]) -> impl IndexedParallelIterator<Item = Result<T>> {
    partials.par_iter().map(|bytes| Ok(postcard::from_bytes(bytes)?))
}

pub mod column {
    use serde::de::Error;

    use cutflow_api::prelude::*;

    pub fn serialize<S: serde::Serializer>(column: &Column, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&column.encode().concat())
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Column, D::Error> {
        Column::decode(<&[u8]>::deserialize(deserializer)?.to_vec()).map_err(D::Error::custom)
    }
}

pub mod frame {
    use cutflow_api::prelude::*;

    #[derive(Serialize, Deserialize)]
    struct Named(String, #[serde(with = "super::column")] Column);

    pub fn serialize<S: serde::Serializer>(frame: &Frame, serializer: S) -> Result<S::Ok, S::Error> {
        let columns = frame.columns().map(|(field, column)| Named(field.name.clone(), column.clone()));
        (frame.rows(), columns.collect::<Vec<_>>()).serialize(serializer)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Frame, D::Error> {
        let (rows, columns): (usize, Vec<Named>) = Deserialize::deserialize(deserializer)?;
        let mut frame = Frame::new(rows);
        for Named(name, column) in columns {
            frame.set(name, column);
        }
        Ok(frame)
    }
}
