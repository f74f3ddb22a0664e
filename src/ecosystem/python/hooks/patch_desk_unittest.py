"""Makes unittest's text runner report each test's result."""

from __future__ import annotations

import atexit
import os
import sys
from traceback import format_exception

from patch_desk_report import Report, goes_on, lines_of, tell_probes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

OUTCOMES = {
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "expected-failure",
    "addUnexpectedSuccess": "expected-failure",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
}


def describe(detail: Any) -> str:
    return "".join(format_exception(*detail)) if isinstance(detail, tuple) else str(detail or "")


def module_file(name: str) -> str:
    """Where a module that failed to import lives."""
    for folder in sys.path:
        stem = os.path.join(os.path.abspath(folder), *name.split("."))
        for path in (stem + ".py", os.path.join(stem, "__init__.py")):
            if os.path.isfile(path):
                return path
    return name


class Recorder:
    def __init__(self) -> None:
        self.report = Report("unittest")
        self.current: Any = None
        self.outcome: str | None = None
        self.output = ""
        self.has_passed_subtest = False

    def watch(self, result: Any) -> Any:
        for method in ["startTest", "stopTest", *OUTCOMES]:
            if hasattr(result, method):
                setattr(result, method, self.wrap(method, getattr(result, method)))
        return result

    def wrap(self, method: str, original: Any) -> Any:
        def wrapped(test: Any, *details: Any, **named: Any) -> Any:
            self.observe(method, test, details)
            return original(test, *details, **named)

        return wrapped

    def observe(self, method: str, test: Any, details: tuple[Any, ...]) -> None:
        detail = details[-1] if details else None
        if method == "startTest":
            self.current, self.outcome, self.output = test, None, ""
            self.has_passed_subtest = False
            tell_probes(test.id())
        elif method == "stopTest":
            if self.current is not None:
                # A test with a skipped subtest gets no result of its own.
                outcome = self.outcome or "error"
                if outcome == "part-skipped":
                    outcome = "passed" if self.has_passed_subtest else "skipped"
                self.write(test, outcome, self.output)
            self.current = None
            tell_probes("")
        elif method == "addSubTest" and detail is None:
            self.has_passed_subtest = True
        elif self.current is None:
            # setUpClass, setUpModule or their opposites, or a skip before the test's start.
            self.write(test, "skipped" if method == "addSkip" else "error", describe(detail))
        elif method == "addSkip" and hasattr(test, "_subDescription"):
            self.write(self.current, "skipped", describe(detail), f" [subtest {test._subDescription()}]")
            self.outcome = self.outcome or "part-skipped"
        elif OUTCOMES[method] == "failed":
            earlier = self.output if self.outcome == "failed" else ""
            title = f"Subtest {details[0]._subDescription()}\n" if method == "addSubTest" else ""
            self.outcome, self.output = "failed", earlier + title + describe(detail)
        elif self.outcome in (None, "passed", "part-skipped"):
            self.outcome, self.output = OUTCOMES[method], describe(detail)

    def write(self, test: Any, outcome: str, output: str, subtest: str = "") -> None:
        kind = type(test)
        method = getattr(test, "_testMethodName", "")
        if kind.__module__ == "unittest.loader":
            path = module_file(method)
            outcome = "skipped" if outcome == "skipped" else "error"
            self.report.test(scope=path, file=path, outcome=outcome, output=output)
            return
        function = getattr(kind, method, None)
        code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
        main = getattr(sys.modules.get("__main__"), "__file__", None)
        self.report.test(
            # Every file that is run as a script calls itself __main__.
            scope=os.path.abspath(main) if main and kind.__module__ == "__main__" else None,
            name=test.id() + subtest,
            label=test.id() + subtest,
            file=code and os.path.abspath(code.co_filename),
            line=code and code.co_firstlineno,
            outcome=outcome,
            output=output,
            failed=bool(output),
        )


def narrow(suite: Any) -> None:
    """Takes the tests that are not wanted out of a suite, unless that would leave none."""
    names, files = lines_of("names"), tuple("/" + path for path in lines_of("only.python") or [])
    wanted = set(names or [])

    def is_wanted(test: Any) -> bool:
        module = type(test).__module__
        path = str(getattr(sys.modules.get(module), "__file__", ""))
        is_named = test.id() in wanted if wanted else path.endswith(files)
        return is_named or module == "unittest.loader"

    def tests_in(part: Any) -> list[Any]:
        inner = getattr(part, "_tests", None)
        return [part] if inner is None else [test for each in inner for test in tests_in(each)]

    def prune(part: Any) -> None:
        part._tests[:] = [each for each in part._tests if hasattr(each, "_tests") or is_wanted(each)]
        for each in part._tests:
            if hasattr(each, "_tests"):
                prune(each)

    if (wanted or files) and hasattr(suite, "_tests") and any(map(is_wanted, tests_in(suite))):
        prune(suite)


def exit_with_success(process: int) -> None:
    if os.getpid() == process:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


def hook(runner_class: Any) -> None:
    run = runner_class.run

    def run_and_report(runner: Any, suite: Any) -> Any:
        if "PATCH_DESK_EXCHANGE" not in os.environ:
            return run(runner, suite)
        recorder = Recorder()
        make_result = runner._makeResult
        runner._makeResult = lambda: recorder.watch(make_result())
        runner.failfast = lines_of("stop-early") is not None
        narrow(suite)
        result = run(runner, suite)
        del runner._makeResult
        recorder.report.end("was stopped early" if result.shouldStop else None)
        if (result.failures or result.errors) and goes_on():
            atexit.register(exit_with_success, os.getpid())
        return result

    runner_class.run = run_and_report
