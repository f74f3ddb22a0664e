//! What Linux's `/proc` says about a process and its descendants.

use std::fs;
use std::path::PathBuf;

use color_eyre::eyre::{Result, WrapErr};

pub fn load() -> Result<f64> {
    let loads = fs::read_to_string("/proc/loadavg").wrap_err("the benchmark needs Linux")?;
    Ok(loads.split(' ').next().unwrap_or_default().parse()?)
}

/// The sum of the highest resident sizes of the processes that are alive.
pub fn peak_mebibytes(pid: u32) -> f64 {
    // Until a new process has started its own program, it reports its parent's memory.
    let program = |pid: u32| fs::read(format!("/proc/{pid}/cmdline")).ok();
    let is_apart = |other: &u32| *other == pid || program(*other) != program(pid);
    family(pid).into_iter().filter(is_apart).filter_map(own_peak_mebibytes).sum()
}

pub fn own_peak_mebibytes(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(first_number(status.split_once("VmHWM:")?.1)? / 1024.0)
}

/// How long the threads that are alive have run.
pub fn cpu_millis(pid: u32) -> f64 {
    let ran = |thread: PathBuf| first_number(&fs::read_to_string(thread.join("schedstat")).ok()?);
    family(pid).into_iter().flat_map(threads).filter_map(ran).sum::<f64>() / 1e6
}

/// The CPU time of all the children that this process has waited for.
pub fn ended_children_cpu_millis() -> Result<f64> {
    /// Linux counts these times in hundredths of a second.
    const MILLIS_PER_TICK: f64 = 10.0;
    let stat = fs::read_to_string("/proc/self/stat")?;
    // They are `cutime` and `cstime`, the 14th and 15th fields after the program's name.
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(fields.skip(13).take(2).filter_map(first_number).sum::<f64>() * MILLIS_PER_TICK)
}

fn family(pid: u32) -> Vec<u32> {
    let lists = threads(pid).filter_map(|thread| fs::read_to_string(thread.join("children")).ok());
    let children: String = lists.collect();
    let children = children.split_whitespace().filter_map(|child| child.parse().ok());
    children.flat_map(family).chain([pid]).collect()
}

fn threads(pid: u32) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten().map(|it| it.path())
}

fn first_number(text: &str) -> Option<f64> {
    text.split_whitespace().next()?.parse().ok()
}
