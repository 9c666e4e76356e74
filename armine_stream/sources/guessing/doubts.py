"""The one place where plans are weighed. A plan's doubt is the sum of the points of the signs against it.

Each sign has a strength from 0 to 1, which scales its points. `docs/guessing.md` states the same table.
"""

import itertools
import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from ...options import WHITE_SPACE
from ..plan import SEPARATORS
from ..shaping.layouts import Attributes, Layout, Lines, ListColumn, ListOfMarks, Long, OneHot, Record
from ..values import is_text
from . import heading, names
from .cells import is_binary, is_number, is_part_of_a_list
from .proposals import Proposal, are_one_hot_lists, odd_columns

CLEAR_LEAD = 3  # a plan is taken if every other has this much more doubt
TOO_DOUBTFUL = 5  # and, unless its layout is stated, if it has less than this
BROKEN = 2  # what failing on the sample adds to the doubt before reading
RARE_SEPARATOR = 5  # the points of the first sign, which is known before a separator's plans are listed


class Sign(NamedTuple):
    points: int
    words: str
    layouts: tuple[type[Layout], ...]
    strength: Callable[[Proposal], float]


def _ramp(value: float, start: float, full: float) -> float:
    """0 up to `start`, 1 from `full`, and in proportion between."""
    return min(1.0, max(0.0, (value - start) / (full - start)))


def _share(flags: list[bool]) -> float:
    return sum(flags) / max(1, len(flags))


def _joined(proposal: Proposal) -> bool:
    return isinstance(proposal.layout, ListColumn) and bool(proposal.layout.item_sep)


def _cut_by_us(proposal: Proposal) -> bool:
    """Whether it is the plan, and not brackets in the input, that says where a basket's items end."""
    return not isinstance(proposal.layout, ListColumn) or _joined(proposal)


def _unasked(proposal: Proposal) -> float:
    return not proposal.reading.layout


def _splits_cells(proposal: Proposal) -> float:
    return _joined(proposal) and not proposal.reading.item_sep


def _cuts_words(proposal: Proposal) -> float:
    """Whether items would be the words of text, though it is not all numbers."""
    if isinstance(proposal.layout, ListColumn) and proposal.layout.item_sep == WHITE_SPACE:
        return not all(map(is_number, itertools.chain(*proposal.baskets)))
    return proposal.guesses_words


def _first_line(proposal: Proposal) -> float:
    """How far the plan's view of the first line is from the chance that it holds names."""
    sample, reading = proposal.sample, proposal.reading
    if not sample.dialect or reading.header or reading.no_header:
        return 0
    if sample.starts_with_names:
        chance = 1.0
    elif not isinstance(proposal.layout, Lines):
        chance = not sample.starts_with_a_row
    else:
        chance = heading.may_be_names(sample.records) * (not proposal.stated)
    return abs(sample.dialect.header - chance)


def _keeps_title(proposal: Proposal) -> float:
    sample = proposal.sample
    assert sample.dialect
    return proposal.reading.skip is None and heading.title_length(sample.records) > sample.dialect.header


def _ragged(proposal: Proposal) -> float:
    """Whether lines differ in their number of cells or, for a table of records, in many ways in their filled ones."""
    widths = Counter(each.width for each in proposal.sample.records)
    uneven = 1 - max(widths.values()) / widths.total() if widths else 0
    lengths = len({len(each.cells) for each in proposal.sample.records})
    sparse = _ramp(lengths, 2, 4) if isinstance(proposal.layout, Long | Attributes) else 0
    return max(_ramp(uneven, 0, 0.1), sparse) * _unasked(proposal)


def _unnamed_key(proposal: Proposal) -> float:
    """Whether another column's name says more plainly that it is the key."""
    assert isinstance(proposal.layout, Long)
    key, columns = proposal.layout.columns[0], proposal.sample.header.names[:50]
    if names.is_item(key) or names.is_measure(key):
        return 1
    if names.is_basket(key) or not any(map(names.is_id, columns)):
        return 0
    return (not names.is_id(key)) * 0.7 + any(map(names.is_basket, columns)) * 0.3


def _unnamed_item(proposal: Proposal) -> float:
    """Whether another column, which holds single values, is named as items are."""
    layout, sample = proposal.layout, proposal.sample
    if proposal.reading.layout or names.is_item(layout.columns[-1]):
        return 0
    if isinstance(layout, Long) and names.is_measure(layout.columns[-1]):
        return 1
    others = [name for name in sample.single_valued[:50] if name not in layout.columns]
    return any(map(names.is_item, others)) and (isinstance(layout, Long) or len(others) > 1)


