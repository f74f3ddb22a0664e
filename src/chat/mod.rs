//! Matrix and Zulip.
