//! The three steps as the host sees them. The component's exports and the fake team both call
//! these, so that a native test takes the path that a real check takes.

use crate::{
    Action, ActionKind, Error, Issue, MonitorCollector, RecoveryEngine, Result, StatusData, Team, TriageAnalyzer,
};

pub(crate) fn collect<A: MonitorCollector>(team: &Team) -> Result<StatusData<String>> {
    let data = A::collect(team)?;
    let json = serde_json::to_string(&data.custom);
    let json = json.map_err(|error| Error::about("custom data cannot be written", error))?;
    // Readers of `monitor --json` index into `custom`, so "no facts" is an empty object.
    let json = if json == "null" { "{}".to_owned() } else { json };
    Ok(with_custom(data, json))
}

pub(crate) fn diagnose<A: TriageAnalyzer>(team: &Team, data: StatusData<String>) -> Result<Vec<Issue>> {
    if team.is_paused() {
        return Ok(Vec::new());
    }
    let custom = parse_custom::<A>(&data.custom)?;
    let mut issues = A::shared_issues(team)?;
    issues.extend(A::diagnose(team, &with_custom(data, custom))?);
    Ok(issues)
}

pub(crate) fn suggest_actions<A: RecoveryEngine>(team: &Team, issues: &[Issue]) -> Result<Vec<Action>> {
    if team.is_paused() {
        return Ok(Vec::new());
    }
    A::suggest_actions(team, issues).map(into_plan)
}

pub(crate) fn parse_custom<A: MonitorCollector>(json: &str) -> Result<A::Custom> {
    // Undoes `collect`'s empty object, for `()` and `None`.
    let nothing = (json == "{}").then(|| serde_json::from_str("null").ok()).flatten();
    let parsed = nothing.map_or_else(|| serde_json::from_str(json), Ok);
    parsed.map_err(|error| Error::about("custom data cannot be read", error))
}

fn with_custom<From, To>(data: StatusData<From>, custom: To) -> StatusData<To> {
    let StatusData { status, signals, learnings, .. } = data;
    StatusData { status, signals, learnings, custom }
}

/// Drops repeats, and orders the rest so that a new run finds every directive in its inbox.
fn into_plan(actions: Vec<Action>) -> Vec<Action> {
    let (mut stop, mut relaunch) = (None, None);
    let mut others: Vec<Action> = Vec::new();
    for action in actions {
        match action.kind {
            ActionKind::Stop => stop = stop.or(Some(action)),
            ActionKind::Relaunch(_) => relaunch = relaunch.or(Some(action)),
            _ if others.iter().any(|other| other.kind == action.kind) => {}
            _ => others.push(action),
        }
    }
    stop.into_iter().chain(others).chain(relaunch).collect()
}
