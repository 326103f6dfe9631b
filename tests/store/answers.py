"""Everything that the store can be asked, in a form that can be compared."""

from contextlib import closing

import opentelemetry_prism as prism
from opentelemetry_prism.store.views import VIEWS
from tests.timeline.teams import ms

KEYS = ("model", "agent", "tool", "session", "day", "hour", "agent,model", "user,model", "agent,hour")


def remove_store(directory):
    for path in directory.glob("store*"):
        path.unlink()


def answers(directory):
    journal = prism.timeline.open_journal(directory)
    with closing(journal.connect()) as db:
        views = {name: sorted(db.execute(f"SELECT * FROM {name}"), key=repr) for name in VIEWS}
    return views | {
        "listing": journal.runs(limit=10_000).to_dict(),
        **{f"by {by}": journal.stats(by).to_dict() for by in KEYS},
        **{
            f"window to {to}": prism.timeline.window(journal, seconds * 1000, ms(to))
            for seconds, to in ((86_400, 9000), (900, -1000))
        },
    }
