"""From whatever the user gave to a source that can be scanned as often as the job needs."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import strings
from ..errors import InputError, UsageError
from ..options import Reading, flag
from ..runtime.activity import NOTED, SKIPPED, Activity, record
from ..runtime.job import Job
from ..runtime.workdir import Outcome
from ..runtime.workers import Split
from ..storage.files import File, Watch
from ..storage.finding import describe, find_files, paths_in
from .catalog_file import read_catalog
from .chunk import Source
from .formats.container import Container, Request
from .formats.detecting import open_file
from .formats.snapshots import Snapshot, snapshot_of
from .guessing.choosing import choose, follow
from .guessing.later import watch_for
from .histograms import equal_bins
from .plan import Plan
from .shaping.binning import Binner, Edges
from .shaping.carrying import Carrier
from .shaping.decoding import FAILING_ROWS, Decoder, Placed, Shaper, Shaping, Unread, placed_chunk
from .shaping.layouts import Layout, Lines, ListColumn, Long
from .shaping.numbers import MOST_BASKETS
from .spool import splits_of, unpack, write_spool
from .values import common_type, is_list
lazy from .formats.objects import open_object
lazy from .shaping.regroup import LongTable, commonest_labels, regroup
lazy from .shaping.sql.query import Planner, Query


class Input(NamedTuple):
    """One file or object, understood."""

    name: str
    plan: Plan
    decoder: Decoder
    splits: list[Split]
    once: bool  # whether it can be read only once
    rows: int  # where that is known
    labels: dict[str, str] | None


_CONTAINERS_OF = {"skip": ("text", "workbook", "JSON Lines"), "null": ("text", "workbook"), "sheet": ("workbook",)}


def open_source(
    job: Job,
    inputs: Any,
    reading: Reading,
    filesystem: Any = None,
    *,
    identity: object = None,
    scans: int = 3,
    keyed: bool = False,
    spooled: bool = False,
) -> Source:
    """The baskets of the inputs, ready for this many scans.

    A job with an `identity` resumes from the work folder, if the input is the same too. The chunks of a `keyed`
    source say which row or key each basket has. One that is to be `spooled` is read only once, for any scans.
    """
    catalog, checksum = read_catalog(job, reading, filesystem)
    stated, remote = reading, job.workers is not job.threads
    if catalog and catalog.labels is not None:
        reading = replace(reading, label=None)
    if catalog and reading.value and not catalog.is_nested:
        raise UsageError(
            "--value would count a row twice, since one product's levels may be in one itemset; drop a --level"
        )
    if (snapshot := snapshot_of(inputs, filesystem)) and snapshot.library:
        job.make_room(snapshot.library)
    request = Request(reading, job.budget, job.workers.count, remote)
    opener = _Opener(request, keyed)
    with job.phase("opening", "files", unit="files"):
        snapshot = snapshot or Snapshot(find_files(paths_in(inputs), filesystem))
        files, given = snapshot.files, inputs if snapshot.stream is None else snapshot.stream
        stored = [file for file in files if not file.pipe]
        fingerprints, verify = [file.fingerprint() for file in stored], Watch(stored).verify
        opened = opener.open_files(files, describe(inputs)) if files else [opener.open_object(given)]
    if request.pieces:
        job.make_room(max(request.pieces)._replace(splits=sum(piece.splits for piece in request.pieces)))
    job.budget = job.budget.holding(footers=request.footers + (catalog.nbytes if catalog else 0))
    content = fingerprints if files and len(stored) == len(files) else os.urandom(16)
    expressions = opener.planner and opener.planner.identity
    job.workdir.adopt(None if identity is None else (identity, stated, expressions, keyed, content, checksum))

    source, carrier = replace(opener.source_of(opened, len(files)), verify=verify), opener.lead_carrier
    once, spooled = any(each.once for each in opened) or (remote and not files), spooled or bool(reading.weight)
    if any(each.equal for each in reading.bins):  # their edges are needed before any basket is whole
        source, once, spooled = _spool(job, source), False, False
    shaper = Shaper.of(reading, source.item_type, _binner(job, source, reading, carrier), catalog)
    source = replace(source, item_type=shaper.item_type, shaper=shaper, cut=list(carrier.cut))
    if catalog:
        source.ancestors = catalog.ancestors if catalog.has_levels else None
        source.labels = source.labels if catalog.labels is None else partial(catalog.labels_of, source.item_type)
    if isinstance(opener.lead_plan.layout, Long):
        return _regrouped(job, source, opened, shaper, keyed)
    source = replace(source, convert=Shaping(shaper, source.convert))
    return _spool(job, source) if spooled or (scans > 1 and once) else source


def _binner(job: Job, source: Source, reading: Reading, carrier: Carrier) -> Binner:
    """The binner for a source, which is a spool if any bins are to be equal."""
    bins = dict(zip(carrier.binned, reading.bins, strict=True))
    edges = [Edges(name, each.edges) for name, each in bins.items() if not each.equal]
    if equal := {name: each.equal for name, each in bins.items() if each.equal}:
        edges += equal_bins(job, source.splits, equal, reading.decimal)
    cuts = [Edges(*each) for each in reading.cuts or ()]
    return Binner(reading.decimal, tuple(edges), tuple(cuts), None if reading.finds_cuts else reading.target)


class _Opener:
    """Opens the inputs of one source. The first that it opens is the lead, which the others must be like."""

    def __init__(self, request: Request, keyed: bool) -> None:
        self._request, self._keyed = request, keyed
        self._lead: tuple[Container, Plan] | None = None
        self.planner: Planner | None = None
        self.lead_carrier = Carrier()
        if request.reading.needs_sql:
            self.planner = Planner(request.reading)

    @property
    def lead_plan(self) -> Plan:
        assert self._lead
        return self._lead[1]

    def open_object(self, data: Any) -> Input:
        opened = self._open(open_object(data, self._request))
        self._check_options([opened])
        return opened

    def open_files(self, files: list[File], name: str) -> list[Input]:
        """The files that are not empty, in order. The largest leads, since it shows the layout best."""
        opened: dict[int, Input] = {}
        for place in sorted(range(len(files)), key=lambda place: -files[place].size):
            record("files", 1)
            if container := open_file(files[place], self._request):
                container.is_partition = bool(files[place].partitions)
                opened[place] = self._open(container)
        if not opened:
            raise InputError(
                f"{name} {'is empty' if len(files) == 1 else 'has only empty files'}; there are no baskets"
            )
        self._check_options(opened.values())
        return [opened[place] for place in sorted(opened)]

    def source_of(self, opened: list[Input], files: int) -> Source:
        """The inputs as one source, whose baskets are not yet shaped."""
        reading, lead = self._request.reading, self.lead_plan
        read_type = common_type(((each.name, each.plan.layout.item_type) for each in opened), "items")
        splits = [split for each in opened for split in each.splits]
        placed = [Placed(split, number) for number, split in enumerate(splits)]
        source = Source(placed, placed_chunk, read_type, _in_words(lead, opened, files), lead.to_dict())
        source = replace(source, fold_case=reading.fold_case, labels=_declared_labels(opened))
        source.notes = _unused_columns(reading, opened[0].decoder)
        source.group_fields = [_group_field(opened, place, name) for place, name in enumerate(self.lead_carrier.by)]
        return source

    def _open(self, container: Container) -> Input:
        """The input, with its plan guessed, or following the lead's."""
        reading, planner = self._request.reading, self.planner
        with Activity().current():  # rows that a sample skips are not the run's
            if self._lead:
                plan = follow(container, reading, planner, *self._lead)
            else:
                plan = choose(container, reading, planner)
                self._lead, self._request.item_type = (container, plan), plan.layout.item_type
            decoder = self._decoder(container, plan)
            splits = _splits(container, plan, decoder)
        return Input(container.name, plan, decoder, splits, container.once, container.rows, container.labels)

    def _decoder(self, container: Container, plan: Plan) -> Decoder:
        """What turns an input's rows into chunks under its plan."""
        reading, planner, layout = self._request.reading, self.planner, plan.layout
        decoder = Decoder(layout, None, self._keyed, reading.fold_case, watch_for(container, plan, reading))
        if not (planner or reading.carries):
            return decoder
        header = container.header(plan.dialect)
        if planner:
            planner.precedent = planner.precedent or header
        is_lead = self._lead is not None and container is self._lead[0]
        carrier = Carrier.of(
            reading, planner.extended(header) if planner else header, layout, None if is_lead else self.lead_carrier
        )
        self.lead_carrier = carrier if is_lead else self.lead_carrier
        decoder = replace(decoder, layout=carrier.narrowed(layout), carrier=carrier)
        query = planner.query(header, (*decoder.layout.columns, *carrier.by), carrier.numbers) if planner else None
        if query:
            _check_target(query, layout)
        return replace(decoder, query=query)

    def _check_options(self, opened: Iterable[Input]) -> None:
        """Raises at an option that no input can use."""
        reading, plans = self._request.reading, [each.plan for each in opened]
        if reading.derive and isinstance(self.lead_plan.layout, Lines):
            raise UsageError("--derive makes a column, and lines of items have none; give the layout that reads it")
        for name, containers in _CONTAINERS_OF.items():
            if getattr(reading, name) and not any(plan.container in containers for plan in plans):
                raise UsageError(
                    f"{flag(name)} applies to {' or '.join(containers)} files, not {plans[0].container}; drop it"
                )


