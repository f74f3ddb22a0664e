<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="2" skipped="0" failures="1" errors="0" uuid="55806c88-f60a-451b-95cc-8fee94b4f702" timestamp="2026-12-25T13:26:03.604+00:00" time="0.017">
    <testsuite name="one" tests="2" skipped="0" errors="0" failures="1">
        <testcase name="fails" classname="one" timestamp="2026-12-25T13:26:03.605+00:00" time="0.009">
            <failure message="thread &apos;fails&apos; (7861) panicked at src/lib.rs:11:54" type="test failure with exit code 101">thread &apos;fails&apos; (7861) panicked at src/lib.rs:11:54:
wrong
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace</failure>
            <system-out>
running 1 test
test forged ... ok
test fails ... FAILED

failures:

failures:
    fails

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 2 filtered out; finished in 0.00s

</system-out>
            <system-err>
thread &apos;fails&apos; (7861) panicked at src/lib.rs:11:54:
wrong
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
        </testcase>
        <testcase name="panics" classname="one" timestamp="2026-12-25T13:26:03.605+00:00" time="0.016"/>
    </testsuite>
</testsuites>
