use super::*;

fn chunk(parts: Value, reason: Option<&str>) -> Value {
    json!({"candidates": [{"content": {"parts": parts}, "finishReason": reason}]})
}

#[tokio::test]
async fn calls_that_end_with_stop_are_kept_and_their_signature_goes_back() {
    let signed = json!({"functionCall": {"name": "read_file", "args": {"path": "a"}}, "thoughtSignature": "opaque"});
    let answer = Answer::events([
        chunk(json!([{"text": "Hm.", "thought": true}, {"text": "Reading."}]), None),
        chunk(json!([signed, {"functionCall": {"name": "list_files", "id": "y"}}]), Some("STOP")),
        json!({"usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 3}}),
    ]);
    let (reply, sent) = round_trip("gemini", answer).await;
    assert_eq!(calls(&reply), [r#"read_file {"path":"a"}"#, "list_files {}"]);
    assert_eq!(tokens(&reply), (9, 5));
    let expected = json!([
        {"role": "user", "parts": [{"text": "Fix it."}, {"text": "Please."}]},
        {"role": "model", "parts": [
            {"text": "Reading."},
            signed,
            {"functionCall": {"name": "list_files", "id": "y", "args": {}}},
        ]},
        {"role": "user", "parts": [
            {"functionResponse": {"name": "read_file", "response": {"output": "out 0"}}},
            {"functionResponse": {"name": "list_files", "id": "y", "response": {"error": "out 1"}}},
        ]},
        {"role": "user", "parts": [{"text": "Go on."}]},
    ]);
    assert_eq!(sent["contents"], expected);
    let schema = &sent["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"];
    assert_eq!(*schema, json!({"type": "object", "additionalProperties": false}));
}

#[tokio::test]
async fn a_list_of_chunks_is_read_and_a_signed_text_goes_back_signed() {
    let last = chunk(json!([{"text": "", "thoughtSignature": "opaque"}]), Some("MAX_TOKENS"));
    let answer = Answer::json(200, json!([chunk(json!([{"text": "Hi."}]), None), last]));
    let (reply, sent) = round_trip("gemini", answer).await;
    assert_eq!(reply.finish, Finish::Length);
    assert_eq!(
        sent["contents"][1]["parts"],
        json!([{"text": "Hi.", "thoughtSignature": "opaque"}])
    );
}

#[tokio::test]
async fn a_call_that_the_server_could_not_read_is_reported() {
    let candidate = json!({"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": "read(a"});
    let answer = Answer::events([json!({"candidates": [candidate]})]);
    let (reply, sent) = round_trip("gemini", answer).await;
    assert_eq!(calls(&reply), ["unnamed ! read(a"]);
    assert!(sent["contents"][1]["parts"][0]["thoughtSignature"].is_string());
}

#[tokio::test]
async fn a_blocked_prompt_or_reply_is_a_refusal_and_the_key_stays_out_of_the_url() {
    let blocked = json!({"promptFeedback": {"blockReason": "SAFETY"}});
    for event in
        [blocked, chunk(json!([]), Some("RECITATION")), chunk(json!([]), Some("ESCALATION"))]
    {
        let server = Server::start([Answer::events([event])]).await;
        let reply = first_turn(&mut server.model("gemini")).await.result.unwrap();
        assert_eq!(reply.finish, Finish::Refusal);
        let head = &server.seen()[0].head;
        assert!(head.starts_with("POST /v1beta/models/stub:streamGenerateContent?alt=sse "));
        assert!(head.contains(&format!("x-goog-api-key: {}", KEY)));
    }
}

#[tokio::test]
async fn a_reply_to_continue_is_cut_and_a_disabled_account_is_not_asked_again() {
    let ending = |reason| Answer::events([chunk(json!([{"text": "Hi."}]), Some(reason))]);
    assert_eq!(reply_to("gemini", ending("CONTINUATION")).await.finish, Finish::Length);
    let server = Server::start([ending("PUP_LIMITED_DISABLED")]).await;
    let turn = first_turn(&mut server.model("gemini")).await;
    assert!(turn.result.unwrap_err().to_string().contains("disabled") && turn.requests == 1);
}

#[tokio::test]
async fn high_demand_gets_the_long_wait() {
    let error = json!({"error": {"message": "This model is currently experiencing high demand."}});
    let turn =
        first_turn(&mut Server::start([Answer::json(503, error)]).await.model("gemini")).await;
    assert_eq!(turn.retries[0].0, Duration::from_millis(8));
}
