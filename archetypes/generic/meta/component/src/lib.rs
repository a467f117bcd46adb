//! The shared rules alone. They know no state by name, so they suit any lifecycle.

use metasquad_archetype_sdk::prelude::*;

struct Generic;

impl MonitorCollector for Generic {
    type Custom = ();
}

impl TriageAnalyzer for Generic {}

impl RecoveryEngine for Generic {}

export_archetype!(Generic);

#[cfg(test)]
#[test]
fn scenarios_hold() {
    metasquad_archetype_sdk::testing::check_scenarios::<Generic>("../..");
}
