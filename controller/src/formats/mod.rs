//! The files that people, agents and the controller share. Each format is defined here once, beside its schema.

pub(crate) mod aggregation;
pub mod config;
pub mod learning;
pub mod manifest;
pub mod registry;
pub(crate) mod scenario;
pub(crate) mod schema;
pub mod signal;
pub mod status;
pub(crate) mod value;
