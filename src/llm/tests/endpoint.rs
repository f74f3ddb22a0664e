use super::*;
use crate::util::http::is_loopback;

fn parse(model: &str, base: Option<&str>, key: Option<&str>) -> Result<Endpoint, String> {
    Endpoint::parse(model, base, &|_| key.map(str::to_owned)).map_err(crate::util::message)
}

#[test]
fn a_base_url_is_completed_as_its_provider_expects() {
    for (model, base, path) in [
        ("openai/m", "", "/v1/chat/completions"),
        ("openai/m", "/v1/", "/v1/chat/completions"),
        ("openai/m", "/v1/chat/completions", "/v1/chat/completions"),
        ("openai/m", "/v1beta/openai/", "/v1beta/openai/chat/completions"),
        ("openai/m", "/deploy?api-version=1", "/deploy/chat/completions?api-version=1"),
        ("openai-responses/m", "", "/v1/responses"),
        ("openai-responses/m", "/api/", "/api/responses"),
        ("openai-responses/m", "/v1/responses", "/v1/responses"),
        ("anthropic/m", "/", "/v1/messages"),
        ("anthropic/m", "/v1", "/v1/messages"),
        ("anthropic/m", "/anthropic", "/anthropic/v1/messages"),
        ("gemini/models/m", "", "/v1beta/models/m:streamGenerateContent?alt=sse"),
        ("gemini/m?#", "/v1beta/", "/v1beta/models/m%3F%23:streamGenerateContent?alt=sse"),
        ("gemini/m", "/v1/google", "/v1/google/models/m:streamGenerateContent?alt=sse"),
    ] {
        let endpoint = parse(model, Some(&format!("http://localhost:1{base}")), None).unwrap();
        assert_eq!(endpoint.url.as_str(), format!("http://localhost:1{path}"));
    }
}

#[test]
fn openai_itself_is_asked_through_responses_unless_the_address_says_chat() {
    let chat = "https://api.openai.com/v1/chat/completions";
    for (base, address) in [
        (None, "https://api.openai.com/v1/responses"),
        (Some("https://eu.api.openai.com/v1"), "https://eu.api.openai.com/v1/responses"),
        (Some(chat), chat),
    ] {
        let endpoint = parse("openai/m", base, Some(KEY)).unwrap();
        assert_eq!(endpoint.address(), address);
        assert_eq!(endpoint.format() == Format::Chat, address == chat);
    }
}

#[test]
fn local_providers_have_an_address_and_take_no_key() {
    let endpoint = parse("ollama/hf.co/org/model:q4", None, Some("not-for-ollama")).unwrap();
    assert_eq!(endpoint.address(), "http://127.0.0.1:11434/v1/chat/completions");
    assert_eq!((endpoint.model.as_str(), &endpoint.key), ("hf.co/org/model:q4", &None));
    assert_eq!(Model::remote(endpoint).name(), "ollama/hf.co/org/model:q4");
}

#[test]
fn loopback_is_recognised_in_each_spelling() {
    let local = |host| is_loopback(&format!("http://{host}").parse().unwrap());
    assert!(["localhost", "LOCALHOST:1", "127.0.0.2", "[::1]:1", "0.0.0.0"].into_iter().all(local));
    assert!(!["localhost.example", "192.0.2.1"].into_iter().any(local));
}

#[test]
fn errors_name_the_cause_and_the_fix() {
    for (model, base, key, expected) in [
        ("antropic/m", None, None, "Did you mean `anthropic`?"),
        ("gpt-5", None, None, "PROVIDER/NAME"),
        ("openai/", None, None, "`openai/NAME`"),
        ("gemini/m", None, Some(" "), "GEMINI_API_KEY is not set"),
        ("openai/m", None, Some("hunter2\nmore"), "OPENAI_API_KEY holds a line break"),
        ("openai/m", Some("localhost:8080"), None, "does not start with http://"),
        ("openai/m", Some("http://localhost:x"), None, "invalid port"),
        ("openai/m", Some("http://me:hunter2@localhost"), None, "password"),
    ] {
        let error = parse(model, base, key).unwrap_err();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn debug_output_shows_no_secret() {
    let endpoint = parse("openai/m", Some("http://localhost?token=hunter2"), Some("hunter2\n"));
    assert!(!format!("{:?}", Model::remote(endpoint.unwrap())).contains("hunter2"));
}
