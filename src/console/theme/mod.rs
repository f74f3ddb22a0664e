//! console/theme
