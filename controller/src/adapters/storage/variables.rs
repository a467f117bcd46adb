//! The environment variables that blob stores read, and keeping their secrets out of text.

/// Shorter values are switches, and hiding them would garble a text.
const SHORTEST_SECRET: usize = 12;

pub(super) const AZURE: &str = "AZURE_";
pub(super) const AWS: &str = "AWS_";

#[derive(Clone)]
pub struct Variables(Vec<(String, String)>);

impl Variables {
    /// Keeps those that are for a store, and not empty.
    pub fn new(all: impl IntoIterator<Item = (String, String)>) -> Self {
        let own = all.into_iter().filter(|(name, _)| [AZURE, AWS].iter().any(|prefix| name.starts_with(prefix)));
        Self(own.map(|(name, value)| (name, value.trim().to_owned())).filter(|(_, value)| !value.is_empty()).collect())
    }

    pub fn of_process() -> Self {
        let as_text = |text: std::ffi::OsString| text.into_string().ok();
        Self::new(std::env::vars_os().filter_map(|(name, value)| as_text(name).zip(as_text(value))))
    }

    pub fn iter(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.iter()
    }

    pub fn redact(&self, text: String) -> String {
        let is_secret = |name: &str| ["KEY", "SECRET", "TOKEN"].iter().any(|word| name.contains(word));
        // A SAS token is a query, whose parts may come back in another order.
        let secrets = self.iter().filter(|(name, _)| is_secret(name)).flat_map(|(_, value)| value.split('&'));
        secrets.filter(|part| part.len() >= SHORTEST_SECRET).fold(text, |text, part| text.replace(part, "[REDACTED]"))
    }
}
