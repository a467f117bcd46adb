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
        let mut secrets: Vec<_> = secrets.filter(|part| part.len() >= SHORTEST_SECRET).collect();
        // One may hold another, whose removal would leave the rest of it.
        secrets.sort_by_key(|part| std::cmp::Reverse(part.len()));
        secrets.into_iter().fold(text, |text, part| text.replace(part, "[REDACTED]"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_secret_is_left() {
        let all = [
            ("AWS_ACCESS_KEY_ID", "the-squads-user"),
            ("AWS_SECRET_ACCESS_KEY", "the-squads-user-hush"),
            ("AWS_REGION", "ap-southeast-1"),
            ("AZURE_STORAGE_SAS_TOKEN", "sp=r&sig=hush-hush-hush"),
        ];
        let variables = Variables::new(all.map(|(name, value)| (name.into(), value.into())));
        let said = variables.redact("the-squads-user-hush ap-southeast-1 ?sig=hush-hush-hush&sp=r".into());
        assert_eq!(said, "[REDACTED] ap-southeast-1 ?[REDACTED]&sp=r");
    }
}
