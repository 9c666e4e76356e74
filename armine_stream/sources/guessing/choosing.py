"""Taking the plan that is clearly ahead, or else refusing with the ways to read the input."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ...errors import InputError
from ...options import Reading
from ..formats.container import Container
from ..formats.delimited import DelimitedFile
from ..plan import Dialect, Plan
from ..rows import listed
from ..shaping.layouts import Attributes, Lines, ListColumn, Long, OneHot
from .dialects import dialects_with, possible_separators
from .doubts import BROKEN, CLEAR_LEAD, RARE_SEPARATOR, TOO_DOUBTFUL
from .proposals import MinedAlready, Proposal, in_columns, in_lines
from .sample import Sample
from .trial import Trial
from .ways import Way, refusal
lazy from ..shaping.sql.query import Planner

_LIKELIEST_WAYS = 4  # are printed, and then the best of each other layout that has the first one's separator
_FAR_BEHIND = 10
_MEANINGS = {Long: "each row is one item", OneHot: "each column is an item", Attributes: "each row is a record"}


def choose(container: Container, reading: Reading, planner: Planner | None) -> Plan:
    """The plan for an input. Raises if no plan is clearly ahead, or if the likeliest fails on the first rows."""
    if reading.wants_a_table:
        with contextlib.suppress(InputError):
            taken = None if reading.bin else _Guess(container, reading, planner).taken()
            if taken and isinstance(taken.proposal.layout, ListColumn | OneHot):
                return taken.proposal.plan
        reading = replace(reading, layout="table")
    guess = _Guess(container, reading, planner)
    if taken := guess.taken():
        return taken.proposal.plan
    raise guess.refusal()


def follow(container: Container, reading: Reading, planner: Planner | None, lead: Container, plan: Plan) -> Plan:
    """The plan for a further input: one like the lead's `plan`, unless another is clearly ahead of all those."""
    if container.continues(lead, plan):
        return plan
    if isinstance(plan.layout, Attributes):
        reading = replace(reading, layout="table")
    guess = _Guess(container, reading, planner, plan.dialect.separator if plan.dialect else None)
    if guess.only and _alike(guess.only.proposal.plan, plan):
        return guess.only.proposal.plan
    ranked = guess.ranked(wanted=lambda trial: trial.may_be_taken and _alike(trial.proposal.plan, plan))
    alike = next((each for each in ranked if each.may_be_taken and _alike(each.proposal.plan, plan)), None)
    guess.raise_fault(alike or next(iter(ranked), None))
    if alike and (alike.same_baskets(ranked[0]) or not _clearly_ahead(ranked[0].doubt, alike.doubt)):
        return alike.proposal.plan
    raise InputError(
        f"{lead.name} holds {plan}, but {container.name} seems to hold {ranked[0].proposal.plan}; give --layout,"
        " --sep and --header or --no-header, or read them separately"
    )


def _clearly_ahead(doubt: float, other: float) -> bool:
    return round(other - doubt, 6) >= CLEAR_LEAD


def _alike(plan: Plan, lead: Plan) -> bool:
    """Whether two plans have the same layout. Lines of items must also share their dialect, apart from `skip`."""
    if plan.dialect and lead.dialect and Lines in (type(plan.layout), type(lead.layout)):
        traits = [(type(each.layout), each.dialect and replace(each.dialect, skip=0)) for each in (plan, lead)]
        return traits[0] == traits[1]
    return plan.layout.name == lead.layout.name


