//! Files that are generated from the command line and the config, and checked for drift.
