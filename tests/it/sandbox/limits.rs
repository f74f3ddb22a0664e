//! Small limits, passed by a bounded amount. Each script then waits to be ended.

use super::{PYTHON, assert_says, cases, output};
use crate::require;

fn is_ended(key: &str, limit: &str, script: &str) {
    require!(PYTHON);
    for case in cases() {
        case.desk.configure(&format!("[sandbox]\n{key} = {limit}\n"));
        let script = format!("import os, tempfile, time\n{script}\ntime.sleep(60)\nprint('LEAK')");
        assert_says(
            &output(&mut case.python(&script)),
            &["the sandbox ended this command", &format!("raise `{key}`")],
        );
    }
}

#[test]
fn memory_counts_every_process() {
    is_ended("memory", "'100MiB'", "os.fork(); os.fork(); held = b'x' * (40 << 20)");
}

#[test]
fn processes_are_bounded() {
    is_ended("processes", "10", "for _ in range(4): os.fork()");
}

#[test]
fn disk_counts_the_view_the_temporary_folder_and_deleted_files() {
    is_ended(
        "disk",
        "'10MiB'",
        "files = [open('big', 'wb'), tempfile.NamedTemporaryFile(), tempfile.TemporaryFile()]
for file in files: file.write(b'x' * (4 << 20)); file.flush()",
    );
}

#[test]
fn reserved_address_space_is_no_memory() {
    require!(PYTHON);
    for case in cases() {
        case.desk.configure("[sandbox]\nmemory = '100MiB'\n");
        let script =
            "import mmap\nheld = mmap.mmap(-1, 64 << 30, mmap.MAP_PRIVATE, 0)\nprint('reserved')";
        assert_says(&output(&mut case.python(script)), &["reserved"]);
    }
}
