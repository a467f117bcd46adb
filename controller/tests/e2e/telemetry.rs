//! Real receivers: the OpenTelemetry Collector's, inside otel-tui, and Prometheus.

use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::*;

const AGENT: &str = r#"
echo '{"type": "tool_call", "id": "1", "name": "read", "arguments": {"path": "a.rs", "apiKey": "sesame"}}'
echo '{"type": "tool_result", "id": "1", "text": "fine"}'
echo '{"type": "usage", "model": "m", "input_tokens": 900, "output_tokens": 40, "cost_usd": 0.25}'
echo Hello
call() { echo "{\"jsonrpc\": \"2.0\", \"id\": $1, \"method\": \"$2\", \"params\": $3}"; sleep 0.5; }
{
    call 1 initialize '{"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}'
    call 2 tools/call '{"name": "otel_log", "arguments": {"message": "Halfway there", "level": "warn"}}'
    call 3 tools/call '{"name": "otel_span", "arguments": {"name": "own.work", "action": "start"}}'
    call 4 tools/call '{"name": "otel_span", "arguments": {"name": "own.work", "action": "end"}}'
} | metasquad mcp
metasquad report --state failed
"#;

/// otel-tui, in a terminal of its own, from which we read what it has received.
struct Viewer<'a>(&'a Repo);

impl Viewer<'_> {
    fn tmux(&self, arguments: &str) -> String {
        self.0.sh(&format!("LC_ALL=C.UTF-8 tmux -f /dev/null -S ../tmux {arguments}"))
    }

    #[track_caller]
    fn shows(&self, keys: &str, words: &[&str]) -> String {
        self.tmux(&format!("send-keys {keys}"));
        eventually(|| words.iter().all(|word| self.tmux("capture-pane -p").contains(word)));
        self.tmux("capture-pane -p")
    }
}

impl Drop for Viewer<'_> {
    fn drop(&mut self) {
        eprintln!("{}", self.tmux("capture-pane -p"));
        self.tmux("kill-server");
    }
}

#[test]
fn a_collector_gets_spans_metrics_and_logs_over_grpc_and_http() {
    for over_grpc in [true, false] {
        let (repo, grpc, http) = (Repo::with_team("coding"), free_port(), free_port());
        let viewer = Viewer(&repo);
        viewer.tmux(&format!("new-session -d -x 500 -y 70 otel-tui --host 127.0.0.1 --grpc {grpc} --http {http} --disable-internal-metrics"));
        eventually(|| [grpc, http].iter().all(|port| std::net::TcpStream::connect(("127.0.0.1", *port)).is_ok()));
        let served = if over_grpc {
            repo.serve_with("", &[("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://127.0.0.1:{grpc}"))])
        } else {
            let served = repo.serve("");
            repo.configure(
                json!({"telemetry": {"endpoint": format!("http://127.0.0.1:{http}/"), "protocol": "http/protobuf"}}),
            );
            served
        };
        repo.launch_and_wait("a", AGENT).ok();
        eventually(|| {
            ["squad_agent_errors", "squad_tokens_input"].iter().all(|name| served.text("/metrics").contains(name))
        });
        assert!(served.end());

        viewer.shows("Home", &["squad-sdk"]);
        viewer.shows(
            "Tab",
            &["squad.agent.spawns", "squad.agent.duration", "squad.tokens.input", "squad.sessions.created"],
        );
        viewer.shows("Tab", &["Halfway there", "a transition failed"]);
        viewer.shows("Tab", &["Reload"]);
        viewer.shows("Tab", &["squad-sdk"]);
        viewer.shows("Enter", &["squad.agent.run", "squad.tool.call", "own.work"]);
        let call = viewer.shows("Down", &["tool.args", "a.rs"]);
        // The viewer takes `[REDACTED]` for a colour, and so shows nothing in its place.
        assert!(call.contains("apiKey") && !call.contains("sesame"));
    }
}

struct Prometheus(Child);

impl Drop for Prometheus {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn prometheus_scrapes_us_and_every_panel_of_the_grafana_dashboard_has_data() {
    let repo = Repo::with_team("coding");
    repo.configure(json!({"budgets": {"federation": 10}}));
    let (served, port) = (repo.serve(""), free_port());
    repo.launch_and_wait("a", AGENT).ok();
    let settings = read(checkout("examples/observability/prometheus.yml"))
        .replace("127.0.0.1:7420", served.origin.trim_start_matches("http://"))
        .replace("/path/to/repository", repo.root.to_str().unwrap())
        .replace("15s", "1s");
    write(repo.outside("prometheus.yml"), settings);
    let mut prometheus = repo.program("prometheus", &repo.outside(""));
    prometheus.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=samples",
        &format!("--web.listen-address=127.0.0.1:{port}"),
    ]);
    let _prometheus = Prometheus(prometheus.stderr(Stdio::null()).spawn().unwrap());
    let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
    let ask = |query: &str| {
        let url = reqwest::Url::parse_with_params(&format!("http://127.0.0.1:{port}/api/v1/query"), [("query", query)])
            .unwrap();
        let answer: Value = client.get(url).send().ok()?.text().ok()?.parse().ok()?;
        answer["data"]["result"][0]["value"][1].as_str().map(str::to_owned)
    };
    eventually(|| ask("squad_tokens_input_total").as_deref() == Some("900"));
    let dashboard = read_json(checkout("examples/observability/grafana-dashboard.json"));
    let queries: Vec<_> =
        dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| each(&panel["targets"], "expr")).collect();
    assert!(queries.len() >= 10);
    for query in queries {
        eprintln!("{query}");
        eventually(|| ask(&query.replace("$__rate_interval", "1m")).is_some());
    }
}
