//! The queue of outside actions and resource requests.
