//! Grouping texts that say much the same, in time that grows only as their number does.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::ranking::stems;

/// A text is compared only with the latest few groups that have one of its rarest words.
const RAREST_WORDS: usize = 6;
const GROUPS_A_WORD: usize = 24;
/// The share of their words that near-duplicates have in common.
const NEARLY_THE_SAME: f64 = 0.85;

/// The share of their words that two sorted sets have in common. One word is too few to go by.
fn likeness(left: &[u32], right: &[u32]) -> f64 {
    let shared = left.iter().filter(|word| right.binary_search(word).is_ok()).count();
    if shared < 2 { 0.0 } else { 2.0 * shared as f64 / (left.len() + right.len()) as f64 }
}

/// A set of words folded into bits, which rules out most pairs without a look at their words.
#[derive(Clone, Copy)]
struct Outline {
    bits: u128,
    words: u32,
    /// The words that fell on a bit which another had set.
    hidden: u32,
}

impl Outline {
    fn of(set: &[u32]) -> Self {
        let bits = set.iter().fold(0_u128, |bits, word| bits | 1 << (word % u128::BITS));
        Self { bits, words: set.len() as u32, hidden: set.len() as u32 - bits.count_ones() }
    }

    /// Never less than the `likeness` of the two sets.
    fn likeness_at_most(&self, other: &Self) -> f64 {
        let shared = (self.bits & other.bits).count_ones() + self.hidden.min(other.hidden);
        2.0 * f64::from(shared) / f64::from(self.words + other.words)
    }
}

/// The indexes of `texts`, each in one group, whose first member is at least `threshold` alike to every other.
pub fn groups(texts: &[&str], threshold: f64) -> Vec<Vec<usize>> {
    let (mut numbers, mut uses) = (HashMap::new(), Vec::<u32>::new());
    let number = |words: Vec<String>| {
        let mut set = Vec::with_capacity(words.len());
        for word in words {
            let next = numbers.len() as u32;
            set.push(*numbers.entry(word).or_insert(next));
        }
        set.sort_unstable();
        set.dedup();
        uses.resize(numbers.len(), 0);
        set.iter().for_each(|word| uses[*word as usize] += 1);
        set
    };
    let sets: Vec<Vec<u32>> =
        texts.par_iter().map(|text| stems(text)).collect::<Vec<_>>().into_iter().map(number).collect();
    let (mut groups, mut by_set, mut by_word) =
        (Vec::<Vec<usize>>::new(), HashMap::new(), vec![Vec::<(Outline, usize)>::new(); uses.len()]);
    for (index, set) in sets.iter().enumerate() {
        let mut rarest: Vec<_> = set.iter().map(|word| *word as usize).filter(|word| uses[*word] > 1).collect();
        rarest.sort_by_key(|word| uses[*word]);
        rarest.truncate(RAREST_WORDS);
        let outline = Outline::of(set);
        let nearest = || {
            let candidates = rarest.iter().flat_map(|word| by_word[*word].iter().rev().take(GROUPS_A_WORD));
            candidates
                .filter(|(other, _)| outline.likeness_at_most(other) >= threshold)
                .map(|(_, group)| (likeness(set, &sets[groups[*group][0]]), *group))
                .filter(|(score, _)| *score >= threshold)
                .max_by(|left, right| left.0.total_cmp(&right.0))
                .map(|(_, group)| group)
        };
        let group = by_set.get(set).copied().filter(|_| !set.is_empty()).or_else(nearest).unwrap_or(groups.len());
        if group == groups.len() {
            groups.push(Vec::new());
            rarest.iter().for_each(|word| by_word[*word].push((outline, group)));
        }
        groups[group].push(index);
        by_set.insert(set, group);
    }
    groups
}

fn words(text: &str) -> HashSet<String> {
    let text = text.to_lowercase().replace('’', "'");
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '\'')
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Stemming drops such words, though they turn a sentence round.
pub fn is_negated(text: &str) -> bool {
    words(text).iter().any(|word| {
        word.ends_with("n't") || ["no", "not", "never", "cannot", "avoid", "without"].contains(&word.as_str())
    })
}

/// Each text that says nothing which an earlier one does not, with that one. A single word may be what matters.
pub fn repeats(texts: &[&str]) -> Vec<(usize, usize)> {
    let of_group = |group: Vec<usize>| {
        let (kept, negated) = (words(texts[group[0]]), is_negated(texts[group[0]]));
        let adds_nothing =
            |index: &&usize| words(texts[**index]).is_subset(&kept) && is_negated(texts[**index]) == negated;
        Vec::from_iter(group[1..].iter().filter(adds_nothing).map(|index| (*index, group[0])))
    };
    groups(texts, NEARLY_THE_SAME).into_iter().filter(|group| group.len() > 1).flat_map(of_group).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    #[test]
    fn other_wordings_of_one_finding_meet() {
        let texts = [
            "The payments API rate limits at 100 requests per minute",
            "Ledger amounts are stored in minor units",
            "Payments API is rate limited to 100 req/min",
            "The payments team uses tabs",
            "amounts in the ledger are in MINOR units",
        ];
        assert_eq!(super::groups(&texts, 0.5), [vec![0, 2], vec![1, 4], vec![3]]);
    }

    #[test]
    fn a_word_of_its_own_or_a_negation_makes_no_repeat() {
        let rule = |middle: &str| {
            format!("Teams may {middle} on Friday once the ledger checks, smoke tests and review have passed")
        };
        let texts = ["not deploy billing", "deploy billing", "not deploy search", "NOT deploy"].map(rule);
        assert_eq!(super::repeats(&texts.each_ref().map(String::as_str)), [(3, 0)]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn each_text_is_in_one_group_and_so_are_its_copies(texts in prop::collection::vec("(w[a-f] ){1,4}x", 0..60)) {
            let groups = super::groups(&Vec::from_iter(texts.iter().map(String::as_str)), 0.5);
            prop_assert_eq!(groups.iter().map(Vec::len).sum::<usize>(), texts.len());
            for text in &texts {
                prop_assert_eq!(groups.iter().filter(|group| group.iter().any(|index| texts[*index] == *text)).count(), 1);
            }
        }

        #[test]
        fn an_outline_rules_out_no_pair_that_is_alike(sets in prop::array::uniform2(prop::collection::btree_set(0..400_u32, 1..300))) {
            let [left, right] = sets.map(Vec::from_iter);
            let bound = super::Outline::of(&left).likeness_at_most(&super::Outline::of(&right));
            prop_assert!(bound >= super::likeness(&left, &right));
        }
    }
}
