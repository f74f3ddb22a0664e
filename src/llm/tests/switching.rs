use super::*;

/// A reply with reasoning and two calls: one signed and oddly named, and one with no id.
fn reasoned() -> Answer {
    let function = json!({"name": "search", "arguments": "{}"});
    let calls = json!([
        {"id": "functions.search:0", "function": function, "extra_content": {"signed": "OPAQUE"}},
        {"function": function},
    ]);
    let message =
        json!({"content": "Looking.", "reasoning_content": "OPAQUE", "tool_calls": calls});
    Answer::json(200, json!({"choices": [{"message": message}]}))
}

#[tokio::test]
async fn another_server_is_sent_nothing_that_only_the_first_understands() {
    for (provider, stand_ins) in [("openai", 0), ("anthropic", 0), ("gemini", 1)] {
        let mut model = Server::start([reasoned()]).await.model("openai");
        let mut reply = first_turn(&mut model).await.result.unwrap();
        let other = Server::start([Answer::json(400, json!({}))]).await;
        model.switch(other.model(provider), [&mut reply].into_iter());
        turn(&mut model, &[user("Fix it."), Message::Assistant(reply)]).await;
        let sent = other.seen().pop().unwrap().body.to_string();
        assert!(sent.contains("Looking.") && !sent.contains("OPAQUE"), "{sent}");
        assert!(!sent.contains("functions.search"), "{sent}");
        assert_eq!(sent.matches("skip_thought_signature_validator").count(), stand_ins, "{sent}");
    }
}

#[tokio::test]
async fn the_same_server_keeps_its_reasoning_and_no_id_comes_twice() {
    let server = Server::start([reasoned()]).await;
    let mut model = server.model("openai");
    let first = first_turn(&mut model).await.result.unwrap();
    let mut kept = first.clone();
    model.switch(server.model("openai"), [&mut kept].into_iter());
    assert_eq!(kept, first);
    let second = first_turn(&mut model).await.result.unwrap();
    assert!(second.calls.iter().all(|new| first.calls.iter().all(|old| old.id != new.id)));
}
