"""The public functions: their signatures. `pipelines.py` checks their options and does the work.

Each signature is written out, so that editors and `help` show it. A test keeps it like the command's flags, and the
docstrings get their lists of options from `described.py`.
"""

import difflib
import functools
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

from pyarrow.fs import FileSystem

from . import pipelines
from .described import IN_PYTHON, OPTIONS_OF
from .options import EXPLANATIONS, MAX_RESULTS, PARTNERS, RECOMMENDATIONS
from .results.profile import Profile
from .results.result import Result

Path = str | os.PathLike[str]
Number = float | Fraction | Decimal | str  # text may be a percentage, as in "1%"
Name = str | int  # of a column
Names = Name | Iterable[Name]
Texts = str | Iterable[str]
Items = object | Iterable[object]
Layout = Literal["baskets", "long", "onehot", "table"]
Strategy = Literal["auto", "candidates", "projection"]

_ELSEWHERE = {  # what other libraries call our options
    "min_support": "minsup",
    "min_confidence": "minconf",
    "min_threshold": "minconf",
    "max_len": "maxlen",
    "max_length": "maxlen",
    "metric": "sort",
    "n_jobs": "threads",
}


def _public[**Parameters, Returned](function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """The function with its options in its docstring, and with the right name in the error for a mistyped one."""
    options = OPTIONS_OF[function.__name__] + IN_PYTHON
    code = function.__code__
    known = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]

    @functools.wraps(function)
    def checked(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
        for name in (name for name in keywords if name not in known):
            near = difflib.get_close_matches(_ELSEWHERE.get(name, name), known, 1)
            hint = f"; did you mean {near[0]!r}?" if near else ""
            raise TypeError(f"{function.__name__}() got an unexpected keyword argument {name!r}{hint}")
        return function(*arguments, **keywords)

    entries = (f"{each.name}: {each.help}{' One, or a list.' * each.usage.endswith('...')}" for each in options)
    listed = "\n".join(re.sub(r"--([a-z]+)", r"`\1`", entry) for entry in entries)
    checked.__doc__ = f"{(function.__doc__ or '').rstrip()}\n\n    Args:\n{textwrap.indent(listed, ' ' * 8)}\n"
    return checked


def _kept(pipeline: AbstractContextManager[Result]) -> Result:
    """The pipeline's result, which outlasts its job."""
    with pipeline as result:
        return result._kept()


@_public
def mine(
    inputs: Any,
    *,
    minsup: Number | None = None,
    mincount: int | None = None,
    minlen: int = 1,
    maxlen: int | None = None,
    closed: bool = False,
    maximal: bool = False,
    generators: bool = False,
    contains: Items = (),
    top: int | None = None,
    unordered: bool = False,
    max_results: int = MAX_RESULTS,
    sort: Literal["count", "value"] | None = None,
    by: Names = (),
    value: Name | None = None,
    layout: Layout | None = None,
    column: Name | None = None,
    item_sep: str | None = None,
    basket: Names = (),
    item: Name | None = None,
    label: Name | None = None,
    ignore: Names = (),
    header: bool = False,
    no_header: bool = False,
    sep: str | None = None,
    skip: int | None = None,
    null: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    derive: Texts | Mapping[str, str] = (),
    where: str | Sequence[str] | None = None,
    decimal: Literal[".", ","] = ".",
    date_format: str | None = None,
    bin: Texts = (),
    weight: Name | None = None,
    catalog: Any = None,
    level: Names = (),
    roll_up: Name | None = None,
    fold_case: bool = False,
    exclude: Items = (),
    max_basket: int | None = None,
    memory: str | int | None = None,
    threads: int | None = None,
    workdir: Path | None = None,
    strategy: Strategy = "auto",
    scheduler: Any = None,
    filesystem: FileSystem | None = None,
    progress: bool = False,
) -> Result:
    """The frequent itemsets of `inputs`: paths, URLs, tables, frames, streams or any iterable of baskets.

    It needs `minsup`, `mincount` or `top`.

    >>> mine([["tea", "milk"], ["tea"]], minsup="100%").to_arrow()["items"].to_pylist()
    [['tea']]
    """
    return _kept(pipelines.mine(inputs, locals()))


@_public
def rules(
    inputs: Any,
    *,
    minsup: Number | None = None,
    mincount: int | None = None,
    measure: Texts = (),
    sort: str | None = None,
    minconf: Number | None = None,
    minlift: Number | None = None,
    antecedent: Items = (),
    consequent: Items = (),
    max_consequent: int | None = None,
    prune: bool = False,
    alpha: Number | None = None,
    minlen: int = 1,
    maxlen: int | None = None,
    closed: bool = False,
    maximal: bool = False,
    generators: bool = False,
    contains: Items = (),
    top: int | None = None,
    unordered: bool = False,
    max_results: int = MAX_RESULTS,
    by: Names = (),
    value: Name | None = None,
    layout: Layout | None = None,
    column: Name | None = None,
    item_sep: str | None = None,
    basket: Names = (),
    item: Name | None = None,
    label: Name | None = None,
    ignore: Names = (),
    header: bool = False,
    no_header: bool = False,
    sep: str | None = None,
    skip: int | None = None,
    null: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    derive: Texts | Mapping[str, str] = (),
    where: str | Sequence[str] | None = None,
    decimal: Literal[".", ","] = ".",
    date_format: str | None = None,
    bin: Texts = (),
    weight: Name | None = None,
    catalog: Any = None,
    level: Names = (),
    roll_up: Name | None = None,
    fold_case: bool = False,
    exclude: Items = (),
    max_basket: int | None = None,
    memory: str | int | None = None,
    threads: int | None = None,
    workdir: Path | None = None,
    strategy: Strategy = "auto",
    scheduler: Any = None,
    filesystem: FileSystem | None = None,
    progress: bool = False,
) -> Result:
    """Association rules, from anything that `mine` takes, or with no scan from itemsets that it returned or saved.

    Baskets need `minsup` or `mincount`.

    >>> rules([["tea", "milk"], ["tea"]], mincount=1, minconf=1).to_arrow()["consequent"].to_pylist()
    [['tea']]
    """
    return _kept(pipelines.rules(inputs, locals()))


@_public
def partners(
    inputs: Any,
    *,
    minsup: Number | None = None,
    mincount: int | None = None,
    top: int = PARTNERS,
    sort: str = "g_squared",
    measure: Texts = (),
    by: Names = (),
    value: Name | None = None,
    layout: Layout | None = None,
    column: Name | None = None,
    item_sep: str | None = None,
    basket: Names = (),
    item: Name | None = None,
    label: Name | None = None,
    ignore: Names = (),
    header: bool = False,
    no_header: bool = False,
    sep: str | None = None,
    skip: int | None = None,
    null: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    derive: Texts | Mapping[str, str] = (),
    where: str | Sequence[str] | None = None,
    decimal: Literal[".", ","] = ".",
    date_format: str | None = None,
    bin: Texts = (),
    weight: Name | None = None,
    catalog: Any = None,
    level: Names = (),
    roll_up: Name | None = None,
    fold_case: bool = False,
    exclude: Items = (),
    max_basket: int | None = None,
    memory: str | int | None = None,
    threads: int | None = None,
    workdir: Path | None = None,
    strategy: Strategy = "auto",
    scheduler: Any = None,
    filesystem: FileSystem | None = None,
    progress: bool = False,
) -> Result:
    """Each item's `top` best companions, as rules with one item on each side and a `rank`, from two scans.

    A companion shares at least two baskets with the item, unless a threshold is given, and has a lift above 1.

    >>> partners([["tea", "milk"], ["tea", "milk"], ["soap"]]).to_arrow()["consequent"].to_pylist()
    [['tea'], ['milk']]
    """
    return _kept(pipelines.partners(inputs, locals()))


@_public
def explain(
    inputs: Any,
    *,
    target: str,
    top: int = EXPLANATIONS,
    maxlen: int = 3,
    minsup: Number | None = None,
    mincount: int | None = None,
    alpha: Number = 0.05,
    measure: Texts = (),
    layout: Layout | None = None,
    column: Name | None = None,
    item_sep: str | None = None,
    basket: Names = (),
    item: Name | None = None,
    label: Name | None = None,
    ignore: Names = (),
    header: bool = False,
    no_header: bool = False,
    sep: str | None = None,
    skip: int | None = None,
    null: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    derive: Texts | Mapping[str, str] = (),
    where: str | Sequence[str] | None = None,
    decimal: Literal[".", ","] = ".",
    date_format: str | None = None,
    bin: Texts = (),
    weight: Name | None = None,
    catalog: Any = None,
    level: Names = (),
    roll_up: Name | None = None,
    fold_case: bool = False,
    exclude: Items = (),
    max_basket: int | None = None,
    memory: str | int | None = None,
    threads: int | None = None,
    workdir: Path | None = None,
    strategy: Strategy = "auto",
    scheduler: Any = None,
    filesystem: FileSystem | None = None,
    progress: bool = False,
) -> Result:
    """The few combinations of items that account for the baskets that meet `target`, as rules with a `coverage`.

    A table needs no `layout`, and its numeric columns are cut where that tells most.
    """
    return _kept(pipelines.explain(inputs, locals()))


@_public
def recount(
    saved: Result | Path,
    inputs: Any,
    *,
    measure: Texts = (),
    alpha: Number | None = None,
    by: Names = (),
    layout: Layout | None = None,
    column: Name | None = None,
    item_sep: str | None = None,
    basket: Names = (),
    item: Name | None = None,
    label: Name | None = None,
    ignore: Names = (),
    header: bool = False,
    no_header: bool = False,
    sep: str | None = None,
    skip: int | None = None,
    null: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    derive: Texts | Mapping[str, str] = (),
    where: str | Sequence[str] | None = None,
    decimal: Literal[".", ","] = ".",
    date_format: str | None = None,
    bin: Texts = (),
    weight: Name | None = None,
    catalog: Any = None,
    level: Names = (),
    roll_up: Name | None = None,
    fold_case: bool = False,
    exclude: Items = (),
    max_basket: int | None = None,
    memory: str | int | None = None,
    threads: int | None = None,
    workdir: Path | None = None,
    strategy: Strategy = "auto",
    scheduler: Any = None,
    filesystem: FileSystem | None = None,
    progress: bool = False,
) -> Result:
    """Saved itemsets or rules, in their order, counted on `inputs` in one scan, with the old figures beside the new."""
    return _kept(pipelines.recount(saved, inputs, locals()))


@_public
def recommend(
    rules: Result | Path,
    inputs: Any = None,
    *,
    with_items: Items = None,
    top: int = RECOMMENDATIONS,
    layout: Layout | None = None,
    column: Name | None = None,
    item_sep: str | None = None,
    basket: Names = (),
    item: Name | None = None,
    label: Name | None = None,
    ignore: Names = (),
    header: bool = False,
    no_header: bool = False,
    sep: str | None = None,
    skip: int | None = None,
    null: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    derive: Texts | Mapping[str, str] = (),
    where: str | Sequence[str] | None = None,
    decimal: Literal[".", ","] = ".",
    date_format: str | None = None,
    bin: Texts = (),
    weight: Name | None = None,
    catalog: Any = None,
    level: Names = (),
    roll_up: Name | None = None,
    fold_case: bool = False,
    exclude: Items = (),
    max_basket: int | None = None,
    memory: str | int | None = None,
    threads: int | None = None,
    workdir: Path | None = None,
    strategy: Strategy = "auto",
    scheduler: Any = None,
    filesystem: FileSystem | None = None,
    progress: bool = False,
) -> Result:
    """For each basket of `inputs`, or for the one basket `with_items`, the best `top` items that it does not hold.

    They are ranked by confidence, unless the rules were made by `partners` or with a `sort`, which then ranks them.
    """
    return _kept(pipelines.recommend(rules, inputs, locals()))


@_public
def inspect(
    inputs: Any,
    *,
    layout: Layout | None = None,
    column: Name | None = None,
    item_sep: str | None = None,
    basket: Names = (),
    item: Name | None = None,
    label: Name | None = None,
    ignore: Names = (),
    header: bool = False,
    no_header: bool = False,
    sep: str | None = None,
    skip: int | None = None,
    null: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    derive: Texts | Mapping[str, str] = (),
    where: str | Sequence[str] | None = None,
    decimal: Literal[".", ","] = ".",
    date_format: str | None = None,
    bin: Texts = (),
    weight: Name | None = None,
    catalog: Any = None,
    level: Names = (),
    roll_up: Name | None = None,
    fold_case: bool = False,
    exclude: Items = (),
    max_basket: int | None = None,
    memory: str | int | None = None,
    threads: int | None = None,
    workdir: Path | None = None,
    strategy: Strategy = "auto",
    scheduler: Any = None,
    filesystem: FileSystem | None = None,
    progress: bool = False,
) -> Profile:
    """What is in `inputs`, and which threshold to try, from one scan."""
    with pipelines.inspect(inputs, locals()) as profile:
        return profile


def compile(*, progress: bool = False) -> None:
    """Compile every kernel now, for a container image or a cluster's workers. Later runs then need less memory."""
    pipelines.compile_kernels(progress)
