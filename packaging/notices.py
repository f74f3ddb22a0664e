"""Gathers the licence notices of the crates in the binary, and of the C code that they bundle."""

import re
from pathlib import Path
from typing import Any

NOTICE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
SOURCE_SUFFIXES = {".rs", ".c", ".h", ".py", ".js"}

# These crates are under MIT and are published without their notice. Each line is from the
# same project's own licence file.
COPYRIGHTS = {
    "include_dir": "2017 Michael Bryan",
    "include_dir_macros": "2017 Michael Bryan",
    "tree-sitter-cpp": "2014 Max Brunsfeld",
    "tree-sitter-java": "2017 Ayman Nadeem",
    "tree-sitter-kotlin-ng": "2024 Amaan Qureshi <amaanq12@gmail.com>",
    "tree-sitter-ruby": "2016 Rob Rix",
    "tree-sitter-typescript": "2017 Max Brunsfeld",
}


def mit(holder: str) -> str:
    own = (Path(__file__).resolve().parent.parent / "LICENSE").read_text(encoding="utf-8")
    return f"MIT License\n\nCopyright (c) {holder}\n\n{own[own.index('Permission is') :]}"


def notices_of(crate: dict[str, Any]) -> dict[str, str]:
    """The texts by file name. A crate with none stops the build."""
    folder = Path(crate["manifest_path"]).parent
    found = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        is_notice = any(map(NOTICE.match, name.parts)) and path.suffix not in SOURCE_SUFFIXES
        if is_notice and path.is_file() and "node_modules" not in name.parts:
            found[str(name)] = path.read_text(encoding="utf-8", errors="replace")
    if found:
        return found
    if crate["name"] not in COPYRIGHTS or crate["license"] != "MIT":
        raise LookupError(f"{crate['name']} has no licence file; add its notice to packaging/notices.py")
    return {"LICENSE": mit(COPYRIGHTS[crate["name"]])}


def notices(crates: list[dict[str, Any]]) -> str:
    """Each distinct text once, below the names of all that it covers."""
    covered = {mit("Zig contributors").strip(): ["Zig's compiler runtime, in Linux releases (MIT)"]}
    for crate in crates:
        for name, text in notices_of(crate).items():
            covered.setdefault(text.strip(), []).append(f"{crate['name']} {crate['version']} ({crate['license']}): {name}")
    sections = ["\n".join(["=" * 80, *names, "-" * 80, text]) for text, names in covered.items()]
    start = "Patch Desk is built from these works. The source of each crate is on crates.io."
    return "\n\n".join([start, *sections]) + "\n"
