use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use std::time::Duration;

/// A moment on the host's clock. [`Team::age`](crate::Team::age) says how long ago it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timestamp(pub(crate) i64);

impl Timestamp {
    /// Milliseconds since the Unix epoch.
    pub fn unix_millis(self) -> i64 {
        self.0
    }
}

/// A threshold that settings give as a number of minutes, fractions allowed.
///
/// ```
/// use metasquad_archetype_sdk::Minutes;
/// use std::time::Duration;
///
/// let limit: Minutes = serde_json::from_str("1.5")?;
/// assert_eq!(Duration::from(limit), Duration::from_secs(90));
/// assert!(Duration::from_secs(91) > limit);
/// assert!(serde_json::from_str::<Minutes>("-1").is_err());
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Minutes(Duration);

impl Minutes {
    /// A whole number of minutes.
    pub const fn new(minutes: u32) -> Self {
        Self(Duration::from_secs(minutes as u64 * 60))
    }
}

impl From<Minutes> for Duration {
    fn from(minutes: Minutes) -> Self {
        minutes.0
    }
}

impl PartialEq<Minutes> for Duration {
    fn eq(&self, other: &Minutes) -> bool {
        *self == other.0
    }
}

impl PartialOrd<Minutes> for Duration {
    fn partial_cmp(&self, other: &Minutes) -> Option<std::cmp::Ordering> {
        Some(self.cmp(&other.0))
    }
}

impl<'de> Deserialize<'de> for Minutes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Duration::try_from_secs_f64(f64::deserialize(deserializer)? * 60.0)
            .map(Self)
            .map_err(|_| D::Error::custom("expected a number of minutes, 0 or more"))
    }
}

/// A length of time for an issue's title, rounded down to one unit.
///
/// ```
/// use metasquad_archetype_sdk::describe_duration;
/// use std::time::Duration;
///
/// let described = [45, 5_400, 9_000, 300_000].map(Duration::from_secs).map(describe_duration);
/// assert_eq!(described, ["45 s", "90 min", "2 h", "3 days"]);
/// ```
pub fn describe_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let (length, unit) = [(86_400, "days"), (3_600, "h"), (60, "min")]
        .into_iter()
        .find(|(length, _)| seconds >= 2 * length)
        .unwrap_or((1, "s"));
    format!("{} {unit}", seconds / length)
}
