// Files that a person attaches, and files that a run has exported.

/** @import { RunFile, View } from "../types.js" */
/** @import { Draft } from "./drafts.js" */

import { useAction } from "./action.js";
import { NoReply, open } from "./api.js";
import { exactText } from "./exact.js";
import { Problem, counted, html } from "./ui.js";

/**
 * @typedef {object} Chosen
 * @property {{name: string, media_type: string, data: string}} attachment as the server takes it
 * @property {number} size
 * @property {"text" | "pdf" | "office" | "image" | "other"} kind
 */

const maxSize = 32 << 20;

/**
 * @param {File} file
 * @returns {Promise<Chosen>}
 */
async function read(file) {
  const buffer = await file.arrayBuffer().catch(() => Promise.reject(new Error(`${file.name} cannot be read`)));
  const bytes = new Uint8Array(buffer);
  const attachment = { name: file.name, media_type: file.type || "application/octet-stream", data: bytes.toBase64() };
  return { attachment, size: file.size, kind: kindOf(file.name, file.type, bytes) };
}

/**
 * @param {string} name
 * @param {string} mediaType
 * @param {Uint8Array} bytes
 * @returns {Chosen["kind"]}
 */
function kindOf(name, mediaType, bytes) {
  if (/^image\/(png|jpeg|gif|webp)$/.test(mediaType)) return "image";
  if (mediaType === "application/pdf") return "pdf";
  const start = String.fromCharCode(...bytes.subarray(0, 2));
  // An Office file is a ZIP archive, unless it is of an old format or has a password.
  if (start === "PK" && /\.(doc[xm]|dotx|ppt[xm]|ppsx|potx|xls[xm]|xltx)$/i.test(name)) return "office";
  const isUTF16 = start === "\xff\xfe" || start === "\xfe\xff";
  if (isUTF16 || (mediaType.startsWith("text/") && !bytes.includes(0))) return "text";
  try {
    new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    return "text";
  } catch {
    return "other";
  }
}

/**
 * @param {number} size
 * @returns {string}
 */
function sizeText(size) {
  if (size >= 1e6) return `${(size / 1e6).toFixed(1)} MB`;
  return size >= 1e3 ? `${Math.round(size / 1e3)} kB` : counted(size, "byte");
}

/**
 * Lets a person choose files for a field of a draft, and warns of those that the model cannot read.
 * @param {{draft: Draft, field: string, label: string, multiple: boolean, reads?: string[]}} props
 * @returns {View}
 */
export function FilePicker({ draft, field, label, multiple, reads }) {
  const reading = useAction();
  const chosen = draft.files(field);

  /** @param {Event} event */
  const onChange = (event) => {
    const input = /** @type {HTMLInputElement} */ (event.currentTarget);
    const added = [...(input.files ?? [])];
    const kept = multiple ? chosen : [];
    input.value = ""; // the list below has them from here on
    reading.run(async () => {
      const size = [...kept, ...added].reduce((sum, file) => sum + file.size, 0);
      if (size > maxSize) throw new Error("files may have 32 MiB in all");
      draft.setFiles(field, [...kept, ...(await Promise.all(added.map(read)))]);
    }, "");
  };

  /** @param {Chosen} file */
  const item = (file) => html`
    <li>
      <span>${exactText(file.attachment.name)} <small>${sizeText(file.size)}</small></span>
      <button type="button" class="quiet" aria-label="Remove ${file.attachment.name}"
        onClick=${() => draft.setFiles(field, chosen.filter((other) => other !== file))}>Remove</button>
      ${reads && !reads.includes(file.kind) && html`
        <p class="warning" role="alert">The model cannot read this kind of file. It would learn only its name.</p>`}
    </li>`;

  return html`
    <div class="picker">
      <label class="button">${label}<input type="file" class="unseen" multiple=${multiple} onChange=${onChange} /></label>
      ${chosen.length > 0 && html`<ul>${chosen.map(item)}</ul>`}
      <${Problem} text=${reading.problem} />
    </div>`;
}

/**
 * @param {RunFile} file
 */
async function save(file) {
  const response = await open(`v1/runs/${encodeURIComponent(file.run_id)}/files/${encodeURIComponent(file.name)}`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob().catch(() => Promise.reject(new NoReply())));
  link.download = file.name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/**
 * @param {{files: RunFile[]}} props
 * @returns {View}
 */
export function Downloads({ files }) {
  const saving = useAction();
  /** @param {RunFile} file */
  const button = (file) => html`
    <button type="button" class="file" onClick=${() => saving.run(() => save(file), "the file is there.")}>
      ${exactText(file.name)} <small>${sizeText(file.size)}</small>
    </button>`;
  return html`
    <div class="actions">${files.map(button)}</div>
    <${Problem} text=${saving.problem} />`;
}
