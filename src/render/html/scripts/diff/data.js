// The page's families and tensors. They come packed as arrays, for the page's size: each `unpack…`
// function lists the same fields, in the same order, as its `pack_…` function in pack.rs.
/* global data */
/* exported families, tensors, isEstimated */

const families = data.families.map(unpackFamily);
const tensors = data.tensors.map(unpackTensor);
for (const tensor of tensors) {
  families[tensor.family].members.push(tensor);
}

/** Whether a side is a fingerprint. */
const isEstimated = tensors.some(({ estimate }) => estimate !== null);

/** `total` and `failures` count the members that were left out of the page too. */
function unpackFamily([name, total, failures]) {
  return { name, total, failures, members: [] };
}

function unpackTensor(packed, position) {
  const [name, formerName, family, state, drift, before, after, delta, estimate, tags, notes, violations] = packed;
  const failed = violations.length > 0;
  const tensor = {
    name,
    formerName,
    family,
    state,
    drift,
    relL2: driftAmount(drift),
    before: unpackSide(before),
    after: unpackSide(after),
    delta: unpackDelta(delta),
    estimate: unpackEstimate(estimate),
    tags,
    notes,
    violations,
    failed,
    // What the table can filter it by.
    kinds: [...(failed ? ["failed"] : []), state, ...tags],
    // Null if the tensor has no profile, and undefined if the page had no room to say.
    profile: data.profiles[position],
  };
  const { shape } = tensor.after ?? tensor.before;
  tensor.elements = shape.reduce((product, length) => product * length, 1);
  return tensor;
}

/** What the text of a drift sorts by. As in the text report, an undefined one is worse than any. */
function driftAmount(drift) {
  if (drift === null || drift === "integer" || drift === "bytes") return null;
  const amount = Number.parseFloat(drift.replace("≈", ""));
  return Number.isNaN(amount) ? Infinity : amount;
}

function unpackSide(packed) {
  if (packed === null) return null;
  const [dtype, shape, stats] = packed;
  return { dtype, shape, stats: unpackStats(stats) };
}

function unpackStats(packed) {
  if (packed === null) return null;
  const [mean, std, min, max, nan, inf, zeros] = packed;
  return { mean, std, min, max, nan, inf, zeros };
}

function unpackDelta(packed) {
  if (packed === null) return null;
  const [maxAbs, rmse, cosine, changed, compared, maxAbsIndex, applied] = packed;
  const share = compared > 0 ? changed / compared : null;
  return { maxAbs, rmse, cosine, changed, share, maxAbsIndex, applied };
}

function unpackEstimate(packed) {
  if (packed === null) return null;
  const [low, high] = packed;
  return { low, high };
}
