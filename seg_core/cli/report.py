from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from seg_core.cli import options
from seg_core.support.errors import SegError
from seg_core.support.result_folder import ResultFolder

if TYPE_CHECKING:
    from seg_core.reporting.events import Thresholds

PAGE = "report.html"
EVENTS = "events.csv"
SECONDS = click.FloatRange(0)
EXAMPLES = """\b
Examples:
  seg report results --find pedestrian+bicyclist
  seg report recording_of_the_node --out latency.html
"""


@click.command("report", epilog=EXAMPLES)
@click.argument("source", type=options.PATH, metavar="DIR|BAG")
@click.option(
    "--find",
    "finds",
    multiple=True,
    metavar="CLASS+CLASS",
    help="The classes to search for. Repeat it for several searches.",
)
@click.option("--min-share", default=0.001, type=options.SHARE, help="The share of a frame that they must cover.")
@click.option("--min-seconds", default=0.5, type=SECONDS, help="How long they must be in view to make an event.")
@click.option("--max-gap", default=1.0, type=SECONDS, help="Seconds out of view after which a new event begins.")
@click.option(
    "--out", type=options.PATH, help="A .html file or a folder.  [default: DIR, or the current folder for a bag]"
)
@click.option("--overwrite", is_flag=True, help="Replace the page even if it was edited, or is not a report.")
def command(
    source: Path,
    finds: tuple[str, ...],
    min_share: float,
    min_seconds: float,
    max_gap: float,
    out: Path | None,
    overwrite: bool,
) -> None:
    """Write an HTML report on the results of seg predict, or on the node's latency in a bag."""
    from seg_core.prediction.result_files import holds_results
    from seg_core.prediction.table import TABLE
    from seg_core.reporting.events import Thresholds

    source = source.expanduser()
    if not source.exists():
        raise SegError(f"{source}: no such file or folder")
    if source.name == TABLE:
        source = source.parent
    if (source / TABLE).is_file() or holds_results(source):
        thresholds = Thresholds(min_share, min_seconds, max_gap)
        _report_drives(source, list(dict.fromkeys(finds)), thresholds, _page_path(out or source), overwrite)
    elif finds:
        raise SegError(f"--find searches results, and {source} has no {TABLE}; run seg predict on it first")
    else:
        _report_latency(source, _page_path(out or Path()), overwrite)


def _page_path(out: Path) -> Path:
    return out if out.suffix.lower() in (".html", ".htm") and not out.is_dir() else out / PAGE


def _report_folder(page: Path, others: Sequence[str], stale: Sequence[str], overwrite: bool) -> ResultFolder:
    """An earlier report that nobody has changed is always replaced, as it takes seconds to make again."""
    if overwrite:
        page.unlink(missing_ok=True)
    return ResultFolder(page.parent, [page.name, *others], overwrite=True, also_replaces=stale)


def _report_drives(folder: Path, finds: Sequence[str], thresholds: Thresholds, page: Path, overwrite: bool) -> None:
    from seg_core.reporting.drives_page import drives_page
    from seg_core.reporting.events import Search, find_events, write_events
    from seg_core.reporting.results import read_results

    results = read_results(folder)
    searches = [Search.parse(text, results.tree) for text in finds]
    events = [
        event for search in searches for rows in results.cameras for event in find_events(search, rows, thresholds)
    ]
    events_file = EVENTS if page.name == PAGE else f"{page.stem}.{EVENTS}"
    html = drives_page(results, searches, thresholds, events, events_file)
    written, stale = ([events_file], []) if searches else ([], [events_file])
    with _report_folder(page, written, stale, overwrite).replacing() as draft:
        (draft / page.name).write_text(html, "utf-8")
        if searches:
            write_events(events, draft / events_file)
    if searches:
        drives = len({event.camera.drive for event in events})
        click.echo(f"Found {len(events)} event(s) in {drives} drive(s), listed in {page.parent / events_file}")
    click.echo(f"Wrote {page}")


def _report_latency(path: Path, page: Path, overwrite: bool) -> None:
    from seg_core.media.bags.bag import find_bag
    from seg_core.reporting.latency_page import latency_page
    from seg_core.reporting.timings import read_timings

    bag = find_bag(path)
    if not bag:
        raise SegError(f"{path} is neither a bag nor a folder of results; run seg predict on footage to get one")
    html = latency_page(bag, read_timings(bag))
    with _report_folder(page, [], [], overwrite).replacing() as draft:
        (draft / page.name).write_text(html, "utf-8")
    for remark in bag.findings.remarks:
        options.say(remark)
    click.echo(f"Wrote {page}")
    bag.findings.raise_damage()
