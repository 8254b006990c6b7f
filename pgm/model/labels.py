"""Variables as people write them: "A", "x[3]", "A, B", an array, a list of those, or a path of names."""

import re
from collections.abc import Container, Iterable, Iterator
from typing import TypeAlias

from pgm.errors import ModelError, listing
from pgm.model.snapshot import Snapshot
from pgm.model.variables import Key, listed_keys

Nodes: TypeAlias = Key | Iterable[Key]


def _at_commas(text: str) -> list[str]:
    """Commas within brackets belong to a name."""
    if "," not in text:
        return [text.strip()]
    return [name.strip() for name in re.findall(r"(?:^|,)((?:\([^()]*\)|\[[^][]*\]|[^,])*)", text)]


def paths_in(structure: str, joints: str, example: str) -> Iterator[tuple[list[list[str]], list[str]]]:
    """For each path of a structure such as "A, B -> C; C -> D", the names at each stop, and the joints between them."""
    if not isinstance(structure, str):
        raise ModelError(f'expected a structure such as "{example}", got {structure!r:.80}')
    for path in filter(str.strip, re.split(r"[;\n]", structure)):
        parts = re.split(f"({joints})", path)
        stops = list(map(_at_commas, parts[::2]))
        if any(not name or re.search(r"[<>→←]|--|^-|-$", name) for stop in stops for name in stop):
            raise ModelError(f'cannot read {path.strip()!r}: expected names joined as in "{example}"')
        yield stops, parts[1::2]


def split_names(keys: Nodes, whole: Container[str] = ()) -> list[Key]:
    """The keys, with each string cut at its commas unless it is one of the names `whole`."""
    found: list[Key] = []
    for key in listed_keys(keys):
        found += filter(None, _at_commas(key)) if isinstance(key, str) and key not in whole else [key]
    return found


def _label(text: str) -> str:
    return re.sub(r"\s*,\s*", ", ", text)


def labels_in(model: Snapshot, keys: Nodes) -> list[str]:
    """One label for each single variable. A string that names no array is taken for a label, and is not checked."""
    return [
        label
        for key in split_names(keys, model.variables)
        for label in ([_label(key)] if isinstance(key, str) and key not in model.variables else model[key].labels())
    ]


def ids_in(model: Snapshot, keys: Nodes) -> list[int]:
    """The variables' numbers, each once."""
    found: list[int] = []
    for key in split_names(keys, model.variables):
        if isinstance(key, str) and key in model.variables:
            found += range(first := model.first_id[key], first + model.variables[key].positions.size)
        elif not isinstance(key, str):
            found += model.ids(key).ravel().tolist()
        elif _label(key) in model.ids_by_label:
            found.append(model.ids_by_label[_label(key)])
        else:
            raise ModelError(f"there is no variable {key!r}; the variables are {listing(model.variables)}")
    return list(dict.fromkeys(found))