class _Guess:
    """The plans for one input under some options. Those that cannot come close are neither listed nor tried."""

    def __init__(
        self,
        container: Container,
        reading: Reading,
        planner: Planner | None,
        usual: str | None = None,
        samples: dict[Dialect | None, Sample] | None = None,
    ) -> None:
        """`usual` is the separator of the files beside this one, and `samples` those of an earlier guess."""
        self._container, self._reading, self._planner = container, reading, planner
        self._samples = {} if samples is None else samples
        self._unlisted: list[InputError] = []  # why some dialects have no plan with the stated columns
        self._broken: list[tuple[float, InputError]] = []  # the rarity of separators that meet a broken quote
        self._separators: list[tuple[str, float]] = []  # those whose plans are still to be listed
        self.trials: list[Trial] = []
        if isinstance(container, DelimitedFile):
            self._separators = list(possible_separators(container, reading, usual).items())
        else:
            self._list(in_columns, None, 0)

    @property
    def only(self) -> Trial | None:
        """The one plan that typed columns allow, if it is so. Taking it needs no look at their rows."""
        alone = len(self.trials) == 1 and not isinstance(self._container, DelimitedFile)
        return self.trials[0] if alone and self.trials[0].may_be_taken else None

    def taken(self) -> Trial | None:
        """The plan to take, if any. Raises if the likeliest one fails."""
        if self.only and self.only.proposal.stated:
            return self.only
        ranked = self.ranked(wanted=lambda trial: trial.may_be_taken)
        self.raise_fault(next(iter(ranked), None))
        best = next((each for each in ranked if each.may_be_taken), None)
        if best is None or not all(
            best.same_baskets(each) for each in ranked if not _clearly_ahead(best.doubt, each.doubt)
        ):
            return None
        return best if best.proposal.stated or best.doubt < TOO_DOUBTFUL else None

    def ranked(self, wanted: Callable[[Trial], bool]) -> list[Trial]:
        """The trials that read the sample, least doubt first. It stops once a wanted one is clearly ahead."""
        working: list[Trial] = []
        for prior, trial in self._by_prior():
            if any(wanted(each) and _clearly_ahead(each.doubt, prior) for each in working):
                break
            if trial and trial.works():
                working.append(trial)
        return sorted(working, key=lambda each: each.doubt)

    def raise_fault(self, best: Trial | None) -> None:
        """Raises what is wrong with the input, if a plan that fails on it is ahead of the best that does not."""
        for rarity, error in self._broken:
            if best is None or rarity < best.proposal.rarity:
                raise error
        failed = [(each, each.fault) for each in sorted(self.trials, key=lambda each: each.prior) if each.fault]
        for trial, fault in failed:
            rival = best is not None and (best.doubt < trial.doubt or (best.may_be_taken and best.prior < trial.prior))
            if trial.may_be_taken and not rival:
                raise fault
        unlikely = best is not None and self._reading.layout and not best.may_be_taken and best.doubt >= BROKEN
        if self._unlisted and (best is None or unlikely):
            raise self._unlisted[0]
        if best is None:
            raise failed[0][1] if failed else self._undecided([], "")

    def refusal(self) -> InputError:
        """The error that prints the ways."""
        ranked, ways, shown = self.ranked(wanted=lambda trial: False), [], list[Trial]()
        for trial in ranked:
            if _worth_showing(trial, shown) and not any(map(trial.same_baskets, shown)) and (way := self._way(trial)):
                ways.append(way)
                shown.append(trial)
        natural = next((each for each in ranked if each.may_be_taken and each.doubt > CLEAR_LEAD / 2), None)
        heaviest = natural and max(natural.signs.items(), key=lambda sign: sign[1])[0]
        return self._undecided(ways, f" (read as {natural.proposal.layout.words}, {heaviest})" if natural else "")

    def _undecided(self, ways: list[Way], cause: str) -> InputError:
        first = min(self.trials, key=lambda each: each.prior).proposal.sample if self.trials else None
        shows = f"its columns are {listed(first.header.names, 12)}" if first else "no column holds lists or items"
        if first and first.records:
            shows = f"its first line is {listed(first.records[0].cells, 12)}"
        return refusal(f"cannot tell how {self._container.name} holds its baskets{cause}: {shows}", ways)

    def _way(self, trial: Trial) -> Way | None:
        """The fewest options with which this plan is taken; None if there are none."""
        options = dict(trial.options)
        if not self._selects(trial, options):
            return None
        for name in ("null", "skip", "sep", "no_header", "header"):
            fewer = {key: value for key, value in options.items() if key != name}
            options = fewer if name in options and self._selects(trial, fewer) else options
        baskets = trial.proposal.baskets
        return Way(options, _MEANINGS.get(type(trial.proposal.layout), ""), baskets[0] if baskets else None)

    def _selects(self, trial: Trial, options: dict[str, Any]) -> bool:
        with contextlib.suppress(InputError):
            reading = replace(self._reading, **options)
            taken = _Guess(self._container, reading, self._planner, samples=self._samples).taken()
            return taken is not None and taken.proposal.baskets == trial.proposal.baskets
        return False

    def _by_prior(self) -> Iterator[tuple[float, Trial | None]]:
        """(prior, trial), least prior first; and (bound, None) before another separator's plans are listed."""
        waiting = sorted(self.trials, key=lambda each: each.prior)
        while waiting or self._separators:
            least_prior = RARE_SEPARATOR * self._separators[0][1] if self._separators else None
            if least_prior is None or (waiting and waiting[0].prior < least_prior):
                yield waiting[0].prior, waiting.pop(0)
                continue
            yield least_prior, None
            known = len(self.trials)
            self._list_with(*self._separators.pop(0))
            waiting = sorted([*waiting, *self.trials[known:]], key=lambda each: each.prior)

    def _list_with(self, separator: str, rarity: float) -> None:
        """Adds the plans with one separator to the trials."""
        assert isinstance(self._container, DelimitedFile)
        try:
            for_lines, for_tables = dialects_with(separator, self._container, self._reading)
        except InputError as error:
            self._broken.append((rarity, error))
            return
        for dialect in for_lines:
            found = self._list(in_lines, dialect, rarity)
            if found and self._reading.null is None and (padding := self._samples[dialect].padding):
                self._list(in_lines, replace(dialect, null=padding), rarity)
        for dialect in for_tables:
            self._list(in_columns, dialect, rarity)

    def _list(
        self, lister: Callable[[Sample, Reading], Iterator[Proposal]], dialect: Dialect | None, rarity: float
    ) -> bool:
        """False if listing fails; it adds the plans that one function finds for one dialect to the trials."""
        try:
            if dialect not in self._samples:
                self._samples[dialect] = Sample(self._container, dialect, self._reading, self._planner)
            for proposal in lister(self._samples[dialect], self._reading):
                self.trials.append(Trial(replace(proposal, rarity=rarity)))
        except MinedAlready:
            raise
        except InputError as error:
            self._unlisted.append(error)
            return False
        return True


def _worth_showing(trial: Trial, shown: list[Trial]) -> bool:
    if not shown or (len(shown) < _LIKELIEST_WAYS and trial.doubt < shown[0].doubt + _FAR_BEHIND):
        return True
    plan, first = trial.proposal.plan, shown[0].proposal.plan
    same_cut = (plan.dialect and plan.dialect.separator) == (first.dialect and first.dialect.separator)
    return same_cut and all(plan.layout.name != each.proposal.layout.name for each in shown)
