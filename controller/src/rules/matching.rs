//! Which skills suit a task.

use serde::Serialize;

use super::ranking::{Document, Hit, rank};
use super::skill::Skill;

/// The BM25 score at which a skill's text alone is worth one trigger.
const HALF_WAY: f64 = 8.0;
/// How much of a skill with no description stands in for one.
const OPENING: usize = 400;

/// One skill that suits a task.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Match {
    /// The skill.
    pub id: String,
    /// Above 0, and at most 1.
    pub score: f64,
    /// Which triggers, role and words matched.
    pub reason: String,
    /// Whether it is more than chance, and so worth a place in a prompt.
    #[serde(skip)]
    pub(crate) is_telling: bool,
}

/// Scripts that have no spaces between words have no word starts to look for.
fn starts_a_word(task: &str, trigger: &str) -> bool {
    let joins = |letter: char| letter.is_lowercase() || letter.is_numeric();
    let is_start = |at: usize| !(trigger.starts_with(joins) && task[..at].ends_with(joins));
    task.match_indices(trigger).any(|(at, _)| is_start(at))
}

fn document(skill: &Skill) -> Document {
    let opening = || skill.content[..skill.content.floor_char_boundary(OPENING)].to_owned();
    let name = (skill.name != skill.id).then(|| skill.name.clone());
    let description = Some(skill.description.clone()).filter(|text| !text.is_empty()).unwrap_or_else(opening);
    Document {
        title: Vec::from_iter([skill.id.clone()].into_iter().chain(name).chain(skill.list("tags"))).join(" "),
        text: Vec::from_iter([description].into_iter().chain(skill.text("when_to_use")).chain(skill.text("domain")))
            .join(" "),
    }
}

/// The best first, and equals in the order given.
///
/// One trigger is worth 0.5, more are worth 0.7, and the role adds 0.3. Unless `triggers_only`, a skill's name and
/// description make up a part of what is left to 1.
pub fn matches(skills: &[&Skill], task: &str, role: Option<&str>, triggers_only: bool) -> Vec<Match> {
    let hits = if triggers_only {
        vec![Hit::default(); skills.len()]
    } else {
        rank(task, skills.iter().map(|skill| document(skill)))
    };
    let task = task.to_lowercase();
    let judge = |(skill, hit): (&&Skill, Hit)| {
        let triggers: Vec<_> =
            skill.triggers.iter().filter(|trigger| starts_a_word(&task, &trigger.to_lowercase())).cloned().collect();
        let role = role.filter(|role| skill.roles.iter().any(|own| own.to_lowercase() == role.to_lowercase()));
        let declared = [0.0, 0.5, 0.7][triggers.len().min(2)] + role.map_or(0.0, |_| 0.3);
        let score = declared + (1.0 - declared) * hit.score / (hit.score + HALF_WAY);
        let reasons = (!triggers.is_empty()).then(|| format!("triggers: {}", triggers.join(", "))).into_iter();
        let reasons = reasons.chain(role.map(|role| format!("role affinity: {role}"))).chain(hit.reasons());
        (score > 0.0).then(|| Match {
            id: skill.id.clone(),
            score: (score * 1e4).round().max(1.0) / 1e4,
            reason: reasons.collect::<Vec<_>>().join("; "),
            is_telling: declared > 0.0 || hit.is_telling(),
        })
    };
    let mut found: Vec<_> = skills.iter().zip(hits).filter_map(judge).collect();
    found.sort_by(|left, right| right.score.total_cmp(&left.score));
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_trigger_hits_only_at_the_start_of_a_word() {
        let cases = [
            ("latest decision", "test"),
            ("latest decision", "ci"),
            ("the latest tests", "test"),
            ("asp.net", ".net"),
            ("写测试", "测试"),
        ];
        assert_eq!(cases.map(|(task, trigger)| super::starts_a_word(task, trigger)), [false, false, true, true, true]);
    }
}
