//! Validating a document against a schema that we did not write.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use jsonschema::Validator;

use crate::error::{Context, Error, Result};
use crate::formats::schema::{describe, json_path, parse_json};

const MOST_VIOLATIONS: usize = 20;
const MOST_SCHEMAS: usize = 64;
const TIME_LIMIT: Duration = Duration::from_secs(5);

/// A place where a document breaks its schema.
pub struct Violation {
    pub path: String,
    pub message: String,
}

/// Compiled schemas by their text, since a thousand teams tend to share one.
#[derive(Default)]
pub struct SchemaCache(Mutex<HashMap<String, Arc<Validator>>>);

impl SchemaCache {
    /// The first violations, or none. References to other files and URLs are never followed.
    pub fn validate(self: &Arc<Self>, document: String, schema: String) -> Result<Vec<Violation>> {
        if !schema.contains("$ref") && !schema.contains("$dynamicRef") {
            return self.violations(&document, schema);
        }
        // References can make the work grow exponentially, and a guest's deadline cannot interrupt the host.
        let (cache, (sender, receiver)) = (Arc::clone(self), mpsc::channel());
        std::thread::Builder::new()
            .spawn(move || sender.send(cache.violations(&document, schema)))
            .doing("start a thread")?;
        let too_slow = |_| Error::refused(format!("validation took more than {} s", TIME_LIMIT.as_secs()));
        receiver.recv_timeout(TIME_LIMIT).map_err(too_slow)?
    }

    fn violations(&self, document: &str, schema: String) -> Result<Vec<Violation>> {
        let (validator, document) = (self.compiled(schema)?, parse_json(document.as_bytes())?);
        if validator.is_valid(&document) {
            return Ok(Vec::new());
        }
        let errors = validator.iter_errors(&document).take(MOST_VIOLATIONS);
        Ok(errors.map(|error| Violation { path: json_path("$", &error), message: describe(&error) }).collect())
    }

    fn compiled(&self, schema: String) -> Result<Arc<Validator>> {
        let cache = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(validator) = cache().get(&schema) {
            return Ok(Arc::clone(validator));
        }
        let compiled = parse_json(schema.as_bytes()).and_then(|parsed| {
            let advice = "correct it, and keep all that it refers to in the same file";
            jsonschema::validator_for(&parsed).map_err(|cause| Error::invalid(cause).with_hint(advice))
        });
        let validator = Arc::new(compiled.map_err(|error| error.about("the schema is unusable"))?);
        let mut cache = cache();
        if cache.len() >= MOST_SCHEMAS {
            cache.clear();
        }
        cache.insert(schema, Arc::clone(&validator));
        Ok(validator)
    }
}
