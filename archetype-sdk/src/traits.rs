use crate::{Action, Issue, Result, StatusData, Team, shared};
use serde::{Serialize, de::DeserializeOwned};

/// Gathers the facts about a team.
///
/// ```
/// use metasquad_archetype_sdk::{prelude::*, testing::FakeTeam};
///
/// #[derive(Default, serde::Serialize, serde::Deserialize)]
/// struct Facts {
///     pages: usize,
/// }
///
/// struct Docs;
///
/// impl MonitorCollector for Docs {
///     type Custom = Facts;
///
///     fn collect(team: &Team) -> Result<StatusData<Facts>> {
///         let pages = team.list_files("guide")?.len();
///         Ok(StatusData::read(team, Facts { pages }))
///     }
/// }
///
/// let fake = FakeTeam::new().file("guide/install.md", "# Install");
/// assert_eq!(Docs::collect(&fake.team())?.custom.pages, 1);
/// # Ok::<(), Error>(())
/// ```
pub trait MonitorCollector {
    /// The archetype's own facts, or `()` for none. They reach triage as JSON.
    type Custom: Serialize + DeserializeOwned + Default;

    /// By default: status, pending inbox, newest learnings and the default `Custom`.
    fn collect(team: &Team) -> Result<StatusData<Self::Custom>> {
        Ok(StatusData::read(team, Self::Custom::default()))
    }
}

/// Says what is wrong with a team. It is not asked about a paused team.
///
/// The diagnosis is [`shared_issues`](Self::shared_issues) and then [`diagnose`](Self::diagnose).
/// The [crate's front page](crate) has an example.
pub trait TriageAnalyzer: MonitorCollector {
    /// The archetype's own rules. By default there are none.
    fn diagnose(_team: &Team, _data: &StatusData<Self::Custom>) -> Result<Vec<Issue>> {
        Ok(Vec::new())
    }

    /// The [`shared`] rules. Override this to filter them or turn them off.
    fn shared_issues(team: &Team) -> Result<Vec<Issue>> {
        shared::issues(team, &[])
    }
}

/// Proposes what to do about a team's issues. It is not asked about a paused team.
///
/// Whatever these methods return, the host gets each action once, with `stop` first and at most
/// one `relaunch` last. The [crate's front page](crate) has an example.
pub trait RecoveryEngine {
    /// The actions for one issue. Pass codes that are not yours to [`shared::remedy`].
    fn remedy(team: &Team, issue: &Issue) -> Result<Vec<Action>> {
        Ok(shared::remedy(team, issue))
    }

    /// The actions for a whole diagnosis, which also holds the controller's own issues.
    ///
    /// By default, each issue's [`remedy`](Self::remedy). Override this when issues interact.
    fn suggest_actions(team: &Team, issues: &[Issue]) -> Result<Vec<Action>> {
        let mut actions = Vec::new();
        for issue in issues {
            for mut action in Self::remedy(team, issue)? {
                if action.reason.is_empty() {
                    action.reason.clone_from(&issue.title);
                }
                actions.push(action);
            }
        }
        Ok(actions)
    }
}
