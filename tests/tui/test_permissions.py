from tests.support.fake_server import Hold, Reply, call
from tests.support.needs import bubblewrap
from tests.support.terminal import DOWN, ENTER, ESC, ctrl


def test_an_edit_is_shown_before_it_is_allowed(launch, server, project):
    server.script(Reply(calls=[call("write", path="a", content="first\x1b[2J\n")]), "Written.")
    app = launch("--permissions", "ask", "go")
    app.sees("1 + first\\x1b[2J", "Allow write?", "→ Yes, once")
    assert not (project / "a").exists()
    app.submit("always", then="Written.")
    app.submit("/permissions")
    app.sees("always  edit", "→ ask")
    app.submit("full", then="Anything, unasked.")
    assert (project / "a").exists() and any(row.endswith("  full") for row in app.rows)


def test_an_enter_meant_for_a_draft_allows_nothing_and_esc_stops_the_run(launch, server, project):
    server.script(hold := Hold(Reply(calls=[call("write", path="a", content="x")])))
    app = launch("--permissions", "ask", "go")
    hold.wait()
    app.press("wait, no")
    app.sees("> wait, no")
    hold.release()
    app.sees("→ Yes, once")
    app.press(ENTER, DOWN)
    app.sees("→ Yes, always")
    app.press(ESC)
    app.sees("Stopped.")
    assert app.editor == "wait, no"
    assert not (project / "a").exists() and len(server.requests) == 1


def test_accepting_a_plan_leaves_read_only(launch, server, project):
    bubblewrap()
    touch = Reply(calls=[call("bash", command="touch a")])
    server.script(touch, "First touch a.", touch, "Touched.")
    app = launch(ready="  sandbox")
    app.submit("/plan make a")
    app.sees("Go ahead with this plan?", "→ Yes, in sandbox mode")
    assert not (project / "a").exists()
    app.submit("", then="Touched.")
    assert (project / "a").exists() and app.text.count("with this plan?") == 1


def test_ctrl_b_makes_a_job_and_a_template_keeps_its_name(launch, server, home):
    (home / "prompts").mkdir(parents=True)
    (home / "prompts" / "plan.md").write_text("My own template")
    server.script(Reply(calls=[call("bash", command="echo sta''rted; sleep 300")]), "It runs.")
    app = launch("/plan")
    app.sees("started", "ctrl+b to background")
    app.press(ctrl("b"))
    app.sees("It runs.", "1 job")
    app.submit("/jobs")
    app.sees("── Jobs", "running ·")
    app.press(ENTER)
    app.sees("Stop it")
    app.submit("stop", then="was stopped")
    assert server.requests[0].text.startswith("My own template")
