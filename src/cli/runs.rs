//! Implements `demo`, `run` and `verify`, each of which starts one run and shows it to its end.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use color_eyre::eyre::{Result, WrapErr};
use serde_json::json;

use super::context::Context;
use super::launch::Launcher;
use super::{Code, Outcome, args};
use crate::change::workspace::Target;
use crate::demo::Catalogue;
use crate::host::Source;
use crate::protocol::LinkKind;
use crate::review;
use crate::util::text;

/// Past the patch reader's own limit, so that it is the one to refuse.
const MOST_BYTES: u64 = (256 << 20) + 1;

pub fn demo(context: &Context, arguments: args::Demo) -> Outcome {
    let output = context.output;
    if arguments.list {
        for scenario in Catalogue::load().scenarios {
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
    let worker = args::Worker { agent: arguments.agent, ..Default::default() };
    Launcher::new(context, arguments.common, worker)
        .show(|launcher| launcher.demo(&arguments.scenario, None, &|line| output.aside(line)))
}

pub fn run(context: &Context, arguments: args::Run) -> Outcome {
    let from_file = |file: &Path| {
        let (name, bytes) = read(file)?;
        text::decode(&bytes).wrap_err(name)
    };
    let typed = arguments.report.map(|report| report.trim_start().to_owned());
    let report = arguments.report_file.as_deref().map(from_file).transpose()?.or(typed);
    let repo = arguments.common.repo.clone();
    let earlier = arguments
        .retry
        .map(|run| (run, LinkKind::Retry))
        .or(arguments.resume.map(|run| (run, LinkKind::Continue)));
    Launcher::new(context, arguments.common, arguments.worker).show(|launcher| match earlier {
        Some((run, kind)) => {
            let earlier = review::find_from(&context.machine.store, &run, repo.as_deref())?;
            launcher.again(&earlier, kind, report, &|line| context.output.aside(line))
        }
        None => launcher.repair(report.unwrap_or_default(), None),
    })
}

pub fn verify(context: &Context, arguments: args::Verify) -> Outcome {
    let since = arguments.base;
    let target = match (arguments.patch.as_deref().map(read).transpose()?, arguments.revision) {
        (Some((name, bytes)), _) => Target::Patch { name, bytes },
        (None, Some(name)) => Target::Revision { name, since },
        _ if arguments.staged => Target::Staged,
        _ if arguments.unstaged => Target::Unstaged,
        _ => Target::WorkingTree { since },
    };
    Launcher::new(context, arguments.common, Default::default())
        .show(|launcher| launcher.run(Source::Ready(target), None))
}

/// A file's name and bytes, where `-` is standard input.
fn read(path: &Path) -> Result<(String, Vec<u8>)> {
    let mut bytes = Vec::new();
    let (name, read) = if path == Path::new("-") {
        ("standard input".to_owned(), io::stdin().take(MOST_BYTES).read_to_end(&mut bytes))
    } else {
        (
            path.display().to_string(),
            File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes)),
        )
    };
    read.wrap_err_with(|| format!("cannot read {name}"))?;
    Ok((name, bytes))
}
