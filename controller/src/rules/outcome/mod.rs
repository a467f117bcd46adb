//! How a run turned out. An exit code of 0 proves nothing, and neither does a word in the output of a run that finished.

mod reset_time;

use jiff::{Timestamp, ZonedDateTime};
use regex::RegexBuilder;
use serde::{Deserialize, Serialize};

use super::lifecycle::Phase;

/// How a run turned out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RunOutcome {
    /// The team finished, came to wait on someone else, or did the one thing that it was asked.
    Done,
    /// The team reported a failure state.
    Failed,
    /// The agent ended without complaint and without finishing.
    Unfinished,
    /// The agent, or its supervising process, failed.
    Crashed,
    /// The agent is not signed in.
    Authentication,
    /// Usage limits left the agent no model to work with.
    UsageLimit,
    /// A budget ran out.
    Budget,
    /// An operator or a recovery ended it.
    Stopped,
    /// The command `setup` failed, so no agent was started.
    SetupFailed,
    /// The agent said that it was done, and the controller could not confirm that.
    Unverified,
    /// The agent's program did not load the hooks that the run's policy or budget needs, so it was stopped.
    HooksNotLoaded,
}

/// What kind of failure an agent had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Fault {
    Authentication,
    UsageLimit(Option<Timestamp>),
    Budget,
    ModelUnavailable,
    UnknownSession,
    Other,
    /// The conversation is too long or malformed, so every request in it will fail.
    BrokenConversation,
    /// The program's administrator allows no MCP server from the command line.
    McpServerRefused,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Trouble {
    pub fault: Fault,
    pub message: String,
}

/// All that is known once an agent has ended by itself.
pub(crate) struct Evidence<'a> {
    pub exit_code: i32,
    /// What the agent reported through its protocol.
    pub reported: Option<&'a Trouble>,
    /// What its last lines of text suggest.
    pub suspected: Option<&'a Trouble>,
    pub phase: Phase,
    /// Whether the team changed state during the run.
    pub moved: bool,
    /// Whether it was asked for one step or one answer, and not to finish the work.
    pub is_single_request: bool,
}

/// Whole phrases, since an agent's own work may well be about logins and rate limits.
///
/// `[:word:]` is ASCII. A repeated `\w` covers all of Unicode, and is slow to compile at the end of every run.
const PHRASES: [(Fault, &str); 6] = [
    // This comes before the usage limits, because some of its wordings speak of a limit too.
    (
        Fault::BrokenConversation,
        r"(prompt|input|conversation) (is )?too long|ran out of room in the model|context[ _](length|window)[ _]exceeded|maximum context length|exceeds? (the )?(model.s )?context (window|limit)|context ?overflow|too large to compact|(prompt|input) token count\W.{0,30}exceeds|request too large \(max|image was too large|tool use concurrency|(orphaned|unexpected|duplicate) `?tool_(use|result)|`?tool_use`? ids were found without|invalid `signature` in `thinking`|`redacted_thinking` blocks .{0,60}cannot be modified|no tool (output|call) found for function call|must be followed by tool messages|invalid_encrypted_content|number of function response parts",
    ),
    (Fault::McpServerRefused, r"cannot dynamically configure mcp servers|--mcp-config is disabled"),
    (
        Fault::UnknownSession,
        r"no conversation found|no rollout found|no session, task, or name matched|invalid session identifier|no previous sessions found",
    ),
    (
        Fault::Authentication,
        r"not (logged|signed) in|please (run /login|log ?in|sign in|log out and sign in)|access token could not be refreshed|to use codex with your chatgpt plan|(invalid|incorrect|missing) (x-)?api[ _-]?key|authentication[ _](failed|error|required)|failed to authenticate|401 unauthorized|(error|status)\W{1,3}(401|unauthorized)|no authentication information|set the copilot_github_token|missing environment variable: \W?\w+_key|(token|credentials?) (has |have )?expired|please set an auth method|when using (gemini api|vertex ai), you must specify|manual authorization is required|api key (not valid|expired)|invalid_grant",
    ),
    (
        Fault::UsageLimit(None),
        r"(usage|rate|session|weekly|daily|hour|spend)[ _]limit\W?(reached|exceeded|hit|error)|(hit|reached|exceeded) (your|the) [[:word:] -]{0,30}(limit|quota|spend cap)|hit a rate limit|been rate.limited|exhausted your [[:word:] ]{0,30}(quota|capacity)|too many requests|quota[ _]exceeded|out of [[:word:] ]{0,30}(usage|credits)|rejected \(429\)|credit balance is too low|(error|status)\W{1,3}429|resource has been exhausted|request a quota increase|possible quota limitations",
    ),
    (
        Fault::ModelUnavailable,
        r"model[ _]not[ _]found|unknown model|issue with the selected model|model is at capacity|experiencing high demand|overloaded|model\W.{0,80}(not found|does not exist|not available|not supported)|is not found for api version|requested entity was not found|no capacity available for model",
    ),
];

