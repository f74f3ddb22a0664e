//! console/viewer