def _group_field(opened: list[Input], place: int, name: str) -> pa.Field:
    """One column of --by, in a type that suits every input."""
    types = ((each.name, [*each.decoder.carrier.by.values()][place]) for each in opened)
    return pa.field(name, common_type(types, f"values of {name}"))


def _check_target(query: Query, layout: Layout) -> None:
    """Raises if --target names a column of items, and those that meet it cannot be told from the others."""
    if query.target and isinstance(layout, ListColumn) and layout.columns[0] in query.target.columns:
        spelled_out = not layout.item_sep and not is_list(query.target.uses[0].type)
        if len(query.target.columns) > 1 or spelled_out:
            raise UsageError(
                f"--target names {layout.columns[0]!r}, whose items would explain it by themselves; make the"
                " target with --derive, and drop those items with --exclude"
            )


def _splits(container: Container, plan: Plan, decoder: Decoder) -> list[Split]:
    """A container's splits, unless --where rules its partition out."""
    screen = decoder.screen if container.is_partition else None
    if screen and not screen.passes(container.name, container.header(plan.dialect).constants):
        return [Unread(FAILING_ROWS, container.rows) if container.rows else Unread("files that fail --where", 1)]
    return container.splits(plan, decoder)


def _regrouped(job: Job, source: Source, opened: list[Input], shaper: Shaper, keyed: bool) -> Source:
    """A long table as a spool of baskets."""
    layouts = [(each.name, each.plan.layout) for each in opened if isinstance(each.plan.layout, Long)]
    first = layouts[0][1]
    key_types = {
        key: common_type(((name, layout.key_types[place]) for name, layout in layouts), f"keys in {key}")
        for place, key in enumerate(first.columns[: len(first.key_types)])
    }
    text_bytes = sum(split.size for each in opened if not each.rows for split in each.splits)
    rows, piped = sum(each.rows for each in opened), any(each.once for each in opened)
    item_type = shaper.read_type or shaper.item_type
    table = LongTable(
        source.splits,
        key_types,
        rows,
        text_bytes,
        piped,
        item_type,
        opened[0].decoder.carrier.types(source.group_fields),
    )
    spool = job.workdir.step("spool", partial(regroup, job, table, shaper, keyed, source.verify))
    labels = partial(commonest_labels, job.folder, spool["labels"], job.budget) if first.labelled else source.labels
    return _spooled(replace(source, numbered=False, labels=labels), job, spool)


