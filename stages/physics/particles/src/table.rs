//! Particles by name, with the Particle Data Group's masses and lifetimes.

use std::fmt;

/// A particle that lives for less than this many cm decays where it is made, for any detector.
const SHORTEST_FLIGHT: f64 = 1e-5;
const STABLE: f64 = f64::INFINITY;
/// The lifetime of a particle that does not decay weakly.
const PROMPT: f64 = 0.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Particle {
    pub name: &'static str,
    /// Empty for a particle that is its own antiparticle.
    antiname: &'static str,
    pub pdg: i32,
    pub charge: i8,
    pub mass: f64,
    pub ctau: f64,
}

const fn row(name: &'static str, antiname: &'static str, pdg: i32, charge: i8, mass: f64, ctau: f64) -> Particle {
    Particle { name, antiname, pdg, charge, mass, ctau }
}

/// Those with positive codes. Nuclei are bare, without their atoms' electrons.
const TABLE: &[Particle] = &[
    row("gamma", "", 22, 0, 0.0, STABLE),
    row("e-", "e+", 11, -1, 0.000_510_999, STABLE),
    row("mu-", "mu+", 13, -1, 0.105_658_38, 65_863.8),
    row("tau-", "tau+", 15, -1, 1.776_93, 0.008_704),
    row("Z", "", 23, 0, 91.187_9, PROMPT),
    row("pi0", "", 111, 0, 0.134_976_8, PROMPT),
    row("pi+", "pi-", 211, 1, 0.139_570_39, 780.45),
    row("eta", "", 221, 0, 0.547_862, PROMPT),
    row("rho0", "", 113, 0, 0.775_26, PROMPT),
    row("omega782", "", 223, 0, 0.782_66, PROMPT),
    row("phi", "", 333, 0, 1.019_46, PROMPT),
    row("K+", "K-", 321, 1, 0.493_677, 371.1),
    row("K0S", "", 310, 0, 0.497_611, 2.6844),
    row("K0L", "", 130, 0, 0.497_611, 1533.2),
    row("K*0", "anti-K*0", 313, 0, 0.895_56, PROMPT),
    row("K*+", "K*-", 323, 1, 0.891_88, PROMPT),
    row("D+", "D-", 411, 1, 1.869_66, 0.030_98),
    row("D0", "anti-D0", 421, 0, 1.864_84, 0.012_30),
    row("Ds+", "Ds-", 431, 1, 1.968_35, 0.015_03),
    row("D*+", "D*-", 413, 1, 2.010_27, PROMPT),
    row("D*0", "anti-D*0", 423, 0, 2.006_86, PROMPT),
    row("J/psi", "", 443, 0, 3.096_9, PROMPT),
    row("psi2S", "", 100_443, 0, 3.686_097, PROMPT),
    row("B0", "anti-B0", 511, 0, 5.279_72, 0.045_31),
    row("B+", "B-", 521, 1, 5.279_41, 0.049_07),
    row("Bs0", "anti-Bs0", 531, 0, 5.366_93, 0.045_41),
    row("Bc+", "Bc-", 541, 1, 6.274_47, 0.015_28),
    row("Upsilon", "", 553, 0, 9.460_4, PROMPT),
    row("p+", "p-", 2212, 1, 0.938_272_09, STABLE),
    row("n", "anti-n", 2112, 0, 0.939_565_42, 2.633e13),
    row("Lambda", "anti-Lambda", 3122, 0, 1.115_683, 7.845),
    row("Sigma+", "anti-Sigma-", 3222, 1, 1.189_37, 2.404),
    row("Sigma0", "anti-Sigma0", 3212, 0, 1.192_642, PROMPT),
    row("Sigma-", "anti-Sigma+", 3112, -1, 1.197_449, 4.434),
    row("Xi-", "Xi+", 3312, -1, 1.321_71, 4.909),
    row("Xi0", "anti-Xi0", 3322, 0, 1.314_86, 8.693),
    row("Omega-", "Omega+", 3334, -1, 1.672_45, 2.460),
    row("Lambda_c+", "Lambda_c-", 4122, 1, 2.286_46, 0.006_075),
    row("Xi_c+", "Xi_c-", 4232, 1, 2.467_79, 0.013_58),
    row("Xi_c0", "anti-Xi_c0", 4132, 0, 2.470_5, 0.004_495),
    row("Omega_c0", "anti-Omega_c0", 4332, 0, 2.695_3, 0.008_188),
    row("Lambda_b0", "anti-Lambda_b0", 5122, 0, 5.619_57, 0.043_92),
    row("deuteron", "anti-deuteron", 1_000_010_020, 1, 1.875_613, STABLE),
    row("triton", "anti-triton", 1_000_010_030, 1, 2.808_921, STABLE),
    row("He3", "anti-He3", 1_000_020_030, 2, 2.808_392, STABLE),
    row("He4", "anti-He4", 1_000_020_040, 2, 3.727_379, STABLE),
    // The Particle Data Group has none. It is a deuteron and a Lambda, bound by 0.13 MeV, and lives as the Lambda does.
    row("hypertriton", "anti-hypertriton", 1_010_010_030, 1, 2.991_166, 7.845),
];

const ALIASES: [(&str, i32); 10] = [
    ("photon", 22),
    ("electron", 11),
    ("positron", -11),
    ("p", 2212),
    ("proton", 2212),
    ("antiproton", -2212),
    ("pbar", -2212),
    ("ks", 310),
    ("jpsi", 443),
    ("alpha", 1_000_020_040),
];

impl Particle {
    /// For constants, where a code that is not in the table stops the build.
    pub const fn known(pdg: i32) -> Self {
        let mut index = 0;
        while TABLE[index].pdg != pdg {
            index += 1;
        }
        TABLE[index]
    }

    /// Each particle and then its antiparticle.
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().flat_map(|particle| {
            let both = [*particle, particle.conjugate()];
            both.into_iter().take(if particle.is_own_antiparticle() { 1 } else { 2 })
        })
    }

    pub fn with_code(pdg: i64) -> Option<Self> {
        Self::all().find(|particle| i64::from(particle.pdg) == pdg)
    }

    /// By its name or its code. Case, underscores and the dash after `anti` do not matter.
    pub fn named(name: &str) -> Option<Self> {
        let plain = |name: &str| name.to_lowercase().replace('_', "").replace("anti-", "anti");
        let wanted = plain(name);
        let alias = ALIASES.iter().find(|(alias, _)| *alias == wanted).map(|&(_, pdg)| i64::from(pdg));
        match alias.or(name.parse().ok()) {
            Some(pdg) => Self::with_code(pdg),
            None => Self::all().find(|particle| plain(particle.name) == wanted),
        }
    }

    pub fn is_own_antiparticle(&self) -> bool {
        self.antiname.is_empty()
    }

    pub fn conjugate(&self) -> Self {
        if self.is_own_antiparticle() {
            return *self;
        }
        Self { name: self.antiname, antiname: self.name, pdg: -self.pdg, charge: -self.charge, ..*self }
    }

    /// Whether it can decay away from where it was made.
    pub fn flies(&self) -> bool {
        self.ctau > SHORTEST_FLIGHT
    }
}

impl fmt::Display for Particle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_and_code_finds_its_own_particle() {
        for particle in Particle::all() {
            assert_eq!(Particle::named(&particle.name.to_uppercase()), Some(particle));
            assert_eq!(Particle::named(&particle.pdg.to_string()), Some(particle));
        }
        assert_eq!(Particle::named("antilambda").map(|particle| particle.pdg), Some(-3122));
        assert_eq!(Particle::named("-310"), None);
    }
}
