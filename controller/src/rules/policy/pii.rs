//! Taking personal data and secrets out of a tool's result.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::{Hook, ToolCall};
use crate::error::Result;

/// `logo@2x.png` is a file.
const FILE_ENDINGS: [&str; 12] =
    ["png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "js", "css", "json", "tgz", "service"];

const TOKEN: &str = r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\z)|(?-u:\b)(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_[A-Za-z0-9_]{20,}|glpat-[A-Za-z0-9_-]{20,}|npm_[A-Za-z0-9]{30,}|sk-(?:ant-|proj-)[A-Za-z0-9_-]{16,}|sk-[A-Za-z0-9]{20,}|[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|xox[abprs]-[A-Za-z0-9-]{10,}|(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[A-Za-z0-9_-]{35}|eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,})";
const EMAIL: &str = r"[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,}";
const CARD: &str =
    r"(?-u:\b)(?:[2-6][0-9]{3}(?:[ -][0-9]{4}){3}|3[47][0-9]{2}[ -][0-9]{6}[ -][0-9]{5}|[2-6][0-9]{14,15})(?-u:\b)";
/// A bare run of digits is far more often an id or a time, so a phone number needs a country code or its usual groups.
const PHONE: &str = r"\+[1-9][0-9]{0,2}(?:[ .-]?\([0-9]{1,4}\))?(?:[ .-]?[0-9]){6,12}(?-u:\b)|(?:\([2-9][0-9]{2}\) ?|(?-u:\b)[2-9][0-9]{2}[.-])[0-9]{3}[.-][0-9]{4}(?-u:\b)";

static SENSITIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!("(?<TOKEN>{TOKEN})|(?<EMAIL>{EMAIL})|(?<CARD>{CARD})|(?<PHONE>{PHONE})"))
        .expect("the pattern is valid")
});

pub struct ScrubPii;

impl Hook for ScrubPii {
    fn name(&self) -> &str {
        "scrub_pii"
    }

    fn after(&self, _call: &ToolCall, result: &mut Value) -> Result<()> {
        scrub_value(result);
        Ok(())
    }
}

fn scrub_value(value: &mut Value) {
    match value {
        Value::String(text) => *text = scrub(text),
        Value::Array(items) => items.iter_mut().for_each(scrub_value),
        Value::Object(object) => {
            for (index, (key, mut child)) in std::mem::take(object).into_iter().enumerate() {
                scrub_value(&mut child);
                // Two addresses become the same key, and neither value may be lost.
                let key = scrub(&key);
                object.insert(if object.contains_key(&key) { format!("{key} {}", index + 1) } else { key }, child);
            }
        }
        _ => {}
    }
}

fn scrub(text: &str) -> String {
    let replace = |found: &Captures<'_>| {
        let whole = found.get_match();
        let (before, after) = (&text[..whole.start()], &text[whole.end()..]);
        let kind =
            ["TOKEN", "EMAIL", "CARD", "PHONE"].into_iter().find(|kind| found.name(kind).is_some()).unwrap_or_default();
        let is_real = match kind {
            "EMAIL" => is_address(whole.as_str(), after),
            "CARD" => passes_luhn(whole.as_str()) && !before.ends_with(['.', '-']),
            "PHONE" => {
                !before.ends_with(|letter: char| letter.is_alphanumeric())
                    && whole.as_str().bytes().filter(u8::is_ascii_digit).count() >= 9
            }
            _ => true,
        };
        if is_real { format!("[{kind}_REDACTED]") } else { whole.as_str().to_owned() }
    };
    SENSITIVE.replace_all(text, replace).into_owned()
}

fn is_address(text: &str, after: &str) -> bool {
    let is_remote = text.starts_with("git@") && after.starts_with([':', '/']);
    !is_remote && !text.rsplit('.').next().is_some_and(|ending| FILE_ENDINGS.contains(&ending.to_lowercase().as_str()))
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|letter| letter.to_digit(10)).enumerate();
    digits.map(|(place, digit)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit }).sum::<u32>() % 10 == 0
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn takes_out_phones_cards_and_tokens() {
        let token = format!("ghp_{}", "a1".repeat(18));
        for (text, kind) in [
            ("+44 20 7946 0958", "PHONE"),
            ("+1 (202) 555-0143", "PHONE"),
            ("(202) 555-0143", "PHONE"),
            ("202-555-0143", "PHONE"),
            ("4111 1111 1111 1111", "CARD"),
            ("378282246310005", "CARD"),
            (&token, "TOKEN"),
            ("-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----", "TOKEN"),
        ] {
            assert_eq!(scrub(&format!("is {text}.")), format!("is [{kind}_REDACTED]."));
        }
    }

    #[test]
    fn leaves_what_programs_print() {
        let text = "git@example.com:a/b.git logo@2x.png 1798215605123 4111111111111112 2026-12-25 10:11:12 +0100 192.168.100.1000 \
                    v1.0.0+20130313144700 @@ -1,5 +12,7 @@ task-sk-0123456789 0.4111111111111111";
        assert_eq!(scrub(text), text);
    }

    #[test]
    fn keys_are_scrubbed_and_no_value_is_lost() {
        let mut owners = json!({"a@example.com": 1, "b@example.com": 2});
        scrub_value(&mut owners);
        assert_eq!(owners, json!({"[EMAIL_REDACTED]": 1, "[EMAIL_REDACTED] 2": 2}));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn an_address_goes_whatever_is_around_it(before in "\\PC{0,9}", address in "[a-f.+]{1,9}@[a-z]{1,9}\\.org", after in "\\PC{0,9}") {
            let scrubbed = scrub(&format!("{before} <{address}> {after}"));
            prop_assert!(scrubbed.contains("<[EMAIL_REDACTED]>"));
        }
    }
}
