//! How the work of a vault's poll grows with the number of actions.

use std::fs;
use std::process::Stdio;

use color_eyre::eyre::{Result, ensure};
use serde_json::json;

use crate::process;
use crate::repos::write;
use crate::rig::{Rig, Side, in_turns};
use crate::table::{Row, Target};

const CONFIG: &str = "[vault]\ndir = 'vault'\n[vault.actions.deploy]\ncommand = 'true'\n";

/// CPU time is compared, since a poll spends most of its time waiting for the disk.
pub fn first_poll(rig: &Rig) -> Result<Vec<Row>> {
    let [cpu] = in_turns(|side| {
        let (folder, actions) = (rig.folder()?, if side == Side::Ours { 8_000 } else { 800 });
        write(&folder, "config.toml", CONFIG)?;
        for id in (0..actions).map(|number| format!("deploy-{number}")) {
            let action = json!({ "id": id, "type": "deploy", "source": "bench", "payload": {} });
            write(&folder, &format!("vault/pending/{id}.json"), &action.to_string())?;
        }
        let mut poll = rig.desk(&folder, &["vault", "poll", "--config", "config.toml"])?;
        let before = process::ended_children_cpu_millis()?;
        ensure!(poll.stdout(Stdio::null()).status()?.success(), "the poll failed");
        let escalated = fs::read_dir(folder.join("vault/phases"))?.count();
        ensure!(escalated == actions, "only {escalated} of {actions} actions escalated");
        Ok([process::ended_children_cpu_millis()? - before])
    })?;
    let measure = "CPU for a first poll of 8,000 actions that escalate";
    Ok(vec![Row::time(measure, cpu, "800 actions", Target::Times(13.0, 0.0))])
}
