use serde::Deserialize;

const MOST_EVIDENCE: usize = 10;

/// How much an issue matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing.
    Low,
    /// Slows the team down.
    Medium,
    /// The team will not finish well without help.
    High,
    /// The team cannot go on.
    Critical,
}

/// One thing that is wrong with a team.
///
/// ```
/// use metasquad_archetype_sdk::{Issue, Severity};
///
/// let issue = Issue::high("tests-failing", "2 tests fail")
///     .in_category("tests")
///     .with_evidence(["refund_rounds_down", "refund_is_idempotent"]);
/// assert_eq!(issue.severity, Severity::High);
/// assert_eq!(issue.evidence.len(), 2);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Issue {
    /// How much it matters.
    pub severity: Severity,
    /// A word that groups issues; the code unless set. `stalled` also sets the team's health.
    pub category: String,
    /// Names the rule that fired, so that recovery need not read titles.
    pub code: String,
    /// One line for the operator.
    pub title: String,
    /// The facts behind it, one a line.
    pub evidence: Vec<String>,
}

impl Issue {
    /// An issue of any severity.
    pub fn new(severity: Severity, code: &str, title: impl Into<String>) -> Self {
        Self { severity, category: code.to_owned(), code: code.to_owned(), title: title.into(), evidence: Vec::new() }
    }

    /// An issue of [`Severity::Low`].
    pub fn low(code: &str, title: impl Into<String>) -> Self {
        Self::new(Severity::Low, code, title)
    }

    /// An issue of [`Severity::Medium`].
    pub fn medium(code: &str, title: impl Into<String>) -> Self {
        Self::new(Severity::Medium, code, title)
    }

    /// An issue of [`Severity::High`].
    pub fn high(code: &str, title: impl Into<String>) -> Self {
        Self::new(Severity::High, code, title)
    }

    /// An issue of [`Severity::Critical`].
    pub fn critical(code: &str, title: impl Into<String>) -> Self {
        Self::new(Severity::Critical, code, title)
    }

    /// Sets the category.
    #[must_use]
    pub fn in_category(mut self, category: &str) -> Self {
        category.clone_into(&mut self.category);
        self
    }

    /// Marks the issue as a kind of stall, so that the team's health shows as stalled.
    #[must_use]
    pub fn stalled(self) -> Self {
        self.in_category("stalled")
    }

    /// Adds the first ten of these lines, and a count of the rest.
    ///
    /// ```
    /// # use metasquad_archetype_sdk::Issue;
    /// let issue = Issue::low("typos", "Typos").with_evidence((1..=25).map(|n| format!("line {n}")));
    /// assert_eq!(issue.evidence[9..], ["line 10", "and 15 more"]);
    /// ```
    #[must_use]
    pub fn with_evidence(mut self, lines: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut lines = lines.into_iter();
        self.evidence.extend(lines.by_ref().take(MOST_EVIDENCE).map(Into::into));
        let rest = lines.count();
        if rest > 0 {
            self.evidence.push(format!("and {rest} more"));
        }
        self
    }
}
