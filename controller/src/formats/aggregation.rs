//! `aggregation/manifest.json`: the deliverables that the store holds.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::schema::{Schema, schema};
use crate::error::Result;
use crate::value::{format_time, pretty};

static SCHEMA: Schema = schema!("aggregation");

pub const KEY: &str = "aggregation/manifest.json";
pub const COLLECTED: &str = "aggregation/collected";

/// The manifest as a document, so that keys we do not know survive a rewrite.
pub struct AggregationManifest {
    document: Value,
    domains: BTreeMap<String, Value>,
}

impl AggregationManifest {
    /// The saved manifest, or an empty one.
    pub fn parse(saved: Option<&str>) -> Result<Self> {
        let document = SCHEMA.parse(saved.unwrap_or("{}").as_bytes()).map_err(|error| error.about(KEY))?;
        let entries = document["domains"].as_array().into_iter().flatten();
        let domains = entries.filter_map(|entry| Some((entry["name"].as_str()?.to_owned(), entry.clone()))).collect();
        Ok(Self { document, domains })
    }

    /// Replaces the team's entry. Those of other teams stay, as their files do.
    pub fn put(&mut self, team: &str, entry: Value) {
        self.domains.insert(team.to_owned(), entry);
    }

    pub fn into_text(mut self, deliverable: &str, at: Timestamp) -> String {
        self.document["aggregated_at"] = format_time(at).into();
        self.document["deliverable"] = deliverable.into();
        self.document["domains"] = json!(self.domains.into_values().collect::<Vec<_>>());
        pretty(&self.document)
    }
}
