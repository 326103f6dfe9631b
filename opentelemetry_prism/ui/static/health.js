// The health of the range and the alerts of the present, which stay in view beside every view.

import { readAddress } from "./address.js";
import { h } from "./dom.js";
import { counted, duration, moment } from "./format.js";
import { laneFinder, party } from "./parts.js";
import { isSerious, laneLink, wholeTeam, worstFirst } from "./views/lanes.js";

const KINDS = { lost: "Lost", errors: "Errors", runaway: "Runaway", stuck: "Stuck", waiting: "Waiting" };
const seriousAlerts = (panel) => panel.present.alerts.open.filter(isSerious);

/** It is calm only if the range, the present and the export all are. */
function headline(panel) {
  const { health } = panel;
  const pill = (tone, text) => h("span.pill.headline", { class: tone }, text);
  const [worst] = seriousAlerts(panel);
  if (worst) return pill(worst.severity, `Needs attention${health.ok ? " now" : ""}`);
  if (health.export.failing) return pill("critical", "Export is failing");
  const tense = readAddress().to ? "Needed" : "Needs";
  if (!health.ok) return pill(worstFirst(health)[0].flags[0].severity, `${tense} attention`);
  return health.agents.length + health.workflows.length > 0 && pill("ok", "All well");
}

export function healthSection(panel) {
  if (!panel) return h("header", null, h("h2", null, "Health"));
  const sending = panel.health.export;
  const lane = laneFinder(wholeTeam(panel.window));
  const flag = ({ code, severity, detail }) =>
    h("span.pill", { class: code === "busy" ? code : severity, tip: () => [detail] }, code);
  // Beside a serious flag, information would only crowd out the name.
  const shown = (flags) => (flags.some(isSerious) ? flags.filter(isSerious) : flags);
  const row = ({ lane: id, flags }) =>
    h(
      "li",
      { key: id },
      h(
        "a",
        laneLink(id),
        party(lane(id)),
        flags.length ? shown(flags).map(flag) : h("span.pill.fine", null, "ok"),
      ),
    );
  const rows = worstFirst(panel.health).map(row);
  const covers = h("small", null, duration(panel.window.window_ms));
  return [
    h("header", null, h("h2", null, "Health ", covers), headline(panel)),
    sending.failing &&
      h(
        "p.export-failing",
        null,
        h("strong", null, "Export is failing"),
        sending.error && `: ${sending.error}`,
      ),
    rows.length ? h("ul", null, rows) : h("p.none", null, "No agents or workflows in this range."),
  ];
}

export function alertsSection(panel) {
  if (!panel) return h("header", null, h("h2", null, "Alerts"));
  const { to_ms, window_ms, alerts } = panel.present;
  const { open, resolved } = alerts;
  const row = (alert) => {
    const over = alert.resolved_at != null;
    const lasted = duration(Math.max(0, (alert.resolved_at ?? to_ms) - alert.since));
    return h(
      "li.alert",
      { key: `${alert.id} ${over}`, class: over ? "resolved" : alert.severity },
      h("strong", null, over ? "Ended" : KINDS[alert.kind]),
      h("time", null, over ? moment(alert.resolved_at) : `since ${moment(alert.since)}`),
      h(
        "p",
        { tabindex: 0, tip: () => [alert.detail, ["Severity", alert.severity], ["Lasted", lasted]] },
        alert.detail,
      ),
    );
  };
  const count = seriousAlerts(panel).length;
  const about = `Alerts are about the last ${duration(window_ms)} up to now, whatever range is shown`;
  return [
    h(
      "header",
      null,
      h("h2", { tip: () => [about] }, "Alerts ", h("small", null, `last ${duration(window_ms)}`)),
      count > 0 && h("span.pill", null, `${count} open`),
    ),
    open.length + resolved.length
      ? h("ul", null, [...open, ...resolved].map(row))
      : h("p.none", null, "No open alerts."),
  ];
}

/** The tab's title carries the count, for a panel that is left open behind other tabs. */
export function pageTitle(panel) {
  const open = panel && seriousAlerts(panel).length;
  return open ? `${counted(open, "alert")} · Prism` : "Prism";
}
