// Asks for a token. Behind a proxy that says who is calling, it is never shown.

/** @import { View } from "../types.js" */

import { useLayoutEffect } from "../vendor/hooks.js";
import { token } from "../lib/api.js";
import { me } from "../lib/me.js";
import { Problem, html, useTitle } from "../lib/ui.js";

/**
 * @param {{wasRefused: boolean, onToken: () => void}} props
 * @returns {View}
 */
export function SignIn({ wasRefused, onToken }) {
  useTitle("Sign in");
  useLayoutEffect(() => document.querySelector("input")?.focus(), []);

  /** @param {SubmitEvent} event */
  const onSubmit = (event) => {
    event.preventDefault();
    const fields = new FormData(/** @type {HTMLFormElement} */ (event.currentTarget));
    token.set(String(fields.get("token")).trim());
    me.giveName(String(fields.get("name")).trim());
    onToken();
  };

  return html`
    <form class="card stack sign-in" onSubmit=${onSubmit}>
      <h1>Sign in</h1>
      <label>
        <span>Your token</span>
        <input type="password" name="token" required pattern="[ -~]+" autocomplete="current-password" />
      </label>
      <label>
        <span>Your name <small>optional</small></span>
        <small>If several people share the token, this goes with your approvals.</small>
        <input name="name" maxlength="50" autocomplete="name" defaultValue=${me.givenName()} />
      </label>
      <${Problem} text=${wasRefused ? "The server does not accept that token. It may have expired." : ""} />
      <div class="actions"><button class="primary">Sign in</button></div>
    </form>`;
}
