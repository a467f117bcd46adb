//! Markdown, shell scripts and other free text.

use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::json;

use super::mutation::text;
use crate::formats::skill::Skill;
use crate::formats::squad;
use crate::rules::casting::Member;
use crate::rules::entries;
use crate::rules::outcome::Trouble;
use crate::rules::policy::commands::{BlockedCommands, all_start_with};
use crate::rules::policy::{Pipeline, ToolCall, pii};
use crate::rules::tasks::mentions::mentions;
use crate::rules::{matching, tidying};
use crate::value::{format_time, parse_time, printable};

const SKILL: &str = "---\nname: a\ndescription: >\n  Use when\n  brewing\ntriggers: [tea, \"cup\"]\nroles:\n  - &r lead\n  - *r\n---\n\n# Tea\n";
const MEMORY: &str = "# Log\n\n## Learnings\n\n- 2026-01-02 one two three\n  - under\n- 2026-01-03 one two three\n\n\
    ### Jan 4, 2026: four five\n\n```\n## no\n```\n\n### 5.1.2026: four five\n\nLater\n---\n\n## 2026/01/06 Six\n\n**Date:** 7 March 2026\n";
const ROSTER: &str = "## Members\n\n| Name | Role | Status |\n|-|-|-|\n| Ada (she) | Lead | Active |\n\n\
    | Work Type | Route To | Examples |\n|-|:-:|-|\n| UI & CSS | `Bo` | a, b |\n\nText\n";
const SCRIPTS: [&str; 4] = [
    "A=1 sudo -u me sh -c 'ls \"$x\" 2>&1' | xargs -n1 echo {1..3} > log a",
    "cat <<-'END' | bash\n\tls $(pwd) `id`\nEND\nbash <<< $'a\\n'",
    "for a in ${b[@]:-c}; do case $a in x|y) eval \"f $((a+1))\";; esac; done",
    "f() { [[ $1 =~ ^a(b)$ ]] && find . -exec git push origin +a \\; ; } <(ls)",
];
const LIMITS: [&str; 4] = [
    "You've hit your weekly limit · resets Jan 2, 2027 8:20am (UTC)",
    "Rate limit exceeded, retry in 3 days and 4.5 hours, 5s",
    "Usage limit reached; resets at 2026-12-25T18:00:05.1+01:00 or 1798232411",
    "Usage limit reached. Try again at 11:59 PM.",
];

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_skill_that_loads_can_be_written_again_and_matched(text in text(&[SKILL]), task in text(&["A cup of tea"])) {
        let Ok(skill) = Skill::parse("id", text.as_bytes()) else { return Ok(()) };
        let again = Skill::parse("id", Skill::compose(skill.fields.clone().into(), &skill.content).unwrap().as_bytes()).unwrap();
        prop_assert_eq!((&again.description, &again.triggers), (&skill.description, &skill.triggers));
        prop_assert!(matching::matches(&[&skill], &task, Some("lead"), false).iter().all(|found| found.score <= 1.0));
    }

    #[test]
    fn blocks_are_the_whole_file_and_a_nap_loses_no_word(text in text(&[MEMORY])) {
        for blocks in [entries::blocks(&text), entries::decision_blocks(&text)] {
            prop_assert_eq!(&blocks.iter().map(|block| block.text).collect::<String>(), &text);
        }
        for parted in [tidying::history(&text, true), tidying::decisions(&text, jiff::civil::date(2026, 6, 1), true)] {
            let letters = |text: &str| text.chars().filter(|letter| letter.is_alphanumeric()).count();
            prop_assert!(letters(&parted.kept) + letters(&parted.archived) >= letters(&text));
        }
    }

    #[test]
    fn a_new_memory_keeps_the_history_and_its_own_words(history in text(&[MEMORY]), words in text(&["A note\n"])) {
        let words = format!("{words} marker");
        let longer = squad::history_with(&history, "Learnings", &words, Timestamp::UNIX_EPOCH);
        prop_assert!(longer.contains("marker") && history.split_whitespace().all(|word| longer.contains(word)));
        prop_assert!(!squad::recollection(&longer, 5).contains("marker"));
        prop_assert!(squad::as_decision(&words, "a.md", Timestamp::UNIX_EPOCH).contains("marker"));
    }

    #[test]
    fn a_member_who_is_added_is_in_the_roster_and_the_routes(text in text(&[ROSTER])) {
        let new = [Member::new("Zed", "tester")];
        if let Some(roster) = squad::roster_with(&text, &new) {
            prop_assert!(squad::members(&roster).unwrap().iter().any(|member| member.name == "Zed"), "{roster}");
        }
        if let Some(routing) = squad::routing_with(&text, &new) {
            prop_assert!(squad::routes(&routing).iter().any(|route| route.agent == "Zed"), "{routing}");
        }
    }

    #[test]
    fn no_script_hides_the_command_before_it(script in text(&SCRIPTS)) {
        let call = ToolCall::new("bash", json!({"command": format!("rm -rf x\n{script}")}));
        prop_assert!(Pipeline::default().with(BlockedCommands(vec!["rm -rf".into()])).before(&call).is_some());
        prop_assert!(!all_start_with(&call, &["ls".into()]));
    }

    #[test]
    fn every_mention_has_a_reading(comment in text(&["@Ada Lovelace, ask @a/b. [x](mention://squad/Web) `@no`\n> @quoted\n"])) {
        prop_assert!(mentions(&comment).iter().all(|readings| !readings.is_empty()));
    }

    #[test]
    fn no_text_hides_an_address_after_it_or_drives_the_terminal(text in text(&["+44 20 7946 0958 4111 1111 1111 1111 a@b.org sk-ant-0123456789abcdef01"])) {
        let scrubbed = pii::scrub(&format!("{text} <ada@example.com>"));
        prop_assert!(scrubbed.ends_with("<[EMAIL_REDACTED]>"));
        prop_assert!(printable(&text).chars().all(|letter| !letter.is_control() || "\n\t".contains(letter)));
    }

    #[test]
    fn a_time_that_is_read_can_be_written(text in text(&["2026-03-04T07:06:07+02:00", "Wed, 04 Mar 2026 05:06:07 GMT", "1772600767"])) {
        if let Some(time) = parse_time(&text) {
            prop_assert!(parse_time(&format_time(time)).unwrap().duration_since(time).abs().as_millis() <= 1);
        }
    }

    #[test]
    fn any_limit_message_gives_a_short_trouble(message in text(&LIMITS)) {
        let now = "2026-12-25T19:00+01:00[+01:00]".parse().unwrap();
        prop_assert!(Trouble::limit(&message, &now).message.chars().count() <= 501);
    }
}
