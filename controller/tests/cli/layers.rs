//! The layers of `ARCHITECTURE.md`.

use std::path::Path;

use crate::support::*;

const FOUNDATION: [&str; 3] = ["digest", "error", "value"];
/// Each folder, and the others that it may import from.
const LAYERS: [(&str, &[&str]); 7] = [
    ("rules", &[]),
    ("formats", &["rules"]),
    ("adapters", &["rules", "formats"]),
    ("ops", &["rules", "formats", "adapters"]),
    ("mcp", &["rules", "formats", "ops"]),
    ("web", &["rules", "formats", "ops"]),
    ("cli", &["rules", "formats", "ops", "mcp", "web"]),
];

#[test]
fn no_import_points_up_a_layer() {
    let import = regex::Regex::new(r"(?m)^[^/\n]*\bcrate::(\w+|\{)").unwrap();
    let (mut seen, mut wrong) = (0, Vec::new());
    for (layer, below) in LAYERS {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer);
        let files = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
        for file in
            files.filter(|file| file.extension().is_some_and(|ending| ending == "rs") && !file.ends_with("tests.rs"))
        {
            let text = read(&file);
            let source = text.split("#[cfg(test)]\nmod tests").next().unwrap();
            for (_, [target]) in import.captures_iter(source).map(|found| found.extract()) {
                seen += 1;
                // What the crate's root exports is the library's API, which only the faces stand on.
                let is_api =
                    (target == "open_storage" || !target.starts_with(char::is_lowercase)) && below.contains(&"ops");
                if !(is_api || target == layer || below.contains(&target) || FOUNDATION.contains(&target)) {
                    wrong.push(format!("{} imports {target}", file.display()));
                }
            }
        }
    }
    assert!(seen > 1000 && wrong.is_empty(), "of {seen} imports: {wrong:#?}");
}
