use super::*;

fn start(index: u64, block: Value) -> Value {
    json!({"type": "content_block_start", "index": index, "content_block": block})
}

fn delta(index: u64, key: &str, piece: &str) -> Value {
    json!({"type": "content_block_delta", "index": index, "delta": {key: piece}})
}

fn tool_use(id: &str, name: &str, input: Value) -> Value {
    json!({"type": "tool_use", "id": id, "name": name, "input": input})
}

fn end(reason: &str) -> Value {
    json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 9}})
}

#[tokio::test]
async fn thinking_goes_back_in_its_place_and_the_prompt_is_cached() {
    let usage = json!({"input_tokens": 1, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 300});
    let answer = Answer::events([
        json!({"type": "message_start", "message": {"content": [], "usage": usage}}),
        start(0, json!({"type": "thinking", "thinking": ""})),
        delta(0, "thinking", "Hm."),
        delta(0, "signature", "signed"),
        json!({"type": "ping"}),
        start(1, json!({"type": "text", "text": ""})),
        delta(1, "text", "Reading."),
        start(2, tool_use("x", "read_file", json!({}))),
        delta(2, "partial_json", r#"{"path":"#),
        delta(2, "partial_json", r#""a"}"#),
        start(3, json!({"type": "redacted_thinking", "data": "opaque"})),
        start(4, tool_use("y", "list_files", json!({}))),
        end("tool_use"),
        json!({"type": "message_stop"}),
    ]);
    let (reply, sent) = round_trip("anthropic", answer.stalling()).await;
    assert_eq!((reply.text.as_str(), tokens(&reply)), ("Reading.", (321, 9)));
    assert_eq!(calls(&reply), [r#"read_file {"path":"a"}"#, "list_files {}"]);
    let cached =
        |text| json!({"type": "text", "text": text, "cache_control": {"type": "ephemeral"}});
    let expected = json!([
        {"role": "user", "content": [{"type": "text", "text": "Fix it."}, cached("Please.")]},
        {"role": "assistant", "content": [
            {"type": "thinking", "thinking": "Hm.", "signature": "signed"},
            {"type": "text", "text": "Reading."},
            tool_use("x", "read_file", json!({"path": "a"})),
            {"type": "redacted_thinking", "data": "opaque"},
            tool_use("y", "list_files", json!({})),
        ]},
        {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "x", "content": "out 0", "is_error": false},
            {"type": "tool_result", "tool_use_id": "y", "content": "out 1", "is_error": true},
            cached("Go on."),
        ]},
    ]);
    assert_eq!(sent["messages"], expected);
    assert_eq!(sent["system"], json!([cached("Be brief.")]));
}

#[tokio::test]
async fn a_call_cut_by_the_token_limit_is_damaged() {
    let open = start(0, tool_use("x", "read_file", json!({})));
    let mended = tool_use("x", "read_file", json!({"path": "a"}));
    for answer in [
        Answer::events([open.clone(), end("max_tokens")]),
        Answer::events([open, delta(0, "partial_json", r#"{"pa"#), end("max_tokens")]),
        Answer::json(200, json!({"content": [mended], "stop_reason": "max_tokens"})),
    ] {
        let (reply, sent) = round_trip("anthropic", answer).await;
        assert_eq!(reply.finish, Finish::Length);
        assert!(reply.calls[0].arguments.as_ref().unwrap_err().problem.contains("cut off"));
        assert_eq!(sent["messages"][1]["content"], json!([tool_use("x", "read_file", json!({}))]));
    }
}

#[tokio::test]
async fn neither_unsigned_thinking_nor_blank_content_goes_back() {
    let thinking = start(0, json!({"type": "thinking", "thinking": "Hm"}));
    let (reply, sent) = round_trip("anthropic", Answer::events([thinking, end("refusal")])).await;
    assert_eq!(reply.finish, Finish::Refusal);
    assert_eq!(sent["messages"][1]["content"], json!([{"type": "text", "text": "(empty)"}]));
}

#[tokio::test]
async fn a_model_with_a_lower_output_limit_is_asked_within_it() {
    let message = "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens";
    let refusal = Answer::json(400, json!({"error": {"message": message}}));
    let server = Server::start([refusal, Answer::events([end("end_turn")])]).await;
    first_turn(&mut server.model("anthropic")).await.result.unwrap();
    let seen = &server.seen()[1];
    assert_eq!(seen.body["max_tokens"], 8192);
    assert!(seen.head.starts_with("POST /v1/messages "));
    assert!(seen.head.contains(&format!("x-api-key: {}", KEY)));
    assert!(seen.head.contains("anthropic-version: 2023-06-01"));
}

fn thoughtful() -> Answer {
    let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": "signed"});
    let content = json!([thinking, tool_use("x", "read_file", json!({"path": "a"}))]);
    Answer::json(200, json!({"content": content, "stop_reason": "tool_use"}))
}

/// How many blocks of thinking each request held.
fn thoughts(server: &Server) -> Vec<usize> {
    server.seen().iter().map(|seen| seen.body.to_string().matches("signed").count()).collect()
}

#[tokio::test]
async fn thinking_is_dropped_from_where_the_history_was_rewritten() {
    let server = Server::start([thoughtful()]).await;
    let (mut model, mut messages) = (server.model("anthropic"), vec![user("Fix it.")]);
    for number in 0..5 {
        if let (3, Some(Message::ToolResults(results))) = (number, messages.get_mut(2)) {
            results[0].output = "shortened".into();
        }
        messages.extend(answered(&turn(&mut model, &messages).await.result.unwrap()));
    }
    assert_eq!(thoughts(&server), [0, 1, 2, 1, 2]);
}

#[tokio::test]
async fn refused_thinking_is_dropped_once_and_later_thinking_is_kept() {
    let refusal = || Answer::json(400, json!({"error": {"message": rules::UNBOUND}}));
    let server =
        Server::start([thoughtful(), refusal(), thoughtful(), thoughtful(), refusal()]).await;
    let (mut model, mut messages) = (server.model("anthropic"), vec![user("Fix it.")]);
    for _ in 0..3 {
        messages.extend(answered(&turn(&mut model, &messages).await.result.unwrap()));
    }
    assert!(matches!(turn(&mut model, &messages).await.result, Err(Error::Rejected(_))));
    assert_eq!(thoughts(&server), [0, 1, 0, 1, 2, 0]);
}

#[tokio::test]
async fn a_key_for_several_workspaces_needs_one_named() {
    let server = Server::start([thoughtful()]).await;
    let model = |workspace: &str| {
        let env = [("ANTHROPIC_API_KEY", rules::SHARED_KEY), ("ANTHROPIC_WORKSPACE_ID", workspace)];
        let env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        Model::named("anthropic/stub", Some(&server.url), &env).unwrap()
    };
    let error = first_turn(&mut model("")).await.result.unwrap_err();
    assert!(error.to_string().contains("Set ANTHROPIC_WORKSPACE_ID"), "{error}");
    first_turn(&mut model("wrkspc_1")).await.result.unwrap();
}
