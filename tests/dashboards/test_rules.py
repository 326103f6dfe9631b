"""The alert rules, on made-up series."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

yaml = pytest.importorskip("yaml")
pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on PATH")

CASES = Path(__file__).with_name("alerts_test.yml")
RULES = Path(__file__).parents[2] / "dashboards" / "alerts.yml"


@pytest.mark.parametrize(
    "arguments", [("check", "rules", "--lint-fatal", RULES), ("test", "rules", CASES)], ids=["check", "test"]
)
def test_promtool_passes_the_rules(arguments):
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_has_a_case_where_it_fires_and_one_where_it_stays_quiet():
    alerts = [
        rule["alert"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]
    ]
    checks = [
        check for case in yaml.safe_load(CASES.read_text())["tests"] for check in case["alert_rule_test"]
    ]
    covered = {(check["alertname"], bool(check["exp_alerts"])) for check in checks}
    assert covered == {(alert, fires) for alert in alerts for fires in (True, False)}


def test_every_rate_query_has_a_line_with_samples_a_minute_apart(tmp_path):
    """Grafana's rate interval is at least four times a query's least step, which is 15 s unless set."""
    panels = json.loads(RULES.with_name("grafana.json").read_text())["panels"]
    checks, names = [], set()
    for target in (target for panel in panels for target in panel.get("targets", ())):
        if "$__rate_interval" in (query := target["expr"]):
            window = {"15s": "1m", "1m": "4m"}[target.get("interval", "15s")]
            query = query.replace("$__rate_interval", window).replace("$job", ".+")
            names.update(re.findall(r"rate\((\w+)", query))
            present = [{"labels": "{}", "value": 1}]
            checks.append({"expr": f"group({query})", "eval_time": "10m30s", "exp_samples": present})
    series = [
        {"series": f'{name}{{job="a", otel_component_type="prism", le="{bound}"{error}}}', "values": "0+5x12"}
        for name in names
        for error in ("", ', error_type="500"')
        for bound in ("1", "+Inf")
    ]
    case = tmp_path / "case.yml"
    case.write_text(
        json.dumps({"tests": [{"interval": "1m", "input_series": series, "promql_expr_test": checks}]})
    )
    result = subprocess.run(["promtool", "test", "rules", case], capture_output=True, text=True)
    assert len(checks) > 10 and result.returncode == 0, result.stdout + result.stderr
