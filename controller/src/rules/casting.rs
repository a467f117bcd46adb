//! Giving a team's roles names. The same request always gives the same cast.

use std::collections::BTreeMap;

use serde::Serialize;

use super::name::check_name;
use crate::error::{Error, Result};

pub(crate) const CUSTOM: &str = "custom";
const USUAL_ROLES: [&str; 3] = ["lead", "developer", "tester"];

/// A role's usual name, and what existing rosters also call it.
const SAME_ROLES: [(&str, &str); 4] =
    [("developer", "dev"), ("tester", "qa"), ("tester", "test"), ("lead", "architect")];

/// A name, the roles that suit it with the best first, and its way of working.
type Character = (&'static str, &'static [&'static str], &'static str);

pub(crate) const UNIVERSES: [(&str, &[Character]); 2] = [
    (
        "usual-suspects",
        &[
            ("Keyser", &["lead"], "Sees the whole plan, says little and decides."),
            ("McManus", &["developer"], "Moves fast, and gets something running before polishing it."),
            ("Fenster", &["tester"], "Tries the input that nobody thought of."),
            ("Verbal", &["prompt-engineer", "scribe"], "Notices every detail and puts it into words."),
            ("Hockney", &["security", "reviewer"], "Takes nothing on trust."),
            ("Redfoot", &["devops"], "Knows how things get from here to there."),
            ("Edie", &["reviewer", "tester"], "Reads the small print, and argues from it."),
            ("Kobayashi", &["designer", "prompt-engineer"], "Is exact, calm and brief."),
        ],
    ),
    (
        "oceans-eleven",
        &[
            ("Danny", &["lead"], "Plans three steps ahead, and gives each job to the right hands."),
            ("Rusty", &["developer", "reviewer"], "Turns a plan into details that work."),
            ("Linus", &["developer"], "Learns quickly, and asks before guessing."),
            ("Basher", &["devops", "developer"], "Clears whatever is in the way."),
            ("Livingston", &["devops", "tester"], "Watches every signal, and checks twice."),
            ("Saul", &["prompt-engineer", "scribe"], "Knows the audience, and speaks its language."),
            ("Yen", &["security", "tester"], "Finds the narrow gap."),
            ("Virgil", &["developer", "reviewer"], "Builds a small model first."),
            ("Turk", &["developer", "designer"], "Tries the bold way, and reports how it went."),
            ("Reuben", &["lead", "reviewer"], "Asks what it will cost, and what went wrong last time."),
        ],
    ),
];

/// The cast that is wanted.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CastRequest {
    /// Where the names come from. The first universe with enough of them, if None.
    pub universe: Option<String>,
    /// The roles to cover. Lead, developer and tester, if empty.
    pub roles: Vec<String>,
    /// Spare seats up to this size go to further characters, in their favourite roles.
    pub size: Option<usize>,
    /// Pairs of a role and a name, in place of a universe.
    pub names: Vec<(String, String)>,
}

/// One agent of a team.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Member {
    /// Its name.
    pub name: String,
    /// Such as `prompt-engineer`.
    pub role: String,
    /// Such as `Verbal — Prompt Engineer`.
    pub display_name: String,
    /// Its way of working, if it comes from a universe.
    pub personality: Option<&'static str>,
}

/// A role in lower case, with hyphens between its words.
pub(crate) fn role_id(role: &str) -> String {
    let words = role.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect::<Vec<_>>().join("-")
}

pub(crate) fn role_title(role: &str) -> String {
    let capitalise =
        |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>();
    role.split('-').map(capitalise).collect::<Vec<_>>().join(" ")
}

impl Member {
    pub(crate) fn new(name: &str, role: &str) -> Self {
        let role = role_id(role);
        let mut characters = UNIVERSES.iter().flat_map(|(_, characters)| *characters);
        let personality = characters.find(|character| character.0 == name).map(|character| character.2);
        Self { name: name.to_owned(), display_name: format!("{name} — {}", role_title(&role)), role, personality }
    }

    /// Its folder under `.squad/agents/`.
    pub(crate) fn id(&self) -> String {
        self.name.to_lowercase().replace(' ', "-")
    }

    /// Whether its role is `role`, or has it among its words, as `tech-lead` has `lead`.
    pub(crate) fn covers(&self, role: &str) -> bool {
        let words = format!("-{}-", self.role);
        let synonyms = SAME_ROLES.iter().filter(|(usual, _)| *usual == role).map(|(_, other)| *other);
        synonyms.chain([role]).any(|name| words.contains(&format!("-{name}-")))
    }
}

