//! Anthropic Messages.

use serde_json::{Value, json};

use super::{Content, Reply, words};

pub fn whole(reply: &Reply) -> Value {
    let thinking =
        reply.reasoning.iter().map(|text| json!({"type": "thinking", "thinking": text, "signature": "c2ln"}));
    let (block, stop_reason) = match &reply.content {
        Content::Text(text) => (json!({"type": "text", "text": text}), "end_turn"),
        Content::Call(call) => {
            (json!({"type": "tool_use", "id": reply.id("toolu"), "name": call.name, "input": call.input}), "tool_use")
        }
    };
    json!({
        "id": reply.id("msg"),
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": thinking.chain([block]).collect::<Vec<_>>(),
        "stop_reason": stop_reason,
        "stop_sequence": null,
        "usage": {
            "input_tokens": reply.usage.input,
            "output_tokens": reply.usage.output,
            "cache_read_input_tokens": reply.usage.cache_read,
            "cache_creation_input_tokens": reply.usage.cache_write,
        },
    })
}

pub fn events(reply: &Reply) -> Vec<Value> {
    let message = whole(reply);
    let mut start = message.clone();
    start["content"] = json!([]);
    start["stop_reason"] = Value::Null;
    // The real service knows the output count only at the end. A reader that trusts this one must come out wrong.
    start["usage"]["output_tokens"] = json!(reply.usage.output.min(1));

    let mut events = vec![json!({"type": "message_start", "message": start})];
    for (index, block) in message["content"].as_array().into_iter().flatten().enumerate() {
        let (empty, deltas) = split(block);
        events.push(json!({"type": "content_block_start", "index": index, "content_block": empty}));
        events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let stop = json!({"stop_reason": message["stop_reason"], "stop_sequence": null});
    events.push(json!({"type": "message_delta", "delta": stop, "usage": message["usage"]}));
    events.push(json!({"type": "message_stop"}));
    events
}

/// A block as it opens, and the deltas that fill it.
fn split(block: &Value) -> (Value, Vec<Value>) {
    let mut empty = block.clone();
    let kind = block["type"].as_str().unwrap_or_default();
    let Some(text) = block[kind].as_str() else {
        empty["input"] = json!({});
        return (empty, vec![json!({"type": "input_json_delta", "partial_json": block["input"].to_string()})]);
    };
    empty[kind] = json!("");
    let deltas = words(text).map(|word| json!({"type": format!("{kind}_delta"), kind: word}));
    let signature = block.get("signature").map(|signature| json!({"type": "signature_delta", "signature": signature}));
    (empty, deltas.chain(signature).collect())
}
