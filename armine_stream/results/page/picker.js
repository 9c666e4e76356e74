// A field in which part of a name is typed, and a whole name is then picked from a list.

import { NOUN, counted, element, whole } from "./words.js";

const MOST_OFFERED = 50;

const searchable = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/\s+/g, " ").trim();

/** The names that hold every typed word. One that is just what was typed is first, and then those with most rows. */
function offersFor(names, typed) {
  const wanted = searchable(typed);
  const words = wanted.split(" ");
  const found = names.filter((name) => {
    name.spellings ??= [name.name, name.text].map(searchable);
    return words.every((word) => name.spellings.some((spelling) => spelling.includes(word)));
  });
  const isExact = (name) => name.spellings.includes(wanted);
  return found.sort((a, b) => isExact(b) - isExact(a) || b.total - a.total);
}

/** A labelled combobox over some names, which calls `pick` with the one that is chosen. */
export function picker(id, title, names, pick) {
  const input = element("input", { id, type: "text", role: "combobox", placeholder: "Type part of a name" });
  const list = element("ul", { id: `${id}-list`, role: "listbox", ariaLabel: title, hidden: true, tabIndex: -1 });
  Object.assign(input, { ariaAutoComplete: "list", ariaExpanded: "false", spellcheck: false });
  input.setAttribute("aria-controls", list.id);
  let offers = [];
  let active = 0;

  function setOpen(isOpen) {
    list.hidden = !isOpen;
    input.ariaExpanded = String(isOpen);
    if (!isOpen) input.removeAttribute("aria-activedescendant");
  }

  function activate(place) {
    if (!offers.length) return;
    list.children[active].ariaSelected = "false";
    active = (place + offers.length) % offers.length;
    list.children[active].ariaSelected = "true";
    list.children[active].scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", list.children[active].id);
  }

  function choose(name) {
    input.value = "";
    setOpen(false);
    pick(name);
  }

  function option(name, place) {
    const code = name.name === name.label ? `${name.text} · ` : "";
    const properties = { id: `${id}-${place}`, role: "option", onclick: () => choose(name) };
    return element(
      "li",
      properties,
      element("bdi", {}, name.name),
      " ",
      element("small", {}, code + counted(name.total, NOUN)),
    );
  }

  function offer() {
    const found = offersFor(names, input.value);
    const more = found.length - MOST_OFFERED;
    const note = found.length ? more > 0 && `${whole(more)} more; type on to find them` : `No ${NOUN} has such a name.`;
    [offers, active] = [found.slice(0, MOST_OFFERED), 0];
    list.replaceChildren(
      ...offers.map(option),
      ...(note ? [element("li", { className: "hint", role: "status" }, note)] : []),
    );
    setOpen(true);
    activate(0);
  }

  const KEYS = {
    ArrowDown: () => (list.hidden ? offer() : activate(active + 1)),
    ArrowUp: () => (list.hidden ? offer() : activate(active - 1)),
    Enter: () => (list.hidden ? offer() : offers.length && choose(offers[active])),
    Escape: () => setOpen(false),
  };
  input.onkeydown = (event) => {
    if (!(event.key in KEYS) || event.isComposing) return;
    event.preventDefault();
    KEYS[event.key]();
  };
  input.oninput = input.onclick = offer;
  input.onblur = () => setOpen(false);
  list.onmousedown = (event) => event.preventDefault(); // which would take the focus from the field
  return element("div", { className: "picker" }, element("label", {}, title, " ", input), list);
}
