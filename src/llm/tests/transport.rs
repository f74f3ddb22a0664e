use super::chat::{delta, end, piece};
use super::{KEY, *};
use crate::llm::remote::{Payload, Splitter};

fn hello() -> Answer {
    Answer::events([delta(json!({"content": "Hello."})), end("stop")])
}

fn error(status: u16, message: &str) -> Answer {
    Answer::json(status, json!({"error": {"message": message}}))
}

async fn turn_against(provider: &str, answers: impl Into<Vec<Answer>>) -> Turn {
    first_turn(&mut Server::start(answers).await.model(provider)).await
}

#[test]
fn a_stream_reads_the_same_wherever_it_is_split() {
    let body = "\u{feff}: hi\r\n\r\nid: 1\r\ndata: {\"é\":\r\ndata:1}\r\n\r\nevent: error\rdata: x\r\r\
                data:\n\ndata: {}\ndata: [DONE]";
    let expected = [("{\"é\":\n1}\n", false), ("x\n", true), ("{}\n", false), ("[DONE]", false)]
        .map(|(data, error)| Payload { data: data.into(), error });
    for size in 1..=body.len() {
        let mut splitter = Splitter::default();
        let mut found: Vec<_> =
            body.as_bytes().chunks(size).flat_map(|chunk| splitter.push(chunk)).collect();
        found.extend(splitter.finish());
        assert_eq!(found, expected, "pieces of {size}");
    }
}

#[tokio::test]
async fn the_same_500_every_time_ends_with_the_providers_message() {
    let turn = turn_against("openai", [error(500, "The GPU is on fire.")]).await;
    let expected = Error::Outage("after 5 attempts, HTTP 500: The GPU is on fire.".into());
    assert_eq!((turn.result, turn.requests), (Err(expected), 5));
    let waits: Vec<_> = turn.retries.iter().map(|(wait, _)| wait.as_millis()).collect();
    assert_eq!(waits, [1, 2, 4, 8]);
}

#[tokio::test]
async fn retry_after_is_shown_capped_and_can_be_stopped() {
    let limited = |header| error(429, "Slow down.").header(header);
    let details = json!([{"quotaId": "RequestsPerMinute"}, {"retryDelay": "26s"}]);
    let gemini =
        json!({"error": {"message": "You exceeded your current quota", "details": details}});
    for (answer, seconds) in [
        (limited("retry-after: 7"), 7),
        (limited("retry-after-ms: 3000"), 3),
        (limited("retry-after: 1e300"), 60),
        (limited("retry-after: Fri, 01 Jan 2100 00:00:00 GMT"), 60),
        (Answer::json(429, gemini), 26),
    ] {
        let turn = turn_against("openai", [answer]).await;
        assert_eq!((turn.result, turn.retries[0].0.as_secs()), (Err(Error::Stopped), seconds));
        assert!(turn.retries[0].1.starts_with("HTTP 429: "));
    }
    let answers = [limited("retry-after: 0.01"), limited("retry-after: -1"), hello()];
    assert_eq!(turn_against("openai", answers).await.result.unwrap().text, "Hello.");
}

#[tokio::test]
async fn a_spent_budget_sends_nothing_and_no_empty_list_of_tools_is_sent() {
    let server = Server::start([hello()]).await;
    let request = Request { system: "", messages: &[], tools: &[] };
    let result = server.model("openai").complete(&request, &mut |_| ControlFlow::Break(())).await;
    assert_eq!((result, server.seen().len()), (Err(Error::Stopped), 0));
    server.model("openai").consult("", "Hi.".into(), Duration::from_mins(1)).await.unwrap();
    assert!(server.seen()[0].body.get("tools").is_none());
}

#[tokio::test]
async fn a_spent_quota_an_overflow_and_a_page_that_is_no_reply_fail_at_once() {
    let daily = json!([{"quotaId": "RequestsPerDayPerProject"}, {"retryDelay": "36s"}]);
    let daily = json!([{"error": {"message": "Limit.", "details": daily}}]);
    let unpaid = json!({"error": {"message": "Pay.", "code": "insufficient_quota"}});
    let llama =
        json!({"error": {"code": 400, "type": "exceed_context_size_error", "message": "Big."}});
    let openai = json!({"error": {"code": "context_length_exceeded"}});
    let gemini = "The input token count (9) exceeds the maximum number of tokens allowed (8).";
    let (spent, full, odd) = ("is unavailable", "does not fit", "not a model's reply");
    for (provider, answer, expected) in [
        ("openai", Answer::json(429, unpaid), spent),
        ("openai", Answer::json(429, daily), spent),
        ("openai", error(429, "You exceeded your current quota.").header("retry-after: 5"), spent),
        ("openai", error(400, "Your credit balance is too low."), spent),
        ("openai", error(402, "Pay."), spent),
        ("llamacpp", Answer::json(400, llama.clone()), full),
        ("llamacpp", Answer::events([llama]), full),
        ("openai", Answer::json(400, openai), full),
        ("openai", error(400, "This model's maximum context length is 8192 tokens."), full),
        ("anthropic", error(400, "prompt is too long: 213462 tokens > 200000 maximum"), full),
        ("anthropic", Answer::new(413, "text/html", ""), full),
        ("gemini", error(400, gemini), full),
        ("openai", Answer::new(200, "text/html", "<p>Log in"), odd),
        ("openai", Answer::json(200, json!({"choices": 1})), odd),
    ] {
        let turn = turn_against(provider, [answer]).await;
        let error = turn.result.unwrap_err().to_string();
        assert!(error.contains(expected) && turn.requests == 1, "{error}");
    }
}

