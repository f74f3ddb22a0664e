use super::*;

pub fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta, "finish_reason": null}]})
}

pub fn end(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

/// A piece of a call, from its index, id, name and arguments. Empty parts are left out.
pub fn piece(index: Option<u64>, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    let some = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let function = json!({"name": some(name), "arguments": arguments.into()});
    delta(json!({"tool_calls": [{"index": index, "id": some(id), "function": function}]}))
}

async fn joined(pieces: &[Value], reason: &str) -> Reply {
    reply_to("openai", Answer::events(pieces.iter().cloned().chain([end(reason)]))).await
}

const A: &str = r#"{"path":"a"}"#;
const B: &str = r#"{"path":"b"}"#;
const BOTH: [&str; 2] = [r#"read_file {"path":"a"}"#, r#"read_file {"path":"b"}"#];

#[tokio::test]
async fn text_streams_and_the_count_after_the_end_is_read() {
    let server = Server::start([Answer::events([
        delta(json!({"content": "Hel", "reasoning_content": "hidden"})),
        delta(json!({"content": [{"type": "thinking"}, {"type": "text", "text": "lo"}]})),
        end("stop"),
        json!({"choices": [], "usage": {"prompt_tokens": 11, "completion_tokens": 7}}),
    ])])
    .await;
    let turn = first_turn(&mut server.model("openai")).await;
    let reply = turn.result.unwrap();
    assert_eq!(turn.texts, ["Hel", "lo"]);
    assert_eq!(
        (reply.text.as_str(), reply.finish, tokens(&reply)),
        ("Hello", Finish::Stop, (11, 7))
    );
    let head = &server.seen()[0].head;
    assert!(head.starts_with("POST /v1/chat/completions "));
    assert!(head.contains(&format!("authorization: Bearer {}", KEY)));
}

#[tokio::test]
async fn a_call_with_no_id_is_kept_with_one_made_up() {
    let reply = joined(&[piece(Some(0), "", "read_file", A)], "tool_calls").await;
    assert_eq!(calls(&reply), BOTH[..1]);
    assert_eq!(reply.calls[0].id, "call00001");
}

#[tokio::test]
async fn two_calls_survive_every_way_of_numbering_them() {
    let (zero, one, read) = (Some(0), Some(1), "read_file");
    let (open, a, b) = (r#"{"path":"#, r#""a"}"#, r#""b"}"#);
    let (x_opens, y_opens) = ((zero, "x", read, open), (one, "y", read, open));
    let (x_whole, y_whole) = ((zero, "x", read, A), (one, "y", read, B));
    let unnumbered = [(None, "x", read, open), (None, "y", read, open)];
    let ways: [(&str, &[_]); 11] = [
        ("interleaved", &[x_opens, y_opens, (zero, "", "", a), (one, "", "", b)]),
        ("by id alone", &[unnumbered[0], unnumbered[1], (None, "x", "", a), (None, "y", "", b)]),
        ("no id or index", &[(None, "", read, open), (None, "", "", a), (None, "", read, B)]),
        ("all at zero", &[x_whole, (zero, "y", read, B)]),
        ("all at zero, no ids", &[(zero, "", read, A), (zero, "", read, B)]),
        ("name before arguments", &[(zero, "", read, A), (zero, "", read, ""), (zero, "", "", B)]),
        ("one id", &[x_whole, (one, "x", read, B)]),
        ("repeated heads", &[x_opens, (zero, "x", read, a), (zero, "x", read, ""), y_whole]),
        ("fresh id each piece", &[x_opens, (zero, "y", "", a), (one, "z", read, B)]),
        ("split name", &[(zero, "x", "read_", ""), (zero, "", "file", A), y_whole]),
        ("late name", &[(zero, "x", "", A), (zero, "", read, ""), y_whole]),
    ];
    for (way, pieces) in ways {
        let pieces = pieces.iter().map(|part| piece(part.0, part.1, part.2, part.3));
        let reply = joined(&Vec::from_iter(pieces), "tool_calls").await;
        assert_eq!(calls(&reply), BOTH, "{way}");
        assert_ne!(reply.calls[0].id, reply.calls[1].id, "{way}");
    }
}

#[tokio::test]
async fn braces_inside_a_string_do_not_start_another_call() {
    let pieces = [r#"{"pattern":"\"}"#, r#"{"}"#].map(|part| piece(None, "", "search", part));
    assert_eq!(calls(&joined(&pieces, "stop").await), [r#"search {"pattern":"\"}{"}"#]);
}

#[tokio::test]
async fn arguments_may_be_an_object_or_empty() {
    let pieces = [
        piece(Some(0), "", "list_files", ""),
        piece(Some(0), "", "read_file", json!({"path": "a"})),
        piece(Some(1), "", "search", Value::Null),
    ];
    assert_eq!(calls(&joined(&pieces, "stop").await), ["list_files {}", BOTH[0], "search {}"]);
}

#[tokio::test]
async fn damaged_arguments_are_reported_and_never_repaired() {
    let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(60), "]".repeat(60));
    for (raw, reason, problem) in [
        (r#"{"path":"a"#, "length", "cut off"),
        ("", "length", "cut off"),
        (r#"{"path":"a",}"#, "stop", "not valid JSON"),
        (r#"{"path":"a"}{"path":"b"}"#, "stop", "not valid JSON"),
        (r#"{"path":"a","p\u0061th":"b"}"#, "stop", "`path` appears twice"),
        (r#"{"list":[{"k":1,"k":2}]}"#, "stop", "`k` appears twice"),
        (r#""{}""#, "stop", "not a JSON object"),
        (&deep, "stop", "nested"),
        (&"[".repeat(100_000), "stop", "not valid JSON"),
    ] {
        let reply = joined(&[piece(Some(0), "x", "read_file", raw)], reason).await;
        let damaged = reply.calls[0].arguments.clone().unwrap_err();
        assert_eq!(damaged.raw, raw);
        assert!(damaged.problem.contains(problem), "{}", damaged.problem);
    }
}

#[tokio::test]
async fn a_repeated_key_is_seen_in_arguments_that_come_as_an_object() {
    let twice = r#"{"path":"a","path":"b"}"#;
    for (provider, body) in [
        (
            "openai",
            r#"{"choices":[{"message":{"tool_calls":[{"function":{"name":"t","arguments":@}}]}}]}"#,
        ),
        ("anthropic", r#"{"content":[{"type":"tool_use","name":"t","input":@}]}"#),
        (
            "gemini",
            r#"{"candidates":[{"finishReason":"STOP","content":{"parts":[{"functionCall":{"name":"t","args":@}}]}}]}"#,
        ),
    ] {
        let answer = Answer::new(200, "application/json", &body.replace('@', twice));
        assert_eq!(calls(&reply_to(provider, answer).await), [format!("t ! {twice}")]);
    }
}

#[tokio::test]
async fn calls_that_end_with_stop_are_kept_and_their_signature_goes_back() {
    let signature = json!({"google": {"thought_signature": "opaque"}});
    let call = json!({"id": "x", "function": {"name": "read_file", "arguments": A}, "extra_content": signature});
    let answer = Answer::events([delta(json!({"tool_calls": [call]})), end("stop")]);
    let (reply, sent) = round_trip("openai", answer).await;
    assert_eq!(calls(&reply), BOTH[..1]);
    assert_eq!(sent["messages"][2]["tool_calls"][0]["extra_content"], signature);
}

#[tokio::test]
async fn history_carries_reasoning_and_a_safe_form_of_damaged_calls() {
    let detail =
        |key: &str, piece: &str| json!([{"type": "reasoning.text", "index": 0, key: piece}]);
    let answer = Answer::events([
        delta(json!({"reasoning_content": "Let ", "reasoning_details": detail("text", "a")})),
        delta(json!({"reasoning_content": "me.", "reasoning_details": detail("text", "b")})),
        delta(json!({"reasoning_details": detail("signature", "s")})),
        piece(Some(0), "x", "fs.read file", "{"),
        piece(Some(1), "y", "", A),
        end("length"),
    ]);
    let (reply, sent) = round_trip("openai", answer).await;
    assert_eq!(calls(&reply), ["fs.read file ! {".to_owned(), format!("unnamed ! {A}")]);
    let call = |id, name| json!({"id": id, "type": "function", "function": {"name": name, "arguments": "{}"}});
    let expected = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Fix it.\n\nPlease."},
        {"role": "assistant", "content": null, "reasoning_content": "Let me.",
         "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "ab", "signature": "s"}],
         "tool_calls": [call("x", "fs_read_file"), call("y", "unnamed")]},
        {"role": "tool", "tool_call_id": "x", "content": "out 0"},
        {"role": "tool", "tool_call_id": "y", "content": "Error: out 1"},
        {"role": "user", "content": "Go on."},
    ]);
    assert_eq!(sent["messages"], expected);
}

#[tokio::test]
async fn a_whole_message_is_read_once_whether_or_not_it_was_streamed() {
    let call = |arguments| json!({"function": {"name": "read_file", "arguments": arguments}});
    let message = json!({"content": "Hi.", "tool_calls": [call(A), call(B)]});
    let whole = json!({"choices": [{"message": message, "finish_reason": "tool_calls"}]});
    for answer in [
        Answer::json(200, whole.clone()),
        Answer::stream(&format!("{whole:#}")),
        Answer::events([delta(json!({"content": "Hi."})), whole.clone()]),
        Answer::events([delta(message), whole]),
    ] {
        let reply = reply_to("openai", answer).await;
        assert_eq!(reply.text, "Hi.");
        assert_eq!(calls(&reply), BOTH);
    }
}

#[tokio::test]
async fn a_refusal_is_told_from_a_stop() {
    assert_eq!(joined(&[], "content_filter").await.finish, Finish::Refusal);
    let reply = joined(&[delta(json!({"refusal": "No."}))], "stop").await;
    assert_eq!((reply.text.as_str(), reply.finish), ("No.", Finish::Refusal));
}

#[tokio::test]
async fn a_server_that_refuses_stream_options_is_asked_without_and_usage_is_estimated() {
    let server = Server::start([
        Answer::json(422, json!({"detail": [{"loc": ["body", "stream_options"]}]})),
        Answer::events([delta(json!({"content": "12345678"})), end("stop")]),
    ])
    .await;
    let reply = first_turn(&mut server.model("openai")).await.result.unwrap();
    let asked: Vec<_> =
        server.seen().iter().map(|request| request.body["stream_options"].is_object()).collect();
    assert_eq!(asked, [true, false]);
    assert!(matches!(tokens(&reply), (40.., 2)));
}

#[tokio::test]
async fn deepseek_gets_reasoning_with_every_reply_even_one_that_had_none() {
    let said = |message| Answer::events([delta(message), end("stop")]);
    let reasoned = said(json!({"content": "Hi.", "reasoning_content": "Hm."}));
    let (_, sent) = round_trip("openai/deepseek", reasoned).await;
    assert_eq!(sent["messages"][2]["reasoning_content"], "Hm.");

    let server = Server::start([said(json!({"content": "Hi."}))]).await;
    let mut model = server.model("openai/deepseek");
    let reply = first_turn(&mut model).await.result.unwrap();
    let messages = [user("Fix it."), Message::Assistant(reply), user("Go on.")];
    for requests in [2, 1] {
        let turn = turn(&mut model, &messages).await;
        assert_eq!((turn.result.is_ok(), turn.requests), (true, requests));
    }
}
