//! Gives the members of ROOT's four-vectors the names by which expressions know one, such as `pt` for `fCoordinates.fPt`.

use std::collections::HashMap;

use crate::Column;

/// Each form's members, as they are stored and as they are called.
const FORMS: [[(&str, &str); 4]; 5] = [
    [("fP.fX", "px"), ("fP.fY", "py"), ("fP.fZ", "pz"), ("fE", "energy")],
    [("fCoordinates.fX", "px"), ("fCoordinates.fY", "py"), ("fCoordinates.fZ", "pz"), ("fCoordinates.fT", "energy")],
    [("fCoordinates.fX", "px"), ("fCoordinates.fY", "py"), ("fCoordinates.fZ", "pz"), ("fCoordinates.fM", "mass")],
    [
        ("fCoordinates.fPt", "pt"),
        ("fCoordinates.fEta", "eta"),
        ("fCoordinates.fPhi", "phi"),
        ("fCoordinates.fM", "mass"),
    ],
    [
        ("fCoordinates.fPt", "pt"),
        ("fCoordinates.fEta", "eta"),
        ("fCoordinates.fPhi", "phi"),
        ("fCoordinates.fE", "energy"),
    ],
];

/// An object keeps its members' names if one of the new ones is taken.
pub fn rename(columns: &mut [Column]) {
    let is_first_member = |column: &Column| FORMS.iter().any(|form| column.name.ends_with(form[0].0));
    if !columns.iter().any(is_first_member) {
        return;
    }
    let positions: HashMap<String, usize> = columns.iter().map(|column| column.name.clone()).zip(0..).collect();
    for name in positions.keys() {
        for form in &FORMS {
            let Some(object) = name.strip_suffix(form[0].0).filter(|object| object.ends_with('.')) else { continue };
            let position = |member: &str| positions.get(&format!("{object}{member}"));
            if form.iter().all(|(stored, called)| position(stored).is_some() && position(called).is_none()) {
                for (stored, called) in form {
                    columns[positions[&format!("{object}{stored}")]].name = format!("{object}{called}");
                }
            }
        }
    }
}
