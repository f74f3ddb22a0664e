//! Runs an agent's shell line in the sandbox. The output is for the agent, and is never evidence.

use std::time::Duration;

use tokio::task::block_in_place;

use crate::change::workspace::{self, Stage, Tree};
use crate::dossier::Recorder;
use crate::protocol::{Edit, Exit, Halt};
use crate::sandbox::Job;
use crate::util::text::{self, words};
use crate::verify::CheckRunner;

const SHOWN_BYTES: usize = 16 << 10;
/// More than this is build output or an installation that nobody thought to ignore.
const MOST_FILES: usize = 2000;

pub(super) struct Ran {
    pub exit: Exit,
    pub output: String,
    /// What it did to the tree, which policy has yet to judge; or why none of that is kept.
    pub edits: Result<Vec<Edit>, String>,
}

pub(super) async fn run(
    command: &str,
    tree: &Tree,
    runner: &CheckRunner<'_>,
    recorder: &Recorder,
) -> Result<Ran, Halt> {
    let failed = |problem: String| {
        recorder.halt(Halt::setup(format!("A command could not be run: {problem}")))
    };
    let stage =
        block_in_place(|| runner.stage_for_command(tree, &runner.settings.acceptance_files));
    let stage = stage.map_err(|error| failed(error.to_string()))?;
    let mut env = runner.sandbox.env().clone();
    // The classifier reads bash, so bash runs the line where there is one.
    let shell = if crate::sandbox::on_path(&env, "bash").is_some() { "bash" } else { "sh" };
    let mut argv = [shell, "-c", command].map(str::to_owned).to_vec();
    runner.workspace.point_at(&stage, &mut argv, &mut env);
    let job = Job {
        argv,
        cwd: stage.root.clone(),
        env,
        mounts: stage.mounts.clone(),
        scratch: stage.dir.clone(),
    };
    let process = runner.sandbox.spawn(job).map_err(|error| failed(error.to_string()))?;
    let time = Duration::from_millis(runner.settings.budgets.check_time_ms);
    let ended =
        process.finish(tokio::time::sleep(time), &recorder.cancel, |_| {}).await.map_err(failed)?;
    recorder.go_on()?;
    Ok(block_in_place(|| Ran {
        exit: ended.exit,
        output: text::clip(&text::clean_log(&ended.output), SHOWN_BYTES).into_owned(),
        edits: edits(&stage, tree, runner),
    }))
}

/// What a finished command did to `tree`.
pub(super) fn edits(
    stage: &Stage,
    tree: &Tree,
    runner: &CheckRunner<'_>,
) -> Result<Vec<Edit>, String> {
    let (mut edits, largest) = (Vec::new(), runner.settings.budgets.file_bytes);
    for path in runner.workspace.touched(stage, tree) {
        let size = stage
            .files()
            .join(text::text_to_path(&path))
            .symlink_metadata()
            .map_or(0, |meta| meta.len());
        let too_large =
            || format!("`{path}` is over the file size budget of {}", words::size(largest));
        if size > largest && tree.size(&path) != Some(size) {
            return Err(too_large());
        }
        let new = workspace::read_file(stage.files(), &path)
            .map_err(|error| format!("`{path}` cannot be read ({error})"))?;
        // An acceptance file is missing because the view left it out.
        if new.is_none() && runner.settings.acceptance_files.matches(&path) {
            continue;
        }
        let old = tree.get(&path);
        if old != new {
            edits.push(Edit { path, old, new });
        }
        if edits.len() > MOST_FILES {
            return Err(format!("it changed more than {MOST_FILES} files"));
        }
    }
    Ok(edits)
}
