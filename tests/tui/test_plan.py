from tests.support.fake_server import Reply, call


def plan(*states):
    steps = [{"text": text, "state": state} for text, state in zip(["Read", "Mend"], states, strict=True)]
    return Reply(calls=[call("plan", steps=steps)])


def test_the_plan_stands_above_the_editor_until_it_is_done(launch, server):
    server.script(plan("completed", "in_progress"), "Halfway.", plan("completed", "completed"), "Finished.")
    app = launch()
    app.submit("go", then="Halfway.")
    app.sees("● plan\n  ✓ Read\n  ▸ Mend", "Plan · 1 of 2 done\n  ▸ Mend\n──")
    app.submit("on", then="Finished.")
    assert "of 2 done" not in app.text
