//! A cast in the Squad SDK's Markdown: `team.md`, `routing.md`, charters, histories and decisions.

use std::ops::Range;

use jiff::Timestamp;
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use crate::rules::casting::{Member, role_title};

/// The heads of the column that names the agent, in the three forms of a routing table.
const ROUTE_COLUMNS: [&str; 3] = ["route to", "primary", "primary agent"];
const GONE: [&str; 3] = ["retired", "alumni", "inactive"];

/// Each role's kind of work, and words that call for it.
const WORK: [(&str, &str, &str); 9] = [
    ("lead", "Scope and priorities", "plan, architecture, decision, roadmap, trade-off"),
    ("developer", "Implementation", "code, feature, bug, fix, API, endpoint, database, backend, frontend"),
    ("tester", "Testing", "test, coverage, regression, flaky, edge case"),
    ("reviewer", "Review", "review, pull request, diff"),
    ("scribe", "Documentation", "docs, readme, changelog, summary"),
    ("devops", "Delivery", "CI, deploy, release, docker, infrastructure"),
    ("security", "Security", "vulnerability, secret, audit, permission"),
    ("designer", "Design", "UI, layout, CSS, accessibility"),
    ("prompt-engineer", "Prompts", "prompt, instruction, skill"),
];

/// A row of `routing.md`.
pub struct Route {
    pub agent: String,
    pub keywords: Vec<String>,
}

struct Table {
    /// The heading above it, in lower case.
    section: String,
    /// In lower case.
    heads: Vec<String>,
    rows: Vec<Vec<String>>,
    end: usize,
}

/// The text under a heading of the first or second level.
struct Section {
    title: String,
    body: Range<usize>,
}

fn tables(text: &str) -> Vec<Table> {
    let (mut tables, mut section, mut words, mut cells) =
        (Vec::<Table>::new(), String::new(), String::new(), Vec::new());
    for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        match (event, tables.last_mut()) {
            (Event::Start(Tag::Heading { .. } | Tag::TableCell), _) => words.clear(),
            (Event::Text(part) | Event::Code(part), _) => words.push_str(&part),
            (Event::End(TagEnd::Heading(_)), _) => section = words.to_lowercase(),
            (Event::End(TagEnd::TableCell), _) => cells.push(words.trim().to_owned()),
            (Event::Start(Tag::Table(_)), _) => {
                tables.push(Table { section: section.clone(), heads: Vec::new(), rows: Vec::new(), end: range.end })
            }
            (Event::End(TagEnd::TableHead), Some(table)) => {
                table.heads = cells.drain(..).map(|head| head.to_lowercase()).collect()
            }
            (Event::End(TagEnd::TableRow), Some(table)) => table.rows.push(std::mem::take(&mut cells)),
            _ => {}
        }
    }
    tables
}

fn sections(text: &str) -> Vec<Section> {
    let mut sections = Vec::<Section>::new();
    for (event, range) in Parser::new(text).into_offset_iter() {
        if matches!(event, Event::Start(Tag::Heading { level: HeadingLevel::H1 | HeadingLevel::H2, .. })) {
            sections.last_mut().into_iter().for_each(|above| above.body.end = range.start);
            let title =
                text[range.clone()].lines().next().unwrap_or_default().trim_matches(['#', ' ', '\t']).to_owned();
            sections.push(Section { title, body: range.end..text.len() });
        }
    }
    sections
}

impl Table {
    fn cell<'a>(&self, row: &'a [String], heads: &[&str]) -> &'a str {
        self.heads
            .iter()
            .position(|head| heads.contains(&head.as_str()))
            .and_then(|column| row.get(column))
            .map_or("", String::as_str)
    }

    fn lists_members(&self) -> bool {
        !self.section.contains("coordinator")
            && ["name", "role"].iter().all(|wanted| self.heads.iter().any(|head| head == wanted))
    }

    fn lists_routes(&self) -> bool {
        self.heads.iter().any(|head| ROUTE_COLUMNS.contains(&head.as_str()))
    }

    /// `text` with a row for each member at this table's end. `cell` gives the text under each head.
    fn extended(&self, text: &str, members: &[Member], cell: impl Fn(&Member, &str) -> String) -> String {
        let row = |member| {
            format!("\n| {} |", self.heads.iter().map(|head| cell(member, head)).collect::<Vec<_>>().join(" | "))
        };
        let end = text[..self.end].trim_end().len();
        format!("{}{}{}", &text[..end], in_style_of(text, members.iter().map(row).collect()), &text[end..])
    }
}

fn in_style_of(text: &str, addition: String) -> String {
    if text.contains("\r\n") { addition.replace('\n', "\r\n") } else { addition }
}

/// A name without the emoji that rosters put around it.
fn bare(name: &str) -> &str {
    name.trim_matches(|letter: char| !letter.is_alphanumeric())
}

