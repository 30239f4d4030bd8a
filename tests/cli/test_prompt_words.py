import click
import pytest

from playfilo.cli.graph.search import search_command
from playfilo.cli.graph.why import blame_command, why_command
from playfilo.cli.prompt_words import is_prompt
from tests.support.trees import repository

GROUP = click.Group("project", [click.Command("link", params=[click.Argument(["path"])])])


def test_a_new_command_takes_only_words_that_are_meant_for_it(project):
    repository(project, {"Makefile": "\n", "my notes": "\n"})
    for command, prompts, meant in (
        (
            why_command,
            [
                ["is", "this", "failing"],
                ["a.py:1", "-p"],
                ["not?"],
                ["is a.py:1"],
                ["HEAD", "--mode=json"],
                ["HEAD", "-c"],
            ],
            [[], ["--help"], ["HEAD"], ["typo.py:1", "--json"], ["my notes:1"], ["abcdefa"], ["v1.2"], ["--", "-p:1"]],
        ),
        (
            blame_command,
            [["me"], ["Makefile", "for", "it"]],
            [["Makefile"], ["typo.py"], ["Makefile", "--format", "x"]],
        ),
        (GROUP, [["is", "broken"], ["link", "these", "files"]], [[], ["link"], ["link", "old"]]),
    ):
        assert [words for words in prompts + meant if is_prompt(command, words)] == prompts


@pytest.mark.parametrize("words", [["-p"], ["for", "it"]])
def test_a_command_of_the_first_release_keeps_its_word(words):
    assert not is_prompt(search_command, words)
