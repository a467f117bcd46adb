/// Compares names as the controller compares states: ignoring case, with space, `_` and `-` alike.
///
/// ```
/// use metasquad_archetype_sdk::same_name;
///
/// assert!(same_name("CHANGES_REQUESTED", "changes requested"));
/// assert!(!same_name("pr-open", "pr-opened"));
/// ```
pub fn same_name(left: &str, right: &str) -> bool {
    folded(left).eq(folded(right))
}

fn folded(name: &str) -> impl Iterator<Item = char> {
    let letters = name.trim().chars().flat_map(char::to_lowercase);
    letters.map(|letter| if matches!(letter, ' ' | '_') { '-' } else { letter })
}
