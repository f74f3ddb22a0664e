//! The console: state, update and views. The only module that knows ratatui.

mod theme;
mod viewer;