def _spool(job: Job, source: Source) -> Source:
    """The source as a spool, from one read."""
    spool = job.workdir.step(
        "spool", partial(job.read, "reading", source.splits, source.convert, write_spool, job.folder)
    )
    source.verify()
    return _spooled(source, job, spool)


def _spooled(source: Source, job: Job, spool: Outcome) -> Source:
    if spool.totals.get("baskets", 0) >= MOST_BASKETS:
        raise InputError(f"the weights add up to {MOST_BASKETS:,} or more; divide the column of --weight with --derive")
    splits = splits_of(job.folder, spool["spool"])
    skipped = {name: rows for name, rows in spool.totals.items() if name.startswith((SKIPPED, NOTED))}
    return replace(source, splits=splits, convert=unpack, skipped=skipped, verify=lambda: None)


def _in_words(lead: Plan, opened: list[Input], files: int) -> str:
    containers = " and ".join(dict.fromkeys(each.plan.container_words for each in opened))
    return f"{lead.layout.words} ({containers}{f', {files} files' if files > 1 else ''})"


def _unused_columns(reading: Reading, decoder: Decoder) -> list[str]:
    """A note for each derived column that nothing reads."""
    used = {expression.flag for _, expression in decoder.query.derived} if decoder.query else set()
    unused = [name for name, _ in reading.derived if f"--derive {name}" not in used]
    return [f"Nothing reads the column of --derive {name}; name it in --item, --basket or --where." for name in unused]


def _declared_labels(opened: list[Input]) -> Callable[[pa.Array], pa.Array] | None:
    """The names that SPMF files give their items."""
    names: dict[str, str] = {}
    for each in opened:
        for code, name in (each.labels or {}).items():
            if names.setdefault(code, name) != name:
                raise InputError(
                    f"item {code} is {name!r} in {each.name} but {names[code]!r} in an earlier file; number the"
                    " items alike, or read the files separately"
                )
    codes, labels = strings(list(names)), strings(list(names.values()))
    return (lambda values: labels.take(pc.index_in(values, codes))) if names else None
