"""Brute force, straight from the definitions. It imports nothing from the package."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations, permutations


def subsets(items, least=1):
    return (part for size in range(least, len(items) + 1) for part in combinations(items, size))


def frequent(baskets, mincount, barred=()):
    """The counts of the frequent itemsets that hold none of the `barred` pairs."""
    counts = Counter()
    for basket, repeats in Counter(tuple(sorted(set(basket))) for basket in baskets).items():
        for itemset in subsets(basket):
            counts[itemset] += repeats
    allowed = (each for each in counts if not any(one in each and other in each for one, other in barred))
    return {itemset: counts[itemset] for itemset in allowed if counts[itemset] >= mincount}


def itemsets(
    baskets,
    mincount=1,
    minlen=1,
    maxlen=None,
    closed=False,
    maximal=False,
    generators=False,
    contains=(),
    top=None,
    barred=(),
):
    """(items, count) in the order of a result."""
    counts = frequent(baskets, mincount, barred)
    steps = [(part, whole) for whole in counts for part in combinations(whole, len(whole) - 1)]
    level = [(part, whole) for part, whole in steps if counts.get(part, len(baskets)) == counts[whole]]
    out = set()
    out |= {part for part, _ in level} if closed else set()
    out |= {part for part, _ in steps} if maximal else set()
    out |= {whole for _, whole in level} if generators else set()
    rows = [
        (list(items), count)
        for items, count in counts.items()
        if items not in out and minlen <= len(items) <= (maxlen or len(items)) and set(contains) <= set(items)
    ]
    return sorted(rows, key=lambda row: (-row[1], len(row[0]), row[0]))[:top]


def rules(
    baskets,
    mincount=1,
    minconf="0.5",
    minlift=None,
    antecedent=(),
    consequent=(),
    max_consequent=None,
    prune=False,
    sort=None,
    top=None,
    **selection,
):
    """(antecedent, consequent, count, antecedent count, consequent count) in order. Patterns are whole items here."""
    counts, found = frequent(baskets, mincount), []
    for items, both in itemsets(baskets, mincount, **selection):
        for left in subsets(items):
            right = tuple(item for item in items if item not in left)
            if not right or len(right) > (max_consequent or len(right)):
                continue
            confidence = Fraction(both, counts[left])
            lift = confidence * len(baskets) / counts[right]
            if confidence < Fraction(minconf) or lift < Fraction(minlift or 0):
                continue
            if not set(left) <= set(antecedent or left) or not set(right) <= set(consequent or right):
                continue
            simpler = (part for part in subsets(left) if part != left)
            if prune and any(Fraction(counts[tuple(sorted(p + right))], counts[p]) >= confidence for p in simpler):
                continue
            first = {"confidence": confidence, "support": both}.get(sort, 0)
            found.append((-first, -lift, -both, list(left), list(right), both, counts[left], counts[right]))
    return [row[3:] for row in sorted(found)][:top]


def count(baskets, items):
    return sum(set(items) <= set(basket) for basket in baskets)


def recommendations(rules, basket, top, sorted_on_purpose=False):
    """(item, antecedent, consequent) for one basket, from rules in their order."""
    offered, alone = {}, {(*left, *right) for left, right, *_ in rules if len(right) == 1}
    if not sorted_on_purpose:
        rules = sorted(rules, key=lambda rule: (-Fraction(rule[2], rule[3]), -rule[2], len(rule[1])))
    for left, right, *_ in rules:
        if set(left) <= set(basket):
            for item in right:
                if item not in basket and (len(right) == 1 or (*left, item) not in alone):
                    offered.setdefault(item, (item, left, right))
    return list(offered.values())[:top]


def g_squared(both, left, right, total):
    cells = [(both, left, right), (left - both, left, total - right), (right - both, total - left, right)]
    cells.append((total - left - right + both, total - left, total - right))
    size = 2 * math.fsum(seen * math.log(seen * total / (row * column)) for seen, row, column in cells if seen)
    return math.copysign(size, both * total - left * right)


def partners(baskets, mincount, top, sort):
    """(antecedent, rank, consequent, count), in order."""
    sets, total, found = list(map(set, baskets)), len(baskets), []
    counts = {item: count(sets, [item]) for item in sorted(set().union(*sets))}
    together = Counter(pair for each in sets for pair in permutations(each, 2))
    for item, left in counts.items():
        ranked = []
        for other, right in counts.items():
            both = together[item, other]
            if both >= mincount and both * total > left * right:
                value = {
                    "g_squared": g_squared(both, left, right, total),
                    "count": both,
                    "confidence": Fraction(both, left),
                    "lift": Fraction(both, right),
                    "cosine": Fraction(both * both, right),
                    "jaccard": Fraction(both, left + right - both),
                    "imbalance": Fraction(abs(left - right), left + right - both),
                    "conviction": Fraction(total - right, left - both) if left > both else math.inf,
                    "phi": Fraction((both * total - left * right) ** 2, right * (total - right)),
                }[sort]
                ranked.append((-value, -both, other))
        found += [([item], rank, [other], -both) for rank, (_, both, other) in enumerate(sorted(ranked)[:top], 1)]
    return found


def fisher(both, left, right, total):
    """The exact chance of `both` or more."""
    ways = sum(math.comb(right, k) * math.comb(total - right, left - k) for k in range(both, min(left, right) + 1))
    return Fraction(ways, math.comb(total, left))


def earns_its_place(baskets, antecedent, consequent, alpha, items, consequents):
    level = Fraction(alpha) / (2 ** len(antecedent) * math.comb(items, len(antecedent)) * consequents)
    for item in antecedent:
        among = [basket for basket in baskets if set(antecedent) - {item} <= set(basket)]
        counts = (count(among, each) for each in ([item, consequent], [item], [consequent]))
        if fisher(*counts, len(among)) > level:
            return False
    return True


def significant_rules(baskets, alpha, mincount=1, consequent=(), top=None, **options):
    items = [each[0] for each in frequent(baskets, mincount) if len(each) == 1]
    consequents = sum(item in (consequent or items) for item in items)
    found = rules(baskets, mincount, consequent=consequent, max_consequent=1, **options)
    return [row for row in found if earns_its_place(baskets, row[0], row[1][0], alpha, len(items), consequents)][:top]


def explanation(baskets, target, mincount, maxlen, alpha, top):
    """(antecedent, count, antecedent count, targets covered so far). `target` is an item."""
    targets = [set(basket) - {target} for basket in baskets if target in basket]
    items = sum(len(each) == 1 and each != (target,) for each in frequent(baskets, mincount))

    def without(combinations):
        return [basket for basket in baskets if not any(set(each) <= set(basket) for each in combinations)]

    def passes(combination, among):
        return earns_its_place(among, combination, target, alpha, items, 1)

    kept = [each for each in frequent(targets, mincount) if len(each) <= maxlen and passes(each, baskets)]
    kept = [each for each in kept if passes(each, without([other for other in kept if set(each) < set(other)]))]
    picks, rows = [], []
    while kept and len(picks) < top:
        left = without(picks)

        def rank(each, left=left):
            counts = count(left, [*each, target]), count(left, each), count(left, [target])
            return -round(g_squared(*counts, len(left)), 9), len(each), each

        best = min(kept, key=rank)
        if not passes(best, left):
            break
        picks.append(best)
        kept.remove(best)
        covered = len(targets) - count(without(picks), [target])
        rows.append((list(best), count(baskets, [*best, target]), count(baskets, best), covered))
    return rows


def with_levels(baskets, catalog):
    """The baskets with their items' levels, and the barred pairs. `catalog` has each product's levels, as items."""
    barred = {(product, level) for product, levels in catalog.items() for level in levels}
    for one, other in permutations(set().union(*catalog.values()), 2):
        if all(other in levels for levels in catalog.values() if one in levels):
            barred.add((one, other))
    return [[each for item in basket for each in (item, *catalog.get(item, ()))] for basket in baskets], barred


def p_change(hits, total, other_hits, other_total):
    everyone = total + other_total
    more = fisher(hits, total, hits + other_hits, everyone)
    fewer = fisher(other_hits, other_total, hits + other_hits, everyone)
    return min(1, 2 * min(more, fewer))
