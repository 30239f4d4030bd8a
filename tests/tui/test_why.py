from tests.support.fake_server import Reply, call


def test_why_shows_the_request_behind_a_line(launch, server):
    server.script(Reply("It must be two.", calls=[call("write", path="a.txt", content="two\n")]), "Wrote it.")
    app = launch()
    app.submit("first", then="Wrote it.")
    app.submit("/why @a.txt:1", then="Said:   It must be two.")
    app.submit("/why a.txt", then="Name a line too")
