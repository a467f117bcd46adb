//! Letting in no more checks than the pool has room for, and keeping time only while one runs.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use wasmtime::Engine;

use super::engine::TICK;
use crate::error::{Context, Result};

/// How soon an idle clock notices that its engine is gone.
const IDLE_TICK: Duration = Duration::from_secs(10);

pub(super) struct Gate {
    capacity: usize,
    inside: Mutex<usize>,
    room: Condvar,
    entered: Condvar,
}

pub(super) struct Entry<'a>(&'a Gate);

impl Gate {
    pub fn new(engine: &Engine, capacity: usize) -> Result<Arc<Self>> {
        let gate = Arc::new(Self { capacity, inside: Mutex::new(0), room: Condvar::new(), entered: Condvar::new() });
        let (engine, own) = (engine.weak(), Arc::clone(&gate));
        let tick = move || {
            while engine.upgrade().inspect(Engine::increment_epoch).is_some() {
                drop(own.entered.wait_timeout_while(own.inside(), IDLE_TICK, |inside| *inside == 0));
                std::thread::sleep(TICK);
            }
        };
        std::thread::Builder::new().name("plugin-clock".into()).spawn(tick).doing("start the plugin clock")?;
        Ok(gate)
    }

    fn inside(&self) -> MutexGuard<'_, usize> {
        self.inside.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn enter(&self) -> Entry<'_> {
        let waited = self.room.wait_while(self.inside(), |inside| *inside >= self.capacity);
        *waited.unwrap_or_else(PoisonError::into_inner) += 1;
        self.entered.notify_one();
        Entry(self)
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        *self.0.inside() -= 1;
        self.0.room.notify_one();
    }
}
