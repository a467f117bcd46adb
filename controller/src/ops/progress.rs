//! Telling a caller how far an operation on many teams has come.

use std::sync::Arc;

use super::Federation;

type Listener = dyn Fn(usize, usize) + Send + Sync;

#[derive(Clone, Default)]
pub(super) struct Progress(Option<Arc<Listener>>);

impl Progress {
    /// Counts an item as done when the next is asked for.
    pub fn over<T>(&self, mut items: impl ExactSizeIterator<Item = T>) -> impl Iterator<Item = T> {
        let total = items.len();
        std::iter::from_fn(move || {
            self.0.iter().for_each(|tell| tell(total - items.len(), total));
            items.next()
        })
    }
}

impl Federation {
    /// Has aggregating, recovering, napping, pruning, syncing skills and upgrading call `tell` with the number of
    /// teams or items that are done, and that of all.
    #[must_use]
    pub fn with_progress(self, tell: impl Fn(usize, usize) + Send + Sync + 'static) -> Self {
        Self { progress: Progress(Some(Arc::new(tell))), ..self }
    }
}
