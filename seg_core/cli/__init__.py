"""The `seg` command. Each subcommand imports its libraries only when it runs."""

from __future__ import annotations

import sys
from collections import Counter

import click

from seg_core.cli import adapt, bench, build, doctor, evaluate, export, get, importing, pick, predict, report, train
from seg_core.support.errors import SegError, describe
from seg_core.support.tuning import tune_for_streaming


class CommandGroup(click.Group):
    """Refuses a repeated option, of which click would keep the last, unless it is declared with `multiple`."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            parser = command.make_parser(click.Context(command, ctx, name, **command.context_settings))
            _, _, given = parser.parse_args(list(arguments))
            for option, count in Counter(given).items():
                if count > 1 and not option.multiple:
                    spellings = "/".join([*option.opts, *option.secondary_opts])
                    raise click.UsageError(f"{spellings} is given {count} times, and seg {name} takes it only once")
        return name, command, arguments


@click.group(
    cls=CommandGroup,
    commands=[
        part.command
        for part in (predict, report, adapt, pick, train, evaluate, export, importing, get, build, bench, doctor)
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110},
    epilog="\b\nExample:\n  seg predict drive.mp4 --out labelled\n\nseg COMMAND --help has an example of each command.",
)
@click.version_option(None, "--version", package_name="seg_ros", message="%(prog)s %(version)s")
def seg() -> None:
    """Label, train, score and deploy segmentation models."""


def main(arguments: list[str] | None = None) -> int:
    tune_for_streaming()
    try:
        return seg.main(arguments, "seg", standalone_mode=False) or 0
    except click.Abort:
        return 130
    except click.ClickException as error:
        message, code = error.format_message(), 2
    except (SegError, OSError, ModuleNotFoundError) as error:
        message, code = describe(error), 1
    print(message if message.startswith("Usage:") else f"error: {message}", file=sys.stderr)
    return code
