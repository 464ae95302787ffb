"""The command line of a benchmark whose rows can be chosen."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Iterable, Mapping
from pathlib import Path

_WHEN_WRITTEN = "With any flag the table is only printed, unless --write is given too."


def parse(
    description: str | None,
    rows: Iterable[str],
    defaults: Mapping[str, str | int | float],
    treebanks: bool = False,
) -> Namespace:
    """Each of the `defaults` is a flag. `only` has the rows to run, and `write` says whether the
    table goes into the docs."""
    names = list(rows)
    parser = ArgumentParser(
        description=description, epilog=_WHEN_WRITTEN, formatter_class=RawDescriptionHelpFormatter
    )
    if treebanks:
        parser.add_argument("treebanks", type=lambda text: Path(text).resolve())
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, metavar="ROW", help=", ".join(names)
    )
    for name, default in defaults.items():
        kind = _model if isinstance(default, str) else type(default)
        parser.add_argument(f"--{name}", type=kind, default=default, help=f"Default: {default}")
    writing = parser.add_mutually_exclusive_group()
    writing.add_argument("--write", action="store_true", help="Write the docs, whatever is chosen.")
    writing.add_argument("--print-only", action="store_true", help="Leave the docs alone.")
    given = parser.parse_args()
    given.only = [name for name in names if name in given.only]
    usual = given.only == names and defaults.items() <= vars(given).items()
    given.write = given.write or (usual and not given.print_only)
    return given


def _model(name: str) -> str:
    """A folder's path is made absolute, since the benchmark runs in another."""
    return str(Path(name).resolve()) if Path(name).is_dir() else name
