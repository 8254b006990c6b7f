"""Calling the roll: which of the voices found in a recording are the enrolled speakers."""

from functools import cached_property

import numpy as np

from speech.conversation.naming import matched, voice_of
from speech.errors import AudioError
from speech.networks.listener import VOICE
from speech.pipeline.options import Options
from speech.support.notices import tell


class Roll:
    """`subject` opens a sentence about the recording."""

    def __init__(self, options: Options, subject: str) -> None:
        self.named, self.names, self.subject = tuple(options.speakers or ()), options.names(), subject
        self._has_strangers = options.has_strangers

    @cached_property
    def known(self) -> np.ndarray:
        """(N, E)"""
        return np.reshape(list(map(voice_of, self.named)), (-1, VOICE))

    def named_first(self, voices: np.ndarray) -> list[int | None]:
        """The order for the (K, E) voices that were found. None stands for a named talker who is not among them."""
        talker_of = matched(self.known, voices)
        if len(self.named) + len(voices) - len(talker_of) > len(self.names) and not self._has_strangers:
            talker_of = matched(self.known, voices, least=-2.0)  # there is no track left for a stranger
        named = [talker_of.get(number) for number in range(len(self.named))]
        if None in named and self._has_strangers:
            raise AudioError(f"{self.subject} nobody sounds like {self.names[named.index(None)]!r}; leave them out")
        return [*named, *(talker for talker in range(len(voices)) if talker not in named)]

    def tell_of_absent(self, order: list[int | None], who: str) -> None:
        for name in (name for name, talker in zip(self.names, order, strict=False) if talker is None):
            tell(f"{self.subject} {who} sounds like {name!r}, so that track is silent")
