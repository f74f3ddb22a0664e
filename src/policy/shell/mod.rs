//! policy/shell
