//! Finds a project's test command, and reads the results of its tests.

pub mod detect;
pub mod runners;
