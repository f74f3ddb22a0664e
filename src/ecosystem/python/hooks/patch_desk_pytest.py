"""A pytest plugin that reports each test's result. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import sys
from collections.abc import Generator
from time import monotonic
from types import FunctionType
from typing import Any

import pytest
from patch_desk_loaded import serve
from patch_desk_report import HERE, Report, goes_on, lines_of, tell_probes

# From best to worst. A test's phases and subtests give it the worst of theirs.
OUTCOMES = ["passed", "skipped", "expected-failure", "error", "failed"]
WAIT_FOR_SECOND_FAILURE = 0.2

while HERE in sys.path:
    sys.path.remove(HERE)


def printed(value: object) -> str:
    """The last dash-separated part of the id that pytest gives a value, where that is plain."""
    # Not isinstance, which would wake a lazy proxy.
    if type(value) in (type, FunctionType):
        return str(getattr(value, "__name__", ""))
    plain = value is None or type(value) in (str, int, float, bool)
    return str(value).rpartition("-")[2] if plain else ""


def split_indexes(name: str, arguments: dict[str, str] | None) -> tuple[str, int]:
    """`test[case12-x]` as `test[case#-x]` and 12.

    pytest numbers the values that it cannot print, and the ids that would repeat. `arguments`
    maps names to printed values. Under xdist only the workers know them.
    """
    function, bracket, parameters = name.partition("[")
    if not parameters.endswith("]"):
        return name, 0
    parts, rank = parameters[:-1].split("-"), 0
    values = set(arguments.values()) if arguments else set()
    for at, part in enumerate(parts):
        stem = part.rstrip("0123456789")
        index = part[len(stem) :]
        if not stem or not 0 < len(index) < 10 or part in values:
            continue
        if stem.isidentifier() if arguments is None else stem in arguments:
            parts[at] = stem + "#"
        elif stem in values:
            parts[at] = stem
        elif stem.endswith("_") and stem[:-1] in values:
            parts[at] = stem[:-1]
        else:
            continue
        rank = (rank * 100_000 + int(index)) % 2**63
    return f"{function}{bracket}{'-'.join(parts)}]", rank


def outcome_of(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return "expected-failure"
    # A hook can rewrite a report, but the exception was seen.
    if report.failed or (report.passed and getattr(report, "patch_desk_raised", False)):
        return "failed" if report.when == "call" else "error"
    return "skipped" if report.skipped else "passed"


def describe_subtest(report: Any) -> str:
    values = (f"{name}={value}" for name, value in report.context.kwargs.items())
    return ", ".join([*filter(None, [report.context.msg]), *values])


class Recorder:
    def __init__(self, root: str) -> None:
        self.report = Report("pytest")
        self.root = root
        self.arguments: dict[str, dict[str, str]] = {}
        self.paths: dict[str, str] = {}
        self.running: dict[str, tuple[str, str]] = {}
        self.called: set[str] = set()
        self.raised: set[str] = set()
        self.stumbled: set[str] = set()
        self.finished: set[str] = set()
        self.unloadable: set[str] = set()
        self.problem: str | None = None
        self.files = tuple("/" + path for path in lines_of("only.python") or [])
        self.names = set(lines_of("names") or [])
        self.stops_early = lines_of("stop-early") is not None
        self.first_failure = 0.0
        self.is_narrowed = False
        self.has_failure = False

    def load_error(self, path: str, output: str) -> None:
        if path not in self.unloadable:
            self.unloadable.add(path)
            self.has_failure = True
            self.report.test(scope=path, file=path, outcome="error", output=output)

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        # Fewer tests would miss a coverage threshold.
        self.is_narrowed = bool(self.files) and not getattr(config.option, "cov_source", None)
        config.option.maxfail = 2 if self.stops_early else 0
        config.option.stepwise = False
        config.option.continue_on_collection_errors = True
        # xdist's workers parse the arguments afresh.
        given = getattr(config, "invocation_params", None)
        if getattr(config.option, "dist", "no") != "no" and given and "--" not in given.args:
            added = ("--maxfail=0", "--continue-on-collection-errors")
            object.__setattr__(given, "args", (*given.args, *added))

    def is_wanted(self, path: str) -> bool:
        return not self.is_narrowed or path.endswith(self.files)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        tell_probes(nodeid)

    def pytest_runtest_logfinish(self) -> None:
        tell_probes("")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        yield
        # A second failure spares the host a run to confirm the first, but is not worth a long wait.
        if self.stops_early and item.session.testsfailed:
            self.first_failure = self.first_failure or monotonic()
            if monotonic() - self.first_failure > WAIT_FOR_SECOND_FAILURE:
                item.session.shouldfail = "a test has failed"

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        for item in items:
            given = getattr(getattr(item, "callspec", None), "params", {})
            self.arguments[item.nodeid] = {name: printed(value) for name, value in given.items()}
            self.paths[item.nodeid] = str(getattr(item, "path", None) or item.fspath)
        wanted = [item for item in items if self.is_wanted(self.paths[item.nodeid])]
        if self.is_narrowed:
            wanted = [item for item in wanted if item.nodeid in self.names] or wanted
        items[:] = wanted if wanted or self.unloadable else items

    def pytest_collectreport(self, report: Any) -> None:
        path = os.path.join(self.root, report.nodeid.partition("::")[0])
        if report.failed:
            self.load_error(path, str(report.longrepr))
        elif report.skipped:
            self.report.test(scope=path, file=path, outcome="skipped", output=str(report.longrepr))

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        made = yield
        if call.excinfo is not None and not made.excinfo:
            made.get_result().patch_desk_raised = True
            # A plugin that tries a test again may never log this attempt.
            if made.get_result().failed:
                self.stumbled.add(item.nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        node = report.nodeid
        if report.outcome == "rerun":
            self.running.pop(node, None)
            self.stumbled.add(node)
            return
        if report.when == "teardown" and node not in self.running:
            return  # Of an attempt that will be repeated.
        outcome, output = self.running.get(node, ("passed", ""))
        latest = outcome_of(report)
        subtest = hasattr(report, "context")
        if report.when not in ("setup", "call", "teardown"):
            latest = "failed"  # An xdist worker crashed in this test.
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
        if subtest and latest == "skipped":
            self.write(report, latest, reason, f" [subtest {describe_subtest(report)}]")
        elif subtest and latest == "failed":
            earlier = output if outcome == "failed" else ""
            outcome, output = latest, f"{earlier}Subtest {describe_subtest(report)}\n{reason}\n"
        elif OUTCOMES.index(latest) > OUTCOMES.index(outcome):
            outcome, output = latest, getattr(report, "wasxfail", None) or reason
        elif latest == "failed" and "failed subtest" not in reason:
            output += reason
        self.running[node] = outcome, output
        if report.when == "call" and not subtest:
            self.called.add(node)
            # A call of pytest.xfail() ends the test before it can fail.
            if report.skipped and "XFailed" not in report.longreprtext:
                self.raised.add(node)
        elif report.when not in ("setup", "call"):
            self.finish(report)

    def finish(self, report: Any) -> None:
        node = report.nodeid
        outcome, output = self.running.pop(node)
        if outcome == "passed" and node not in self.called:
            outcome, output = "skipped", "The test was set up but never called."
        self.finished.add(node)
        self.has_failure |= outcome in ("failed", "error")
        self.write(report, outcome, output)

    def write(self, report: Any, outcome: str, output: str, subtest: str = "") -> None:
        node = report.nodeid
        path, _, name = node.partition("::")
        name, rank = split_indexes(name or path, self.arguments.get(node))
        file, line = report.location[:2]
        self.report.test(
            scope=self.paths.get(node) or os.path.join(self.root, path),
            name=name + subtest,
            rank=rank,
            label=node + subtest,
            file=os.path.join(self.root, file),
            line=None if line is None else line + 1,
            outcome=outcome,
            failed=node in self.raised,
            retried=node in self.stumbled,
            output=output,
        )

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        collected = len({item.nodeid for item in getattr(session, "items", [])})
        collected = collected or session.testscollected
        if len(self.finished) < collected and not session.config.option.collectonly:
            self.problem = f"stopped after {len(self.finished)} of {collected} tests"
        elif exitstatus in (2, 3):
            self.problem = "was interrupted"
        elif exitstatus == 1 and self.has_failure and goes_on():
            session.exitstatus = 0

    def close(self) -> None:
        self.report.end(self.problem)


class Narrower:
    """Keeps pytest from importing the files of tests that are not wanted."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        is_module = collection_path.suffix == ".py" and collection_path.name != "__init__.py"
        return is_module and not self.recorder.is_wanted(str(collection_path)) or None


