// The views, in the order of their tabs. A view is an object with:
//   id, title             its name in the address, and on its tab
//   draw(context)         its content, from { panel, address, problem, redraw, refresh }
// and, if it needs them:
//   journal               { defaultMs }, if it reads the whole journal and not a window. It is drawn without
//                         waiting for `panel`, and its range may be of any length.
//   loadFirst(context)    its requests at each poll, before the panel's own. It keeps the replies itself.
//   load(context)         the same, after the panel's own
//   key(address)          what it shows, if that should start at the top when it changes
//   drawn(page, context)  called once its content is in the page, to scroll or focus
//   name(address)         for the browser's tab
//   report(address)       what Copy report copies, in place of the digest

import { costView } from "./cost.js";
import { runs } from "./runs.js";
import { swimlanes } from "./swimlanes.js";
import { trajectories } from "./trajectories.js";
import { utilization } from "./utilization.js";
import { waits } from "./waits.js";

export const VIEWS = [swimlanes, waits, utilization, runs, costView, trajectories];
