//! OpenAI Responses.

use serde_json::{Value, json};

use super::{Content, Reply, words};
use crate::call::Call;

pub fn whole(reply: &Reply) -> Value {
    let reasoning = reply.reasoning.iter().map(
        |text| json!({"type": "reasoning", "id": reply.id("rs"), "summary": [{"type": "summary_text", "text": text}]}),
    );
    let item = match &reply.content {
        Content::Text(text) => json!({
            "type": "message",
            "id": reply.id("msg"),
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": text, "annotations": []}],
        }),
        Content::Call(call) => call_item(reply, call),
    };
    let usage = &reply.usage;
    json!({
        "id": reply.id("resp"),
        "object": "response",
        "created_at": 1,
        "model": reply.model,
        "status": "completed",
        "output": reasoning.chain([item]).collect::<Vec<_>>(),
        "usage": {
            "input_tokens": usage.input_with_cached(),
            "input_tokens_details": {"cached_tokens": usage.cache_read},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.input_with_cached() + usage.output,
        },
    })
}

fn call_item(reply: &Reply, call: &Call) -> Value {
    let mut item = match &call.input {
        Value::String(input) => json!({"type": "custom_tool_call", "id": reply.id("ctc"), "input": input}),
        input => json!({"type": "function_call", "id": reply.id("fc"), "arguments": input.to_string()}),
    };
    item["call_id"] = json!(reply.id("call"));
    item["name"] = json!(call.name);
    item["status"] = json!("completed");
    if let Some(namespace) = &call.namespace {
        item["namespace"] = json!(namespace);
    }
    item
}

pub fn events(reply: &Reply) -> Vec<Value> {
    let response = whole(reply);
    let mut start = response.clone();
    start["status"] = json!("in_progress");
    start["output"] = json!([]);
    start["usage"] = Value::Null;

    let mut events = vec![json!({"type": "response.created", "response": start})];
    for (index, item) in response["output"].as_array().into_iter().flatten().enumerate() {
        for mut event in item_events(item) {
            event["output_index"] = json!(index);
            event["item_id"] = item["id"].clone();
            events.push(event);
        }
    }
    events.push(json!({"type": "response.completed", "response": response}));
    for (number, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = json!(number);
    }
    events
}

fn item_events(item: &Value) -> Vec<Value> {
    let mut empty = item.clone();
    let deltas = match item["type"].as_str() {
        Some("message") => text_events(&mut empty["content"], "content_part", "output_text", "content_index"),
        Some("reasoning") => {
            text_events(&mut empty["summary"], "reasoning_summary_part", "reasoning_summary_text", "summary_index")
        }
        _ => Vec::new(),
    };
    let added = json!({"type": "response.output_item.added", "item": empty});
    let done = json!({"type": "response.output_item.done", "item": item});
    [added].into_iter().chain(deltas).chain([done]).collect()
}

/// Empties `parts`, a list of one text, and gives the events that fill it again.
fn text_events(parts: &mut Value, part_event: &str, text_event: &str, index_key: &str) -> Vec<Value> {
    let part = std::mem::replace(parts, json!([]))[0].take();
    let text = part["text"].as_str().unwrap_or_default();
    let mut empty = part.clone();
    empty["text"] = json!("");

    let mut events = vec![json!({"type": format!("response.{part_event}.added"), index_key: 0, "part": empty})];
    for word in words(text) {
        events.push(json!({"type": format!("response.{text_event}.delta"), index_key: 0, "delta": word}));
    }
    events.push(json!({"type": format!("response.{text_event}.done"), index_key: 0, "text": text}));
    events.push(json!({"type": format!("response.{part_event}.done"), index_key: 0, "part": part}));
    events
}
