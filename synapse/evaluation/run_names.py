"""What reports call run files, so many of which are ``run.jsonl``."""

import re
from collections.abc import Sequence
from pathlib import PurePath

_SUFFIX = re.compile(r"(\.(jsonl?|csv|tsv|parquet|xlsx))?(\.gz)?$", re.IGNORECASE)


def short_name(path: str) -> str:
    """The file's name, with its folder's if the path gives one."""
    return "/".join(_parts(path)[-2:])


def distinct_names(paths: Sequence[str]) -> list[str]:
    """What sets each path apart from the others: ``a/run.jsonl`` and ``b/run.jsonl`` are a and b.

    Paths that nothing sets apart are numbered.
    """
    whole = [_parts(path) for path in paths]
    split = [(*parts[:-1], _SUFFIX.sub("", parts[-1], 1) or parts[-1]) for parts in whole]
    common = set.intersection(*map(set, split))
    own = [[part for part in parts if part not in common] or [parts[-1]] for parts in split]
    for choices in (own, whole):
        for depth in range(1, max(map(len, choices)) + 1):
            if len(set(names := ["/".join(parts[-depth:]) for parts in choices])) == len(paths):
                return names
    return [f"{parts[-1]} ({number})" for number, parts in enumerate(own, 1)]


def _parts(path: str) -> tuple[str, ...]:
    return PurePath(path).parts[bool(PurePath(path).anchor) :] or (path,)
