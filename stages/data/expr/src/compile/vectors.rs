//! The coordinates of four-vectors, and their sums.

use super::records::{Member, Record, Shape};
use super::{Compiled, Compiler, GeneralCall};
use crate::program::{Arithmetic, Domain, Operation, Value};
use crate::syntax::Node;
use crate::{Error, ValueType};

pub const POLAR: [&str; 4] = ["pt", "eta", "phi", "mass"];
const CARTESIAN: [&str; 4] = ["px", "py", "pz", "energy"];

pub const NEEDS: &str = "A four-vector needs pt, eta and phi, or px, py and pz, and a mass or an energy. Define what \
                         is missing, as in `Muon.mass: 0.10566`, or use `p4`";

/// Each coordinate's name in the language, and then those that files give it.
const COORDINATES: [&[&str]; 11] = [
    &["pt", "Pt", "PT", "pT", "fCoordinates.fPt"],
    &["eta", "Eta", "ETA", "fCoordinates.fEta"],
    &["phi", "Phi", "PHI", "fCoordinates.fPhi"],
    &["mass", "Mass", "M", "m", "fCoordinates.fM"],
    &["px", "Px", "PX", "momentum.x", "fP.fX", "fCoordinates.fX"],
    &["py", "Py", "PY", "momentum.y", "fP.fY", "fCoordinates.fY"],
    &["pz", "Pz", "PZ", "momentum.z", "fP.fZ", "fCoordinates.fZ"],
    &["energy", "Energy", "E", "e", "PE", "fE", "fCoordinates.fE", "fCoordinates.fT"],
    &["p"],
    &["rapidity"],
    &["theta"],
];

fn spellings(coordinate: &str) -> &'static [&'static str] {
    COORDINATES.into_iter().find(|spellings| spellings[0] == coordinate).unwrap_or_default()
}

/// Whether a four-vector has a member of this name, whichever coordinates it was given.
pub fn is_derived(name: &str) -> bool {
    !spellings(name).is_empty()
}

/// Whether a member of this name gives a four-vector one of its coordinates.
pub fn is_given_by(name: &str) -> bool {
    COORDINATES.iter().any(|spellings| spellings.contains(&name))
}

type Found = Result<Option<Compiled>, Error>;
type Number = Result<Option<Value>, Error>;

