<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="4" failures="2" errors="0" time="0.754">
    <testsuite name="test/a.test.js" timestamp="2026-12-25T13:25:58.371Z" hostname="host" tests="3" failures="1" errors="0" skipped="1" time="0.005">
        <testcase classname="test/a.test.js" name="group &gt; same" time="0.002">
            <failure message="wrong sum" type="Error">
Error: wrong sum
 ❯ test/a.test.js:2:28
            </failure>
        </testcase>
        <testcase classname="test/a.test.js" name="group &gt; same" time="0.001">
        </testcase>
        <testcase classname="test/a.test.js" name="group &gt; later" time="0">
            <skipped/>
        </testcase>
    </testsuite>
    <testsuite name="test/c.test.js" timestamp="2026-12-25T13:25:58.385Z" hostname="host" tests="1" failures="1" errors="0" skipped="0" time="0">
        <testcase classname="test/c.test.js" name="test/c.test.js" time="0">
            <failure message="Cannot find module &apos;./missing&apos;
Require stack:
- /project/test/c.test.js" type="Error">
Error: Cannot find module &apos;./missing&apos;
Require stack:
- /project/test/c.test.js
 ❯ test/c.test.js:1:1

⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯
Serialized Error: { code: &apos;MODULE_NOT_FOUND&apos;, requireStack: [ &apos;/project/test/c.test.js&apos; ] }
            </failure>
        </testcase>
    </testsuite>
</testsuites>
