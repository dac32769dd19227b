// A form for an object, made from its JSON Schema. It serves for a spec's inputs and a call's
// arguments. It finds the plain mistakes, and the server checks the rest.

/** @import { Schema, View } from "../types.js" */
/** @import { Draft } from "./drafts.js" */

import { exactText } from "./exact.js";
import { isNumber, isObject, parse, parseOrText } from "./json.js";
import { html, valueOf } from "./ui.js";

/**
 * @typedef {object} Field
 * @property {string[]} path to its value
 * @property {string} label
 * @property {"text" | "number" | "integer" | "choice" | "list" | "json"} kind a list is of texts, one a line
 * @property {Schema} schema
 * @property {boolean} isRequired
 * @property {unknown} initial undefined if there is none
 */

/** What the names of a draft's fields begin with, for a form of this kind. */
export const fieldPrefix = "field:";

export class SchemaForm {
  /**
   * @param {Schema} schema
   * @param {Record<string, unknown>} initial
   * @param {Draft} draft
   */
  constructor(schema, initial, draft) {
    this.initial = initial;
    this.draft = draft;
    this.fields = fieldsOf(schema, schema, initial, []);
  }

  /**
   * @param {Field} field
   * @returns {string}
   */
  textOf(field) {
    return this.draft.get(nameOf(field)) ?? initialText(field);
  }

  /** @returns {Field[]} */
  changed() {
    return this.fields.filter((field) => this.textOf(field) !== initialText(field));
  }

  /**
   * Returns the object as it is filled in. A field that was not changed keeps its exact value.
   * It throws an error that names the field with a mistake.
   * @returns {Record<string, unknown>}
   */
  read() {
    const missing = this.fields.find((field) => field.isRequired && field.initial === undefined && this.textOf(field) === "");
    if (missing) throw new Error(`“${missing.label}” is needed`);

    const object = parse(JSON.stringify(this.initial));
    for (const field of this.changed()) {
      const parent = field.path.slice(0, -1).reduce((outer, name) => outer[name], object);
      const value = readField(field, this.textOf(field));
      // An assignment would not do for a field that is named __proto__.
      Object.defineProperty(parent, String(field.path.at(-1)), { value, enumerable: value !== undefined });
    }
    return parse(JSON.stringify(object));
  }

  /** @returns {View} */
  view() {
    return this.fields.map((field) => html`
      <label key=${nameOf(field)}>
        <span>${field.label}${!field.isRequired && html` <small>optional</small>`}</span>
        ${field.schema.description && html`<small>${field.schema.description}</small>`}
        ${field.kind === "list" && html`<small>One on each line.</small>`}
        ${control(field, this.textOf(field), (event) => this.draft.set(nameOf(field), valueOf(event)))}
      </label>`);
  }
}

/**
 * @param {Field} field
 * @returns {string}
 */
const nameOf = (field) => fieldPrefix + JSON.stringify(field.path);

/**
 * Lists the fields of an object: those of its schema, and any others that it has. An object
 * inside it has fields of its own, if it is there already.
 * @param {Schema} root
 * @param {Schema} schema
 * @param {Record<string, unknown>} object
 * @param {string[]} above
 * @returns {Field[]}
 */
function fieldsOf(root, schema, object, above) {
  const properties = new Map(Object.entries(schema.properties ?? {}));
  const values = new Map(Object.entries(object));
  return [...new Set([...properties.keys(), ...values.keys()])].flatMap((name) => {
    const own = resolve(root, properties.get(name) ?? {});
    const initial = values.get(name);
    const path = [...above, name];
    if (isObject(initial) && own.properties) return fieldsOf(root, own, initial, path);
    const label = exactText([...above, own.title ?? name].join(" › "));
    const isRequired = properties.has(name) ? Boolean(schema.required?.includes(name)) : true;
    return { path, label, kind: kindOf(own, initial), schema: own, isRequired, initial };
  });
}

/**
 * Follows a local reference, and takes "this or null" for "this".
 * @param {Schema} root
 * @param {Schema} schema
 * @returns {Schema}
 */
