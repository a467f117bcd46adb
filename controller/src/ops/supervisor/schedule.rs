//! Who is due when. Requests for one subject merge, the earliest wins, and no subject runs twice at once.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::time::Instant;

/// What was asked for by a change goes before what only a timer asks for.
#[derive(Clone, Copy)]
pub enum Urgency {
    Change,
    Timer,
}

struct Queue<K> {
    due: HashMap<K, Instant>,
    order: BTreeSet<(Instant, K)>,
}

pub struct Schedule<K> {
    queues: [Queue<K>; 2],
    busy: HashSet<K>,
    /// How many may run at once.
    width: usize,
}

impl<K: Clone + Ord + Hash> Schedule<K> {
    pub fn new(width: usize) -> Self {
        let queues = std::array::from_fn(|_| Queue { due: HashMap::new(), order: BTreeSet::new() });
        Self { queues, busy: HashSet::new(), width }
    }

    pub fn request(&mut self, subject: K, at: Instant, urgency: Urgency) {
        let queue = &mut self.queues[urgency as usize];
        if queue.due.get(&subject).is_none_or(|known| at < *known) {
            if let Some(later) = queue.due.insert(subject.clone(), at) {
                queue.order.remove(&(later, subject.clone()));
            }
            queue.order.insert((at, subject));
        }
    }

    /// The first of each queue that is free to start.
    fn heads(&self) -> impl Iterator<Item = &(Instant, K)> {
        let open = self.queues.iter().filter(|_| self.busy.len() < self.width);
        open.filter_map(|queue| queue.order.iter().find(|(_, subject)| !self.busy.contains(subject)))
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.heads().map(|(at, _)| *at).min()
    }

    /// Starts a subject that is due. That meets every request made for it so far.
    pub fn start(&mut self, now: Instant) -> Option<K> {
        let subject = self.heads().find(|(at, _)| *at <= now)?.1.clone();
        for queue in &mut self.queues {
            if let Some(at) = queue.due.remove(&subject) {
                queue.order.remove(&(at, subject.clone()));
            }
        }
        self.busy.insert(subject.clone());
        Some(subject)
    }

    pub fn finish(&mut self, subject: &K) {
        self.busy.remove(subject);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn requests_merge_changes_go_first_and_a_busy_subject_waits() {
        let (mut schedule, start) = (Schedule::new(2), Instant::now());
        let at = |second| start + Duration::from_secs(second);
        for (subject, second, urgency) in
            [("a", 9, Urgency::Timer), ("a", 1, Urgency::Timer), ("a", 5, Urgency::Timer), ("b", 2, Urgency::Change)]
        {
            schedule.request(subject, at(second), urgency);
        }
        assert_eq!((schedule.next_due(), schedule.start(at(0))), (Some(at(1)), None));
        assert_eq!(schedule.start(at(3)), Some("b"));
        schedule.request("b", at(3), Urgency::Change);
        schedule.request("c", at(3), Urgency::Timer);
        assert_eq!([schedule.start(at(3)), schedule.start(at(3))], [Some("a"), None]);
        assert_eq!(schedule.next_due(), None);
        ["a", "b"].iter().for_each(|subject| schedule.finish(subject));
        assert_eq!([schedule.start(at(99)), schedule.start(at(99))], [Some("b"), Some("c")]);
        schedule.finish(&"b");
        assert_eq!(schedule.start(at(99)), None);
    }
}
