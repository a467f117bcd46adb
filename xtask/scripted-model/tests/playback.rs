//! The server as a client sees it. Whether real agents accept its streams is for the end-to-end check.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use scripted_model::{CACHE_READ_TOKENS, INPUT_TOKENS, Server, Step};
use serde_json::{Value, json};

fn send(server: &Server, path: &str, body: &Value) -> TcpStream {
    let mut stream = TcpStream::connect(server.url().trim_start_matches("http://")).unwrap();
    let body = body.to_string();
    write!(stream, "POST {path} HTTP/1.0\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
    stream
}

fn post(server: &Server, path: &str, body: &Value) -> (u16, Value) {
    let response = std::io::read_to_string(send(server, path, body)).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), serde_json::from_str(body).unwrap())
}

fn offering(name: &str, arguments: &[&str]) -> Value {
    let properties: Value = arguments.iter().map(|&argument| (argument, json!({}))).collect();
    json!({"model": "large", "tools": [{"name": name, "input_schema": {"properties": properties}}]})
}

fn write_step() -> Step {
    Step::WriteFile { path: "a.txt".into(), content: "hi\n".into() }
}

#[test]
fn one_step_fits_each_agents_tool() {
    let server = Server::start(vec![write_step(); 3]).unwrap();
    let input = |request| post(&server, "/v1/messages?beta=true", &request).1["content"][0]["input"].take();
    assert_eq!(input(offering("Write", &["file_path", "content"])), json!({"file_path": "a.txt", "content": "hi\n"}));
    assert_eq!(input(offering("create", &["path", "file_text"])), json!({"path": "a.txt", "file_text": "hi\n"}));
    let patch = "*** Begin Patch\n*** Add File: a.txt\n+hi\n*** End Patch\n";
    assert_eq!(input(offering("apply_patch", &["patchText"])), json!({"patchText": patch}));
}

#[test]
fn a_namespaced_tool_is_found_inside_the_conversation() {
    let step = Step::Mcp { server: "squad".into(), tool: "report".into(), arguments: json!({}) };
    let server = Server::start(vec![step]).unwrap();
    let namespace = json!({"type": "namespace", "name": "mcp__squad", "tools": [{"name": "report"}]});
    let (_, reply) = post(&server, "/v1/responses", &json!({"input": [{"tools": [namespace]}]}));
    assert_eq!(reply["output"][0]["namespace"], "mcp__squad");
    assert_eq!(reply["usage"]["input_tokens"], INPUT_TOKENS + CACHE_READ_TOKENS);
}

#[test]
fn side_requests_and_misfits_are_free_and_keep_the_step() {
    let server = Server::start(vec![write_step()]).unwrap();
    let (status, title) = post(&server, "/v1/chat/completions", &json!({"model": "small"}));
    assert_eq!((status, &title["usage"]["total_tokens"]), (200, &json!(0)));
    assert_eq!(post(&server, "/v1/messages", &offering("Read", &[])).0, 400);
    assert_eq!(post(&server, "/v1/messages/count_tokens", &offering("Read", &[])).0, 404);
    assert_eq!((server.billed(), server.remaining(), server.requests().len()), (0, vec![write_step()], 2));
}

#[test]
fn an_error_outlasts_retries() {
    let step = Step::from_json(&json!({"step": "http_error", "status": 429, "error": {"resets_at": 5}})).unwrap();
    let server = Server::start(vec![step]).unwrap();
    for _ in 0..2 {
        let (status, body) = post(&server, "/responses", &offering("exec", &[]));
        assert_eq!((status, &body["error"]["resets_at"]), (429, &json!(5)));
    }
}

#[test]
fn another_model_gets_past_a_refused_one() {
    let server = Server::start(vec![Step::RefuseModel { status: 529 }, Step::Say("hi".into())]).unwrap();
    let mut request = offering("Read", &[]);
    assert_eq!([(); 2].map(|()| post(&server, "/messages", &request).0), [529, 529]);
    request["model"] = json!("small");
    assert_eq!(post(&server, "/messages", &request).0, 200);
    assert_eq!(server.billed(), 1);
}

#[test]
fn a_hung_request_holds_up_neither_others_nor_the_drop() {
    let server = Server::start(vec![Step::Hang]).unwrap();
    let mut hung = send(&server, "/messages", &offering("Read", &[]));
    hung.set_read_timeout(Some(Duration::from_millis(200))).unwrap();
    assert!(hung.read(&mut [0]).is_err());
    assert_eq!(post(&server, "/messages", &json!({})).0, 200);
    drop(server);
    hung.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
    assert!(hung.read(&mut [0]).is_ok());
}
