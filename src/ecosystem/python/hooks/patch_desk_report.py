"""Writes a report: one JSON object a line, as src/ecosystem/format/records.rs reads it."""

from __future__ import annotations

import os
import sys
from json import dumps

HERE = os.path.dirname(os.path.abspath(__file__))
EXCHANGE = os.path.dirname(HERE)
PLUGIN = "patch_desk_pytest"
# The host keeps far less of each end, so it sees a secret whole before it masks and cuts.
OUTPUT_LIMIT = 20_000


def offer_pytest_plugin() -> None:
    others = os.environ.get("PYTEST_PLUGINS")
    os.environ["PYTEST_PLUGINS"] = f"{others},{PLUGIN}" if others else PLUGIN
    # Last, so that it shadows nothing. The plugin takes it out again.
    sys.path.append(HERE)


def without(name: str, separator: str, entry: str) -> str:
    """Returns the value of a variable that holds a list, less one entry."""
    added = separator + entry + separator
    rest = separator + os.environ.get(name, "") + separator
    while added in rest:
        rest = rest.replace(added, separator)
    return rest[1:-1]


def lines_of(name: str) -> list[str] | None:
    """The lines of a file in the exchange folder, if there is one."""
    try:
        with open(os.path.join(EXCHANGE, name), encoding="utf-8", newline="\n") as file:
            return file.read().split("\n")[:-1]
    except FileNotFoundError:
        return None


def goes_on() -> bool:
    """Whether a runner whose tests have failed is to exit as if they had not."""
    if lines_of("go-on") is None:
        return False
    os.close(os.open(os.path.join(EXCHANGE, "went-on"), os.O_WRONLY | os.O_CREAT, 0o644))
    return True


def tell_probes(test: str) -> None:
    """Names the test that runs from now on, and lets each probe report again."""
    sys.__dict__["patch_desk_test"] = test
    sys.__dict__.get("patch_desk_seen", set()).clear()


class Report:
    """While one is open, the environment holds no hook, so runners that tests start are left alone."""

    def __init__(self, runner: str) -> None:
        self.count = 0
        self.process = os.getpid()
        # Held here because tests patch the os module and fake the file system.
        self.getpid, self.write = os.getpid, os.write
        number = 1
        while True:
            path = os.path.join(EXCHANGE, f"report-{number}-{runner}")
            try:
                self.file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)
                break
            except FileExistsError:
                number += 1
        with open(os.path.join(EXCHANGE, "variables"), "rb") as file:
            added = [os.fsdecode(line.rstrip(b"\n")).split("\t", 2) for line in file]
        added.append(["PYTEST_PLUGINS", ",", PLUGIN])
        clean = {name: without(name, separator, entry) for name, separator, entry in added}
        clean.update(PATCH_DESK_EXCHANGE="", PATCH_DESK_SHIM="")
        self.hooks = {name: os.environ.pop(name) for name in clean if name in os.environ}
        os.environ.update({name: value for name, value in clean.items() if value})

    def test(self, output: str = "", **fields: object) -> None:
        if len(output) > OUTPUT_LIMIT:
            output = f"{output[: OUTPUT_LIMIT // 2]}\n…\n{output[-OUTPUT_LIMIT // 2 :]}"
        self.count += 1
        self.record(dict(fields, type="test", output=output))

    def end(self, problem: str | None = None) -> None:
        self.record({"type": "end", "tests": self.count, "problem": problem})
        os.close(self.file)
        os.environ.update(self.hooks)

    def record(self, fields: dict[str, object]) -> None:
        # A test that forks must not report twice.
        if self.getpid() == self.process:
            line = dumps(fields, ensure_ascii=False) + "\n"
            self.write(self.file, line.encode("utf-8", "replace"))