/// Where a program puts a complaint: near the start of a line, after a colon, or after `error:`.
const COMPLAINT_LEAD_IN: &str = r"(?m)(^.{0,12}|[:·] (\d+ )?|\b(error|fatal):.*)";

fn is_test_report(line: &str) -> bool {
    const STARTS: [&str; 10] = ["test ", "FAIL", "--- FAIL", "PASS", "ok ", "not ok ", "E  ", "✓", "✕", "●"];
    STARTS.iter().any(|start| line.trim_start().starts_with(start))
}

impl Trouble {
    pub fn new(fault: Fault, message: &str) -> Self {
        Self { fault, message: crate::value::shorten(message.trim(), 500) }
    }

    /// Classifies an agent's error `message` by its wording, since most agents report failures only as text.
    pub fn read(message: &str, now: &ZonedDateTime) -> Self {
        Self::search(message, "", now)
    }

    /// Classifies output that may be about the agent's work. A phrase counts only where a program would put its complaint.
    pub fn suspect(text: &str, now: &ZonedDateTime) -> Self {
        let complaints: Vec<&str> = text.lines().filter(|line| !is_test_report(line)).collect();
        let found = Self::search(&complaints.join("\n"), COMPLAINT_LEAD_IN, now);
        Self::new(found.fault, text)
    }

    /// Looks for a known phrase that comes right after the pattern `lead_in`.
    fn search(message: &str, lead_in: &str, now: &ZonedDateTime) -> Self {
        let message = crate::value::shorten(message, 4000);
        for (fault, phrases) in PHRASES {
            let pattern = RegexBuilder::new(&format!("{lead_in}(?:{phrases})")).case_insensitive(true).build();
            if pattern.is_ok_and(|pattern| pattern.is_match(&message)) {
                return match fault {
                    Fault::UsageLimit(_) => Self::limit(&message, now),
                    _ => Self::new(fault, &message),
                };
            }
        }
        Self::new(Fault::Other, &message)
    }

    /// A usage limit, with any reset time that its `message` gives.
    pub fn limit(message: &str, now: &ZonedDateTime) -> Self {
        Self::new(Fault::UsageLimit(reset_time::find(message, now)), message)
    }
}

impl RunOutcome {
    /// As JSON output spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Unfinished => "unfinished",
            Self::Crashed => "crashed",
            Self::Authentication => "authentication",
            Self::UsageLimit => "usage-limit",
            Self::Budget => "budget",
            Self::Stopped => "stopped",
            Self::SetupFailed => "setup-failed",
            Self::Unverified => "unverified",
            Self::HooksNotLoaded => "hooks-not-loaded",
        }
    }
}

impl<'a> Evidence<'a> {
    /// The outcome, and the trouble behind it.
    pub fn judge(&self) -> (RunOutcome, Option<&'a Trouble>) {
        let exited_cleanly = self.exit_code == 0 && self.reported.is_none();
        if self.moved {
            match self.phase {
                Phase::Succeeded => return (RunOutcome::Done, None),
                Phase::Failed => return (RunOutcome::Failed, None),
                Phase::Waiting if exited_cleanly => return (RunOutcome::Done, None),
                Phase::Working if exited_cleanly && self.is_single_request => return (RunOutcome::Done, None),
                _ => {}
            }
        }
        let trouble = self.most_specific_trouble();
        match trouble.map(|trouble| trouble.fault) {
            Some(Fault::Authentication) => (RunOutcome::Authentication, trouble),
            Some(Fault::UsageLimit(_)) => (RunOutcome::UsageLimit, trouble),
            Some(Fault::Budget) => (RunOutcome::Budget, trouble),
            _ if !exited_cleanly => (RunOutcome::Crashed, trouble),
            _ if self.is_single_request || self.phase == Phase::Waiting => (RunOutcome::Done, None),
            _ => (RunOutcome::Unfinished, None),
        }
    }

    /// A failure of a known kind wins over one of no known kind. Among equals, what the agent reported wins.
    fn most_specific_trouble(&self) -> Option<&'a Trouble> {
        let is_known = |trouble: &&Trouble| trouble.fault != Fault::Other;
        let known = self.reported.filter(is_known).or(self.suspected.filter(is_known));
        known.or(self.reported).or(self.suspected)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn now() -> ZonedDateTime {
        "2026-12-25T19:00+01:00[+01:00]".parse().unwrap()
    }