impl Compiler<'_> {
    /// The member that holds a coordinate, under any of its names.
    pub(super) fn spelt_member(&mut self, record: Record, coordinate: &str) -> Found {
        for spelling in spellings(coordinate) {
            match self.own_member(record, spelling)? {
                Some(Compiled::Record(_)) | None => {}
                member => return Ok(member),
            }
        }
        Ok(None)
    }

    pub(super) fn coordinate(&mut self, record: Record, name: &str) -> Found {
        match self.spelt_member(record, name)? {
            Some(member) => Ok(Some(member)),
            None => Ok(self.derived(record, name)?.map(Compiled::from)),
        }
    }

    fn member_number(&mut self, member: Option<Compiled>) -> Number {
        Ok(self.member_value(member)?.filter(|&value| self.value_type(value) != ValueType::Text))
    }

    /// A coordinate that the record holds, as a float.
    fn given(&mut self, record: Record, name: &str) -> Number {
        let member = self.spelt_member(record, name)?;
        Ok(self.member_number(member)?.map(|value| self.convert(value, ValueType::Float)))
    }

    /// A coordinate, held or derived, as a float.
    pub(super) fn component(&mut self, record: Record, name: &str) -> Number {
        let member = self.coordinate(record, name)?;
        Ok(self.member_number(member)?.map(|value| self.convert(value, ValueType::Float)))
    }

    /// Each asks for no more than it needs, so that missing momentum, which has no `eta`, still has `px` and `py`.
    fn derived(&mut self, record: Record, name: &str) -> Number {
        macro_rules! need {
            ($method:ident $(, $name:expr)?) => {
                match self.$method(record $(, $name)?)? {
                    Some(value) => value,
                    None => return Ok(None),
                }
            };
        }
        Ok(Some(match name {
            "px" | "py" => {
                let phi = need!(given, "phi");
                let pt = need!(given, "pt");
                let share = self.real(if name == "px" { "cos" } else { "sin" }, phi);
                self.arithmetic(Arithmetic::Multiply, pt, share)
            }
            "pz" => {
                let eta = need!(given, "eta");
                let pt = need!(component, "pt");
                let share = self.real("sinh", eta);
                self.arithmetic(Arithmetic::Multiply, pt, share)
            }
            "pt" => {
                let sides = [need!(given, "px"), need!(given, "py")];
                self.norm(&sides)
            }
            "phi" => {
                let px = need!(given, "px");
                let py = need!(given, "py");
                self.arithmetic(Arithmetic::Atan2, py, px)
            }
            "eta" => {
                let pz = need!(given, "pz");
                let pt = need!(component, "pt");
                let slope = self.arithmetic(Arithmetic::Divide, pz, pt);
                self.real("asinh", slope)
            }
            "theta" => {
                let pz = need!(component, "pz");
                let pt = need!(component, "pt");
                self.arithmetic(Arithmetic::Atan2, pt, pz)
            }
            "p" => {
                let square = need!(momentum_squared);
                self.real("sqrt", square)
            }
            "energy" => {
                // As in ROOT, a negative mass stands for a negative square.
                let mass = need!(given, "mass");
                let momentum_squared = need!(momentum_squared);
                let size = self.each(Operation::Abs, &[mass], ValueType::Float);
                let mass_squared = self.arithmetic(Arithmetic::Multiply, mass, size);
                let square = self.arithmetic(Arithmetic::Add, momentum_squared, mass_squared);
                let zero = self.float_constant(0.0);
                let square = self.arithmetic(Arithmetic::Max, square, zero);
                self.real("sqrt", square)
            }
            "mass" => {
                let energy = need!(given, "energy");
                let momentum_squared = need!(momentum_squared);
                self.each(Operation::Mass, &[energy, momentum_squared], ValueType::Float)
            }
            "rapidity" => {
                let energy = need!(component, "energy");
                let pz = need!(component, "pz");
                let speed = self.arithmetic(Arithmetic::Divide, pz, energy);
                self.real("atanh", speed)
            }
            _ => return Ok(None),
        }))
    }

    fn momentum_squared(&mut self, record: Record) -> Number {
        let Some(pz) = self.component(record, "pz")? else { return Ok(None) };
        if let (Some(px), Some(py)) = (self.given(record, "px")?, self.given(record, "py")?) {
            return Ok(Some(self.sum_of_squares(&[px, py, pz])));
        }
        Ok(self.given(record, "pt")?.map(|pt| self.sum_of_squares(&[pt, pz])))
    }

    /// A member that adds up: a Cartesian component or the charge.
    fn additive(&mut self, record: Record, name: &str) -> Number {
        if CARTESIAN.contains(&name) {
            return self.component(record, name);
        }
        let member = if name == "charge" { self.member(record, name)? } else { None };
        self.member_number(member)
    }

    pub(super) fn summed_member(&mut self, arithmetic: Arithmetic, parts: &[Record], name: &str) -> Found {
        let mut total = None;
        for &part in parts {
            let Some(value) = self.additive(part, name)? else { return Ok(None) };
            total = Some(total.map_or(value, |total| self.arithmetic(arithmetic, total, value)));
        }
        Ok(total.map(Compiled::from))
    }

    /// The mass of a combination in one instruction, which is several times as fast as gathering and adding each
    /// component. `None` leaves it to be derived.
    pub(super) fn gathered_mass(&mut self, parts: &[Record]) -> Found {
        let mut operands = Vec::new();
        let mut checks: Vec<Value> = Vec::new();
        for &part in parts {
            let first = operands.len();
            for name in CARTESIAN {
                let Some(value) = self.component(part, name)? else { return Ok(None) };
                let gather = &self.program.instructions[value.0];
                let (Operation::Gather, [values, positions, own_checks @ ..]) =
                    (gather.operation, &gather.operands[..])
                else {
                    return Ok(None);
                };
                if operands.len() == first {
                    operands.push(*positions);
                }
                if operands[first] != *positions || self.domain(*positions) != self.domain(operands[0]) {
                    return Ok(None);
                }
                operands.push(*values);
                checks.extend(own_checks);
            }
        }
        let domain = self.domain(operands[0]);
        operands.extend(checks);
        Ok(Some(self.emit(Operation::GatheredMass(parts.len()), &operands, ValueType::Float, domain).into()))
    }

    pub(super) fn total_member(&mut self, of: Record, name: &str) -> Found {
        let Some(value) = self.additive(of, name)? else { return Ok(None) };
        let domain = self.record_domain(of)?;
        let items = self.spread(value, domain);
        Ok(Some(self.reduce(Operation::Sum, items).into()))
    }
}

pub fn p4(compiler: &mut Compiler<'_>, call: &GeneralCall<'_>) -> Result<Compiled, Error> {
    let mut names = Vec::new();
    let mut values = Vec::new();
    for argument in &call.arguments {
        let Node::Keyword(name, _) = argument.expr.node() else { unreachable!("the parser wants names") };
        let name =
            COORDINATES.iter().find(|known| known.contains(&name.as_str())).map_or(name.as_str(), |known| known[0]);
        if names.contains(&name) {
            return Err(Error::Type(format!("`p4` is given `{name}` twice")));
        }
        let argument = compiler.plain(argument)?;
        values.push(if is_derived(name) { compiler.float(&argument)? } else { argument.term.value });
        names.push(name);
    }
    let has = |wanted: &[&str]| wanted.iter().all(|name| names.contains(name));
    let coordinates = names.iter().filter(|name| is_derived(name)).count();
    if coordinates != 4 || !(has(&POLAR[..3]) || has(&CARTESIAN[..3])) || !(has(&["mass"]) || has(&["energy"])) {
        return Err(Error::Type(
            "`p4` takes pt, eta and phi, or px, py and pz, and then either mass or energy".to_owned(),
        ));
    }
    let domain = compiler.joint_domain(&values);
    let domain = compiler.joint(domain, Domain::Rows);
    let mut members = Vec::new();
    for (name, value) in names.into_iter().zip(values).rev() {
        members.push((name.to_owned(), Member::Computed(compiler.spread(value, domain))));
    }
    Ok(compiler.record(Shape::Built { base: None, members }).into())
}
