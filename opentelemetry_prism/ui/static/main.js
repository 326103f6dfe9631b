// Joins the address, the poll and the views.

import { keepRefused, readAddress, shareToken, takeToken, viewHref } from "./address.js";
import { request } from "./api.js";
import { h, render } from "./dom.js";
import { duration, moment } from "./format.js";
import { alertsSection, healthSection, pageTitle } from "./health.js";
import { quiet } from "./parts.js";
import { poll } from "./poller.js";
import { rangeControls } from "./range.js";
import { copyReport } from "./report.js";
import { tokenForm, tokenHint } from "./token-form.js";
import { refreshTooltip } from "./tooltip.js";
import { VIEWS } from "./views/registry.js";

const part = (id) => document.getElementById(id);
let panel = null;
let loadedAt = null;
let problem = null;
let drawnView = null;

const currentView = () => VIEWS.find(({ id }) => id === readAddress().view) ?? VIEWS[0];

const context = (address) => ({ panel, address, problem, redraw: draw, refresh: () => refresh() });

async function load() {
  const [hash, first] = [location.hash, currentView()];
  if (!first.loadFirst) return loadPanel();
  try {
    await first.loadFirst(context(readAddress()));
  } finally {
    draw();
    // Health goes on while a view fails. If the address has changed, the load that follows sees to it.
    if (location.hash === hash) await loadPanel();
  }
}

async function loadPanel() {
  const { window_ms, to } = readAddress();
  const reply = await request("api/panel", { window_ms, to });
  const address = readAddress();
  if (address.window_ms !== window_ms || address.to !== to) return;
  [panel, loadedAt] = [reply, Date.now()];
  await currentView().load?.(context(address));
}

function report(failure, wait) {
  problem = failure && [
    h("strong", null, failure.message),
    panel && ` Showing the data of ${moment(loadedAt)}.`,
    wait && ` Trying again in ${duration(wait)}.`,
    failure.status === 400 && [" ", h("a", { href: "#" }, "Back to the default range")],
    failure.status === 401 && tokenForm(refresh),
  ];
  if (failure?.status === 401) keepRefused();
  draw();
}

function draw() {
  const [address, view] = [readAddress(), currentView()];
  const tab = ({ id, title, journal }) => {
    const href = viewHref(id, { last: journal && address.last });
    return h("a", { key: id, href, "aria-current": id === view.id ? "page" : null }, title);
  };
  const name = view.name?.(address);
  document.title = pageTitle(panel).replace(/Prism$/, (app) => (name ? `${name} · ${app}` : app));
  document.body.classList.toggle("offline", Boolean(problem));
  render(part("range"), rangeControls(address, panel?.window, view.journal));
  render(part("health"), healthSection(panel));
  render(part("alerts"), alertsSection(panel));
  render(part("tabs"), VIEWS.map(tab));
  if (view !== drawnView) part("tabs").querySelector("[aria-current]").scrollIntoView({ block: "nearest" });
  drawnView = view;
  render(part("problem"), problem);

  const content = panel || view.journal ? view.draw(context(address)) : !problem && quiet("Loading…");
  // A new key is a new element, which starts at the top. A poll keeps the key, and so the scroll position.
  const key = `${view.id} ${view.key?.(address)}`;
  render(part("view"), h("div.page", { key }, tokenHint(context(address)), content));
  view.drawn?.(part("view").firstChild, context(address));
  refreshTooltip();
}

takeToken();
draw();
const refresh = poll(load, report);
shareToken(refresh);
addEventListener("hashchange", () => {
  takeToken();
  draw();
  refresh();
});
part("copy").addEventListener("click", () => copyReport(currentView()));
