"""Every option's usage and description, once, for the command's help and for the functions' docstrings.

In a usage, `--closed` is a switch, `--top K` takes a value, and `--exclude ITEM...` may be repeated. The values are
checked by the classes in `options.py`.
"""

from typing import NamedTuple

from . import options


class Option(NamedTuple):
    usage: str
    help: str
    keyword: str = ""  # in Python, where it is not the flag's name
    section: str = ""

    @property
    def flags(self) -> list[str]:
        return [word for word in self.usage.split() if word.startswith("-")]

    @property
    def name(self) -> str:
        """Its keyword in Python."""
        return self.keyword or self.flags[-1].removeprefix("--").replace("-", "_")

    @property
    def value(self) -> str | None:
        """What follows the flag in its usage; None for a switch."""
        last = self.usage.split()[-1]
        return None if last.startswith("-") else last


def _section(title: str, *entries: Option) -> list[Option]:
    return [each._replace(section=title) for each in entries]


THRESHOLD = _section(
    "Threshold",
    Option("--minsup SHARE", "Least share of the baskets, such as 0.01 or 1%."),
    Option("--mincount N", "Least number of baskets."),
)
SELECTION = _section(
    "Choosing results",
    Option("--minlen N", "Fewest items; in a rule, on both sides together."),
    Option("--maxlen N", "Most items."),
    Option("--closed", "Only itemsets with no superset of the same count."),
    Option("--maximal", "Only itemsets with no frequent superset."),
    Option("--generators", "Only itemsets with no subset of the same count."),
    Option("--contains ITEM...", "Only itemsets that hold this item."),
    Option("--top K", "Only the first K rows."),
    Option("--unordered", "Let rows come in any order, which is faster for millions of them."),
    Option("--max-results N", f"Fail rather than return more rows. Default: {options.MAX_RESULTS:,}."),
)
MEASURE = _section("Rules", Option("--measure NAME...", f"Add a column: {', '.join(options.EXTRA_MEASURES)}."))
RULES = MEASURE + _section(
    "Rules",
    Option("--sort NAME", "Order by this measure or by value, best first. Default: lift."),
    Option("--minconf SHARE", "Least confidence. Default: 0.5, or that of saved rules."),
    Option("--minlift NUMBER", "Least lift."),
    Option("--antecedent PATTERN...", "Every item on the left matches a pattern, in which * is any text."),
    Option("--consequent PATTERN...", "Every item on the right matches a pattern, in which * is any text."),
    Option("--max-consequent N", "Most items on the right."),
    Option("--prune", "Drop a rule if one with a smaller antecedent is as confident."),
    Option("--alpha CHANCE", "Keep rules with one item on the right, in which every item on the left is significant."),
)
BY = _section("Groups and values", Option("--by COLUMN...", "Give the rows of each group of baskets apart."))
VALUE = _section(
    "Groups and values",
    Option("--value COLUMN", "In a table with a row for each item, add the sum of this column for each itemset."),
)
SORT = _section("Choosing results", Option("--sort NAME", "Order by count or by value. Default: count."))
CHANGES = _section("Rules", Option("--alpha CHANCE", "Keep only the rows that changed significantly."))
PARTNERS = _section(
    "Partners",
    Option("--top K", f"Most partners for each item. Default: {options.PARTNERS}."),
    Option("--mincount N", "Least number of baskets that two items share. Default: 2."),
    Option("--minsup SHARE", "Least share of the baskets that they share, such as 0.1%."),
    Option("--sort NAME", "Rank by this measure. Default: g_squared."),
    *MEASURE,
)
EXPLAINING = _section(
    "Explaining",
    Option("--target SQL", "The outcome: a condition that some rows meet, such as 'status >= 500'."),
    Option("--top K", f"Most combinations. Default: {options.EXPLANATIONS}."),
    Option("--maxlen N", "Most items in one. Default: 3."),
    Option("--minsup SHARE", "Least share of the target baskets that one holds. Default: 1%."),
    Option("--mincount N", "Least number of them."),
    Option("--alpha CHANCE", "The chance of any false finding. Default: 0.05."),
    *MEASURE,
)
RECOMMENDING = _section(
    "Recommending",
    Option("--with ITEM...", "An item of one basket, given in place of INPUT.", "with_items"),
    Option("--top K", f"Most items for each basket. Default: {options.RECOMMENDATIONS}."),
)
READING = _section(
    "Reading",
    Option("--layout NAME", f"What one row is: {', '.join(options.LAYOUTS)}."),
    Option("--column COLUMN", "The column that holds each basket."),
    Option("--item-sep TEXT", "What separates the items in a cell of that column."),
    Option("--basket COLUMN...", "In a table with a row for each item, the basket's key."),
    Option("--item COLUMN", "In a table with a row for each item, the item."),
    Option("--label COLUMN", "The item's name, in that table or in the catalog."),
    Option("--ignore COLUMN...", "Leave this column out."),
    Option("--header", "The first line is column names."),
    Option("--no-header", "The first line is data; the columns are 1, 2, ..."),
    Option("--sep CHARACTER", "What separates cells: a character, tab or space."),
    Option("--skip N", "Pass over this many lines at the top of text."),
    Option("--null TEXT", "A cell of delimited text that holds this, such as NA, is empty."),
    Option("--encoding NAME", "The encoding of text. Default: utf-8."),
    Option("--sheet NAME", "The sheet of a workbook that has several."),
    Option("--derive NAME=SQL...", "Add or replace a column, before anything else."),
    Option("--where SQL...", "Keep only the rows that meet this condition. Write dates as '2026-01-31'."),
    Option("--decimal MARK", "The decimal mark of numbers in text."),
    Option("--date-format FORMAT", "The form of dates in text, such as %d/%m/%Y."),
    Option("--bin COLUMN=EDGES...", "In a table, make ranges of numbers: age=18,65, or age:4 for four equal bins."),
    Option("--weight COLUMN", "Each basket counts so many times."),
    Option("--catalog FILE", "A table of products, keyed by the column that --item names, or else by its first."),
    Option("--level COLUMN...", "Add each item's value in this column of the catalog to its basket."),
    Option("--roll-up COLUMN", "Replace each item by its value in this column of the catalog."),
    Option("--fold-case", "Make items lower case, with single spaces."),
    Option("--exclude ITEM...", "Drop this item, but keep its baskets."),
    Option("--max-basket N", "Skip baskets of more distinct items."),
)
RESOURCES = _section(
    "Resources",
    Option("--memory SIZE", "Cap on peak memory, such as 512M. Default: 2G, or half the machine's if less."),
    Option("--threads N", "Default: every core that the cap allows."),
    Option("--workdir DIR", "Keep the tables here, so that the same command resumes."),
    Option("--strategy NAME", f"How scan 3 counts: {', '.join(options.STRATEGIES)}."),
    Option("--scheduler ADDRESS", "Run the scans on this Dask cluster."),
)
IN_PYTHON = _section(
    "Resources",
    Option("--filesystem FS", "A pyarrow file system for the paths."),
    Option("--progress", "Show progress on standard error."),
)

_EVERYWHERE = READING + RESOURCES
OPTIONS_OF = {
    "mine": THRESHOLD + SELECTION + SORT + BY + VALUE + _EVERYWHERE,
    "rules": THRESHOLD + RULES + SELECTION + BY + VALUE + _EVERYWHERE,
    "partners": PARTNERS + BY + VALUE + _EVERYWHERE,
    "explain": EXPLAINING + _EVERYWHERE,
    "recount": MEASURE + CHANGES + BY + _EVERYWHERE,
    "recommend": RECOMMENDING + _EVERYWHERE,
    "inspect": _EVERYWHERE,
}
_USUAL = ("basket", "item", "label", "where", "output", "memory")
COMMON_OF = {  # the options that a command's help shows first
    "mine": ("minsup", "mincount", "top", *_USUAL),
    "rules": ("minsup", "mincount", "minconf", "consequent", "prune", "sort", "top", *_USUAL),
    "partners": ("top", "mincount", *_USUAL),
    "explain": ("target", "ignore", "where", "output", "memory"),
    "recount": ("by", "alpha", *_USUAL),
    "recommend": ("with_items", "top", *_USUAL),
    "inspect": ("basket", "item", "label", "layout", "memory"),
}
