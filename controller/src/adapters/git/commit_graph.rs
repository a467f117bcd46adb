//! How commits are related, from a graph of commits that the whole process shares.
//!
//! Comparing a branch with its base walks all that the base has gained since the fork. libgit2 reads those commits again
//! for each walk, which is too slow for a thousand teams on a base that they keep moving.

use std::collections::{BinaryHeap, HashMap, HashSet};
use std::sync::{LazyLock, Mutex, PoisonError};

use git2::{Oid, Repository};

/// A graph that has grown beyond this many commits, or about 20 MB, is dropped after its walk.
const CAPACITY: usize = 100_000;
/// A commit that is dated too early can still lead to ours, but an ancient branch must not cost the whole history.
const STEPS_FOR_WRONG_CLOCKS: usize = 1000;
/// A shared commit that is dated too early can still lead to commits that have seemed to be one side's alone.
const STEPS_PAST_BOTH_SIDES: usize = 16;

/// A commit's id fixes its parents, so one graph serves every repository.
static SHARED: LazyLock<Mutex<Graph>> = LazyLock::new(Mutex::default);

/// What a walk has found out about a commit.
type Marks = u8;
const OURS: Marks = 1;
const THEIRS: Marks = 2;
const COMMON: Marks = OURS | THEIRS;
/// A later commit is common too, so this one is no merge base.
const SUPERSEDED: Marks = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Comparison {
    /// How many commits only `ours` has. This is 0 exactly if `theirs` contains it.
    pub ahead: usize,
    pub behind: usize,
    /// None if there is no merge base, or if there may be several.
    pub sole_merge_base: Option<Oid>,
}

pub(super) fn compare(repository: &Repository, ours: Oid, theirs: Oid) -> Result<Comparison, git2::Error> {
    let sides = Sides { ours: &[ours], theirs: &[theirs], max_steps_past_ours: usize::MAX };
    with_walk(repository, &sides, |walk| {
        let count = |tip: Oid, side: Marks| if walk.marks_of(tip) == side { walk.marked(side).count() } else { 0 };
        let merge_bases: Vec<Oid> = walk.marked(COMMON).map(|node| node.id).collect();
        let sole_merge_base = if merge_bases.len() == 1 { Some(merge_bases[0]) } else { None };
        Comparison { ahead: count(ours, OURS), behind: count(theirs, THEIRS), sole_merge_base }
    })
}

/// Those of `ours` and their ancestors that none of `theirs` has, in no order.
pub(super) fn only_in(repository: &Repository, ours: &[Oid], theirs: &[Oid]) -> Result<Vec<Oid>, git2::Error> {
    let sides = Sides { ours, theirs, max_steps_past_ours: STEPS_FOR_WRONG_CLOCKS };
    with_walk(repository, &sides, |walk| walk.marked(OURS).map(|node| node.id).collect())
}

/// Commits that hide as much of the history of `tip` as `others` do, but are as close to `tip` as can be.
pub(super) fn boundary(repository: &Repository, tip: Oid, others: &[Oid]) -> Result<HashSet<Oid>, git2::Error> {
    let sides = Sides { ours: &[tip], theirs: others, max_steps_past_ours: STEPS_FOR_WRONG_CLOCKS };
    with_walk(repository, &sides, |walk| {
        let parents = walk.marked(OURS).flat_map(|node| &node.parents).map(|&parent| walk.graph.nodes[parent].id);
        parents.chain([tip]).filter(|&id| walk.marks_of(id) != OURS).collect()
    })
}

/// The tips at which a walk starts.
struct Sides<'a> {
    ours: &'a [Oid],
    theirs: &'a [Oid],
    /// How many of their commits are still followed once those are older than all of ours.
    max_steps_past_ours: usize,
}

