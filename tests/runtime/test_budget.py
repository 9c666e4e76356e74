"""The shares of the memory cap add up."""

import itertools

import pytest

from armine_stream.errors import ResourceError
from armine_stream.runtime.budget import MIB, Budget, Piece, Process, Share


@pytest.mark.parametrize("sql", [False, True])
@pytest.mark.parametrize("threads", [1, 2, 16])
@pytest.mark.parametrize("cap", [420, 512, 777, 2048])
def test_the_shares_add_up_to_the_cap_whatever_is_held(cap, threads, sql):
    planned = Budget.plan(cap * MIB, threads, sql, Process(compiled=False, system_allocator=False))
    for footers, halves in itertools.product((0, planned.most_footer_bytes), (0, 1, 2)):
        opened = planned.holding(footers=footers)
        budget = opened.holding(items=opened.most_item_bytes * halves // 2)
        whole, capped = sum(budget.breakdown().values()), planned.table == 1024 * MIB
        assert whole <= cap * MIB and (capped or whole > cap * MIB - 100)
        assert budget.table >= 4 * MIB and 12 * budget.most_edges <= budget.breakdown()["pair graph"]


def test_idle_code_is_either_shed_or_allowed_for():
    tight, roomy = (Budget.plan(cap * MIB, 2, False, Process(True, True)) for cap in (1023, 1024))
    assert tight.sheds_code and tight.with_room_for(Piece(MIB, 1, "", "")).sheds_code
    assert not roomy.sheds_code and roomy.libraries >= tight.libraries + 50 * MIB


def test_few_items_cost_the_tables_nothing():
    planned = Budget.plan(512 * MIB, 2, False, Process.here())
    assert planned.holding(footers=MIB, items=8 * MIB).table == planned.table


@pytest.mark.parametrize("phase", sorted({share.phase for share in Share}))
def test_the_structures_of_a_phase_fit_side_by_side(phase):
    assert sum(share.part for share in Share if share.phase == phase) <= 1


def test_workers_are_budgeted_by_their_own_allocator_and_cache():
    lean = Process(compiled=True, system_allocator=True)
    planned = Budget.plan(1000 * MIB, 2, False, lean)
    assert planned.for_workers(2, lean).table == planned.table
    for worker in (lean._replace(compiled=False), lean._replace(system_allocator=False)):
        theirs = planned.for_workers(2, worker)
        assert 996 * MIB < worker.libraries + 2 * (theirs.table + worker.reading + theirs.shared) <= 1000 * MIB


@pytest.mark.parametrize(("splits", "threads"), [(1, 2), (2, 1)])
def test_large_pieces_cost_threads_before_they_are_refused(splits, threads):
    planned = Budget.plan(512 * MIB, 2, False, Process(True, True))
    budget = planned.with_room_for(Piece(128 * MIB, splits, "", ""))
    assert budget.threads == threads and sum(budget.breakdown().values()) <= 512 * MIB
    with pytest.raises(ResourceError, match="a piece; raise --memory to 554M, or cut it"):
        planned.with_room_for(Piece(300 * MIB, splits, "a piece", "cut it"))
