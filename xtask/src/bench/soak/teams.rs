//! The ways in which the scripted teams behave, and how each must end.

/// The setting `supervisor.maxAttempts`.
pub const ATTEMPTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Landed,
    Escalated,
    /// The operator hears of such a team through its budget's alert, and not through an escalation.
    OutOfBudget,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ending {
    pub fate: Fate,
    /// How often the team's agent was started. One more than expected would be a double launch.
    pub starts: usize,
}

/// One way of `agent.sh`.
pub struct Way {
    pub name: &'static str,
    /// One ending for a team that acts alone. A pair has two, which its teams take in either order.
    pub endings: &'static [Ending],
    /// Whether its agent shows no activity until it is stopped.
    pub stalls: bool,
}

const fn lands(starts: usize) -> Ending {
    Ending { fate: Fate::Landed, starts }
}

const fn way(name: &'static str, endings: &'static [Ending]) -> Way {
    Way { name, endings, stalls: false }
}

const GIVEN_UP: Ending = Ending { fate: Fate::Escalated, starts: ATTEMPTS + 1 };
const SOUND: Way = way("sound", &[lands(1)]);
/// The pairs come first, because `agent.sh` halves a team's number to find its pair.
const TROUBLED: [Way; 13] = [
    way("conflicts", &[lands(1), lands(2)]),
    way("stubborn", &[lands(1), GIVEN_UP]),
    way("clashes", &[lands(1), lands(3)]),
    way("incompatible", &[lands(1), GIVEN_UP]),
    way("crashes", &[lands(3)]),
    Way { stalls: true, ..way("hangs", &[lands(2)]) },
    Way { stalls: true, ..way("loops", &[lands(2)]) },
    way("limited", &[lands(2)]),
    way("orphaned", &[lands(2)]),
    way("hopeless", &[GIVEN_UP]),
    way("mistaken", &[lands(2)]),
    way("liar", &[GIVEN_UP]),
    way("spendthrift", &[Ending { fate: Fate::OutOfBudget, starts: 2 }]),
];
/// Each troubled way comes once among this many teams, and the rest are sound. It must be even.
const PERIOD: usize = 100;

/// A team, or a pair of teams that get in each other's way.
pub struct Group {
    pub way: &'static Way,
    pub names: Vec<String>,
}

/// Groups that have `teams` teams in all, or one more if the last group is a pair.
pub fn groups(teams: usize) -> Vec<Group> {
    let mut groups = Vec::new();
    let mut troubled = TROUBLED.iter();
    let mut number = 0;
    while number < teams {
        if number.is_multiple_of(PERIOD) {
            troubled = TROUBLED.iter();
        }
        let way = troubled.next().unwrap_or(&SOUND);
        let numbers = number..number + way.endings.len();
        number = numbers.end;
        groups.push(Group { way, names: numbers.map(|number| format!("{}-{number}", way.name)).collect() });
    }
    groups
}