function resolve(root, schema) {
  const choices = schema.anyOf?.filter((choice) => choice.type !== "null");
  const plain = choices?.length === 1 ? { ...choices[0], ...schema } : schema;
  if (!plain.$ref?.startsWith("#/")) return plain;
  const target = plain.$ref.slice(2).split("/").reduce((outer, name) => outer?.[name], /** @type {any} */ (root));
  return { ...target, ...plain };
}

/**
 * @param {Schema} schema
 * @param {unknown} initial
 * @returns {Field["kind"]}
 */
function kindOf(schema, initial) {
  const types = [schema.type ?? []].flat().filter((type) => type !== "null");
  const ofValue = isNumber(initial) ? "number" : typeof initial;
  const type = types.length === 0 ? ofValue : types.join();
  if (schema.enum || type === "boolean") return "choice";
  if (type === "number" || type === "integer") return type;
  const fitsLines = initial === undefined || (Array.isArray(initial) && initial.every((item) => /^[^\r\n]+$/.test(item)));
  if (type === "array" && schema.items?.type === "string" && fitsLines) return "list";
  return type === "string" ? "text" : "json";
}

/**
 * @param {Field} field
 * @returns {string}
 */
function initialText({ kind, initial }) {
  if (initial === undefined || (initial === null && kind !== "json")) return "";
  if (kind === "text") return String(initial).replaceAll("\r\n", "\n"); // as a text area has it
  if (kind === "list") return [initial].flat().join("\n");
  return JSON.stringify(initial, null, kind === "json" ? 2 : 0);
}

/**
 * @param {Field} field
 * @param {string} text
 * @returns {unknown} undefined to leave the field out
 */
function readField({ kind, label, schema, isRequired, initial }, text) {
  if (kind === "text" && text === "" && !isRequired && schema.default === undefined) return undefined;
  if (kind === "text") return String(initial).includes("\r\n") ? text.replaceAll("\n", "\r\n") : text;
  if (kind === "list") return text.split("\n").filter((line) => line.trim());
  if (text.trim() === "" && isRequired) throw new Error(`“${label}” is needed`);
  if (text.trim() === "") return undefined;

  const value = parseOrText(text);
  if (kind === "json" && value === text && schema.type) throw new Error(`“${label}” must be JSON, such as ["a", "b"] or {"a": 1}`);
  if (kind === "json" || kind === "choice") return value;

  if (!isNumber(value)) throw new Error(`“${label}” must be a number, with a point before any decimals and nothing between the thousands`);
  if (kind === "integer" && !Number.isInteger(Number(text))) throw new Error(`“${label}” must be a whole number`);
  if (typeof schema.minimum === "number" && Number(text) < schema.minimum) throw new Error(`“${label}” must be at least ${schema.minimum}`);
  if (typeof schema.maximum === "number" && Number(text) > schema.maximum) throw new Error(`“${label}” must be at most ${schema.maximum}`);
  return value;
}

/**
 * @param {Field} field
 * @param {string} text
 * @param {(event: Event) => void} onInput
 * @returns {View}
 */
function control(field, text, onInput) {
  if (field.kind === "number" || field.kind === "integer") return html`<input value=${text} onInput=${onInput} />`;
  if (field.kind !== "choice") {
    const isCode = field.kind === "json" || initialText(field).includes("\n");
    return html`<textarea rows="1" class=${isCode ? "code" : ""} value=${text} onInput=${onInput} />`;
  }
  const options = (field.schema.enum ?? [true, false]).map((value) => html`<option value=${JSON.stringify(value)}>${choiceLabel(value)}</option>`);
  const canBeEmpty = !field.isRequired || initialText(field) === "";
  return html`
    <select value=${text} onChange=${onInput}>
      ${canBeEmpty && html`<option value="">${field.isRequired ? "Choose…" : "Not set"}</option>`}
      ${options}
    </select>`;
}

/**
 * @param {unknown} value
 * @returns {string}
 */
function choiceLabel(value) {
  if (typeof value === "boolean") return value ? "Yes" : "No";
  return exactText(typeof value === "string" ? value : JSON.stringify(value));
}
