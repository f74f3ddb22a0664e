"""Forks a loaded pytest for each of many runs. src/verify/runner/loaded.rs is the host's side."""

from __future__ import annotations

import gc
import json
import os
import random
import shutil
import signal
import sys
import threading
from contextlib import suppress

from patch_desk_report import EXCHANGE, lines_of


def has_imported(repository: str) -> bool:
    """Whether a plugin has imported the project's own code, which a mutant could then not replace."""
    # Not getattr, which would wake a lazy module.
    modules = (object.__getattribute__(it, "__dict__") for it in list(sys.modules.values()) if it)
    files = (os.path.realpath(it["__file__"]) for it in modules if it.get("__file__"))
    own = (file for file in files if file.startswith(repository + os.sep) and file.endswith(".py"))
    return any("/site-packages/" not in file for file in own)


def has_seeded() -> bool:
    """Whether every fork would draw the same random numbers. Python reseeds only its own generator."""
    own = getattr(random.random, "__self__", None)
    kinds = {type(it) for it in gc.get_objects() if it is not own}
    seeded = (it for it in kinds if issubclass(it, random.Random))
    return "numpy" in sys.modules or any(not issubclass(it, random.SystemRandom) for it in seeded)


def held_by_kernel() -> list[object]:
    """The processes, sockets and shared memory in the sandbox, which a later run could meet."""
    held: list[object] = [{name for name in os.listdir("/proc") if name.isdigit()}]
    for table in ("net/tcp", "net/tcp6", "sysvipc/shm", "sysvipc/sem", "sysvipc/msg"):
        with suppress(FileNotFoundError), open(f"/proc/{table}", "rb") as file:
            held.append(file.read())
    return held


def entries(folders: set[str]) -> set[str]:
    names = ((folder, name) for folder in folders for name in os.listdir(folder))
    return {os.path.join(folder, name) for folder, name in names if name != "__pycache__"}


def remove(path: str) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        os.remove(path)


def write(files: dict[str, str | None], modified: int) -> None:
    for name in os.listdir(EXCHANGE):
        if name.startswith("report-"):
            remove(os.path.join(EXCHANGE, name))
    for path, text in files.items():
        if text is None:
            remove(path)
            continue
        with open(path, "w", encoding="utf-8", newline="") as file:
            file.write(text)
        os.utime(path, (modified, modified))


def serve(root: str) -> None:
    """Returns in each fork, or at once if the host wants only one run. `root` is pytest's own."""
    repository = "".join(lines_of("stay-loaded") or [])
    try:
        if not repository or threading.active_count() > 1:
            return
        if has_imported(repository) or has_seeded():
            return
        # pytest and its plugins leave their files in these. The host looks for any others.
        folders = {root, os.getcwd(), os.environ.get("TMPDIR", "/tmp")}
        before, held = entries(folders), held_by_kernel()
    except (AttributeError, OSError, TypeError):
        return
    sys.stdout.flush()
    sys.stderr.flush()
    gc.freeze()
    code, is_clean = 0, True
    pipes = [os.path.join(EXCHANGE, name) for name in ("orders", "replies")]
    with open(pipes[0], "rb") as orders, open(pipes[1], "wb", buffering=0) as replies:
        while is_clean:
            for path in entries(folders) - before:
                remove(path)
            replies.write(bytes([code]))
            write(**json.loads(orders.readline()))
            child = os.fork()
            if child == 0:
                return
            status = os.waitpid(child, 0)[1]
            code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
            is_clean = code >= 0 and held_by_kernel() == held
    # This process ends as its last fork did.
    if code < 0:
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)
