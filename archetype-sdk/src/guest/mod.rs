//! The WebAssembly side: the only code that knows the generated bindings.

mod convert;
pub(crate) mod host;

use crate::{MonitorCollector, RecoveryEngine, Result, Team, TriageAnalyzer, check, log};
use bindings::exports::metasquad::archetype as exports;
use bindings::metasquad::archetype::{host as wit_host, types as wit};
use convert::each;
use std::{marker::PhantomData, panic};

#[allow(missing_docs, reason = "generated")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "archetype",
        pub_export_macro: true,
        export_macro_name: "export_bindings",
    });
}

/// Implements the world's three interfaces for the archetype `A`.
pub struct Exports<A>(PhantomData<A>);

impl<A: MonitorCollector> exports::monitor_collector::Guest for Exports<A> {
    fn collect(team: &wit_host::Team) -> Result<wit::StatusData, String> {
        enter(team, check::collect::<A>).map(Into::into)
    }
}

impl<A: TriageAnalyzer> exports::triage_analyzer::Guest for Exports<A> {
    fn diagnose(team: &wit_host::Team, data: wit::StatusData) -> Result<wit::Diagnosis, String> {
        let issues = enter(team, |team| check::diagnose::<A>(team, data.into()))?;
        Ok(wit::Diagnosis { issues: each(issues) })
    }
}

impl<A: RecoveryEngine> exports::recovery_engine::Guest for Exports<A> {
    fn suggest_actions(team: &wit_host::Team, diagnosis: wit::Diagnosis) -> Result<Vec<wit::Action>, String> {
        let issues = each(diagnosis.issues);
        enter(team, |team| check::suggest_actions::<A>(team, &issues)).map(each)
    }
}

/// Any export may be an instance's first call, so each one installs the panic hook.
fn enter<T>(team: &wit_host::Team, step: impl FnOnce(&Team) -> Result<T>) -> Result<T, String> {
    panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or("no message");
        match panic.location() {
            Some(place) => log::error(format_args!("panicked at {place}: {message}")),
            None => log::error(format_args!("panicked: {message}")),
        }
    }));
    step(&Team::new(host::Host(team))).map_err(|error| error.to_string())
}
