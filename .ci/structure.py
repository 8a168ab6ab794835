"""Checks the order of the crates, that the pure ones stay so, and that no modules form a circle.

What a pure crate's own code may call is for clippy to check: see clippy.toml.
"""

import re
import sys
import tomllib
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

PURE = ["types", "query", "verify", "protocol", "wasm", "engine", "record", "policy", "cookie"]
REST = ["store", "files", "client", "server", "cluster", "edge", "gateway", "console", "demo"]
# A crate may use only those before it.
ORDER = [f"sworn-{name}" for name in [*PURE, *REST, "cli", "python"]]
# Libraries that exist to do I/O, start threads or draw on the system's randomness.
IMPURE = {"axum", "getrandom", "hyper", "rayon", "rusqlite", "rustix", "tempfile", "tokio", "ureq"}


def dependency_faults(crate: Path) -> Iterator[str]:
    if crate.name not in ORDER:
        yield "it has no place in the order of the crates"
        return
    place = ORDER.index(crate.name)
    is_pure = place < len(PURE)
    manifest = tomllib.loads((crate / "Cargo.toml").read_text())
    for name, terms in manifest["dependencies"].items():
        if name in ORDER[place:]:
            yield f"it uses {name}, which comes after it"
        elif is_pure and name in IMPURE and not terms.get("optional"):
            yield f"it is pure, and uses {name}"
    if is_pure and "deny(clippy::disallowed_methods" not in (crate / "src/lib.rs").read_text():
        yield "it is pure, and does not deny what clippy.toml disallows"


def code_of(file: Path) -> str:
    """A file without its comments and its tests."""
    return re.sub(r"//.*", "", file.read_text().split("#[cfg(test)]\nmod tests {")[0])


def roots_named(code: str, depth: int) -> Iterator[str]:
    """The first name of each path from the crate's root, in a module that is `depth` below it."""
    root = "|".join(["crate::", "super::" * depth])
    for path in re.findall(rf"(?<![\w:])(?:{root})(\{{[^;]*|\w+)", code):
        while "::{" in path:
            path = re.sub(r"::\{[^{}]*\}", "", path)
        yield from re.findall(r"(?<![\w:])\w+", path)


def circle_faults(crate: Path) -> Iterator[str]:
    source = crate / "src"
    uses: dict[str, set[str]] = {path.stem: set() for path in source.iterdir()}
    home = {module: module for module in uses}
    for root in source.glob("lib.rs"):
        for module, names in re.findall(r"\buse (?:self::|crate::)?(\w+)::([^;]*);", code_of(root)):
            home = dict.fromkeys(re.findall(r"\w+", names), module) | home
    for file in source.rglob("*.rs"):
        parts = file.relative_to(source).with_suffix("").parts
        depth = len(parts) - (parts[-1] == "mod")
        named = {home.get(name, "") for name in roots_named(code_of(file), depth)}
        uses[parts[0]] |= named - {parts[0], ""}
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        yield "its modules use each other: " + " -> ".join(reversed(error.args[1]))


def main() -> int:
    faults = [
        f"{crate.name}: {fault}"
        for crate in sorted((Path(__file__).parent.parent / "crates").iterdir())
        for fault in [*dependency_faults(crate), *circle_faults(crate)]
    ]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
