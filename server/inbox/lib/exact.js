// Makes visible what a text hides.

// Characters that cannot be seen, pass for a space, or change how their neighbours are shown.
// The terminal has the same rules, in internal/text/exact.go.
const hidden = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc\u{16fe4}\u{1d159}]/gu;

const pictograph = String.raw`(?:(?![\0-\u218f])[\p{So}\p{Sk}])`;
const joining = String.raw`[\p{sc=Arab}\p{sc=Beng}\p{sc=Deva}\p{sc=Knda}\p{sc=Mlym}\p{sc=Sinh}\p{sc=Taml}\p{sc=Telu}]`;
// Matches at a hidden character that is an ordinary part of prose.
const belongsInProse = new RegExp([
  String.raw`[\n\t]|\r\n`,
  String.raw`(?<=${pictograph})\ufe0f`,
  String.raw`(?<=${pictograph}|\ufe0f)\u200d${pictograph}`,
  String.raw`(?<=${joining})[\u200c\u200d]${joining}`,
].join("|"), "uy");

/**
 * @param {string} character
 * @returns {string}
 */
const escape = (character) => character.split("").map((unit) => "\\u" + unit.charCodeAt(0).toString(16).padStart(4, "0")).join("");

/**
 * Writes each hidden character as an escape. It is for names and targets.
 * @param {string} text
 * @returns {string}
 */
export const exactText = (text) => text.replace(hidden, escape);

/**
 * Is exactText for prose. It keeps lines and tabs, and the single joiners and selectors that emoji and some
 * scripts are spelled with.
 * @param {string} text
 * @returns {string}
 */
export function exactProse(text) {
  return text.replace(hidden, (character, offset) => {
    belongsInProse.lastIndex = offset;
    return belongsInProse.test(text) ? character : escape(character);
  });
}