def _named_columns(proposal: Proposal) -> float:
    return not names.are_numbered(proposal.layout.columns) and not proposal.reading.layout


def _even(proposal: Proposal) -> float:
    """Whether nearly all the rows have as many items; all of them, if they are integers among white space."""
    sample, lengths = proposal.sample, Counter(map(len, proposal.baskets))
    if sample.is_fimi or (sample.dialect and sample.dialect.null):
        return 0
    if sample.text and sample.text.numeric:
        return len(lengths) <= 1
    return max(lengths.values(), default=1) > 0.9 * lengths.total()


def _has_field(proposal: Proposal) -> float:
    ignored = (*proposal.options.get("ignore", ()), *proposal.reading.ignore, *proposal.sample.header.aside)
    if not proposal.stated and proposal.sample.ends_with_a_field:
        return 1
    left = any(name not in ignored for name in proposal.sample.fields(proposal.stated))
    return left / (2 if "ignore" in proposal.options else 1)  # the first is much the likeliest


def _repeated_key(proposal: Proposal) -> float:
    listed = isinstance(proposal.layout, ListColumn)
    if proposal.reading.layout or not (listed or "ignore" in proposal.options):
        return 0
    return proposal.sample.repeats_a_key(beside=proposal.layout.columns if listed else ())


def _padding(proposal: Proposal) -> float:
    return proposal.reading.null is None and proposal.sample.padding is not None


def _lone(proposal: Proposal) -> float:
    """How far most baskets have fewer than two items."""
    text = proposal.sample.text
    if not _cut_by_us(proposal) or (isinstance(proposal.layout, Lines) and text and text.numeric):
        return 0
    lone = _ramp(_share([len(set(basket)) < 2 for basket in proposal.baskets]), 0.5, 1)
    if isinstance(proposal.layout, Long) and names.is_id(proposal.layout.columns[0]):
        return lone * (1 - _scattered(proposal))  # in a shuffled table, a key's other rows are below the sample
    return lone


def _repeats(proposal: Proposal) -> float:
    if not _cut_by_us(proposal) or proposal.sample.is_fimi:
        return 0
    distinct, all_ = sum(len(set(basket)) for basket in proposal.baskets), sum(map(len, proposal.baskets))
    return _ramp(1 - distinct / all_ if all_ else 0, 0.15, 0.5)


def _one_offs(proposal: Proposal) -> float:
    if not _cut_by_us(proposal):
        return 0
    times = Counter(itertools.chain.from_iterable(proposal.baskets))
    return _ramp(sum(count == 1 for count in times.values()) / max(1, times.total()), 0.5, 1)


def _uncut(proposal: Proposal) -> float:
    """The share of the baskets with an item that holds a list, or a separator that the plan does not use."""
    layout, dialect = proposal.layout, proposal.sample.dialect
    if not _cut_by_us(proposal):
        return 0
    marks = "".join(mark for mark in SEPARATORS if not dialect or mark != dialect.separator)
    holds = re.compile(rf"[{marks}]|^\d+( \d+)+$").search
    if isinstance(layout, Attributes | OneHot):  # their cells may well hold commas, but their names hardly
        return bool(dialect) and _ramp(_share([bool(holds(name)) for name in layout.columns[:50]]), 0.25, 0.5)
    rows = proposal.sample.rows if isinstance(layout, Lines) else proposal.baskets
    uncut = {item for item in set(itertools.chain(*rows)) if holds(item) or is_part_of_a_list(item)}
    return _ramp(_share([not uncut.isdisjoint(row) for row in rows]), 0.1, 0.6)


def _only_marks(proposal: Proposal) -> float:
    if isinstance(proposal.layout, ListColumn):
        return not proposal.reading.layout and are_one_hot_lists(proposal.sample, proposal.layout)
    items = set(itertools.chain.from_iterable(proposal.baskets))
    return not proposal.stated and bool(items) and all(map(is_binary, items))


def _bare_brackets(proposal: Proposal) -> float:
    """Whether the cells are single words in brackets, or tuples of one length with no quotes, as a point is."""
    sample, name = proposal.sample, proposal.layout.columns[0]
    if _cut_by_us(proposal) or sample.container.lists or not is_text(sample.header.type_of(name)):
        return 0
    cells = [cell for cell in sample.column(name) if cell]
    if proposal.reading.column or any(re.search(r"""['"]|^\[[\d\s]*\]$|^\w""", cell) for cell in cells):
        return 0
    lengths = set(map(len, proposal.baskets))
    return lengths == {1} or (len(lengths) == 1 and all(cell[0] == "(" for cell in cells))


