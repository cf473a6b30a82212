import platformdirs

from gmmex.store import labels


def test_a_command_gives_one_line_and_logs_the_rest(gmmex, sample, monkeypatch):
    monkeypatch.setattr(labels, "totals", lambda db: {}["a key of this test's"])
    line, log = gmmex("info", sample, fails=True), platformdirs.user_log_path("gmmex") / "errors.log"
    assert "Something went wrong" in line and str(log) in line
    assert "Traceback" in log.read_text() and "a key of this test's" in log.read_text()
