//! The client for model providers.
