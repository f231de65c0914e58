"""What holds for every command."""

import click
import pytest

from seg_core.cli import seg as group

SINGLE_OPTIONS = [
    pytest.param(name, option, id=f"{name} {option.opts[0]}")
    for name, command in group.commands.items()
    for option in command.params
    if isinstance(option, click.Option) and not option.multiple
]


@pytest.mark.parametrize(("command", "option"), SINGLE_OPTIONS)
def test_a_repeat_that_is_not_meant_is_refused(refused, command, option):
    values = [] if option.is_flag else ["1"] * option.nargs
    other_spelling = (option.secondary_opts or option.opts)[-1]
    line = refused(command, option.opts[0], *values, other_spelling, *values)
    assert option.opts[0] in line and "given 2 times" in line


def test_a_value_that_looks_like_an_option_is_no_repeat(refused):
    assert "no such" in refused("pick", "absent.mp4", "--out", "--out")
