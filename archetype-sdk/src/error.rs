use std::fmt;

/// The result of any step of a check.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a check could not finish. The operator sees the message as one issue on the team.
///
/// `?` converts any standard error.
///
/// ```
/// use metasquad_archetype_sdk::{Error, Result};
///
/// fn page_count(text: &str) -> Result<u32> {
///     match text.parse()? {
///         0 => Err(Error::new("a guide has at least one page")),
///         pages => Ok(pages),
///     }
/// }
/// assert_eq!(page_count("12")?, 12);
/// assert!(page_count("twelve").is_err());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    pub(crate) fn about(subject: &str, problem: impl fmt::Display) -> Self {
        Self(format!("{subject}: {problem}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

// This conversion is why `Error` cannot implement `std::error::Error` itself.
impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}
