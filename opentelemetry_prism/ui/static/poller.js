// When to load: every 2 s while the page is visible, and less often while it is hidden or loading fails.

const INTERVAL_MS = 2000;
const LONGEST_MS = 30_000;

/**
 * Loads once now. `report` gets the failure, if any, and the wait until the next try.
 * Returns a function that loads again as soon as the load under way is done.
 */
export function poll(load, report) {
  let timer;
  let failures = 0;
  let loading = false;
  let again = false;

  async function refresh() {
    clearTimeout(timer);
    again = loading;
    if (loading) return;
    loading = true;
    const failure = await load().then(
      () => null,
      (error) => error,
    );
    loading = false;
    if (again) return refresh();
    failures = failure ? failures + 1 : 0;
    const usual = document.hidden ? LONGEST_MS : Math.min(INTERVAL_MS * 2 ** failures, LONGEST_MS);
    const wait = failure?.final ? null : usual;
    if (wait) timer = setTimeout(refresh, wait);
    report(failure, wait);
  }

  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  refresh();
  return refresh;
}
