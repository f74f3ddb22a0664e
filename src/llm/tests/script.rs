use futures_util::FutureExt;

use super::*;

fn scripted(text: &str) -> Model {
    Model::scripted(Script::parse(text).unwrap())
}

#[tokio::test]
async fn turns_play_in_order_and_then_make_no_calls() {
    let mut model = scripted(
        r#"[{"text": "Reading it.", "calls": [
              {"name": "a", "arguments": {"path": "x"}}, {"name": "b"},
              {"name": "c", "arguments": "{\"path\""}, {"name": "d", "arguments": {"k": 1, "k": 2}}]},
            {"refusal": true, "usage": {"input_tokens": 5, "output_tokens": 6}}]"#,
    );
    let first = first_turn(&mut model).await;
    let reply = first.result.unwrap();
    assert_eq!((first.requests, first.texts), (1, vec!["Reading it.".to_owned()]));
    assert_eq!(
        calls(&reply),
        [r#"a {"path":"x"}"#, "b {}", r#"c ! {"path""#, r#"d ! {"k":1,"k":2}"#]
    );
    assert!(matches!(tokens(&reply), (40.., 10..)));
    let reply = first_turn(&mut model).await.result.unwrap();
    assert_eq!((reply.finish, tokens(&reply)), (Finish::Refusal, (5, 6)));
    let reply = first_turn(&mut model).await.result.unwrap();
    assert_eq!((reply.finish, reply.calls.len()), (Finish::Stop, 0));
}

#[tokio::test]
async fn a_status_is_that_error_at_once() {
    let mut model =
        scripted(r#"[{"status": 500}, {"status": 401, "text": "No."}, {"status": 413}]"#);
    for expected in [
        Error::Outage("HTTP 500: scripted error".into()),
        Error::Rejected("HTTP 401: No.".into()),
        Error::ContextFull("HTTP 413: scripted error".into()),
    ] {
        let turn = first_turn(&mut model).await;
        assert_eq!((turn.result, turn.requests), (Err(expected), 1));
    }
}

#[tokio::test]
async fn a_paced_script_streams_word_by_word() {
    let script = Script::parse(r#"[{"text": "One two\nthree."}]"#).unwrap().paced();
    assert_eq!(first_turn(&mut Model::scripted(script)).await.texts, ["One ", "two\n", "three."]);
}

#[tokio::test]
async fn a_delay_holds_the_turn_however_long_it_is() {
    let mut model = scripted(r#"[{"delay": 1e18}]"#);
    let mut turn = Box::pin(first_turn(&mut model));
    assert!((0..3).all(|_| turn.as_mut().now_or_never().is_none()));
}

#[test]
fn mistakes_are_placed_and_explained() {
    for (text, expected) in [
        ("[\n{\"cals\": []}]", "line 2 column 7. Did you mean `calls`?"),
        (r#"[{"calls": [{"name": "a", "argumets": {}}]}]"#, "Did you mean `arguments`?"),
        (r#"[{"calls": [{}]}]"#, "missing key `name`"),
        (r#"[{"delay": -1}]"#, "`delay` must be a number of seconds, 0 or more at line 1"),
        (r#"[{"status": 200}]"#, "from 400 to 599"),
        (r#"["hello"]"#, "expected a turn"),
        (r#"{"text": ""}"#, "a JSON list of turns"),
    ] {
        let error = Script::parse(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
