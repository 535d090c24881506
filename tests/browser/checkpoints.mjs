// Writes the safetensors files that the tests compare.
//
// Every tensor is a square F32 matrix, given as a function from an element's position to its value.
// One whose name ends in `.count` is I32.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

/** A name that would run a script, if a page ever took it for markup. */
export const HOSTILE = "</script><img src=x onerror=alert(1)>";

/** The rows, and the columns, of a matrix unless a test chooses otherwise. */
export const SIDE = 32;

/** `h.0.attn` to `h.3.mlp`, each with the values that `value(layer, module, position)` gives. */
export function fourLayers(value) {
  const tensors = {};
  for (const layer of [0, 1, 2, 3]) {
    for (const module of ["attn", "mlp"]) {
      tensors[`h.${layer}.${module}`] = (position) => value(layer, module, position);
    }
  }
  return tensors;
}

/** `total` tensors, each named `name(index)` and filled with `value(index)`. */
export function numbered(total, name, value) {
  const tensors = {};
  for (let index = 0; index < total; index++) {
    tensors[name(index)] = () => value(index);
  }
  return tensors;
}

/** Each file also has a metadata key with a hostile name, whose value no other file shares. */
export function writeCheckpoint(path, tensors, side = SIDE) {
  const header = { __metadata__: { [HOSTILE]: path } };
  const contents = [];
  let offset = 0;
  for (const [name, value] of Object.entries(tensors)) {
    const isInteger = name.endsWith(".count");
    const elements = isInteger ? Int32Array : Float32Array;
    const values = elements.from({ length: side * side }, (_, position) => value(position));
    const end = offset + values.byteLength;
    header[name] = { dtype: isInteger ? "I32" : "F32", shape: [side, side], data_offsets: [offset, end] };
    contents.push(Buffer.from(values.buffer));
    offset = end;
  }
  const headerBytes = Buffer.from(JSON.stringify(header));
  const headerLength = Buffer.from(BigUint64Array.of(BigInt(headerBytes.length)).buffer);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, Buffer.concat([headerLength, headerBytes, ...contents]));
}
