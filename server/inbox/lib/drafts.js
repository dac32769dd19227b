// What a person has typed and not sent. It is kept in the browser, so it outlasts a change of
// page, a reload, and a token that expires. Signing out removes it.

import { randomText, storageSuffix } from "./api.js";
import { me } from "./me.js";
import { redraw } from "./ui.js";

const prefix = `compose.draft${storageSuffix}:`;
const maxAge = 30 * 24 * 3600 * 1000;

/** @type {Map<string, Draft>} by their keys in the storage */
const drafts = new Map();

/** The contents of one form. */
export class Draft {
  /** The server has what it holds. It is still kept, in case that cannot be used. */
  isSent = false;

  /** @type {Map<string, string>} by field */
  #texts = new Map();
  /** @type {Map<string, import("./files.js").Chosen[]>} by field; files last only until a reload */
  #files = new Map();
  #requestKey = "";
  #storageKey;
  #isStored = true;

  /** @param {string} storageKey */
  constructor(storageKey) {
    this.#storageKey = storageKey;
    this.load();
  }

  load() {
    const saved = read(this.#storageKey);
    this.#texts = new Map(saved?.texts);
    this.#requestKey = saved?.requestKey ?? "";
    this.isSent = saved?.isSent ?? false;
  }

  /**
   * @param {string} field
   * @returns {string | undefined} undefined if the field was not touched
   */
  get(field) {
    return this.#texts.get(field);
  }

  /**
   * @param {string} field
   * @param {string} text
   */
  set(field, text) {
    this.#texts.set(field, text);
    this.markUnsent();
  }

  /**
   * @param {string} field
   * @returns {import("./files.js").Chosen[]}
   */
  files(field) {
    return this.#files.get(field) ?? [];
  }

  /**
   * @param {string} field
   * @param {import("./files.js").Chosen[]} files
   */
  setFiles(field, files) {
    this.#files.set(field, files);
    this.markUnsent();
  }

  /** @returns {string} a key for sending the draft, which stays the same until that changes */
  requestKey() {
    this.#requestKey ||= randomText();
    this.#save();
    return this.#requestKey;
  }

  /**
   * @param {string} start
   * @returns {boolean} whether a field whose name has this start was touched
   */
  has(start) {
    return [...this.#texts.keys(), ...this.#files.keys()].some((field) => field.startsWith(start));
  }

  /** @returns {string[]} the texts that are not blank, unless they have been sent */
  unsent() {
    return this.isSent ? [] : [...this.#texts.values()].filter((text) => text.trim());
  }

  /** @returns {boolean} whether a reload would lose something */
  isAtRisk() {
    if (this.isSent) return false;
    return !this.#isStored || [...this.#files.values()].some((files) => files.length > 0);
  }

  /** @param {string} [start] of the fields to clear; by default all */
  clear(start = "") {
    for (const fields of [this.#texts, this.#files]) {
      for (const field of fields.keys()) {
        if (field.startsWith(start)) fields.delete(field);
      }
    }
    this.markUnsent();
  }

  /** @param {string} requestKey with which it was sent; if it has changed since, the server lacks some of it */
  markSent(requestKey) {
    this.isSent = requestKey === this.#requestKey;
    this.#save();
  }

  /** Makes it a new draft, as any change does. */
  markUnsent() {
    this.isSent = false;
    this.#requestKey = "";
    this.#save();
  }

  #save() {
    this.#isStored = true;
    const saved = { texts: [...this.#texts], requestKey: this.#requestKey, isSent: this.isSent, at: Date.now() };
    try {
      if (this.#texts.size === 0) localStorage.removeItem(this.#storageKey);
      else localStorage.setItem(this.#storageKey, JSON.stringify(saved));
    } catch {
      this.#isStored = false; // the storage is full
    }
    redraw();
  }
}

/**
 * @param {string} storageKey
 * @returns {{texts: [string, string][], requestKey: string, isSent: boolean, at: number} | null}
 */
const read = (storageKey) => JSON.parse(localStorage.getItem(storageKey) ?? "null");

/**
 * @param {string[]} names
 * @returns {string}
 */
const keyOf = (names) => prefix + [me.principal?.name, ...names].map((name) => JSON.stringify(name ?? "")).join("");

/**
 * Returns the draft of a form, which is named from the general to the particular.
 * @param {...string} names
 * @returns {Draft}
 */
export function draftOf(...names) {
  const key = keyOf(names);
  const draft = drafts.get(key) ?? new Draft(key);
  drafts.set(key, draft);
  return draft;
}

/**
 * Removes this person's drafts whose names begin with these.
 * @param {...string} names
 */
export function removeDrafts(...names) {
  for (const key of new Set([...Object.keys(localStorage), ...drafts.keys()])) {
    if (key.startsWith(keyOf(names))) {
      localStorage.removeItem(key);
      drafts.delete(key);
    }
  }
}

for (const key of Object.keys(localStorage)) {
  if (key.startsWith(prefix) && Date.now() - (read(key)?.at ?? 0) > maxAge) localStorage.removeItem(key);
}

// Another tab has changed a draft.
addEventListener("storage", (event) => {
  drafts.get(event.key ?? "")?.load();
  redraw();
});

addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some((draft) => draft.isAtRisk())) event.preventDefault();
});
