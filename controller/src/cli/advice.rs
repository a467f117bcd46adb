//! What to do next, for an error that does not say.

use crate::ErrorKind;

pub fn for_kind(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Usage => "add --help to the command, for its flags and an example",
        ErrorKind::NotFound => "check the spelling, and that you are in the right folder",
        ErrorKind::Refused => "remove the cause and try again, or add --help to the command for other ways",
        ErrorKind::Forbidden => "ask someone who has that role; `metasquad people list` names them",
        ErrorKind::Invalid => "correct that, and run the command again",
        ErrorKind::Failed => "`metasquad doctor` checks the setup, and --verbose shows the steps that lead here",
        ErrorKind::Unavailable => "try again later; `metasquad storage status` says whether the store answers",
    }
}
