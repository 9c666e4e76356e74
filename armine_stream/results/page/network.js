// The overview: each family as a small network. Its items stand in two columns, so that no names can overlap.

import { bestFirst, hasAny, itemsOf, itemsetOf, lengthOf, sides, valueOf } from "./result.js";
import { linkTo } from "./filters.js";
import { NOUN, counted, element, nameLink, panel, whole } from "./words.js";
import { familiesAmong } from "./families.js";

const FAMILIES_AT_ONCE = 6;
const SETS_LISTED = 2;
const [WIDTH, LINE] = [120, 58]; // in pixels: of the drawing, and of each line of names
const COLOURS = ["#17618c", "#b4531f", "#2d7a4d", "#8a2b78", "#8a6d10", "#3b4fa3"];

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** The members round an oval, down its left and up its right, with their names outside. */
function network({ members, links }) {
  const lines = Math.ceil(members.length / 2);
  const points = new Map(
    members.map((item, place) => {
      const isLeft = place < lines;
      const line = isLeft ? place : 2 * lines - 1 - place;
      const reach = (WIDTH / 2 - 7) * Math.sqrt(1 - ((2 * line + 1 - lines) / (lines + 0.2)) ** 2);
      return [item, { isLeft, line, x: WIDTH / 2 + (isLeft ? -reach : reach), y: (line + 0.5) * LINE }];
    }),
  );
  const most = Math.max(...links.map((link) => link.count));
  const edges = links.map(({ ends, count }) => {
    const [from, to] = ends.map((item) => points.get(item));
    const stroke = { "stroke-width": 1 + (5 * count) / most, opacity: 0.15 + (0.5 * count) / most };
    const title = `${ends.map((item) => item.name).join(" + ")}: in at least ${counted(count, "basket")}`;
    return shape("line", { x1: from.x, y1: from.y, x2: to.x, y2: to.y, ...stroke }, shape("title", {}, title));
  });
  const dots = [...points.values()].map(({ x, y }) => shape("circle", { cx: x, cy: y, r: 6 }));
  const names = [...points].map(([item, { isLeft, line, x }]) => {
    const link = Object.assign(nameLink("item", item), { title: item.name });
    const node = element("span", { className: isLeft ? "left" : "right" }, link, " ");
    node.style.cssText = `grid-row: ${line + 1}; --inwards: ${(isLeft ? x : WIDTH - x) - 7}px`;
    return node;
  });
  const drawing = shape("svg", { width: WIDTH, height: lines * LINE, "aria-hidden": true }, ...edges, ...dots);
  const node = element("div", { className: "network" }, drawing, names);
  node.style.cssText = `--lines: ${lines}; --line-height: ${LINE}px`;
  return node;
}

/** The commonest sets of items among some rows. All the rules that arrange one set are one line. */
function commonestSets(rows) {
  const longer = rows.filter((row) => lengthOf(row) > 1);
  const sets = Map.groupBy(
    bestFirst(longer, (row) => valueOf("count", row)),
    itemsetOf,
  );
  return [...sets.values()].slice(0, SETS_LISTED).map(([row]) => {
    const names = itemsOf(row)
      .map((item) => item.name)
      .join(" + ");
    return element(
      "li",
      {},
      element("bdi", {}, names),
      ": ",
      element("b", {}, counted(valueOf("count", row), "basket")),
    );
  });
}

function familyCard(family, place, rows) {
  const numbers = new Set(family.members.map((item) => item.number));
  const isOutside = (number) => !numbers.has(number);
  const own = rows.filter((row) => !hasAny(sides, row, isOutside));
  const href = linkTo((edited) => {
    edited.delete("among");
    for (const item of family.members) edited.append("among", item.code);
  });
  const link = own.length
    ? element("a", { href }, `Show the ${counted(own.length, NOUN)} among these`)
    : element("p", { className: "hint" }, `They meet only in longer ${NOUN}s.`);
  const card = element(
    "article",
    { className: "family", tabIndex: -1 },
    network(family),
    element("ul", {}, commonestSets(own)),
    link,
  );
  card.style.setProperty("--colour", COLOURS[place % COLOURS.length]);
  return card;
}

/** The panel of the families among some rows, if they have any. */
export function familiesView(rows) {
  const families = familiesAmong(rows);
  if (!families.length) return [];
  const cards = element("div", { className: "families" });
  const more = element("button", { type: "button" });

  function addCards() {
    const first = cards.children.length;
    const added = families.slice(first, first + FAMILIES_AT_ONCE).map((each, at) => familyCard(each, first + at, rows));
    cards.append(...added);
    more.textContent = `More families (${whole(families.length - cards.children.length)} left)`;
    more.hidden = cards.children.length === families.length;
    return added;
  }

  addCards();
  more.onclick = () => addCards()[0].focus();
  const hint =
    "Closely linked items, each in one family at most. A thicker line is more baskets. Click a name to look it up.";
  return [panel("Families of items that go together", hint, cards, more)];
}
