//! The one function that judges what an agent asks for. Pure: no I/O.

pub mod shell;
