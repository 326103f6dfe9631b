import json

from tests.support.processes import otel_prism, run_app
from tests.support.terminals import on_terminal


def test_a_long_first_read_shows_progress_on_stderr_only(journal_dir):
    run_app("""
        import opentelemetry_prism as prism
        for _ in range(500):
            with prism.agent("a", attributes={"app.filler": "a " * 10_000}):
                pass
    """)

    def remove_store():
        for path in journal_dir.glob("store-*"):
            path.unlink()

    for command in (["runs"], ["show"], ["stats", "--by", "day"], ["sql", "select 1"], ["window"]):
        remove_store()
        result = otel_prism(*command, "--json")
        assert json.loads(result.stdout)["version"] == 1
        assert result.stderr.count("%\n") > 1 and result.stderr.endswith("100%\n"), command
    assert otel_prism("runs").stderr == ""
    remove_store()
    first, second, *_ = on_terminal("runs").split("\n")
    assert first.count("\r") > 1 and first.endswith("100%") and second.startswith("run ")
