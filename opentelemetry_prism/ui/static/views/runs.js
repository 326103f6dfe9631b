// The runs that match, or the one that the address names.

import { runList } from "./run-list.js";
import { runPage } from "./run-page.js";

const shown = ({ run }) => (run ? runPage : runList);

export const runs = {
  id: "runs",
  title: "Runs",
  journal: { defaultMs: null },
  key: ({ run }) => run,
  name: (address) => shown(address).name(address),
  report: (address) => shown(address).report?.(address),
  loadFirst: (context) => shown(context.address).loadFirst(context),
  load: (context) => shown(context.address).load?.(context),
  draw(context) {
    if (!context.address.run) runPage.forget();
    return shown(context.address).draw(context);
  },
  drawn: (page, context) => shown(context.address).drawn(page, context),
};
