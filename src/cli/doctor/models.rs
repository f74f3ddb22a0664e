//! Which model is configured and which keys are set. No key is shown or tried.

use super::{Item, State};
use crate::config::Settings;
use crate::llm::Endpoint;
use crate::sandbox::Env;
use crate::util;

const AREA: &str = "models";
const KEYS: [(&str, &str); 3] = [
    ("OPENAI_API_KEY", "openai"),
    ("ANTHROPIC_API_KEY", "anthropic"),
    ("GEMINI_API_KEY", "gemini"),
];

pub(super) fn all(settings: &Settings, env: &Env) -> Vec<Item> {
    let keys =
        KEYS.map(|(name, provider)| match env.get(name).filter(|key| !key.trim().is_empty()) {
            Some(_) => Item::ok(AREA, name, "set"),
            None => Item::ok(AREA, name, "not set")
                .but(State::Absent, format!("Set it to use --model {provider}/NAME.")),
        });
    [model(settings, env)].into_iter().chain(keys).collect()
}

fn model(settings: &Settings, env: &Env) -> Item {
    let item = |detail: String| Item::ok(AREA, "model", detail);
    let Some(name) = &settings.model else {
        return item("none is configured; `verify` and `demo` need none".to_owned()).but(
            State::Absent,
            "For `run`, pass --model PROVIDER/NAME, or set `name` under [model] in your config.",
        );
    };
    match Endpoint::parse(name, settings.base_url.as_deref(), &|key| env.get(key).cloned())
        .map_err(util::message)
    {
        Ok(endpoint) => {
            item(format!("{} at {} (not contacted)", endpoint.name(), endpoint.address()))
        }
        Err(problem) => item(problem)
            .but(State::Warning, "Mend that or [model] in your config, or pass --model."),
    }
}
