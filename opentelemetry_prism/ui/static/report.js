// Copy report: the run that is open, or else the digest of the range in view, on the clipboard.

import { readAddress } from "./address.js";
import { request } from "./api.js";

const TOAST_MS = 4000;
const OF_HEALTH = "Report copied. It is the team's digest, for the range that Health covers.";
const toast = document.getElementById("toast");
const dialog = document.getElementById("report");
let timer;

dialog.querySelector("button").addEventListener("click", () => dialog.close());

async function write(view) {
  const address = readAddress();
  const { window_ms, to } = address;
  return view.report?.(address) ?? (await request("api/timeline/digest", { window_ms, to })).markdown;
}

export async function copyReport(view) {
  const digest = write(view);
  const [made, copied] = await Promise.allSettled([digest, copy(digest)]);
  if (made.reason) return say(`No report was copied. ${made.reason.message}`);
  if (!copied.reason) return say(view.journal && !view.report?.(readAddress()) ? OF_HEALTH : "Report copied");
  const text = dialog.querySelector("textarea");
  text.value = made.value;
  dialog.showModal();
  text.select();
}

// Safari allows a write only during the click, so the clipboard is handed a promise of the text.
async function copy(text) {
  const blob = text.then((markdown) => new Blob([markdown], { type: "text/plain" }));
  await Promise.all([blob, navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })])]);
}

function say(message) {
  toast.textContent = message;
  clearTimeout(timer);
  timer = setTimeout(() => toast.replaceChildren(), TOAST_MS);
}
