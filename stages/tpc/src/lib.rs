//! Heavy-ion collisions in a time projection chamber.
