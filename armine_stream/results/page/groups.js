// The views of a result with groups: where a rule or an itemset holds more often, or less, than elsewhere.

import { allRows, basketsOf, bestFirst, described, groups, namesOf, patternOf, trialsOf, valueOf } from "./result.js";
import { NOUN, counted, groupWords, panel, percent, rowLinks, whole, written } from "./words.js";
import { COMPARED, RATE_IN_WORDS, comparison, howManyAreReal, rateOf, verdict } from "./comparisons.js";

const MOST_GROUPS_DRAWN = 6;

const sumOver = (rows, of) => rows.reduce((total, row) => total + of(row), 0);
const pooledRate = (rows) => sumOver(rows, (row) => valueOf("count", row)) / sumOver(rows, trialsOf);

let patterns;

/** The rows of a row's rule or itemset in all the groups, whatever the filters, and their rate taken together. */
function alike(row) {
  patterns ??= new Map(
    [...Map.groupBy(allRows, patternOf)].map(([key, rows]) => [key, { rows, rate: pooledRate(rows) }]),
  );
  return patterns.get(patternOf(row));
}

/** How far a row's rate is from that of all its groups, in standard errors. */
function distance(row) {
  const { rate } = alike(row);
  return Math.abs(rateOf(row) - rate) * Math.sqrt(trialsOf(row) / (rate * (1 - rate)));
}

/** A row beside the same one in other groups. It says how much of the data the bars leave out. */
function groupEntry(row) {
  const barOf = (each) => ({
    caption: groups.map((group) => namesOf(group, each)[0].name).join(", "),
    share: rateOf(each),
    isMain: each === row,
  });
  const others = alike(row).rows.filter((other) => other !== row);
  const pooled = { caption: `${whole(others.length)} other groups`, share: pooledRate(others) };
  const unseen = 1 - sumOver(alike(row).rows, basketsOf) / described.baskets;
  const there = described.againstOthers ? "the test counts them too" : "it may be far rarer there";
  return {
    title: rowLinks(row),
    bars: [barOf(row), ...(others.length < MOST_GROUPS_DRAWN ? others.map(barOf) : [pooled])],
    note: [
      `${groupWords(row)}: ${written("count", row)} of ${counted(trialsOf(row), "basket")}. ${verdict(row)}`,
      unseen > 0 ? ` Groups with ${percent(unseen)} of the baskets have no such row here; ${there}.` : "",
    ],
  };
}

/** The panel of the best scored of some rows, one for each rule or itemset; or none if there are no rows. */
function groupPanel(title, hint, rows, scoreOf) {
  const firsts = [...Map.groupBy(bestFirst(rows, scoreOf), patternOf).values()].slice(0, COMPARED);
  const entries = firsts.map(([row]) => groupEntry(row));
  return entries.length ? [panel(title, `${hint} ${RATE_IN_WORDS}`, comparison(entries))] : [];
}

/** The rows that differ most from the same rule or itemset in other groups. */
export function groupsView(rows) {
  const title = "What differs between the groups";
  if (described.againstOthers) {
    return groupPanel(
      title,
      `${howManyAreReal(rows)} The clearest are drawn.`,
      rows,
      (row) => -valueOf("p_change", row),
    );
  }
  const [shared, alone] = [true, false].map((wanted) => rows.filter((row) => alike(row).rows.length > 1 === wanted));
  const commonest = `The commonest of ${counted(alone.length, NOUN)} that no other group has here.`;
  return [
    ...groupPanel(title, "The largest differences, which are not tested.", shared, distance),
    ...groupPanel("In one group only", commonest, alone, (row) => valueOf("count", row)),
  ];
}
