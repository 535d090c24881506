// The patterns of `--only` and of the text report's rows, such as `h.[0-3].{q,k}*`.
//
// A matcher takes a name and the set of places in it that the pattern so far can reach, and returns
// the places that it reaches from those.
/* exported patternTest */

/** An escape, a set of numbers, or any one character. */
const PATTERN_TOKEN = /\\.|\[\d+(?:-\d+)?(?:,\d+(?:-\d+)?)*\]|./gsu;

/** A function that tells whether a whole name matches `pattern`. */
function patternTest(pattern) {
  const matcher = parseSequence(pattern.match(PATTERN_TOKEN) ?? [], []);
  return (name) => matcher(name, new Set([0])).has(name.length);
}

/** Takes tokens up to the first that is one of `ends`. */
function parseSequence(tokens, ends) {
  const matchers = [];
  while (tokens.length > 0 && !ends.includes(tokens[0])) {
    const token = tokens.shift();
    matchers.push(token === "{" ? parseChoices(tokens) : tokenMatcher(token));
  }
  return (name, starts) => matchers.reduce((places, matcher) => matcher(name, places), starts);
}

/** Takes what follows a `{`. A `}` that is not typed yet is taken as given. */
function parseChoices(tokens) {
  const choices = [];
  do {
    choices.push(parseSequence(tokens, [",", "}"]));
  } while (tokens.shift() === ",");
  return (name, starts) => new Set(choices.flatMap((choice) => [...choice(name, starts)]));
}

function tokenMatcher(token) {
  if (token === "*") return anyText;
  if (token === "?") return stepping((name, start) => (start < name.length ? 1 : null));
  if (token.startsWith("[") && token.endsWith("]")) return numberMatcher(token);
  // A page's names keep the backslashes that reports print, so an escape matches as it stands.
  return stepping((name, start) => (name.startsWith(token, start) ? token.length : null));
}

function anyText(name, starts) {
  const places = new Set();
  for (let place = Math.min(...starts); place <= name.length; place++) {
    places.add(place);
  }
  return places;
}

/** `[0-3,12]` matches a whole number, and no part of a longer one. */
function numberMatcher(token) {
  const ranges = token.slice(1, -1).split(",").map((range) => range.split("-").map(Number));
  const wholeNumber = /(?<!\d)\d+/y;
  return stepping((name, start) => {
    wholeNumber.lastIndex = start;
    const digits = wholeNumber.exec(name)?.[0];
    const number = Number(digits);
    const isInSet = ranges.some(([first, last = first]) => first <= number && number <= last);
    return isInSet ? digits.length : null;
  });
}

/** The matcher that moves on by `lengthAt(name, start)`, which is null where there is no match. */
function stepping(lengthAt) {
  return (name, starts) => {
    const places = new Set();
    for (const start of starts) {
      const length = lengthAt(name, start);
      if (length !== null) places.add(start + length);
    }
    return places;
  };
}