    #[test]
    fn reads_each_agents_words() {
        let limit = |time: &str| Fault::UsageLimit(Some(time.parse().unwrap()));
        for (message, fault) in [
            ("Not logged in · Please run /login", Fault::Authentication),
            ("unexpected status 401 Unauthorized: no", Fault::Authentication),
            ("Error: No authentication information found.", Fault::Authentication),
            ("You've hit your 5-hour limit · resets 9pm (UTC)", limit("2026-12-25T21:00Z")),
            ("You've hit your weekly limit · resets Jan 2, 8:20am (UTC)", limit("2027-01-02T08:20Z")),
            ("You’ve hit your usage limit. Upgrade, or try again at 6:04 AM.", limit("2026-12-26T05:04Z")),
            ("You’ve hit your usage limit. Try again at Dec 29th, 2026 12:24 AM.", limit("2026-12-28T23:24Z")),
            (
                "You've hit your rate limit. Please wait for your limit to reset in 3 hours 49 minutes or switch",
                limit("2026-12-25T21:49Z"),
            ),
            ("Rate limit exceeded, retry in 5s", limit("2026-12-25T18:00:05Z")),
            ("Usage limit reached; resets at 2026-12-25T18:00:05Z.", limit("2026-12-25T18:00:05Z")),
            ("Claude AI usage limit reached|1798232411", limit("2026-12-25T21:00:11Z")),
            ("exceeded retry limit, last status: 429 Too Many Requests", Fault::UsageLimit(None)),
            ("Your access token could not be refreshed because your refresh token was revoked.", Fault::Authentication),
            ("To use Codex with your ChatGPT plan, upgrade to Plus", Fault::Authentication),
            ("You hit your spend cap set in your workspace.", Fault::UsageLimit(None)),
            ("We’re currently experiencing high demand, which may cause temporary errors.", Fault::ModelUnavailable),
            ("Model 'x' not found on provider", Fault::ModelUnavailable),
            (
                "[API Error: You have exhausted your capacity on this model. Your quota will reset after 2h30m.]",
                limit("2026-12-25T20:30Z"),
            ),
            ("[API Error: API key not valid. Please pass a valid API key.]", Fault::Authentication),
            ("Prompt is too long · the request is ~250000 tokens (limit 200000)", Fault::BrokenConversation),
            ("API Error: 400 due to tool use concurrency issues.", Fault::BrokenConversation),
            ("API Error: 400 messages.1.content.0: Invalid `signature` in `thinking` block", Fault::BrokenConversation),
            ("Codex ran out of room in the model's context window. Start a new thread", Fault::BrokenConversation),
            ("400 This model's maximum context length is 128000 tokens.", Fault::BrokenConversation),
            ("The input token count (1200000) exceeds the maximum number of tokens", Fault::BrokenConversation),
            ("Request too large for gpt-4o on tokens per min: rate limit reached", Fault::UsageLimit(None)),
            ("Added a rate limit to the login page, which answers 401 now", Fault::Other),
        ] {
            assert_eq!(Trouble::read(message, &now()).fault, fault, "{message}");
        }
    }

    #[test]
    fn the_works_own_words_are_no_complaint() {
        for text in [
            "The page shows Please log in.",
            "Added test: returns 429 Too Many Requests",
            "FAILED test_login - assert status 401 == 200",
            "test rate_limit_exceeded ... FAILED",
            "  ✕ answers: 429 Too Many Requests",
        ] {
            assert_eq!(Trouble::suspect(text, &now()).fault, Fault::Other, "{text}");
        }
        for text in [
            "Starting\nInvalid API key",
            "The request was refused: 401 Unauthorized",
            "  • Set the COPILOT_GITHUB_TOKEN, GH_TOKEN, or GITHUB_TOKEN environment variable\n  • Run 'gh auth login'",
            "Error: the server says that you are not logged in",
        ] {
            assert_eq!(Trouble::suspect(text, &now()).fault, Fault::Authentication, "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn only_a_transition_or_a_single_request_is_done(phase in 0..5usize, exit_code in 0..2, moved: bool, suspect: bool) {
            let phase = [Phase::NotStarted, Phase::Working, Phase::Waiting, Phase::Succeeded, Phase::Failed][phase];
            let trouble = Trouble::new(Fault::Authentication, "");
            let outcome = Evidence { exit_code, reported: None, suspected: suspect.then_some(&trouble), phase, moved, is_single_request: false }.judge().0;
            let waits = phase == Phase::Waiting && exit_code == 0 && (moved || !suspect);
            prop_assert_eq!(outcome == RunOutcome::Done, waits || (phase == Phase::Succeeded && moved));
        }
    }
}
