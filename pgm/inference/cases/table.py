"""Tables of cases, and the state numbers in them."""

import unicodedata
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pgm.errors import ModelError, listing
from pgm.model.snapshot import Snapshot
from pgm.model.variables import Declaration, Key, Variable

if TYPE_CHECKING:
    from typing_extensions import TypeIs

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?"}  # unless a state is called that


class Frame(Protocol):
    """A DataFrame of pandas or polars."""

    @property
    def columns(self) -> Any: ...


class Column(NamedTuple):
    """Each cell is `values[code]`. None is a missing value, and so is the code -1."""

    codes: NDArray[np.integer]
    values: list[Any]

    @classmethod
    def of(cls, cells: Any) -> "Column":
        if isinstance(cells, Column):
            return cells
        if hasattr(cells, "factorize"):  # pandas
            codes, values = cells.factorize()
            return cls(codes, values.tolist())
        if hasattr(cells, "replace_strict") and not cells.dtype.is_nested():  # polars
            values = cells.drop_nulls().unique()
            codes = cells.replace_strict(values, range(len(values)), default=-1) if len(values) else [-1] * len(cells)
            return cls(np.asarray(codes, np.int64), list(map(_unless_missing, values)))
        array: np.ma.MaskedArray = np.ma.asarray(cells.to_list() if hasattr(cells, "to_list") else cells, object)
        flat = array.ravel().tolist()
        known = {value: code for code, value in enumerate(dict.fromkeys(flat))}
        codes = np.fromiter(map(known.__getitem__, flat), np.int64, len(flat)).reshape(array.shape)
        return cls(codes, list(map(_unless_missing, known)))

    def numbers(self, variable: Declaration) -> NDArray[np.signedinteger]:
        """The cells as state numbers, or -1."""
        numbers = []
        for code, value in enumerate(self.values):
            try:
                numbers.append(-1 if value is None else _number(variable, value))
            except ModelError as error:
                raise ModelError(f"case {np.argwhere(self.codes == code)[0, 0]}: {error}") from None
        return np.array([*numbers, -1], np.min_scalar_type(-variable.cardinality - 1)).take(self.codes)


def _number(variable: Declaration, value: Any) -> int:
    """Files and frames respell states: "TRUE" as True, and "1" as 1.0."""
    try:
        return variable.number_of(value)
    except ModelError:
        meaning = _meaning(value)
        if variable.state_names is None and isinstance(meaning, float):
            return variable.number_of(meaning)
        alike = [number for number, own in enumerate(variable.state_names or ()) if _meaning(own) == meaning]
        if len(alike) == 1:
            return alike[0]
        if alike:
            states = listing(repr(variable.state_names[number]) for number in alike)  # type: ignore[index]
            raise ModelError(f"{value!r} could be any of the states {states} of {variable.name!r}") from None
        if meaning in MISSING:
            return -1
        raise


def _meaning(value: Any) -> str | float:
    text = str(value).strip()
    with suppress(ValueError):
        if (number := float(text)) == number:
            return number
    return unicodedata.normalize("NFC", text).casefold()


def _unless_missing(value: Any) -> Any:
    """NaN is not equal to itself, and pandas's NA answers with NA."""
    return value if isinstance(same := value == value, bool | np.bool_) and same else None


