// The page's families and tensors. They come packed as arrays, for the page's size: each `unpack…`
// function lists the same fields, in the same order, as its `pack_…` function in table.rs.
/* global data */
/* exported families, tensors, isEstimated */

const families = data.families.map(unpackFamily);
const tensors = data.tensors.map(unpackTensor);
for (const tensor of tensors) {
  families[tensor.family].members.push(tensor);
}

/** Whether a side is a fingerprint. */
const isEstimated = tensors.some(({ estimate }) => estimate !== null);

/** `total` counts the members that were left out of the page too. */
function unpackFamily([name, total], position) {
  return { name, total, position, members: [] };
}

function unpackTensor(packed, position) {
  const [name, family, state, failed, before, after, delta, estimate, note] = packed;
  const tensor = {
    name,
    family,
    state,
    failed: Boolean(failed),
    before: unpackSide(before),
    after: unpackSide(after),
    delta: unpackDelta(delta),
    estimate: unpackEstimate(estimate),
    note,
    // Null if the tensor has no profile, and undefined if the page had no room to say.
    profile: data.profiles[position],
  };
  const { shape } = tensor.after ?? tensor.before;
  tensor.elements = shape.reduce((product, length) => product * length, 1);
  return tensor;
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
  const [relL2, maxAbs, rmse, cosine, changed, compared, maxAbsIndex, applied] = packed;
  const share = compared > 0 ? changed / compared : null;
  return { relL2, maxAbs, rmse, cosine, changed, share, maxAbsIndex, applied };
}

function unpackEstimate(packed) {
  if (packed === null) return null;
  const [relL2, low, high] = packed;
  return { relL2, low, high };
}
