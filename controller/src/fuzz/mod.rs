//! Good input, mutated from a fixed seed, for every parser of ours. None may panic, and each keeps its own promise.
//!
//! `cargo xtask fuzz` runs a long round.

mod agents;
mod json;
mod mutation;
mod text;
