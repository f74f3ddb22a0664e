//! proof/detect
