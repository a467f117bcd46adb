//! Drawing a lifecycle.

use super::lifecycle::{Lifecycle, Phase, State};

fn remark(state: &State) -> Option<String> {
    let phase = match state.phase {
        Phase::Waiting => Some("waits"),
        Phase::Succeeded => Some("final"),
        Phase::Failed => Some("final, a failure"),
        Phase::Working | Phase::NotStarted => None,
    };
    let remarks: Vec<_> = phase.into_iter().chain(state.needs_approval.then_some("needs approval")).collect();
    (!remarks.is_empty()).then(|| remarks.join(", "))
}

/// One line for each state, with the states that may follow it.
pub fn text(lifecycle: &Lifecycle) -> String {
    let label =
        |state: &State| remark(state).map_or_else(|| state.name.clone(), |remark| format!("{} ({remark})", state.name));
    let width = lifecycle.states().iter().map(|state| label(state).chars().count()).max().unwrap_or(0);
    let line = |state: &State| {
        let next: Vec<_> = lifecycle.successors(&state.name).iter().map(|next| next.name.as_str()).collect();
        if next.is_empty() { label(state) + "\n" } else { format!("{:width$} -> {}\n", label(state), next.join(", ")) }
    };
    lifecycle.states().iter().map(line).collect()
}

/// A Mermaid state diagram. Pausing is left out, since it would join every state to one.
pub fn mermaid(lifecycle: &Lifecycle) -> String {
    let states: Vec<_> = lifecycle.states().iter().filter(|state| !state.is_detour()).collect();
    let id = |wanted: &State| states.iter().position(|state| state.name == wanted.name);
    let mut lines = vec!["stateDiagram-v2".to_owned()];
    lines.extend(states.iter().enumerate().map(|(id, state)| format!("state \"{}\" as s{id}", escape(&state.name))));
    lines.push("[*] --> s0".into());
    for (from, state) in states.iter().enumerate() {
        for next in lifecycle.successors(&state.name) {
            let gate = if next.needs_approval { ": approval" } else { "" };
            lines.extend(id(next).map(|to| format!("s{from} --> s{to}{gate}")));
        }
        lines.extend(state.phase.is_terminal().then(|| format!("s{from} --> [*]")));
    }
    lines.join("\n    ") + "\n"
}

/// Anything that Mermaid could take for syntax becomes an entity.
fn escape(name: &str) -> String {
    let plain = |letter: char| letter.is_alphanumeric() || matches!(letter, ' ' | '-');
    name.chars().map(|letter| if plain(letter) { letter.to_string() } else { format!("#{};", letter as u32) }).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn draws_every_move_and_keeps_names_as_text() {
        let states = json!({"lifecycle": ["a \"b\"", "c"], "terminal": ["d"], "approval": ["d"],
            "transitions": {"a \"b\"": ["c"], "c": ["a \"b\"", "d"]}});
        let lifecycle = Lifecycle::new(&serde_json::from_value(states).unwrap()).unwrap();
        let words = |drawing: String| {
            drawing.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect::<Vec<_>>()
        };
        assert_eq!(words(text(&lifecycle)), ["a \"b\" -> c", "c -> a \"b\", d", "d (final, needs approval)"]);
        assert_eq!(
            words(mermaid(&lifecycle))[1..].join("; "),
            "state \"a #34;b#34;\" as s0; state \"c\" as s1; state \"d\" as s2; \
             [*] --> s0; s0 --> s1; s1 --> s0; s1 --> s2: approval; s2 --> [*]"
        );
    }
}
