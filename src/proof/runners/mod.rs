//! proof/runners
