//! `demo`, `run` and `verify`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde_json::json;

use super::context::Context;
use super::launch::Launcher;
use super::{Code, Outcome, args};
use crate::demo::Catalogue;
use crate::host::Source;
use crate::llm::Script;
use crate::text;

/// Past the patch reader's own limit, so that it is the one to refuse.
const MOST_BYTES: u64 = (256 << 20) + 1;

pub fn demo(context: &Context, arguments: args::Demo) -> Outcome {
    let output = context.output;
    if arguments.list {
        for scenario in Catalogue::load()?.scenarios {
            let line = format!("{:<18} {:<17} {}", scenario.name, scenario.status, scenario.about);
            output.say(&line, &json!({ "name": scenario.name, "status": scenario.status, "about": scenario.about }));
        }
        return Ok(Code::Success);
    }
    if arguments.common.repo.is_some() {
        return Err("the demo brings its own repository; for yours, use `verify` or `run`"
            .to_owned()
            .into());
    }
    Launcher::new(context, arguments.common)?
        .show(|it| it.demo(&arguments.scenario, &|line| output.aside(line)))
}

pub fn run(context: &Context, arguments: args::Run) -> Outcome {
    let report = match &arguments.report_file {
        Some(file) => {
            let (name, bytes) = read(file)?;
            text::decode(&bytes).map_err(|problem| format!("{name}: {problem}"))?
        }
        None => arguments.report.unwrap_or_default(),
    };
    let script = |file: &Path| {
        Script::parse(&text::read_text(file)?)
            .map_err(|problem| format!("{}: {problem}", file.display()))
    };
    let script = arguments.script.as_deref().map(script).transpose()?;
    let mut launcher = Launcher::new(context, arguments.common)?;
    if let Some(flags) = launcher.layers.over.last_mut() {
        (flags.file.model.name, flags.file.model.base_url) = (arguments.model, arguments.base_url);
    }
    launcher.show(|launcher| launcher.run(Source::Agent { report, script }))
}

pub fn verify(context: &Context, arguments: args::Verify) -> Outcome {
    let source = match arguments.patch.as_deref().map(read).transpose()? {
        Some((name, bytes)) => Source::Patch { name, bytes },
        None => Source::WorkingTree { base: arguments.base },
    };
    Launcher::new(context, arguments.common)?.show(|launcher| launcher.run(source))
}

/// A file's name and bytes, where `-` is standard input.
fn read(path: &Path) -> Result<(String, Vec<u8>), String> {
    let mut bytes = Vec::new();
    let (name, read) = if path == Path::new("-") {
        ("standard input".to_owned(), io::stdin().take(MOST_BYTES).read_to_end(&mut bytes))
    } else {
        (
            path.display().to_string(),
            File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes)),
        )
    };
    read.map_err(|error| format!("cannot read {name}: {error}"))?;
    Ok((name, bytes))
}
