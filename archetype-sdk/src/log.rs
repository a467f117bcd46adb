//! Messages for the host's log. Under `cargo test` they go to stderr.
//!
//! ```
//! use metasquad_archetype_sdk::log;
//!
//! log::debug(format_args!("read {} fragments", 3));
//! ```

use crate::host;
use std::fmt::Display;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

/// Logs a detail for the archetype's author.
pub fn debug(message: impl Display) {
    host::log(Level::Debug, &message.to_string());
}

/// Logs something that an operator may want to know.
pub fn info(message: impl Display) {
    host::log(Level::Info, &message.to_string());
}

/// Logs a problem that the check worked around.
pub fn warn(message: impl Display) {
    host::log(Level::Warn, &message.to_string());
}

/// Logs a failure. Panics are logged this way, and the host shows them as the cause of the trap.
pub fn error(message: impl Display) {
    host::log(Level::Error, &message.to_string());
}