fn with_walk<T>(
    repository: &Repository,
    sides: &Sides<'_>,
    read_result: impl FnOnce(&Walk<'_>) -> T,
) -> Result<T, git2::Error> {
    // A shallow clone hides some commits' parents, until it is deepened.
    if repository.is_shallow() {
        return Ok(read_result(&Walk::run(&mut Graph::default(), repository, sides)?));
    }
    let mut graph = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    let result = Walk::run(&mut graph, repository, sides).map(|walk| read_result(&walk));
    if graph.nodes.len() > CAPACITY || graph.lacks_parents {
        *graph = Graph::default();
    }
    result
}

/// A commit's position in [`Graph::nodes`].
type NodeIndex = usize;

struct Node {
    id: Oid,
    /// The commit's time in seconds. None until the commit has been read, which also fills in its parents.
    time: Option<i64>,
    parents: Vec<NodeIndex>,
}

#[derive(Default)]
struct Graph {
    nodes: Vec<Node>,
    indices: HashMap<Oid, NodeIndex>,
    /// A handle that was opened on a shallow clone goes on hiding parents after the clone is deepened.
    lacks_parents: bool,
}

impl Graph {
    fn index_of(&mut self, id: Oid) -> NodeIndex {
        *self.indices.entry(id).or_insert_with(|| {
            self.nodes.push(Node { id, time: None, parents: Vec::new() });
            self.nodes.len() - 1
        })
    }

    /// Reads the commit unless it has been read, and returns its time.
    fn read(&mut self, repository: &Repository, index: NodeIndex) -> Result<i64, git2::Error> {
        if let Some(time) = self.nodes[index].time {
            return Ok(time);
        }
        let commit = repository.find_commit(self.nodes[index].id)?;
        let time = commit.time().seconds();
        self.lacks_parents |= commit.parent_count() == 0 && commit.header_field_bytes("parent").is_ok();
        self.nodes[index].parents = commit.parent_ids().map(|parent| self.index_of(parent)).collect();
        self.nodes[index].time = Some(time);
        Ok(time)
    }
}

/// Passes each side's mark from commits to their parents, newest commit first.
///
/// It ends soon after commits are older than all which have seemed to be one side's alone, since those should not lead to them.
struct Walk<'a> {
    graph: &'a mut Graph,
    /// By the commit's index.
    marks: Vec<Marks>,
    /// The commits that have any mark.
    reached: Vec<NodeIndex>,
    /// The commits whose marks have yet to be passed on, each with its time.
    queue: BinaryHeap<(i64, NodeIndex)>,
    /// The time of the oldest commit that our side has reached first.
    oldest_of_ours: i64,
    oldest_of_theirs: i64,
}

impl<'a> Walk<'a> {
    fn run(graph: &'a mut Graph, repository: &Repository, sides: &Sides<'_>) -> Result<Self, git2::Error> {
        let mut walk = Self {
            graph,
            marks: Vec::new(),
            reached: Vec::new(),
            queue: BinaryHeap::new(),
            oldest_of_ours: i64::MAX,
            oldest_of_theirs: i64::MAX,
        };
        for (tips, side) in [(sides.ours, OURS), (sides.theirs, THEIRS)] {
            for tip in tips {
                let index = walk.graph.index_of(*tip);
                walk.mark(repository, index, side)?;
            }
        }
        let (mut steps_past_ours, mut steps_past_both) = (0, 0);
        while let Some((time, index)) = walk.queue.pop() {
            if time < walk.oldest_of_ours {
                steps_past_ours += 1;
                steps_past_both += usize::from(time < walk.oldest_of_theirs);
                if steps_past_ours > sides.max_steps_past_ours || steps_past_both > STEPS_PAST_BOTH_SIDES {
                    break;
                }
            }
            let mut marks = walk.marks[index];
            if marks == COMMON {
                marks |= SUPERSEDED;
            }
            for position in 0..walk.graph.nodes[index].parents.len() {
                walk.mark(repository, walk.graph.nodes[index].parents[position], marks)?;
            }
        }
        Ok(walk)
    }

    fn mark(&mut self, repository: &Repository, index: NodeIndex, marks: Marks) -> Result<(), git2::Error> {
        let time = self.graph.read(repository, index)?;
        self.marks.resize(self.graph.nodes.len(), 0);
        let before = self.marks[index];
        if before == 0 {
            self.reached.push(index);
            match marks {
                OURS => self.oldest_of_ours = self.oldest_of_ours.min(time),
                THEIRS => self.oldest_of_theirs = self.oldest_of_theirs.min(time),
                _ => {}
            }
        }
        if before | marks != before {
            self.marks[index] = before | marks;
            self.queue.push((time, index));
        }
        Ok(())
    }

