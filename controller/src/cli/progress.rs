//! Progress on stderr. It is drawn only on a terminal, and leaves nothing behind.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle, WeakProgressBar};

use super::output::Output;
use crate::ops::Federation;

const BAR: &str = "{spinner} {prefix} {wide_bar} {pos}/{len} {eta} {msg:12!}";
const SPINNER: &str = "{spinner} {prefix} {elapsed}";
const TICK: Duration = Duration::from_millis(120);

/// Knows the bar that is on the screen, so that nothing else is printed into it.
pub struct Indicator {
    wanted: bool,
    shown: Mutex<WeakProgressBar>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}

impl Indicator {
    pub fn new(wanted: bool) -> Self {
        Self { wanted, shown: Mutex::default() }
    }

    fn shown(&self) -> MutexGuard<'_, WeakProgressBar> {
        self.shown.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start(&self, verb: &'static str, template: &str, total: usize) -> ProgressBar {
        let bar = if self.wanted { ProgressBar::new(total as u64) } else { ProgressBar::hidden() };
        let bar = bar.with_style(style(template)).with_prefix(verb);
        if !bar.is_hidden() {
            bar.enable_steady_tick(TICK);
        }
        *self.shown() = bar.downgrade();
        bar
    }

    /// Takes the bar off the screen while `print` runs.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        let shown = self.shown().upgrade();
        match shown {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    pub fn clear(&self) {
        std::mem::take(&mut *self.shown()).upgrade().inspect(|bar| bar.finish_and_clear());
    }
}

/// Each of these lasts until it is dropped, or the result is printed.
impl Output {
    pub fn progress(&self, verb: &'static str, total: usize) -> ProgressBar {
        self.indicator.start(verb, BAR, total)
    }

    /// For work whose steps cannot be counted.
    #[must_use]
    pub fn spinner(&self, verb: &'static str) -> ProgressBar {
        self.indicator.start(verb, SPINNER, 0)
    }

    /// A spinner that becomes a bar once the operation knows its teams.
    pub fn counting(&self, verb: &'static str, federation: Federation) -> Federation {
        let bar = self.spinner(verb);
        federation.with_progress(move |done, total| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
            if done == 0 {
                bar.set_style(style(BAR));
                bar.force_draw();
            }
        })
    }
}
