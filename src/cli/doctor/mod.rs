//! `doctor`: what this machine has, what it lacks, and how to mend that. It contacts nothing.

mod models;
mod programs;
mod tiers;

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use super::args::Common;
use super::context::Context;
use super::{Code, Outcome};
use crate::config::Settings;
use crate::sandbox::Scratch;
use crate::util::text;

#[derive(clap::Args)]
pub struct Arguments {
    /// Settings to read on top of your own
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum State {
    Ok,
    /// Missing, but only some runs need it.
    Absent,
    /// Runs start, but not as they should.
    Warning,
    /// Runs cannot start.
    Problem,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "doctor_item")]
struct Item {
    area: &'static str,
    name: String,
    state: State,
    detail: String,
    fix: Option<String>,
}

impl Item {
    fn ok(area: &'static str, name: &str, detail: impl Into<String>) -> Self {
        Self { area, name: name.to_owned(), state: State::Ok, detail: detail.into(), fix: None }
    }

    fn but(self, state: State, fix: impl Into<String>) -> Self {
        Self { state, fix: Some(fix.into()), ..self }
    }
}

pub fn run(context: &Context, arguments: Arguments) -> Outcome {
    let machine = &context.machine;
    let (settings, config) = settings(context, arguments);
    let mut items = vec![config, storage(&machine.data), programs::git(&machine.env)];
    items.extend(tiers::all(&settings.sandbox, &machine.scratch));
    items.extend(programs::toolchains(&machine.env));
    items.extend(programs::agents(&machine.env));
    items.extend(models::all(&settings, &machine.env));

    for area in items.chunk_by(|a, b| a.area == b.area) {
        context.output.line(area[0].area);
        area.iter().for_each(|item| context.output.say(&describe(item), item));
    }
    let problems = items.iter().filter(|item| item.state == State::Problem).count();
    context.output.say(
        if problems == 0 {
            "\nRuns can start."
        } else {
            "\nRuns cannot start until each problem is mended."
        },
        &json!({ "type": "doctor_completed", "ready": problems == 0, "problems": problems }),
    );
    Ok(if problems == 0 { Code::Success } else { Code::CouldNotStart })
}

fn describe(item: &Item) -> String {
    let state = match item.state {
        State::Ok => "ok",
        State::Absent => "absent",
        State::Warning => "warning",
        State::Problem => "PROBLEM",
    };
    let fix = item.fix.iter().flat_map(|fix| fix.lines()).map(|line| format!("\n{:11}{line}", ""));
    format!("  {state:9}{}: {}{}", item.name, item.detail, fix.collect::<String>())
}

fn settings(context: &Context, arguments: Arguments) -> (Settings, Item) {
    let item = |detail: String| Item::ok("set-up", "config", detail);
    let read = context.layers(&Common::with_config(arguments.config));
    let read = read.and_then(|layers| context.appearance(&layers).map(|_| layers));
    let merged = read.and_then(|layers| {
        Ok((Settings::merge([layers.under, layers.over].concat())?, layers.files))
    });
    match merged {
        Ok((settings, files)) if files.is_empty() => {
            let place = context.config_dir.join("config.toml");
            (
                settings,
                item(format!("none, and none is needed; yours would be {}", place.display())),
            )
        }
        Ok((settings, files)) => {
            let files: Vec<String> = files.iter().map(|file| text::path_to_text(file)).collect();
            (settings, item(files.join(", ")))
        }
        Err(problem) => (
            Settings::default(),
            item(crate::util::message(problem))
                .but(State::Problem, "Correct that file, or remove it."),
        ),
    }
}

fn storage(data: &Path) -> Item {
    let item = |detail: String| Item::ok("set-up", "dossiers", detail);
    match Scratch::new(data) {
        Ok(_) => item(text::path_to_text(data)),
        Err(error) => item(format!("cannot write in {}: {error}", data.display()))
            .but(State::Problem, "Set PATCH_DESK_HOME to a folder that you can write."),
    }
}
