// JSON whose numbers keep their digits. A number that JavaScript would change stays raw text.

const rawJSON = /** @type {{rawJSON: (text: string) => unknown, isRawJSON?: (value: unknown) => boolean}} */ (/** @type {unknown} */ (JSON));

/**
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 * @returns {unknown}
 */
function keepDigits(_key, value, context) {
  const isChanged = typeof value === "number" && context?.source && context.source !== String(value);
  return isChanged ? rawJSON.rawJSON(String(context.source)) : value;
}

/**
 * @param {string} text
 * @returns {any}
 */
export const parse = (text) => JSON.parse(text, keepDigits);

/**
 * Reads what a person has typed: JSON if it is that, and else the text itself.
 * @param {string} text
 * @returns {unknown}
 */
export function parseOrText(text) {
  try {
    return parse(text);
  } catch {
    return text;
  }
}

/**
 * @param {unknown} value
 * @returns {boolean}
 */
export const isNumber = (value) => typeof value === "number" || Boolean(rawJSON.isRawJSON?.(value));

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);
