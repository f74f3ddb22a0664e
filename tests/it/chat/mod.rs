//! Matrix, against a real Synapse, and Zulip, against a mock.
