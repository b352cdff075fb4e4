//! The tables of a stack: the yields, what each uncertainty does to them, and the bins.

use cutflow_api::prelude::*;

use super::prediction::{Prediction, Region, Spread};

/// Each table's name, and its columns after those of the region: texts, and then numbers.
const TABLES: [(&str, &[&str], &[&str]); 3] = [
    ("table", &["process"], &["yield", "yield_error", "systematic_up", "systematic_down"]),
    ("shifts", &["process", "systematic"], &["up", "down"]),
    ("bins", &[], &["low", "high", "centre", "data", "total", "total_low", "total_high"]),
];

/// A region's categories are text in the tables, whatever their types.
pub fn schemas(categories: &[String]) -> [(&'static str, Schema); 3] {
    TABLES.map(|(name, texts, numbers)| {
        let texts = categories.iter().map(String::as_str).chain(texts.iter().copied());
        let texts = texts.map(|name| (name, Type::Text));
        (name, texts.chain(numbers.iter().map(|&name| (name, Type::F64))).collect())
    })
}

/// NaN is null.
fn row(region: &Region, texts: &[&str], numbers: &[f64]) -> Vec<Scalar> {
    let mut row = Vec::from_iter(region.key.iter().map(|category| Scalar::Text(category.to_string())));
    row.extend(texts.iter().map(|&text| Scalar::Text(text.to_owned())));
    row.extend(numbers.iter().map(|&number| if number.is_nan() { Scalar::Null } else { Scalar::Float(number) }));
    row
}

pub fn write(prediction: &Prediction, out: &mut dyn Sink) -> Result<()> {
    let mut yields = Vec::new();
    let mut shifts = Vec::new();
    let mut bins = Vec::new();
    for region in &prediction.regions {
        let total = region.total();
        for process in region.processes.iter().chain([&total]).chain(&region.data) {
            let integral = process.integral();
            let mut spread = Spread::default();
            for (systematic, change) in process.changes() {
                let changes = [change.up, change.down].map(|bins| bins.iter().sum::<f64>());
                spread.add(changes);
                let relative = changes.map(|change| if integral.sum == 0.0 { f64::NAN } else { change / integral.sum });
                shifts.push(row(region, &[&process.name, systematic], &relative));
            }
            yields.push(row(region, &[&process.name], &[integral.sum, integral.error(), spread.up, spread.down]));
        }
        for (bin, ([low, high], spread)) in region.axis.bins.spans().zip(total.band()).enumerate() {
            let data = region.data.as_ref().map_or(f64::NAN, |data| data.nominal[bin].sum);
            let sum = total.nominal[bin].sum;
            bins.push(row(
                region,
                &[],
                &[low, high, 0.5 * low + 0.5 * high, data, sum, sum - spread.down, sum + spread.up],
            ));
        }
    }

    for ((output, schema), rows) in schemas(&prediction.categories).into_iter().zip([yields, shifts, bins]) {
        let mut frame = Frame::new(rows.len());
        for (position, field) in schema.fields.iter().enumerate() {
            let values = Vec::from_iter(rows.iter().map(|row| row[position].clone()));
            frame.set(&field.name, Column::from_scalars(&field.ty, &values)?);
        }
        out.table(output, frame)?;
    }
    Ok(())
}
