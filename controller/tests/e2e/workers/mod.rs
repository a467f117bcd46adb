//! Remote teams, with a real Temporal server. Their agents are scripts.

mod cluster;
mod failing;
mod operating;
mod securing;
mod straying;