    /// The commits that have exactly these marks.
    fn marked(&self, marks: Marks) -> impl Iterator<Item = &Node> {
        self.reached.iter().filter(move |&&index| self.marks[index] == marks).map(|&index| &self.graph.nodes[index])
    }

    /// For a commit that the walk has reached.
    fn marks_of(&self, id: Oid) -> Marks {
        self.marks[self.graph.indices[&id]]
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;

    use super::*;

    /// For each commit, how far back its parents lie, and the time that a wrong clock gives it.
    type Plan = Vec<(std::collections::BTreeSet<usize>, i64)>;

    /// Returns each commit with the set of itself and its ancestors. With right clocks, five commits share a second.
    fn commit_all(repository: &Repository, plan: &Plan, has_wrong_clocks: bool) -> HashMap<Oid, HashSet<Oid>> {
        let tree = repository.find_tree(repository.treebuilder(None).unwrap().write().unwrap()).unwrap();
        let mut commits = Vec::new();
        let mut ancestors: HashMap<Oid, HashSet<Oid>> = HashMap::new();
        for (number, (distances, wrong_time)) in plan.iter().enumerate() {
            let seconds = if has_wrong_clocks { *wrong_time } else { 1 + number as i64 / 5 };
            let author = git2::Signature::new("Test", "test@localhost", &git2::Time::new(seconds, 0)).unwrap();
            let parents: Vec<&git2::Commit> =
                distances.iter().filter_map(|distance| commits.get(number.checked_sub(*distance)?)).collect();
            let id = repository.commit(None, &author, &author, &number.to_string(), &tree, &parents).unwrap();
            let reached = parents.iter().flat_map(|parent| &ancestors[&parent.id()]).copied().chain([id]).collect();
            ancestors.insert(id, reached);
            commits.push(repository.find_commit(id).unwrap());
        }
        ancestors
    }

    #[test]
    fn a_handle_from_before_a_clone_was_deepened_misleads_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let repository = Repository::init_bare(folder.path()).unwrap();
        // Times that no other test uses, since all tests share the graph.
        let ancestors = commit_all(&repository, &vec![([1].into(), 100); 3], true);
        let at_depth = |depth| *ancestors.iter().find(|(_, reached)| reached.len() == depth).unwrap().0;
        std::fs::write(folder.path().join("shallow"), format!("{}\n", at_depth(2))).unwrap();
        let stale = Repository::open(folder.path()).unwrap();
        std::fs::remove_file(folder.path().join("shallow")).unwrap();

        assert_eq!(compare(&stale, at_depth(1), at_depth(3)).unwrap().ahead, 1);
        let fresh = Repository::open(folder.path()).unwrap();
        assert_eq!(compare(&fresh, at_depth(1), at_depth(3)).unwrap().ahead, 0);
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 60, ..crate::seeded() })]
        #[test]
        fn walks_agree_with_whole_sets_of_ancestors(
            plan in vec((btree_set(1..6_usize, 1..3), 1..9_i64), 2..16),
            has_wrong_clocks: bool,
        ) {
            let folder = tempfile::tempdir().unwrap();
            let repository = Repository::init_bare(folder.path()).unwrap();
            let ancestors = commit_all(&repository, &plan, has_wrong_clocks);
            for (ours, in_ours) in &ancestors {
                for (theirs, in_theirs) in &ancestors {
                    let found = compare(&repository, *ours, *theirs).unwrap();
                    prop_assert_eq!(found.ahead == 0, in_theirs.contains(ours));
                    prop_assert_eq!(found.behind == 0, in_ours.contains(theirs));
                    let common = in_ours & in_theirs;
                    let merge_base = common.iter().copied().find(|id| ancestors[id] == common);
                    let own = in_ours - in_theirs;
                    prop_assert_eq!(found.sole_merge_base, merge_base);
                    prop_assert_eq!((found.ahead, found.behind), (own.len(), (in_theirs - in_ours).len()));
                    prop_assert_eq!(&HashSet::from_iter(only_in(&repository, &[*ours], &[*theirs]).unwrap()), &own);
                    let boundary = boundary(&repository, *ours, &[*theirs]).unwrap();
                    let hidden: HashSet<Oid> = boundary.iter().flat_map(|id| &ancestors[id]).copied().collect();
                    prop_assert_eq!(in_ours - &hidden, own);
                }
            }
        }
    }
}
