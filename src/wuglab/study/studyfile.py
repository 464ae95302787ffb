"""The `study.yaml` file."""

from pathlib import Path
from typing import Any

import yaml

from wuglab import files
from wuglab.errors import InputError, Place, Problem
from wuglab.study.settings import PATHS, parse_settings

# What the report says of a study. A call may give these too, since they decide no number.
DESCRIBING = ("question", "citation", "credit")
OWN_KEYS = ("name", "stimuli", *DESCRIBING)


class _Loader(yaml.BaseLoader):
    """Leaves every value as text for the settings to type: `language: no` is Norwegian."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for place, (key, _) in enumerate(node.value):
            if key.value in keys[:place]:
                twice = f"'{key.value}' is set twice"
                raise yaml.MarkedYAMLError(None, None, twice, key.start_mark)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, where: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{where}{f', line {mark.line + 1}' if mark else ''}: "
            f"{getattr(error, 'problem', error)}. Write one `key: value` to a line, indent with "
            "spaces, and put text with a colon or a backslash in single quotes."
        ) from None


def read_study_file(path: Path, problems: list[Problem]) -> dict[str, Any]:
    """The file's keys, validated, with its paths made relative to the file."""
    text = files.read_text(path, 1, None, problems).replace("\xa0", " ").expandtabs(2)
    typed = parse_yaml(text, str(path)) or {}
    if not isinstance(typed, dict):
        raise InputError(f"{path}: expected lines of `key: value`, such as `stimuli: stimuli.csv`.")
    values = {key.lower().replace("-", "_"): value for key, value in typed.items()}
    if len(values) < len(typed):
        raise InputError(f"{path}: a key is set twice, in two spellings. Keep one.")
    values = {key: value for key, value in values.items() if value not in ("", "null", "~")}
    parse_settings({k: v for k, v in values.items() if k not in OWN_KEYS}, Place(path), OWN_KEYS)
    if "stimuli" not in values:
        raise InputError(f"{path}: names no stimuli. Add a line such as `stimuli: stimuli.csv`.")
    for key in OWN_KEYS:
        if not isinstance(values.get(key, ""), str):
            raise InputError(f"{path}: {key} takes one piece of text, not a list.")
    for key in ("stimuli", *PATHS, "model"):
        if key in values and (key, values[key]) != ("exemplars", "none"):
            beside = path.parent / files.user_path(values[key].replace("\\", "/"))
            if beside.exists() or key in PATHS or (key == "stimuli" and beside.suffix):
                values[key] = str(beside)
    return values
