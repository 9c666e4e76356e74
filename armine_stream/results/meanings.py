"""What each column of figures means, in words for a reader who has no manual."""

SHARES = ("support", "confidence", "coverage")  # which are shown as percentages

_MEANINGS = {
    "baskets": "The baskets in the group.",
    "rank": "The place among the rows for the same item or basket; 1 is the best.",
    "length": "The number of items.",
    "count": "The baskets that hold all the items of the row.",
    "antecedent_count": "The baskets that hold the 'if' side, or antecedent.",
    "consequent_count": "The baskets that hold the 'then' side, or consequent.",
    "support": "The share of all baskets that hold all the items of the row.",
    "confidence": "Of the baskets with the 'if' side, the share that also hold the 'then' side.",
    "lift": "How many times more often the sides meet than by chance; 1 is no link.",
    "leverage": "The support, less what chance would give; 0 is no link.",
    "conviction": "How many times as often the rule would fail if its sides were unrelated; inf if it never fails.",
    "zhang": "From -1, where the 'if' side rules the 'then' side out, to 1, where that is never found without it.",
    "jaccard": "Of the baskets with either side, the share that hold both.",
    "cosine": "The geometric mean of the confidence in both directions.",
    "kulczynski": "The mean of the confidence in both directions.",
    "imbalance": "How unequally common the sides are, from 0 for equally to 1.",
    "certainty": "How much of the doubt about the 'then' side the 'if' side removes; 1 is all.",
    "added_value": "The confidence, less the share of all baskets that hold the 'then' side.",
    "all_confidence": "The lower of the confidence in both directions.",
    "odds_ratio": "The odds of the 'then' side with the 'if' side, over its odds without; 1 is no link.",
    "phi": "The correlation of the sides, from -1 to 1.",
    "kappa": "How far the sides agree beyond chance, from -1 to 1.",
    "chi_squared": "The strength of the evidence for a link; it grows with the number of baskets.",
    "g_squared": "The strength of the evidence for a link; negative where the sides avoid each other.",
    "p_value": "The chance that unrelated sides would meet this often; not corrected for the number of rules.",
    "p_change": "The chance of such a difference, from before or from other groups, if there were truly none.",
    "coverage": "The share of the outcome's cases that this row and those above it hold between them.",
    "value": "The sum of the value column for the row's items, in the baskets that hold them all.",
}
_TITLES = {
    "baskets": "Baskets in group",
    "length": "Items",
    "antecedent_count": "If count",
    "consequent_count": "Then count",
    "p_value": "P-value",
    "p_change": "P-value of difference",
}


def title_of(column: str) -> str:
    """A heading for a column of figures."""
    saved = column.removeprefix("old_")
    return _TITLES.get(saved, saved.replace("_", " ").capitalize()) + " before" * (saved != column)


def meaning_of(column: str) -> str | None:
    """What a column means, if it is one of figures."""
    saved = column.removeprefix("old_")
    if saved != column and saved in _MEANINGS:
        return f"The {title_of(saved).lower()} in the saved result."
    return _MEANINGS.get(column)
