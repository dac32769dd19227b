// The page is drawn from plain objects. Whoever changes one calls redraw, and Preact updates
// what differs. It makes elements and text nodes, so nothing is ever parsed as HTML.

/** @import { View } from "../types.js" */

import { useEffect, useErrorBoundary, useLayoutEffect, useState } from "../vendor/hooks.js";
import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

/** @type {(strings: TemplateStringsArray, ...values: unknown[]) => View} */
export const html = htm.bind(h);

let draw = () => {};

/** Has the page drawn anew, once for all the changes of this moment. */
export const redraw = () => draw();

/** Makes a component the one that redraw starts from. */
export function useRedraw() {
  const [, setCount] = useState(0);
  draw = () => setCount((count) => count + 1);
}

/** @param {string} title */
export function useTitle(title) {
  useEffect(() => {
    document.title = `${title} · compose`;
  }, [title]);
}

/**
 * Returns what a person has typed or chosen in the control that an event is from.
 * @param {Event} event
 * @returns {string}
 */
export const valueOf = (event) => /** @type {HTMLInputElement} */ (event.currentTarget).value;

/**
 * Returns a handler for a form that is sent by script.
 * @param {() => unknown} action
 * @returns {(event: Event) => void}
 */
export function onSubmit(action) {
  return (event) => {
    event.preventDefault();
    action();
  };
}

/**
 * @param {number} count
 * @param {string} noun in the singular
 * @returns {string}
 */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/**
 * @param {{look: string, children: View}} props
 * @returns {View}
 */
export const Badge = ({ look, children }) => html`<span class="badge ${look}">${children}</span>`;

/**
 * Says what has gone wrong, if anything has.
 * @param {{text: string}} props
 * @returns {View}
 */
export const Problem = ({ text }) => text && html`<p class="problem" role="alert">${text}</p>`;

/**
 * Keeps a part that cannot be drawn from taking the whole page with it.
 * @param {{children: View}} props
 * @returns {View}
 */
export function Contained({ children }) {
  const [error] = useErrorBoundary(reportError);
  return error ? html`<p class="problem">This part cannot be shown. The command and the API still have it.</p>` : children;
}

/**
 * Has a part that opens. Its content is made only then.
 * @param {{summary: View, content: () => View, look?: string}} props
 * @returns {View}
 */
export function Disclosure({ summary, content, look }) {
  const [isOpen, setOpen] = useState(false);
  /** @param {ToggleEvent} event */
  const onToggle = (event) => setOpen(event.newState === "open");
  return html`
    <details class=${look} onToggle=${onToggle}>
      <summary>${summary}</summary>
      ${isOpen && html`<div class="stack">${content()}</div>`}
    </details>`;
}

/**
 * Is a modal dialog for as long as it is drawn. The focus then goes back to where it was.
 * @param {{title: string, onClose: () => void, children: View}} props
 * @returns {View}
 */
export function Dialog({ title, onClose, children }) {
  useLayoutEffect(() => {
    const opener = /** @type {HTMLElement} */ (document.activeElement);
    document.querySelector("dialog")?.showModal();
    return () => queueMicrotask(() => opener.focus());
  }, []);
  return html`
    <dialog aria-labelledby="dialog-title" onClose=${onClose}>
      <div class="stack">
        <div class="dialog-top">
          <h2 id="dialog-title" tabindex="-1" autofocus>${title}</h2>
          <button type="button" class="quiet" aria-label="Leave this" onClick=${onClose}>✕</button>
        </div>
        ${children}
      </div>
    </dialog>`;
}
