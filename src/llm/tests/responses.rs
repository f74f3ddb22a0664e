use super::*;

const PROVIDER: &str = "openai-responses";

fn reasoning() -> Value {
    json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"})
}

fn call(arguments: &str) -> Value {
    json!({"type": "function_call", "id": "fc_1", "call_id": "x", "name": "read_file", "arguments": arguments})
}

fn message(text: &str) -> Value {
    json!({
        "type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "phase": "commentary",
        "content": [{"type": "output_text", "text": text, "annotations": []}],
    })
}

fn item(stage: &str, index: u64, item: Value) -> Value {
    json!({"type": format!("response.output_item.{stage}"), "output_index": index, "item": item})
}

fn end(status: &str, output: &[Value]) -> Value {
    let usage = json!({"input_tokens": 11, "output_tokens": 7});
    json!({"type": format!("response.{status}"), "response": {"output": output, "usage": usage}})
}

#[tokio::test]
async fn a_reply_reads_the_same_however_it_comes_and_its_reasoning_goes_back() {
    let output = [reasoning(), message("Reading."), call(r#"{"path":"a"}"#)];
    let streamed = |last: Value| {
        Answer::events([
            item("added", 0, json!({"type": "reasoning", "id": "rs_1"})),
            item("done", 0, reasoning()),
            json!({"type": "response.output_text.delta", "output_index": 1, "delta": "Reading."}),
            item("done", 1, message("Reading.")),
            item("added", 2, call("")),
            json!({"type": "response.function_call_arguments.delta", "output_index": 2, "delta": r#"{"path":"a"}"#}),
            last,
        ])
    };
    for answer in [
        streamed(end("completed", &output)).stalling(),
        streamed(end("completed", &[])),
        Answer::json(200, end("completed", &output)["response"].clone()),
    ] {
        let (reply, sent) = round_trip(PROVIDER, answer).await;
        assert_eq!((reply.text.as_str(), tokens(&reply)), ("Reading.", (11, 7)));
        assert_eq!(calls(&reply), [r#"read_file {"path":"a"}"#]);
        let input = sent["input"].as_array().unwrap();
        assert_eq!(input[2..5], output);
        assert_eq!(
            input[5],
            json!({"type": "function_call_output", "call_id": "x", "output": "out 0"})
        );
        assert_eq!((&sent["store"], &sent["tools"][0]["strict"]), (&json!(false), &json!(false)));
        assert_eq!(sent["instructions"], "Be brief.");
        assert_eq!(sent["include"], json!(["reasoning.encrypted_content"]));
    }
}

#[tokio::test]
async fn reasoning_that_is_not_encrypted_or_led_to_nothing_stays_behind() {
    let bare = json!({"type": "reasoning", "id": "rs_1", "summary": []});
    for output in [&[bare, call(r#"{"pa"#)][..], &[reasoning()]] {
        let (reply, sent) = round_trip(PROVIDER, Answer::events([end("incomplete", output)])).await;
        assert_eq!(reply.finish, Finish::Length);
        assert!(reply.calls.iter().all(|call| call.arguments.is_err()));
        assert!(!sent["input"].to_string().contains("_1"), "{sent}");
    }
}

#[tokio::test]
async fn reasoning_that_the_server_cannot_decrypt_is_dropped() {
    let good = Answer::events([end("completed", &[reasoning(), call("{}")])]);
    let error =
        json!({"error": {"message": "The encrypted content for item rs_1 could not be verified."}});
    let server = Server::start([good.clone(), Answer::json(400, error), good]).await;
    let mut model = server.model(PROVIDER);
    let reply = first_turn(&mut model).await.result.unwrap();
    turn(&mut model, &answered(&reply)).await.result.unwrap();
    let held = server.seen().into_iter().map(|seen| seen.body.to_string().contains("opaque"));
    assert_eq!(Vec::from_iter(held), [false, true, false]);
}

#[tokio::test]
async fn a_server_that_refuses_chat_or_encrypted_reasoning_is_asked_in_its_way() {
    for model in ["openai/gpt-5.6", "openai-responses/gpt-4.1"] {
        let server = Server::start([Answer::events([end("completed", &[message("Hi.")])])]).await;
        let turn = first_turn(&mut server.model(model)).await;
        assert_eq!((turn.result.unwrap().text.as_str(), turn.requests), ("Hi.", 2));
        let head = &server.seen()[1].head;
        assert!(head.starts_with("POST /v1/responses ") && head.contains(&format!("Bearer {KEY}")));
    }
}

#[tokio::test]
async fn refusals_failures_and_cut_streams_are_told_apart() {
    let declined = json!({"type": "message", "content": [{"type": "refusal", "refusal": "No."}]});
    let reply = reply_to(PROVIDER, Answer::events([end("completed", &[declined])])).await;
    assert_eq!((reply.text.as_str(), reply.finish), ("No.", Finish::Refusal));
    let failed = |code: &str| json!({"type": "response.failed", "response": {"error": {"code": code, "message": "Lost."}}});
    for (event, expected, requests) in [
        (failed("server_error"), "Lost.", 5),
        (failed("invalid_prompt"), "Lost.", 1),
        (failed("context_length_exceeded"), "does not fit", 1),
        (item("done", 0, call("{}")), "was cut", 5),
    ] {
        let turn =
            first_turn(&mut Server::start([Answer::events([event])]).await.model(PROVIDER)).await;
        let error = turn.result.unwrap_err().to_string();
        assert!(error.contains(expected) && turn.requests == requests, "{error}");
    }
}
