//! TLS and API keys, through a gateway that demands them.

use std::io::Read;
use std::process::Stdio;

use serde_json::json;

use super::cluster::*;
use crate::support::*;

const CERTIFICATES: &str = r#"
new() { name=$1; shift; openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=$name -keyout $name.key -out $name.pem "$@"; }
new ca
for name in server client; do
    new $name -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:false -addext subjectAltName=IP:127.0.0.1
done"#;

#[test]
fn the_controller_and_a_worker_connect_with_tls_and_an_api_key_that_no_log_shows() {
    let (cluster, port) = (Cluster::new("a"), free_port());
    cluster.sh_in(&cluster.outside(""), CERTIFICATES);
    let mut node = cluster.program("node", &cluster.outside(""));
    node.arg(checkout("controller/tests/e2e/workers/gateway.mjs")).args([
        &port.to_string(),
        &cluster.address(),
        "sesame",
    ]);
    let mut gateway = Process(node.stdout(Stdio::piped()).spawn().unwrap());
    gateway.0.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let address = format!("127.0.0.1:{port}");
    cluster.tune(json!({"address": address}));
    cluster.script(r#"echo "key: ${TEMPORAL_API_KEY:-none}""#);
    let secured = |mut command: std::process::Command, key: &str| {
        command.env("TEMPORAL_ADDRESS", &address).env("TEMPORAL_API_KEY", key);
        command.env("TEMPORAL_TLS_SERVER_CA_CERT_PATH", cluster.outside("ca.pem"));
        command.env("TEMPORAL_TLS_CLIENT_CERT_PATH", cluster.outside("client.pem"));
        command.env("TEMPORAL_TLS_CLIENT_KEY_PATH", cluster.outside("client.key"));
        command
    };
    let launch = |key| Outcome::from(secured(cluster.command(&["-v", "launch", "a", "--wait"]), key).output().unwrap());

    cluster.cli("launch a").fails(&["cannot reach Temporal"]);
    launch("other").fails(&["wrong API key"]);
    let _worker = joined(secured(cluster.worker_command("one", "-v"), "sesame"));
    let launched = launch("sesame");
    let printed = format!("{}{}{}", launched.stderr.clone(), launched.ok(), read(cluster.outside("one.log")));
    assert_has(cluster.ok("logs a"), &["key: none"]);
    assert!(!printed.contains("sesame"));
    assert_eq!(cluster.sh("grep -rl sesame . ../one ../temporal.db || true"), "");
}
