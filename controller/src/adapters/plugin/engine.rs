//! The wasmtime engine, its clock and its compile cache.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::Duration;

use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine, InstanceAllocationStrategy, PoolingAllocationConfig};

use super::bindings::Archetype;
use super::gate::Gate;
use super::host::Guest;
use super::validate::SchemaCache;
use crate::adapters::files;
use crate::digest;
use crate::error::{Context, Result};
use crate::formats::config::PluginLimits;

/// How often a running guest is asked to account for its time.
pub(super) const TICK: Duration = Duration::from_millis(20);
/// Up to three components a check, each of a few core instances.
pub(super) const INSTANCES_PER_CHECK: usize = 32;
pub(super) const MEMORIES_PER_CHECK: usize = 3;
pub(super) const TABLE_ELEMENTS: usize = 20_000;
const CACHE_VARIABLE: &str = "METASQUAD_CACHE_DIR";
/// Clearing this much of a memory by hand is cheaper than giving it back to the kernel and faulting it in again.
const KEEP_RESIDENT: usize = 2 << 20;

/// Compiles components and runs them.
pub struct Host {
    pub(super) engine: Engine,
    pub(super) gate: std::sync::Arc<Gate>,
    pub(super) linker: Linker<Guest>,
    pub(super) limits: PluginLimits,
    pub(super) schemas: std::sync::Arc<SchemaCache>,
    cache: Option<PathBuf>,
}

impl Host {
    pub fn new(limits: PluginLimits) -> Result<Self> {
        let mut config = Config::new();
        config.epoch_interruption(true).wasm_backtrace_max_frames(None);
        // The pool reserves much address space, which a `ulimit -v` may deny.
        let engine = Engine::new(config.clone().allocation_strategy(pool(limits)))
            .or_else(|_| {
                Engine::new(
                    config.memory_reservation(0).memory_reservation_for_growth(1 << 20).memory_guard_size(1 << 16),
                )
            })
            .doing("start the WebAssembly engine")?;
        let gate = Gate::new(&engine, checks_at_once())?;
        let mut linker = Linker::new(&engine);
        Archetype::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest).doing("link the plugin interface")?;
        let cache =
            std::env::var_os(CACHE_VARIABLE).map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("metasquad")));
        Ok(Self { engine, gate, linker, limits, schemas: Default::default(), cache })
    }

    /// Native code for `wasm`, from the user's own cache if it is there.
    pub(super) fn compile(&self, wasm: &[u8]) -> wasmtime::Result<Component> {
        let mut settings = DefaultHasher::new();
        self.engine.precompile_compatibility_hash().hash(&mut settings);
        let key = digest::of([wasm, &settings.finish().to_le_bytes()]);
        let path = self.cache.as_ref().map(|cache| cache.join("components").join(key).with_extension("cwasm"));
        // SAFETY: the cache is the user's own, is only ever replaced by rename, and holds only what we serialised.
        let load = |path: &PathBuf| unsafe { Component::deserialize_file(&self.engine, path) }.ok();
        if let Some(cached) = path.as_ref().filter(|path| path.is_file()).and_then(load) {
            return Ok(cached);
        }
        let component = Component::from_binary(&self.engine, wasm)?;
        if let Some(path) = path
            && let Err(error) = files::write(&path, component.serialize()?)
        {
            tracing::warn!("components will be compiled on every start: {error}");
        }
        Ok(component)
    }
}

fn checks_at_once() -> usize {
    rayon::current_num_threads() + 2
}

fn pool(limits: PluginLimits) -> InstanceAllocationStrategy {
    let checks = checks_at_once();
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances((checks * MEMORIES_PER_CHECK) as u32)
        .total_memories((checks * MEMORIES_PER_CHECK) as u32)
        .total_core_instances((checks * INSTANCES_PER_CHECK) as u32)
        .total_tables((checks * INSTANCES_PER_CHECK) as u32)
        .table_elements(TABLE_ELEMENTS)
        .max_memory_size(limits.memory_megabytes << 20)
        .linear_memory_keep_resident(KEEP_RESIDENT)
        .table_keep_resident(1 << 16)
        .pagemap_scan(wasmtime::Enabled::Auto);
    InstanceAllocationStrategy::Pooling(pool)
}
