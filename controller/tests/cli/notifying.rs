//! Webhooks and commands that tell the operator.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use crate::support::*;

type Received = Arc<Mutex<Vec<(String, HeaderMap, String)>>>;

/// A receiver that turns away the first `refusals` posts.
fn receiver(refusals: usize) -> (tokio::runtime::Runtime, String, Received) {
    let (runtime, received) = (tokio::runtime::Runtime::new().unwrap(), Received::default());
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let (url, log) = (format!("http://{}", listener.local_addr().unwrap()), Arc::clone(&received));
    let take = async move |uri: Uri, headers: HeaderMap, body: String| {
        let mut log = log.lock().unwrap();
        log.push((uri.path().to_owned(), headers, body));
        if log.len() > refusals { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
    };
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(take)).into_future());
    (runtime, url, received)
}

#[test]
fn a_webhook_is_signed_retried_across_a_restart_and_not_repeated() {
    let (repo, (_runtime, url, received)) = (Repo::with_team("coding"), receiver(2));
    repo.onboard("b", "coding");
    repo.onboard("earlier", "coding");
    repo.report("earlier", "failed");
    repo.configure(json!({"notifications": [{"webhook": format!("{url}/secret-path"), "secret": "${HOOK_SECRET}"}]}));
    let serve = || repo.serve_with("", &[("HOOK_SECRET", "sesame")]);
    let served = serve();
    repo.report("a", "implementing testing complete");
    eventually(|| served.get("teams")["problems"].to_string().contains("notifications[0]: the webhook answered 503"));
    drop(served);
    let served = serve();
    eventually(|| received.lock().unwrap().len() == 3 && served.get("teams")["problems"] == json!([]));
    assert!(served.end());

    repo.report("b", "failed");
    let _served = serve();
    eventually(|| received.lock().unwrap().len() >= 4);
    let received = received.lock().unwrap();
    let bodies = Value::from_iter(received.iter().map(|(.., body)| body.parse::<Value>().unwrap()));
    assert_eq!(each(&bodies, "event"), ["done", "done", "done", "failed"]);
    assert!(bodies[0] == bodies[2] && bodies[0]["id"] != bodies[3]["id"] && bodies[3]["team"] == "b");
    for (_, headers, body) in received.iter() {
        let header = |name: &str| headers[format!("x-metasquad-{name}")].to_str().unwrap();
        let mut mac = Hmac::<sha2::Sha256>::new_from_slice(b"sesame").unwrap();
        mac.update(format!("{}.{body}", header("timestamp")).as_bytes());
        mac.verify_slice(&hex::decode(header("signature").strip_prefix("sha256=").unwrap()).unwrap()).unwrap();
    }
    assert!(!read(repo.outside("serve.log")).contains("secret-path"));
}

#[test]
fn every_occasion_reaches_a_command_and_a_dead_target_holds_up_no_other() {
    let (repo, (_runtime, url, received)) = (Repo::new(), receiver(0));
    let notes = repo.outside("notes");
    repo.configure(json!({"budgets": {"teams": {"spender": 1}}, "supervisor": {"maxAttempts": 0}, "notifications": [
        {"webhook": format!("http://127.0.0.1:{}", free_port())},
        {"webhook": format!("{url}/shared"), "format": "slack", "on": ["failed"]},
        {"webhook": format!("{url}/shared"), "format": "teams", "events": ["failed"]},
        {"webhook": "${NOWHERE}", "formatt": "slack", "on": []},
        {"command": format!("cat >> '{}'; echo \"$METASQUAD_MESSAGE\" > message", notes.display())},
    ]}));
    let served = repo.serve("");
    assert_has(&served.get("teams")["problems"], &["NOWHERE is not set", "formatt"]);
    for (team, agent) in [
        ("loser", "metasquad report --state failed --error '<!channel> $(touch hacked)'"),
        ("asker", "metasquad report --state deploying"),
        ("crasher", "exit 1"),
        ("spender", r#"metasquad report --state asking; echo '{"type": "usage", "model": "m", "cost_usd": 0.75}'"#),
    ] {
        repo.gated(team);
        repo.launch(team, agent);
    }
    eventually(|| lines_in(&notes) == 4 && received.lock().unwrap().len() == 2);
    let note = |line: &str| {
        line.parse::<Value>().map(|note| format!("{} {}", note["team"], note["event"]).replace('"', "")).unwrap()
    };
    let mut told: Vec<_> = read(&notes).lines().map(note).collect();
    told.sort();
    assert_eq!(told, ["asker needs-approval", "crasher escalated", "loser failed", "spender budget"]);
    assert!(!repo.root.join("hacked").exists());
    let bodies: String = received.lock().unwrap().iter().map(|(_, _, body)| body.as_str()).collect();
    assert_has(&bodies, &["&lt;!channel&gt;", "AdaptiveCard"]);
    assert_eq!(bodies.matches("team loser has failed").count(), 2);
}
