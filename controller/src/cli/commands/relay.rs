//! Commands that an agent gives on a worker: sending them home, and which of them run there.

use std::io::Write;

use super::{Command, learnings, skills, squad, task};
use crate::cli::Exit;
use crate::error::{Error, Result};
use crate::ops::{RELAYED_VARIABLE, Relay};

pub(in crate::cli) fn refuse_if_relayed(what: &str) -> Result<()> {
    if std::env::var_os(RELAYED_VARIABLE).is_none() {
        return Ok(());
    }
    Err(Error::refused(format!("{what} is not open to an agent on a worker")).with_hint(
        "it has report, signals, learn, learnings query, task, squad list and show, and skills with --content in place of a file",
    ))
}

impl Command {
    /// Whether it is a team's own business, and names no path on the controller's machine.
    fn may_be_relayed(&self) -> bool {
        match self {
            Self::Report(_) | Self::Signals(_) | Self::Learn(_) | Self::QueryLearnings(_) => true,
            Self::Mcp { team, one_call } => *one_call && team.is_none(),
            Self::Task(command) => !matches!(command, task::Command::Import { .. }),
            Self::Squad(command) => matches!(command, squad::Command::List | squad::Command::Show { .. }),
            Self::Learnings(command) => matches!(command, learnings::Command::Query(_)),
            Self::Skills(command) => match command {
                skills::Command::List(whose) | skills::Command::Show { whose, .. } => whose.dir.is_none(),
                skills::Command::Match(matching) => matching.whose.dir.is_none(),
                skills::Command::Add(add) => add.content.is_some(),
                skills::Command::Confirm { .. } => true,
                skills::Command::Sync(_) => false,
            },
            _ => false,
        }
    }

    /// On a worker, has the command run at home. None if it is to run here.
    pub(super) fn relayed(&self) -> Result<Option<Exit>> {
        if !self.may_be_relayed() {
            refuse_if_relayed("this command")?;
        }
        let Some(relay) = Relay::from_environment().filter(|_| !matches!(self, Self::Hook(_) | Self::Mcp { .. }))
        else {
            return Ok(None);
        };
        let reads_stdin =
            matches!(self, Self::Skills(skills::Command::Add(add)) if add.content.as_deref() == Some("-"));
        let input = reads_stdin.then(crate::cli::input::text).transpose()?;
        let arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
        let done = relay.run(arguments.collect(), input.unwrap_or_default())?;
        // The command has run, and a reader that has gone does not change how.
        let _ = (std::io::stdout().write_all(&done.stdout), std::io::stderr().write_all(&done.stderr));
        Ok(Some(
            [Exit::Done, Exit::Usage].into_iter().find(|exit| *exit as i32 == done.exit_code).unwrap_or(Exit::Failed),
        ))
    }
}
