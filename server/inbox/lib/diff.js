// Compares two texts line by line.

/** @typedef {{sign: " " | "-" | "+", text: string}} DiffLine */

/** Past this many pairs of lines, all that lies between the common start and end counts as changed. */
const maxPairs = 1_000_000;

/**
 * @param {DiffLine["sign"]} sign
 * @param {string[]} lines
 * @returns {DiffLine[]}
 */
const signed = (sign, lines) => lines.map((text) => ({ sign, text }));

/**
 * Returns every line of both texts, with the sign that says in which it is.
 * @param {string} before
 * @param {string} after
 * @returns {DiffLine[]}
 */
export function diffLines(before, after) {
  const a = before ? before.split("\n") : [];
  const b = after ? after.split("\n") : [];
  const shorter = Math.min(a.length, b.length);
  let start = 0;
  while (start < shorter && a[start] === b[start]) start++;
  let end = 0;
  while (start + end < shorter && a.at(-1 - end) === b.at(-1 - end)) end++;

  const middle = align(a.slice(start, a.length - end), b.slice(start, b.length - end));
  return [...signed(" ", a.slice(0, start)), ...middle, ...signed(" ", a.slice(a.length - end))];
}

/**
 * Keeps the longest sequence of lines that two lists have in common.
 * @param {string[]} a
 * @param {string[]} b
 * @returns {DiffLine[]}
 */
function align(a, b) {
  if (a.length * b.length > maxPairs) return [...signed("-", a), ...signed("+", b)];

  // common[i][j] is the length of that sequence for a from i on, and b from j on.
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }

  /** @type {DiffLine[]} */
  const lines = [];
  let i = 0;
  let j = 0;
  while (i < a.length && j < b.length) {
    if (a[i] === b[j]) {
      lines.push({ sign: " ", text: a[i] });
      i++;
      j++;
    } else if (common[i + 1][j] >= common[i][j + 1]) {
      lines.push({ sign: "-", text: a[i] });
      i++;
    } else {
      lines.push({ sign: "+", text: b[j] });
      j++;
    }
  }
  return [...lines, ...signed("-", a.slice(i)), ...signed("+", b.slice(j))];
}
