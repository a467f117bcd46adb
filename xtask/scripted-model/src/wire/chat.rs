//! OpenAI Chat Completions.

use serde_json::{Value, json};

use super::{Content, Reply, words};
use crate::call::Call;

pub fn whole(reply: &Reply) -> Value {
    let message = match &reply.content {
        Content::Text(text) => json!({"role": "assistant", "content": text, "reasoning_content": reply.reasoning}),
        Content::Call(call) => json!({"role": "assistant", "content": null, "tool_calls": [tool_call(reply, call)]}),
    };
    let choice = json!({"index": 0, "message": message, "finish_reason": finish_reason(reply)});
    envelope(reply, "chat.completion", json!([choice]), usage(reply))
}

pub fn chunks(reply: &Reply) -> Vec<Value> {
    let mut deltas = vec![json!({"role": "assistant"})];
    deltas.extend(reply.reasoning.iter().flat_map(|text| words(text)).map(|word| json!({"reasoning_content": word})));
    match &reply.content {
        Content::Text(text) => deltas.extend(words(text).map(|word| json!({"content": word}))),
        Content::Call(call) => deltas.push(json!({"tool_calls": [tool_call(reply, call)]})),
    }
    let chunk = |choices, usage| envelope(reply, "chat.completion.chunk", choices, usage);
    let choices = deltas.into_iter().map(|delta| json!([{"index": 0, "delta": delta, "finish_reason": null}]));
    let last = json!([{"index": 0, "delta": {}, "finish_reason": finish_reason(reply)}]);
    choices.chain([last]).map(|choices| chunk(choices, Value::Null)).chain([chunk(json!([]), usage(reply))]).collect()
}

fn envelope(reply: &Reply, object: &str, choices: Value, usage: Value) -> Value {
    let id = reply.id("chatcmpl");
    json!({"id": id, "object": object, "created": 1, "model": reply.model, "choices": choices, "usage": usage})
}

fn tool_call(reply: &Reply, call: &Call) -> Value {
    let id = reply.id("call");
    if call.input.is_string() {
        json!({"index": 0, "id": id, "type": "custom", "custom": {"name": call.name, "input": call.input}})
    } else {
        let function = json!({"name": call.name, "arguments": call.input.to_string()});
        json!({"index": 0, "id": id, "type": "function", "function": function})
    }
}

fn finish_reason(reply: &Reply) -> &'static str {
    match reply.content {
        Content::Text(_) => "stop",
        Content::Call(_) => "tool_calls",
    }
}

fn usage(Reply { usage, .. }: &Reply) -> Value {
    json!({
        "prompt_tokens": usage.input_with_cached(),
        "prompt_tokens_details": {"cached_tokens": usage.cache_read},
        "completion_tokens": usage.output,
        "total_tokens": usage.input_with_cached() + usage.output,
    })
}