/// The agents of a `team.md`, or None if it has no table of them. `@copilot` and its kind are no agents of the team.
pub fn members(roster: &str) -> Option<Vec<Member>> {
    let table = tables(roster).into_iter().find(Table::lists_members)?;
    let member = |row: &Vec<String>| {
        let (name, status) = (table.cell(row, &["name"]), table.cell(row, &["status"]).to_lowercase());
        let present =
            !name.starts_with('@') && !bare(name).is_empty() && !GONE.iter().any(|word| status.contains(word));
        present.then(|| Member::new(bare(name), table.cell(row, &["role"])))
    };
    Some(table.rows.iter().filter_map(member).collect())
}

pub fn routes(routing: &str) -> Vec<Route> {
    let of_table = |table: Table| {
        let route = |row: &Vec<String>| {
            let phrases =
                [table.cell(row, &["work type"]), table.cell(row, &["examples"])].join(",").replace(" and ", ",");
            let keywords = phrases.split([',', ';', '/', '&', '(', ')']).map(|phrase| bare(phrase).to_lowercase());
            Route {
                agent: bare(table.cell(row, &ROUTE_COLUMNS)).to_owned(),
                keywords: keywords.filter(|word| !word.is_empty()).collect(),
            }
        };
        table.rows.iter().map(route).collect::<Vec<_>>()
    };
    tables(routing).into_iter().filter(Table::lists_routes).flat_map(of_table).collect()
}

fn work_of(member: &Member) -> (String, String) {
    let known = WORK.iter().find(|(role, ..)| member.covers(role));
    known.map_or_else(
        || (role_title(&member.role), member.role.replace('-', " ")),
        |(_, work, words)| ((*work).into(), (*words).into()),
    )
}

pub fn empty_roster(team: &str) -> String {
    format!(
        "# Team {team}\n\n## Coordinator\n\n| Name | Role | Notes |\n|---|---|---|\n\
         | Meta-squad | Coordinator | Launches the team and sends it directives. |\n\n\
         ## Members\n\n| Name | Role | Charter | Status |\n|---|---|---|---|\n\n## Project Context\n\n- **Project:** {team}\n"
    )
}

pub const EMPTY_ROUTING: &str = "# Work Routing\n\n| Work Type | Route To | Examples |\n|---|---|---|\n\n## Labels\n\n\
    | Label | Means |\n|---|---|\n| `squad` | The lead triages it. |\n| `squad:NAME` | That member takes it. |\n";

/// None if the roster has no table of members.
pub fn roster_with(roster: &str, members: &[Member]) -> Option<String> {
    Some(tables(roster).into_iter().find(Table::lists_members)?.extended(roster, members, |member, head| match head {
        "name" => member.name.clone(),
        "role" => role_title(&member.role),
        "charter" => format!("`.squad/agents/{}/charter.md`", member.id()),
        "status" => "Active".into(),
        _ => String::new(),
    }))
}

/// None if the file has no routing table.
pub fn routing_with(routing: &str, members: &[Member]) -> Option<String> {
    Some(tables(routing).into_iter().find(Table::lists_routes)?.extended(routing, members, |member, head| match head {
        "work type" => work_of(member).0,
        "examples" => work_of(member).1,
        head if ROUTE_COLUMNS.contains(&head) => member.name.clone(),
        _ => String::new(),
    }))
}

pub fn charter(team: &str, member: &Member) -> String {
    let (work, style) = (work_of(member).0, member.personality.unwrap_or("Works in small steps, and checks each."));
    format!(
        "# {}\n\nThe {} of team {team}.\n\n## Project Context\n\n**Project:** {team}\n\n## Responsibilities\n\n- {work}\n\n\
         ## Work Style\n\n- {style}\n- Records decisions that others depend on, and what the next run should know.\n",
        member.display_name,
        member.role.replace('-', " ")
    )
}

pub fn history(team: &str, member: &Member, at: Timestamp) -> String {
    let (role, day) = (role_title(&member.role), at.strftime("%Y-%m-%d"));
    format!(
        "# Project Context\n\n- **Project:** {team}\n- **Role:** {role}\n- **Created:** {day}\n\n## Core Context\n\n## Recent Updates\n\n## Learnings\n"
    )
}

/// The text under the heading `title`.
pub fn section<'a>(text: &'a str, title: &str) -> Option<&'a str> {
    sections(text)
        .into_iter()
        .find(|section| section.title.eq_ignore_ascii_case(title))
        .map(|section| text[section.body].trim())
}

/// An agent's words as a part of a document, whose sections they must not be able to end or add to.
fn contained(words: &str) -> String {
    let words = words.trim().replace("\r\n", "\n");
    let stays_inside =
        sections(&format!("{words}\n\n## End")).iter().map(|found| found.body.start).eq([words.len() + 8]);
    if stays_inside {
        words
    } else {
        words.split(['\n', '\r']).map(|line| format!("    {line}")).collect::<Vec<_>>().join("\n")
    }
}

