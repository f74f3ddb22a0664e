//! proof/inspect