def run_lightly(recorder: Recorder, config: Any, args: list[str]) -> None:
    """Spares a run with probes or a mutant what only a person would read."""
    options, added = config.known_args_namespace, ["--tb=native"]
    if getattr(options, "cov_source", None):
        options.cov_source, options.no_cov = [], True
        added.append("--cov-reset")
    # pytest's cache is kept between runs, and one mutant's failures must not choose the next one's tests.
    if config.pluginmanager.hasplugin("cacheprovider"):
        added.append("--cache-clear")
    if recorder.names and config.pluginmanager.hasplugin("xdist"):
        added.append("--numprocesses=0")
    end = args.index("--") if "--" in args else len(args)
    args[end:end] = added


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Generator[None, Any, None]:
    if "PATCH_DESK_EXCHANGE" not in os.environ:
        yield
        return
    root = str(getattr(early_config, "rootpath", None) or early_config.rootdir)
    serve(root)
    recorder = Recorder(root)
    early_config.pluginmanager.register(recorder, "patch-desk-recorder")
    if lines_of("marking") is not None:
        run_lightly(recorder, early_config, args)
    if recorder.names and int(pytest.__version__.partition(".")[0]) >= 7:
        early_config.pluginmanager.register(Narrower(recorder))
    loaded = yield
    if not loaded.excinfo:
        early_config.add_cleanup(recorder.close)
        return
    error = loaded.excinfo[1]
    if hasattr(error, "path"):
        cause = error.__cause__ or error
        recorder.load_error(str(error.path), f"{type(cause).__name__}: {cause}")
    recorder.close()