class Cases:
    """A table of evidence with a row for each case. A DataFrame or a list of dicts serves as it is.

    `table` is one of those, or a dict of columns: for each variable, slice or name, state names shaped
    (cases, *its shape). A column may also be named for one variable of an array, as in "x[3]". None, NaN and masked
    cells are unobserved, and so is text such as "NA" that names no state. Columns that name no variable are an error,
    unless every variable has a column.
    """

    def __init__(self, table: "Table | Mapping[Any, Any]") -> None:
        given: Any = table.columns if isinstance(table, Cases) else table
        if hasattr(given, "collect_schema") and not hasattr(given, "__len__"):
            raise ModelError(f"expected a DataFrame, got a {type(table).__name__}; collect() it first")
        count = len(table) if isinstance(table, Cases | Sequence) or hasattr(table, "columns") else None  # type: ignore[arg-type]
        if hasattr(given, "columns") and all(isinstance(name, Hashable) for name in given.columns):
            if len(set(names := list(given.columns))) < len(names):
                raise ModelError(f"two columns are named {next(own for own in names if names.count(own) > 1)!r}")
            given = {name: given[name] for name in names}
        elif isinstance(given, Sequence) and all(isinstance(case, Mapping) for case in given):
            given = {key: [case.get(key) for case in given] for key in {key: 0 for case in given for key in case}}
        if not isinstance(given, Mapping):
            raise ModelError(f"expected a dict of columns, a DataFrame or a list of dicts, got {type(table).__name__}")
        self.columns: dict[Any, Any] = dict(given)
        """The cells by key."""
        lengths = {_length(key, own) for key, own in self.columns.items()} | ({count} if count is not None else set())
        if len(lengths) != 1:
            raise ModelError(f"expected columns of one length, got lengths {listing(sorted(lengths)) or 'none'}")
        self._count = lengths.pop()

    def __len__(self) -> int:
        return self._count

    def column(self, key: Any, shape: tuple[int, ...] = ()) -> Column:
        column = None
        with suppress(TypeError, ValueError):  # a cell that is a list or an array cannot be hashed
            column = Column.of(self.columns[key])
        if column is None or column.codes.shape[1:] != shape:
            column = _from_rows(list(self.columns[key]), shape)
        if column is None or column.codes.shape != (len(self), *shape):
            wanted = f"states shaped {shape}" if shape else "one state"
            raise ModelError(f"expected {wanted} for each case in the column {str(key)!r}")
        return column

    def check_strays(self, strays: Sequence[Any], absent: Sequence[str], kind: str = "variable") -> None:
        """A misspelt column would otherwise leave its variable unobserved without a word."""
        if strays and absent:
            raise ModelError(
                f"there is no column for {listing(map(repr, absent))} and no {kind} for "
                f"{listing(map(repr, strays))}; rename or drop those"
            )


def _length(key: Any, cells: Any) -> int:
    if isinstance(cells, str | Mapping) or not hasattr(cells, "__len__") or getattr(cells, "ndim", 1) == 0:
        raise ModelError(f"expected the column {str(key)!r} to have a cell for each case, got {cells!r:.80}")
    return len(cells.codes if isinstance(cells, Column) else cells)


def _from_rows(rows: list[Any], shape: tuple[int, ...]) -> Column | None:
    """A column whose cells are arrays, or missing as a whole."""
    blank = np.ma.masked_all(shape, object)
    cells: list[Any] = [
        blank if own is None or (isinstance(own, float) and own != own) else np.ma.asarray(own, object) for own in rows
    ]
    return Column.of(np.ma.stack(cells or [blank])[: len(rows)]) if all(own.shape == shape for own in cells) else None


Table: TypeAlias = Cases | Frame | Sequence[Mapping[Key, Any]]


def is_table(evidence: object) -> "TypeIs[Table]":
    rows = isinstance(evidence, list | tuple) and len(evidence) > 0 and isinstance(evidence[0], Mapping)
    return rows or hasattr(evidence, "columns")


class Observations(NamedTuple):
    """A table in a model's numbers."""

    variables: NDArray[np.int32]
    """(columns,)"""
    states: NDArray[np.signedinteger]
    """(cases, columns), with -1 for unobserved."""

    @classmethod
    def of(cls, cases: Cases, model: Snapshot) -> "Observations":
        named = {key: variable for key in cases.columns if (variable := _variable(model, key)) is not None}
        ids = model.flat_ids(list(named.values()))
        counts = np.bincount(ids, minlength=model.variable_count)
        if counts.max(initial=0) > 1:
            raise ModelError(f"two columns give {model.label(int(counts.argmax()))}")
        absent = list(map(model.label, np.flatnonzero(counts == 0)[:99].tolist()))
        cases.check_strays([key for key in cases.columns if key not in named], absent)
        columns = [
            cases.column(key, own.shape).numbers(own.declaration).reshape(len(cases), own.size).T
            for key, own in named.items()
        ]
        states = np.concatenate([np.empty((0, len(cases)), np.int8), *columns])
        used = states.max(1, initial=-1) >= 0
        return cls(ids[used], states[used].T)


def _variable(model: Snapshot, key: Any) -> Variable | None:
    key = str(key) if isinstance(key, int | np.integer) else key  # a UAI file's variables are named by their numbers
    if isinstance(key, Variable) or key in model.variables:
        return model[key]
    is_label = isinstance(key, str) and key.endswith("]") and key in model.ids_by_label
    return model.single(model.ids_by_label[key]) if is_label else None