#[tokio::test]
async fn a_broken_stream_is_asked_for_again_and_its_calls_are_never_returned() {
    let call = piece(Some(0), "x", "read_file", "{}");
    for broken in [
        Answer::default(),
        Answer::stream(""),
        Answer::events([call.clone()]),
        Answer::events([call.clone()]).header("content-length: 9999"),
        Answer::events([call.clone(), end("error")]),
        Answer::events([call.clone(), json!({"error": {"message": "Lost."}}), end("stop")]),
        Answer::stream(&format!("data: {call}\n\ndata: {{\"cho\n\ndata: [DONE]\n\n")),
        Answer::stream(&format!("data: {call}\n\nevent: error\ndata: Lost.\n\ndata: [DONE]\n\n")),
        Answer::new(200, "application/json", r#"{"choices": ["#),
    ] {
        let turn = turn_against("openai", [broken, hello()]).await;
        assert_eq!((turn.result.unwrap().calls.len(), turn.requests), (0, 2));
    }
}

#[tokio::test]
async fn the_other_formats_need_their_end_too() {
    let block = json!({"type": "tool_use", "name": "list_files", "input": {}});
    let start = json!({"type": "content_block_start", "index": 0, "content_block": block});
    let busy = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Full"}});
    let part = json!({"functionCall": {"name": "list_files"}});
    let cut = "the stream was cut before its end";
    for (provider, events, reason) in [
        ("anthropic", vec![start.clone()], cut),
        ("anthropic", vec![start, busy], "Full"),
        ("gemini", vec![json!({"candidates": [{"content": {"parts": [part]}}]})], cut),
    ] {
        let turn = turn_against(provider, [Answer::events(events)]).await;
        assert_eq!(turn.result, Err(Error::Outage(format!("after 5 attempts, {reason}"))));
    }
}

#[tokio::test]
async fn a_silent_server_times_out() {
    for silent in [Answer::default(), Answer::events([delta(json!({"content": "Hel"}))])] {
        let mut remote = remote("openai", &Server::start([silent.stalling()]).await.url);
        remote.limits.idle = Duration::from_millis(20);
        let expected = Error::Outage("after 5 attempts, the server sent nothing for 20 ms".into());
        assert_eq!(first_turn(&mut Model::Remote(remote)).await.result, Err(expected));
    }
}

#[tokio::test]
async fn a_server_that_is_not_listening_is_named() {
    // Bound but not listening, so that no other program can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let turn = first_turn(&mut Model::Remote(remote("ollama", &url))).await;
    let error = turn.result.unwrap_err().to_string();
    assert!(error.contains(&format!("cannot connect to {url}/v1")) && error.contains("is running"));
}

#[tokio::test]
async fn a_reply_is_bounded_in_bytes_and_in_calls() {
    let endless = Answer::stream(&format!("data: {}", "x".repeat(2000))).stalling();
    let mut remote = remote("openai", &Server::start([endless]).await.url);
    remote.limits.body_bytes = 1024;
    let result = first_turn(&mut Model::Remote(remote)).await.result;
    assert_eq!(result, Err(Error::Rejected("the reply is over 1.0 KiB".into())));
    let flood = Answer::events((0..600).map(|index| piece(Some(index), "", "search", "{}")));
    let error = turn_against("openai", [flood]).await.result.unwrap_err();
    assert!(error.to_string().contains("more than 512 calls"));
}

#[tokio::test]
async fn an_error_is_one_bounded_line_without_the_key() {
    let message = format!("Bad\nkey {KEY} \x1b[2J{}", "é".repeat(9000));
    let turn = turn_against("anthropic", [error(401, &message)]).await;
    let Err(Error::Rejected(line)) = turn.result else { panic!("not rejected") };
    assert!(line.starts_with("HTTP 401: Bad key ") && line.ends_with("Check ANTHROPIC_API_KEY."));
    assert!(!line.contains(KEY) && !line.contains('\x1b') && line.chars().count() < 700);
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = Server::start([hello()]).await;
    let moved = Answer::new(307, "text/plain", "").header(&format!("location: {}", elsewhere.url));
    let error = turn_against("anthropic", [moved]).await.result.unwrap_err();
    assert!(error.to_string().contains("Redirects are not followed"));
    assert!(elsewhere.seen().is_empty());
}

/// The environment is the whole process's, so another test runs in a process of its own.
#[tokio::test]
async fn loopback_needs_no_certificates_and_bypasses_a_proxy() {
    let (proxy, empty) =
        (Server::start([error(403, "Proxy.")]).await, tempfile::tempdir().unwrap());
    let output = tokio::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "llm::tests::chat::a_call_with_no_id_is_kept_with_one_made_up"])
        .env_clear()
        .envs(["HTTP_PROXY", "http_proxy", "ALL_PROXY"].map(|name| (name, &proxy.url)))
        .envs(["SSL_CERT_FILE", "SSL_CERT_DIR"].map(|name| (name, empty.path())))
        .output()
        .await
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    assert!(proxy.seen().is_empty());
}