/// `history` with a dated entry at the end of the section `title`, which is added if it is missing.
pub fn history_with(history: &str, title: &str, content: &str, at: Timestamp) -> String {
    let found = sections(history).into_iter().find(|section| section.title.eq_ignore_ascii_case(title));
    let (end, heading) =
        found.map_or_else(|| (history.len(), format!("\n\n## {title}")), |section| (section.body.end, String::new()));
    let gap = if end < history.len() { "\n" } else { "" };
    let entry = format!("{heading}\n\n### {}\n\n{}\n{gap}", at.strftime("%Y-%m-%d"), contained(content));
    format!("{}{}{}", history[..end].trim_end(), in_style_of(history, entry), &history[end..])
}

/// The sections of a history that hold anything, each cut to its newest `limit` bytes.
pub fn recollection(history: &str, limit: usize) -> String {
    let mut sections = sections(history);
    if sections.is_empty() {
        sections.push(Section { title: "Notes".into(), body: 0..history.len() });
    }
    let newest = |section: &Section| {
        let body = history[section.body.clone()].trim();
        let cut = body.ceil_char_boundary(body.len().saturating_sub(limit));
        (!body.is_empty())
            .then(|| format!("### {}\n\n{}{}\n\n", section.title, if cut > 0 { "…" } else { "" }, &body[cut..]))
    };
    sections.iter().filter_map(newest).collect()
}

/// A decision for the team's inbox of them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Decision {
    /// Who made it.
    pub author: String,
    /// What was decided, in one line.
    pub summary: String,
    /// Why.
    pub body: String,
    /// Files, issues or other decisions that bear on it.
    pub references: Vec<String>,
}

impl Decision {
    /// Its file's name, without an ending. Two decisions may well have the same.
    pub(crate) fn slug(&self) -> String {
        let slug = |text: &str, also: char, limit: usize, otherwise: &str| {
            let lowered = text.to_lowercase();
            let words = lowered
                .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != also)
                .filter(|word| !word.is_empty());
            let joined: String = words.collect::<Vec<_>>().join("-").chars().take(limit).collect();
            if joined.is_empty() { otherwise.to_owned() } else { joined.trim_end_matches('-').to_owned() }
        };
        format!("{}-{}", slug(&self.author, '_', 60, "agent"), slug(&self.summary, 'a', 50, "decision"))
    }

    pub(crate) fn markdown(&self, at: Timestamp) -> String {
        let line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let (summary, references) = (line(&self.summary), line(&self.references.join(", ")));
        let references = if references.is_empty() { references } else { format!("**References:** {references}\n") };
        let (time, author, body) = (at.strftime("%Y-%m-%dT%H-%M-%S"), line(&self.author), contained(&self.body));
        let gap = if body.starts_with(' ') { "\n\n" } else { " " };
        format!("### {time}: {summary}\n**By:** {author}\n**What:** {summary}\n{references}**Why:**{gap}{body}\n")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_a_roster_as_people_keep_it() {
        let roster = "## Coordinator\r\n\r\n| Name | Role |\r\n|-|-|\r\n| Squad | Coordinator |\r\n\r\n## Members\r\n\r\n\
            | Status | NAME | Role |\r\n|-|-|-|\r\n| ✅ Active | 🏗️ [Ada](https://example.com) | Lead / Explorer |\r\n\
            | Retired | Bo | Tester |\r\n| | @copilot | Coding Agent |\r\n\r\nText\r\n";
        let names =
            |text: &str| members(text).unwrap().into_iter().map(|member| member.display_name).collect::<Vec<_>>();
        assert_eq!(names(roster), ["Ada — Lead Explorer"]);
        let longer = roster_with(roster, &[Member::new("Cy", "tester")]).unwrap();
        assert_eq!(longer.replace("| Active | Cy | Tester |\r\n", ""), roster);
        assert_eq!(names(&longer), ["Ada — Lead Explorer", "Cy — Tester"]);
    }

    #[test]
    fn reads_all_three_routing_tables() {
        for heads in ["Route To | Examples", "Primary | Secondary", "Primary Agent | Fallback"] {
            let route = routes(&format!("| Work Type | {heads} |\n|-|-|-|\n| UI & CSS | Ada 🎨 | |\n")).remove(0);
            assert_eq!((route.agent.as_str(), route.keywords), ("Ada", vec!["ui".to_owned(), "css".into()]));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_memory_stays_in_its_section(content in "(## B|```|===|<!--|word|\n| ){0,6}x") {
            let history = "# T\n\n## A more\n\n```\n## A\n```\n\n## A\n\nold\n\n## B\n\nother\n";
            let longer = history_with(history, "A", &content, Timestamp::UNIX_EPOCH);
            prop_assert_eq!(sections(&longer).into_iter().map(|found| found.title).collect::<Vec<_>>(), ["T", "A more", "A", "B"]);
            prop_assert!(section(&longer, "A").unwrap().ends_with('x') && section(&longer, "B") == Some("other"));
        }
    }
}
