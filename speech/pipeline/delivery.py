"""Where a separation goes, and whether a report goes with it."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pgm.support import FilePath
from speech.audio.files import files_among
from speech.audio.recording import Audio, Source
from speech.errors import OptionError, OutputError
from speech.report.page import page_of
from speech.results.gathering import Gathering, Piece
from speech.results.separation import Separation, output_paths, report_path, result_paths, title_of, write_report
from speech.support.notices import tell
from speech.support.outputs import Input, check_free


@dataclass(frozen=True)
class Delivery:
    """Without a folder, the result stays in memory."""

    folder: FilePath | None
    overwrite: bool
    report: bool = False
    stamp: str = ""  # written into the audio files, for a later batch to know them by

    def __post_init__(self) -> None:
        if self.report not in (True, False):
            raise OptionError(f"report must be True or False, got {self.report!r}; the page goes where the audio does")

    def paths(self, names: Sequence[str], audio: Audio) -> list[Path]:
        if self.folder is None:
            return []
        return [*result_paths(self.folder, names, title_of(audio)), *([report_path(self.folder)] * self.report)]

    def check(self, names: Sequence[str], audio: Audio, inputs: Iterable[Input] = ()) -> None:
        """Refuse, before any work, a folder in which the result could not be saved."""
        check_free(self.paths(names, audio), self.overwrite, [*files_among(audio), *inputs])

    def tell_of_leftovers(self, names: Sequence[str], count: int) -> None:
        """An earlier result with more talkers would seem part of this one. Its files are not ours to delete."""
        spare = [] if self.folder is None else output_paths(self.folder, names)[count:]
        if left := [str(path) for path in spare if path.exists()]:
            tell(f"this result has {count} tracks; left from another are {', '.join(left)}")

    def result(self, pieces: Iterable[Piece], gathering: Gathering) -> Separation:
        folder = self.folder
        result = (
            gathering.held(pieces) if folder is None else gathering.written(pieces, folder, self.overwrite, self.stamp)
        )
        if not self.report:
            return result
        try:
            return replace(result, report=self._page(result, gathering.source))
        except Exception as error:  # whatever the cause, hours of separation must not go with it
            if folder is not None:
                raise OutputError(f"the audio is saved in {folder}, but its report failed: {error}") from error
            warnings.warn(f"the result has no report, which failed: {error}", stacklevel=3)
            return result

    def _page(self, result: Separation, source: Source) -> str:
        if self.folder is None:
            return page_of(result, source, list(result.sources))
        page = page_of(result, source, output_paths(self.folder, result.names))  # the mapped sources would fill memory
        write_report(self.folder, page, self.overwrite)
        return page
