use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Mutex;

use super::Outcome;

impl Outcome {
    /// Runs `command` with its stdout and stderr on a terminal each.
    pub fn on_terminals(mut command: Command, columns: u16) -> Self {
        let [(screen, stdout), (error_screen, stderr)] = [pseudo_terminal(columns), pseudo_terminal(columns)];
        // SAFETY: `setsid` is safe after a fork. Without it, /dev/tty would be the developer's own terminal.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        let mut child = command.env("TERM", "xterm").stdout(stdout).stderr(stderr).spawn().unwrap();
        drop(command);
        let errors = std::thread::spawn(|| drain(error_screen));
        Self { stdout: drain(screen), stderr: errors.join().unwrap(), code: child.wait().unwrap().code() }
    }
}

fn drain(mut screen: File) -> String {
    let mut shown = Vec::new();
    // Linux ends a terminal's output with this error.
    if let Err(error) = screen.read_to_end(&mut shown) {
        assert_eq!(error.raw_os_error(), Some(libc::EIO));
    }
    String::from_utf8_lossy(&shown).replace("\r\n", "\n")
}

/// The end that shows, and the end that a program writes to.
fn pseudo_terminal(columns: u16) -> (File, File) {
    static NAMING: Mutex<()> = Mutex::new(());
    let open = |path: &str| File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path).unwrap();
    let (screen, _naming) = (open("/dev/ptmx"), NAMING.lock().unwrap());
    // SAFETY: the descriptor is an open terminal's, and the lock guards the buffer that `ptsname` returns.
    let name = unsafe {
        assert_eq!((libc::grantpt(screen.as_raw_fd()), libc::unlockpt(screen.as_raw_fd())), (0, 0));
        std::ffi::CStr::from_ptr(libc::ptsname(screen.as_raw_fd()))
    };
    let program = open(name.to_str().unwrap());
    let size = rustix::termios::Winsize { ws_row: 50, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    rustix::termios::tcsetwinsize(&program, size).unwrap();
    (screen, program)
}
