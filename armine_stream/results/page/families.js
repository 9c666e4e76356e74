// Families: small groups of items that the rows link closely with each other.

import { allRows, basketsOf, groupOf } from "./result.js";
import { bestFirst, isRules, items, itemsOf, lengthOf, numbersOf, sides, valueOf } from "./result.js";

const ROWS_WEIGHED = 20000;
const LONGEST_WEIGHED = 30;
const LARGEST_FAMILY = 10;
// Two families join if their mean link is this part of the strongest in either. A best seller is linked with
// everything, but weakly, and so does not pull unrelated families together.
const COHESION = 1 / 3;

/** A function that says how closely a row ties each two of its items, from 0 to 1. Its pairs share its closeness. */
function closenessAmong(rows) {
  const count = (row) => valueOf("count", row);
  const ofRule = (row) => {
    const cosine = count(row) / Math.sqrt(valueOf("antecedent_count", row) * valueOf("consequent_count", row));
    return cosine * (1 - 1 / valueOf("lift", row));
  };
  // An item's commonest itemset is the item alone, where the result has that.
  const commonest = new Float64Array(items.length);
  for (const row of isRules ? [] : allRows.filter((each) => groupOf(each) === groupOf(rows[0]))) {
    for (const number of numbersOf(sides[0], row)) commonest[number] = Math.max(commonest[number], count(row));
  }
  const ofItemset = (row) => {
    const counts = Array.from(numbersOf(sides[0], row), (number) => commonest[number]);
    const byChance = counts.reduce((baskets, each) => (baskets * each) / basketsOf(row), basketsOf(row));
    return (count(row) - byChance) / Math.max(...counts);
  };
  const pairsIn = (row) => (lengthOf(row) * (lengthOf(row) - 1)) / 2;
  return (row) => (isRules ? ofRule : ofItemset)(row) / pairsIn(row);
}

const pairKey = (a, b) => Math.min(a.number, b.number) * items.length + Math.max(a.number, b.number);

/** The link of each pair of items in the rows that tell most. It is one link, however the rows arrange the pair. */
function linksAmong(rows) {
  const closeness = closenessAmong(rows);
  const linking = rows.filter((row) => lengthOf(row) > 1 && lengthOf(row) <= LONGEST_WEIGHED && closeness(row) > 0);
  const links = new Map();
  for (const row of bestFirst(linking, (row) => closeness(row) * valueOf("count", row)).subarray(0, ROWS_WEIGHED)) {
    const [own, strength] = [itemsOf(row), closeness(row)];
    for (const [place, a] of own.entries()) {
      for (const b of own.slice(0, place)) {
        if (!links.has(pairKey(a, b))) links.set(pairKey(a, b), { ends: [a, b], strength: 0, count: 0 });
        const link = links.get(pairKey(a, b));
        link.strength = Math.max(link.strength, strength);
        link.count = Math.max(link.count, valueOf("count", row));
      }
    }
  }
  return links;
}

/** The families among some rows, the weightiest first. Each has its `members`, and the `links` between them. */
export function familiesAmong(rows) {
  const links = linksAmong(rows);
  const familyOf = new Map();
  const weight = (someLinks) => someLinks.reduce((sum, link) => sum + link.strength * link.count, 0);
  for (const link of [...links.values()].sort((a, b) => b.strength - a.strength)) {
    const [one, other] = link.ends.map((item) => familyOf.get(item) ?? { members: [item], links: [] });
    if (one === other || one.members.length + other.members.length > LARGEST_FAMILY) continue;
    const across = one.members.flatMap((a) => other.members.map((b) => links.get(pairKey(a, b))));
    const mean = across.reduce((sum, each) => sum + (each?.strength ?? 0), 0) / across.length;
    const joined = {
      members: [...one.members, ...other.members],
      links: [...one.links, ...other.links, ...across.filter(Boolean)],
    };
    if (mean < COHESION * Math.max(...joined.links.map((each) => each.strength))) continue;
    for (const item of joined.members) familyOf.set(item, joined);
  }
  return [...new Set(familyOf.values())].sort((a, b) => weight(b.links) - weight(a.links));
}
