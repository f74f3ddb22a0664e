//! Plumbing that knows nothing of patches: text, files that survive a crash, HTTP and patterns.

pub mod durable;
pub mod http;
pub mod pattern;
pub mod text;