def _odd_column(proposal: Proposal) -> float:
    return bool(odd_columns(proposal.sample, proposal.layout.columns))


def _counts(proposal: Proposal) -> float:
    """Whether the cells are numbers other than 0, 1 and -1."""
    if proposal.plain or proposal.reading.layout:
        return 0
    cells = {cell for name in proposal.layout.columns[:20] for cell in proposal.sample.column(name)}
    return any(is_number(cell) and not is_binary(cell.removeprefix("-")) for cell in cells)


def _full(proposal: Proposal) -> float:
    if proposal.plain or proposal.reading.layout:
        return 0
    cells = len(proposal.baskets) * len(proposal.layout.columns)
    return _ramp(sum(map(len, proposal.baskets)) / max(1, cells), 0.6, 0.9)


def _scattered(proposal: Proposal) -> float:
    """The share of a key's further rows that do not follow its others."""
    keys = proposal.sample.column(proposal.layout.columns[0])
    distinct, stretches = len(set(keys)), sum(1 for _ in itertools.groupby(keys))
    return (stretches - distinct) / max(1, len(keys) - distinct)


def _no_rows(proposal: Proposal) -> float:
    return bool(proposal.sample.dialect) and not proposal.stated and not proposal.baskets


_ALL = (Layout,)
_ROWS = (Lines, Record)
_LISTS = (Lines, Record, Long, ListColumn)
_TABLES = (Long, Attributes, OneHot, ListColumn)

BEFORE_READING = (
    Sign(RARE_SEPARATOR, "its separator is in fewer lines than another", _ALL, lambda proposal: proposal.rarity),
    Sign(5, "the first line looks otherwise than it is taken", _ALL, _first_line),
    Sign(5, "a title is read as data", (Lines,), _keeps_title),
    Sign(4, "the lines are ragged", _TABLES, _ragged),
    Sign(3, "it is a long table", (Long,), _unasked),
    Sign(5, "it is a table of attributes", (Attributes,), _unasked),
    Sign(4, "it is a list of one-hot marks", (ListOfMarks,), _unasked),
    Sign(3, "it splits cells", (ListColumn,), _splits_cells),
    Sign(1, "it drops a column", _ALL, lambda proposal: "ignore" in proposal.options),
    Sign(3, "the columns have names of their own", (Record,), _named_columns),
    Sign(3, "the names suggest another column for the key", (Long,), lambda each: _unasked(each) * _unnamed_key(each)),
    Sign(4, "the names suggest another column for the items", (Long, ListColumn), _unnamed_item),
)
AFTER_READING = (
    Sign(1, "it cuts text into words", (Lines, ListColumn), _cuts_words),
    Sign(5, "the rows are all of one length", _ROWS, _even),
    Sign(8, "a column holds an id, a size or another field", _ROWS, _has_field),
    Sign(5, "a mark such as NA pads the rows", (Lines,), _padding),
    Sign(5, "a key repeats beside the baskets", (Lines, Record, ListColumn), _repeated_key),
    Sign(4, "most baskets have one item", _LISTS, _lone),
    Sign(4, "items repeat within baskets", _LISTS, _repeats),
    Sign(2, "most items occur once", _LISTS, _one_offs),
    Sign(5, "items hold lists or separators", (*_LISTS, Attributes, OneHot), _uncut),
    Sign(5, "the only items are 0 and 1", _LISTS, _only_marks),
    Sign(5, "the cells only happen to be in brackets", (ListColumn,), _bare_brackets),
    Sign(6, "a column is an id or a total", (OneHot,), _odd_column),
    Sign(3, "the cells are quantities", (OneHot,), _counts),
    Sign(3, "nearly every item is in every basket", (OneHot,), _full),
    Sign(2, "the rows of a key are scattered", (Long,), _scattered),
    Sign(5, "no row is left", _ALL, _no_rows),
)


def weigh(proposal: Proposal, signs: tuple[Sign, ...]) -> dict[str, float]:
    """The points of each of these signs that is against the plan."""
    fitting = (sign for sign in signs if isinstance(proposal.layout, sign.layouts))
    return {sign.words: points for sign in fitting if (points := sign.points * sign.strength(proposal))}
