//! The fake team's JSON Schema validation.

use crate::Violation;

#[cfg(not(feature = "schema-validation"))]
pub(super) fn validate(_document: &str, _schema: &str) -> Result<Vec<Violation>, String> {
    panic!(
        "this test reaches `validate_json`: list metasquad-archetype-sdk under \
         [dev-dependencies] with features = [\"schema-validation\"]"
    )
}

#[cfg(feature = "schema-validation")]
pub(super) fn validate(document: &str, schema: &str) -> Result<Vec<Violation>, String> {
    let parse = |what: &str, text: &str| {
        serde_json::from_str::<serde_json::Value>(text).map_err(|error| format!("the {what} is not JSON: {error}"))
    };
    let document = parse("document", document)?;
    let validator = jsonschema::validator_for(&parse("schema", schema)?)
        .map_err(|error| format!("the schema is unusable: {error}"))?;
    let violations = validator
        .iter_errors(&document)
        .map(|error| Violation { path: json_path(error.instance_path().as_str()), message: error.to_string() });
    Ok(violations.collect())
}

#[cfg(feature = "schema-validation")]
fn json_path(pointer: &str) -> String {
    let steps = pointer.split('/').skip(1).map(|step| match step.parse::<usize>() {
        Ok(index) => format!("[{index}]"),
        Err(_) => format!(".{}", step.replace("~1", "/").replace("~0", "~")),
    });
    format!("${}", steps.collect::<String>())
}
