//! Repeated trials of an agent, graded by tests that it never sees.
