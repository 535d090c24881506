// Which families and tensors the table shows, in what order, and with what figures.
/* global families, highest, patternTest */
/* exported view, matchingFamilies, tensorSummary, compareMembers */

/** Sorts below every figure, since none is negative. */
const MISSING_FIGURE = -1;

const naturalOrder = new Intl.Collator("en", { numeric: true });

/** What the reader has asked for. */
const view = {
  // A field of a summary, or null for the order in the data, which has the most notable first.
  sortKey: null,
  descending: true,
  // In lower case.
  search: "",
  // One of a tensor's `kinds`, or "all".
  kind: "all",
};

/** Each family that has matching members, with their summary, in the view's order. */
function matchingFamilies() {
  const matchesSearch = searchTest(view.search);
  const matches = [];
  for (const family of families) {
    const members = family.members.filter(matchesKind).filter(matchesSearch);
    if (members.length > 0) {
      matches.push({ family, members, summary: familySummary(family, members) });
    }
  }
  if (view.sortKey) matches.sort((a, b) => compareSummaries(a.summary, b.summary));
  return matches;
}

function matchesKind(tensor) {
  return view.kind === "all" || tensor.kinds.includes(view.kind);
}

/** `search` is part of a tensor's name on either side, or a pattern for the whole of it. */
function searchTest(search) {
  const matchesPattern = patternTest(search);
  const matches = (name) => name.includes(search) || matchesPattern(name);
  return ({ name, formerName }) => [name, formerName ?? name].some((each) => matches(each.toLowerCase()));
}

/** What a tensor's row shows, and is sorted by. */
function tensorSummary({ name, state, failed, elements, drift, relL2, delta }) {
  const status = failed ? `✗ ${state}` : state;
  const { maxAbs, share } = delta ?? {};
  return { name, state, status, failed, elements, drift, relL2, maxAbs, share };
}

/** The same for a family: the state of its most notable member, and the highest of each figure. */
function familySummary(family, members) {
  const [first] = members;
  if (members.length === 1) return tensorSummary(first);
  // Unless some are filtered out, the row counts the members that the page left out too.
  const isWhole = members.length === family.members.length;
  const total = isWhole ? family.total : members.length;
  const failures = isWhole ? family.failures : members.filter(({ failed }) => failed).length;
  const relL2 = highest(members.map((member) => member.relL2));
  return {
    name: family.name,
    state: first.state,
    status: failures > 0 ? `✗ ${failures} of ${total} fail` : first.state,
    failed: failures > 0,
    elements: first.elements * total,
    drift: members.find((member) => member.relL2 === relL2).drift,
    relL2,
    maxAbs: highest(members.map(({ delta }) => delta?.maxAbs)),
    share: highest(members.map(({ delta }) => delta?.share)),
  };
}

function compareSummaries(a, b) {
  const first = a[view.sortKey] ?? MISSING_FIGURE;
  const second = b[view.sortKey] ?? MISSING_FIGURE;
  if (first === second) return 0;
  const order = typeof first === "string" ? naturalOrder.compare(first, second) : first - second;
  return view.descending ? -order : order;
}

/** Members stand in natural order until a column is chosen. */
function compareMembers(a, b) {
  if (!view.sortKey) return naturalOrder.compare(a.name, b.name);
  return compareSummaries(tensorSummary(a), tensorSummary(b));
}
