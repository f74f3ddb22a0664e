//! proof/sort
