"""A result's description in words."""

from dataclasses import fields

import armine_stream as arm
from armine_stream.options import Reading, RuleOptions, Selection
from armine_stream.results.facts import KEPT, PREPARED, facts


def test_every_option_that_changes_the_answer_has_words():
    of_the_layout = {"layout", "column", "item_sep", "basket", "item", "label", "header", "no_header", "sep", "skip"}
    of_the_text = {"null", "encoding", "decimal", "date_format"}
    said_apart, unsaid = {"target", "top", "sort"}, {"saved_item", "cuts", "unordered", "max_results", "measure"}
    options = {field.name for group in (Reading, Selection, RuleOptions) for field in fields(group)}
    assert options - {*KEPT, *PREPARED} == of_the_layout | of_the_text | said_apart | unsaid


def test_what_was_kept_is_said_with_its_figures():
    result = arm.partners([["a", "b"], ["a", "b"], ["c", "d"]], top=3, sort="cosine", exclude=["c", "d"])
    said = dict(facts(result.kind, result.about, result.schema.names))
    assert said["Prepared"] == "without c and d"
    assert said["Kept"] == "in at least 2 baskets; the best 3 by cosine for each item"
