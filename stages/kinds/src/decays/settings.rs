//! The settings that `fit_v0` and `fit_decay` share.

/// Declares a fit's struct: the kind's own settings, and among them the shared ones, in the order of the help page.
///
/// The kind gives the help of those that it words in its own way, such as "pairs" for "combinations".
macro_rules! with_fit_settings {
    (
        $(#[$meta:meta])*
        pub struct $name:ident { $($own:tt)* }
        units { $($units:tt)* }
        cuts_on_products { $($cuts_on_products:tt)* }
        help {
            $(#[$hypotheses:meta])* hypotheses,
            $(#[$pairs:meta])* pairs,
            $(#[$min_dca:meta])* min_dca,
            $(#[$max_dr:meta])* max_dr,
            $(#[$min_flight:meta])* min_flight,
            $(#[$define:meta])* define,
            $(#[$cuts:meta])* cuts,
            $(#[$daughters:meta])* daughters,
            $(#[$extra:meta])* extra,
            $(#[$drop:meta])* drop,
        }
    ) => {
        $(#[$meta])*
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($own)*
            $(#[$hypotheses])*
            #[serde(default)]
            hypotheses: super::request::Hypotheses,
            /// The magnetic field in tesla, as `[x, y, z]`. It may be zero. One that is not uniform is the input `field_map`.
            field: Option<[f64; 3]>,
            /// Thin planes in which tracks scatter between their given points and the decay: `[{z: Z, radiation_lengths: X}]`.
            #[serde(default)]
            material: Vec<super::physics::Plane>,
            /// The beam's direction. `d_pair` and `d_xy` are taken across it.
            #[serde(default = "super::settings::along_z")]
            beam: [f64; 3],
            $($units)*
            /// The errors of tracks that have no covariance: `{position: LENGTH, angle: RADIANS, momentum: FRACTION}`.
            resolution: Option<super::physics::Resolution>,
            /// The primary vertex of every event, as `[x, y, z]`, in place of the `vertices` input.
            primary_vertex: Option<[f64; 3]>,
            $(#[$pairs])*
            #[serde(default)]
            pairs: super::background::Pairs,
            /// With `pairs: mixed`, the classes of events and the depth. By default each event is mixed with one of its size.
            mix: Option<super::mixing::Mixing>,
            $($cuts_on_products)*
            $(#[$min_dca])*
            #[serde(default)]
            min_dca: Vec<f64>,
            $(#[$max_dr])*
            max_dr: Option<f64>,
            $(#[$min_flight])*
            min_flight: Option<f64>,
            $(#[$define])*
            #[serde(default)]
            define: $crate::shared::cuts::Definitions,
            /// Conditions on the vertex and momenta at the closest approach, such as a wide window of `mass`. They spare the fit.
            #[serde(default)]
            prefit_cuts: $crate::shared::cuts::Cuts,
            $(#[$cuts])*
            #[serde(default)]
            cuts: $crate::shared::cuts::Cuts,
            $(#[$daughters])*
            #[serde(default)]
            daughters: Vec<String>,
            $(#[$extra])*
            #[serde(default)]
            extra: Vec<String>,
            /// The columns to store, in this order, by name or pattern. By default, all.
            keep: Option<Vec<String>>,
            $(#[$drop])*
            #[serde(default)]
            drop: Vec<String>,
            /// The columns that identify an event: by default the table's own id.
            #[serde(default)]
            event: Event,
        }

        impl $name {
            /// The request that the shared settings make. It has no conjugate and no constraint.
            fn plain_request<'a>(&'a self, style: Style, roles: Vec<Role<'a>>, units: Units) -> Request<'a> {
                Request {
                    style,
                    roles,
                    conjugate: false,
                    has_conjugate: false,
                    collinear: false,
                    constrain_pointing: false,
                    tries_again: true,
                    hypotheses: &self.hypotheses,
                    field: self.field,
                    material: &self.material,
                    beam: self.beam,
                    units,
                    resolution: self.resolution,
                    primary_vertex: self.primary_vertex,
                    pairs: self.pairs,
                    mix: self.mix.as_ref(),
                    min_dca: &self.min_dca,
                    max_dr: self.max_dr,
                    min_flight: self.min_flight,
                    define: &self.define,
                    prefit_cuts: &self.prefit_cuts,
                    cuts: &self.cuts,
                    daughters: &self.daughters,
                    extra: &self.extra,
                    keep: self.keep.as_deref(),
                    drop: &self.drop,
                    event: &self.event,
                }
            }
        }
    };
}
pub(super) use with_fit_settings;

pub fn along_z() -> [f64; 3] {
    [0.0, 0.0, 1.0]
}
