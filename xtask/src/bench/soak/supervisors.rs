//! Starting one supervisor after another, and killing each at an awkward moment.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::night::{MAX_BACKOFF_SECONDS, Night};
use super::watch::Watch;
use crate::bench::serve::{Server, await_first_checks};

const SEED: u64 = 1;
/// Short enough to get between two steps of a landing.
const POLL: Duration = Duration::from_millis(5);
/// How long a supervisor may wait for its moment. This doubles after each round of moments in which no team has ended,
/// so that a busy machine still gets on.
const LONGEST_LIFE: Duration = Duration::from_secs(20);
/// Each new supervisor first checks every team, and so gets this much longer for each one.
const LIFE_PER_TEAM: Duration = Duration::from_millis(60);

#[derive(Clone, Copy)]
enum Moment {
    /// Within its first three seconds.
    Early,
    /// While `verify` runs for a landing.
    DuringVerify,
    /// When the base has moved, and the journal is about to hear of it.
    AsBaseMoves,
    /// At any time of its longest life.
    Random,
}

const MOMENTS: [Moment; 4] = [Moment::Early, Moment::DuringVerify, Moment::AsBaseMoves, Moment::Random];

impl Moment {
    fn latest(self, longest_life: Duration, random: &mut fastrand::Rng) -> Duration {
        match self {
            Self::Early => Duration::from_millis(random.u64(100..3000)),
            Self::Random => longest_life.mul_f64(random.f64()),
            Self::DuringVerify | Self::AsBaseMoves => longest_life,
        }
    }

    /// The file that grows when the moment has come.
    fn signal(self, night: &Night) -> Option<PathBuf> {
        match self {
            Self::DuringVerify => Some(night.ledger.folder.join("verified-landings")),
            Self::AsBaseMoves => Some(night.fleet.root().join(".git/logs/refs/heads/main")),
            Self::Early | Self::Random => None,
        }
    }
}

#[derive(Default)]
pub struct Kills {
    pub all: usize,
    pub during_verify: usize,
    pub as_base_moves: usize,
}

fn start(night: &Night) -> Result<Server> {
    let log = File::options().create(true).append(true).open(night.home.join("serve.log"))?;
    Ok(Server(night.fleet.controller(&["serve", "--listen", "0"]).stdout(Stdio::piped()).stderr(log).spawn()?))
}

fn kill(mut server: Server) -> Result<()> {
    if let Some(status) = server.0.try_wait()? {
        bail!("a supervisor ended by itself, with {status}");
    }
    // Dropping it sends SIGKILL.
    drop(server);
    Ok(())
}

/// Goes on until the operator has heard of every team's end.
pub fn kill_again_and_again(night: &Night, watch: &mut Watch<'_>) -> Result<Kills> {
    let mut random = fastrand::Rng::with_seed(SEED);
    let mut kills = Kills::default();
    let mut longest_life = LONGEST_LIFE;
    loop {
        let open_before = watch.open_teams();
        let life = longest_life + LIFE_PER_TEAM * night.teams().count() as u32;
        for moment in MOMENTS {
            if watch.open_teams() == 0 {
                return Ok(kills);
            }
            let deadline = Instant::now() + moment.latest(life, &mut random);
            let signal = moment.signal(night);
            let signal_size = || signal.as_ref().and_then(|file| fs::metadata(file).ok()).map(|file| file.len());
            let size_before = signal_size();
            let server = start(night)?;
            while Instant::now() < deadline && watch.open_teams() > 0 {
                if signal_size() != size_before {
                    match moment {
                        Moment::DuringVerify => kills.during_verify += 1,
                        _ => kills.as_base_moves += 1,
                    }
                    break;
                }
                watch.sample_if_due()?;
                std::thread::sleep(POLL);
            }
            kill(server)?;
            kills.all += 1;
        }
        longest_life = if watch.open_teams() == open_before { longest_life * 2 } else { LONGEST_LIFE };
    }
}

/// Lets one more supervisor check every team and outlast any backoff, so that whatever it would do twice shows.
pub fn supervise_undisturbed(night: &Night, watch: &mut Watch<'_>) -> Result<()> {
    let mut server = start(night)?;
    await_first_checks(&server.url()?)?;
    let deadline = Instant::now() + Duration::from_secs(2 * MAX_BACKOFF_SECONDS);
    while Instant::now() < deadline {
        watch.sample_if_due()?;
        std::thread::sleep(POLL);
    }
    kill(server)
}
