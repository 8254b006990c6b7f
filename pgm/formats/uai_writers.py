"""Tells the UAI files of aGrUM and pgmpy, whose tables are not in UAI's order, by how they are laid out.

They are refused, and only where the order matters: neither names its version, so neither order can be relied on.
"""

import re

import numpy as np

from pgm.errors import FormatError
from pgm.formats.text import line_at
from pgm.potentials.base import Floats
from pgm.potentials.stored import ROW_TOLERANCE

# Two empty lines after the scopes; then tables whose rows are indented and end in a space.
_AGRUM = re.compile(r"BAYES\n\d+\n(?:\d+ )++\n(?:.+\n)++\n\n(?:\d+\n(?:  \S.* \n)++\n)++\s*")
# One empty line after the scopes; then each table on one line, with a point or an exponent in every number.
_PGMPY = re.compile(r"BAYES\n\d+\n(.+)\n(?:.+\n)++(?:\n\d+\n(?:\d[.e]\S++ ?)++)++\s*")


def refuse_foreign_network(text: str, tables: list[Floats], first_scope_line: int, last_scope_line: int) -> None:
    """`tables` are in UAI's order, in which their rows sum to 1."""
    scope_lines = text.split("\n", last_scope_line)[first_scope_line - 1 : last_scope_line]
    commented = all("#" in line for line in scope_lines if line.strip())
    if (commented or _AGRUM.fullmatch(text)) and any(_order_matters(table.shape[:-1]) for table in tables):
        sign, mend = ("a comment after each scope", "delete the comments") if commented else ("its layout", "unindent")
        raise FormatError(
            f"{sign} marks a file from aGrUM, which has the first parent fastest where UAI has the last. "
            f"Save it from pyAgrum as BIF or, if the tables are in UAI's order, {mend}",
            first_scope_line,
        )
    if (layout := _PGMPY.fullmatch(text)) and (counts := layout[1].split()) == sorted(counts):
        theirs = [table.ravel().reshape(table.shape, order="F") for table in tables]
        fits = all(abs(table.sum(-1) - 1).max() <= ROW_TOLERANCE for table in theirs)
        if fits and not all(map(np.array_equal, tables, theirs)):
            raise FormatError(
                "its layout marks a file from pgmpy, which has the child slowest where UAI has it fastest, and the "
                "rows sum to 1 either way. Save it from pgmpy as BIF or, if the tables are in UAI's order, put an "
                "empty line between them",
                first_scope_line,
            )


def refuse_foreign_graph(text: str, tables: list[Floats]) -> None:
    if "# nbr Factors" in text and any(_order_matters(table.shape) for table in tables):
        raise FormatError(
            "this comment marks a file from aGrUM, whose tables do not follow the order of their scopes. "
            "If they are in UAI's order, with the last variable fastest, delete the comment",
            line_at(text, text.index("# nbr Factors")),
        )


def _order_matters(shape: tuple[int, ...]) -> bool:
    return sum(length > 1 for length in shape) > 1
