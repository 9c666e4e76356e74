"""One plan on trial: its doubt, the options that would state it, and whether it may be taken without them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...errors import InputError
from ..shaping.layouts import Lines, ListColumn
from ..text.tokens import NO_SEPARATOR
from . import doubts
from .doubts import BROKEN
from .proposals import Proposal


@dataclass
class Trial:
    """A proposal, weighed as far as was needed."""

    proposal: Proposal
    fault: InputError | None = None  # what reading the sample raised
    signs: dict[str, float] = field(default_factory=dict)  # all of them, once it has been read

    @cached_property
    def prior(self) -> float:
        """The doubt that shows before reading."""
        return sum(doubts.weigh(self.proposal, doubts.BEFORE_READING).values())

    @cached_property
    def doubt(self) -> float:
        """The whole doubt. Typed rows are only read if a sign needs them, which spares a file a read of its own."""
        try:
            if self.proposal.sample.dialect:
                self.proposal.baskets  # noqa: B018 (it raises if the text breaks the plan)
            self.signs = doubts.weigh(self.proposal, doubts.BEFORE_READING + doubts.AFTER_READING)
        except InputError as error:
            self.fault = error
            return self.prior + BROKEN
        return sum(self.signs.values())

    @cached_property
    def options(self) -> dict[str, Any]:
        """Every option that says how it reads, but for those that the user gave."""
        proposal, dialect = self.proposal, self.proposal.sample.dialect
        options = dict(proposal.options)
        if dialect:
            options |= {"header" if dialect.header else "no_header": True, "skip": dialect.skip, "null": dialect.null}
            options |= {} if dialect.separator == NO_SEPARATOR else {"sep": dialect.separator}
        return {name: value for name, value in options.items() if getattr(proposal.reading, name) != value}

    @cached_property
    def may_be_taken(self) -> bool:
        """Whether it may be chosen with no further option."""
        proposal, reading = self.proposal, self.proposal.reading
        sample, dialect, layout = proposal.sample, proposal.sample.dialect, proposal.layout
        named = bool(reading.layout) and not {"ignore", "item_sep"} & set(self.options)
        joined = isinstance(layout, ListColumn) and layout.item_sep
        if not (proposal.plain or named) or (joined and dialect and not reading.column):
            return False
        if dialect is None or sample.text is None:
            return True
        if dialect.null != (reading.null or ""):
            return False
        if not isinstance(layout, Lines):
            return dialect.header or reading.no_header or (isinstance(layout, ListColumn) and not layout.item_sep)
        from_the_top = dialect.skip == max(sample.text.start, reading.skip or 0)
        return not proposal.guesses_words and (reading.header if dialect.header else from_the_top)

    def works(self) -> bool:
        """Whether it reads the sample."""
        return self.doubt >= 0 and self.fault is None

    def same_baskets(self, other: Trial) -> bool:
        try:
            return self is other or self.proposal.baskets == other.proposal.baskets
        except InputError:
            return False
