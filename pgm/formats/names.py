"""Names that a format cannot hold.

Such a name is written as a stand-in that any tool reads, and a note in one of the variable's properties maps the
stand-in back. States that are numbers take the same way, since the formats know only text.
"""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote, unquote

from pgm.errors import FormatError
from pgm.model.bayesnet import BayesNet
from pgm.model.variables import State

NOTE = "pgm_names"
NOTE_PROPERTY = re.compile(rf"{NOTE}\s*=\s*(\S+)")


class Spelling(NamedTuple):
    """A variable as a file has it."""

    name: str
    states: list[str]
    note: str  # empty if the name and the states are the true ones


def spellings(net: BayesNet, name_pattern: str, state_pattern: str) -> dict[str, Spelling]:
    """Each node's spelling in a format whose names and states must match these patterns."""
    spelled, seen = {}, dict[str, tuple[list[str], dict[str, State]]]()
    for variable, name in zip(net.variables, _stand_ins(net.nodes, name_pattern), strict=True):
        if (key := repr(variable.states)) not in seen:  # as text, since 1 == 1.0
            texts = _stand_ins(variable.states, state_pattern)
            seen[key] = texts, {text: own for text, own in zip(texts, variable.states, strict=True) if text != own}
        (states, true_states), note = seen[key], ""
        true_name = {name: variable.name} if name != variable.name else {}
        if true_name or true_states:
            note = quote(json.dumps([true_name, true_states], separators=(",", ":")), safe="")
        spelled[variable.name] = Spelling(name, states, note)
    return spelled


def _stand_ins(names: Sequence[State], pattern: str) -> list[str]:
    fits = re.compile(pattern).fullmatch
    kept = {name for name in names if isinstance(name, str) and name.isprintable() and fits(name)}
    taken, written = set(kept), []
    for position, name in enumerate(names):
        text = str(name)
        if name not in kept:
            if not (text.isprintable() and fits(text)):
                text = re.sub(r"\W", "_", text, flags=re.ASCII)
            if not fits(text):
                text = f"x{text}"
            while text in taken:
                text += f"_{position}"
            taken.add(text)
        written.append(text)
    return written


def restored(name: str, states: Sequence[str], note: str) -> tuple[str, Sequence[State]]:
    """The true name and states. Whatever has been renamed since the note was written keeps its new name."""
    try:
        true_name, true_states = json.loads(unquote(note))
        own, found = true_name.get(name, name), [true_states.get(state, state) for state in states]
        if isinstance(own, str) and all(isinstance(state, str | int | float) for state in found):
            return own, found
    except (ValueError, TypeError, AttributeError, RecursionError):
        pass
    raise FormatError(f"the {NOTE} property of {name!r} is damaged; delete it to use the names as written")
