"""`replay` on real logs of likes."""

import pytest

from streamproc.cli.main import main
from tests.like_logs import LEAST_PRECISION, assert_judged_well, real_log, real_logs


@real_logs
@pytest.mark.parametrize("log", LEAST_PRECISION)
def test_a_real_log_is_counted_and_predicted_well(log, tmp_path):
    assert main(["replay", str(real_log(log)), "--out", str(tmp_path / "out.jsonl")]) == 0
    assert_judged_well(log, tmp_path / "out.jsonl")