impl CastRequest {
    /// The universe, and the members to add to `existing` so that every role is covered.
    pub fn cast(&self, existing: &[Member]) -> Result<(&'static str, Vec<Member>)> {
        let taken = |name: &str| existing.iter().any(|member| member.name.eq_ignore_ascii_case(name));
        if !self.names.is_empty() || self.universe.as_deref().is_some_and(|universe| role_id(universe) == CUSTOM) {
            return Ok((CUSTOM, self.custom()?.into_iter().filter(|member| !taken(&member.name)).collect()));
        }
        let roles = self.open_roles(existing)?;
        let free = |characters: &[Character]| {
            characters.iter().filter(|character| !taken(character.0)).copied().collect::<Vec<_>>()
        };
        let chosen = match &self.universe {
            Some(typed) => UNIVERSES.iter().find(|(name, _)| name.replace('-', "") == role_id(typed).replace('-', "")),
            None => UNIVERSES.iter().find(|(_, characters)| free(characters).len() >= roles.len()).or(UNIVERSES.last()),
        };
        let (universe, characters) = chosen.ok_or_else(|| {
            Error::not_found(format!("there is no universe {:?}", self.universe.as_deref().unwrap_or_default()))
                .with_hint("name usual-suspects or oceans-eleven, or give --names ROLE=NAME,...")
        })?;
        let mut free = free(characters);
        if free.len() < roles.len() {
            let short = Error::refused(format!("{universe} has {} names left for {} roles", free.len(), roles.len()));
            return Err(short.with_hint("ask for fewer --roles, or give --names ROLE=NAME,..."));
        }
        // Every role gets its best fit before any takes a lesser one, so that none is left without its natural holder.
        let fits: [fn(&Character, &str) -> bool; 3] =
            [|one, role| one.1[0] == role, |one, role| one.1.contains(&role), |_, _| true];
        let mut seats = BTreeMap::new();
        for fit in fits {
            for (seat, role) in roles.iter().enumerate() {
                if let Some(found) = free.iter().position(|one| fit(one, role)).filter(|_| !seats.contains_key(&seat)) {
                    seats.insert(seat, Member::new(free.remove(found).0, role));
                }
            }
        }
        let spare = self.size.unwrap_or(0).saturating_sub(existing.len() + roles.len());
        Ok((
            universe,
            seats.into_values().chain(free.iter().take(spare).map(|one| Member::new(one.0, one.1[0]))).collect(),
        ))
    }

    fn open_roles(&self, existing: &[Member]) -> Result<Vec<String>> {
        let typed = self.roles.iter().map(|role| role_id(role));
        let mut roles: Vec<String> =
            if self.roles.is_empty() { USUAL_ROLES.map(str::to_owned).into() } else { typed.collect() };
        if roles.iter().any(String::is_empty) {
            return Err(Error::usage("a role needs a name"));
        }
        for member in existing {
            let exact = roles.iter().position(|role| *role == member.role);
            if let Some(covered) = exact.or_else(|| roles.iter().position(|role| member.covers(role))) {
                roles.remove(covered);
            }
        }
        Ok(roles)
    }

    fn custom(&self) -> Result<Vec<Member>> {
        let members: Vec<_> = self.names.iter().map(|(role, name)| Member::new(name.trim(), role)).collect();
        for (index, member) in members.iter().enumerate() {
            check_name("agent", &member.id())?;
            if member.role.is_empty() || members[..index].iter().any(|earlier| earlier.id() == member.id()) {
                return Err(Error::usage(format!("{} needs exactly one role", member.name)));
            }
        }
        if members.is_empty() {
            Err(Error::usage("a custom universe needs --names ROLE=NAME,..."))
        } else {
            Ok(members)
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn cast(universe: &str, roles: &str, size: Option<usize>) -> String {
        let request = CastRequest {
            universe: Some(universe.into()),
            roles: roles.split_whitespace().map(Into::into).collect(),
            size,
            names: Vec::new(),
        };
        request.cast(&[]).unwrap().1.iter().map(|member| member.display_name.as_str()).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn each_role_gets_its_natural_holder() {
        assert_eq!(
            cast("usual-suspects", "lead developer tester scribe", Some(2)),
            "Keyser — Lead, McManus — Developer, Fenster — Tester, Verbal — Scribe"
        );
        assert_eq!(
            cast("usual-suspects", "developer developer lead", None),
            "McManus — Developer, Fenster — Developer, Keyser — Lead"
        );
        assert_eq!(
            cast("Ocean's Eleven", "", Some(4)),
            "Danny — Lead, Rusty — Developer, Livingston — Tester, Linus — Developer"
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn every_role_is_covered_once_and_casting_again_adds_nobody(roles in prop::collection::vec("lead|tech-lead|developer|tester|scribe|cook", 1..=10)) {
            let request = CastRequest { roles: roles.clone(), ..CastRequest::default() };
            let members = request.cast(&[]).unwrap().1;
            prop_assert_eq!(members.iter().map(|member| member.role.clone()).collect::<Vec<_>>(), roles);
            prop_assert_eq!(members.iter().map(Member::id).collect::<std::collections::BTreeSet<_>>().len(), members.len());
            prop_assert!(request.cast(&members).unwrap().1.is_empty());
        }
    }
}
