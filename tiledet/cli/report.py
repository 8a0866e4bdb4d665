"""`tiledet report`: a site's stored counts, by the clock."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tiledet.errors import InputError
from tiledet.formats.atomic import atomic_path, refuse_overwriting
from tiledet.service.history import open_history
from tiledet.service.periods import parse_step, parse_time, period_end, period_start
from tiledet.service.report import rows, select, write_csv, write_html
from tiledet.service.site import load_site

MAX_ROWS = {".csv": 20_000_000, ".html": 2_000_000}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("site", metavar="SITE", type=Path)
    parser.add_argument(
        "-o", "--output", metavar="OUT", type=Path, required=True, help="a .csv or .html file"
    )
    parser.add_argument(
        "--from",
        dest="start",
        metavar="T",
        help="such as 2026-03-29 or 2026-03-29T14:30, in the site's time zone (default: the first count)",
    )
    parser.add_argument("--to", dest="end", metavar="T", help="up to but without (default: the last count)")
    parser.add_argument("--step", default="1h", help="such as 1m, 15m, 1h, 1d or 1w (default: %(default)s)")


def run(args: Namespace) -> None:
    site, step, suffix = load_site(args.site, to_run=False), parse_step(args.step), args.output.suffix.lower()
    if suffix not in MAX_ROWS:
        raise InputError(f"{args.output}: a report is a .csv or a .html file")
    refuse_overwriting(args.output, site.path, site.store)
    zone = site.timezone
    with open_history(site.store, zone) as history:
        chosen, (first, last) = select(history), history.span(step)
        start = parse_time(args.start, zone) if args.start else period_start(first, step, zone)
        end = parse_time(args.end, zone) if args.end else period_end(max(last, start), step, zone)
        table = rows(history, chosen, start, end, step, MAX_ROWS[suffix])
        with atomic_path(args.output) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            if suffix == ".csv":
                write_csv(table, file)
            else:
                whole = rows(history, chosen, start, end, None, MAX_ROWS[suffix])
                write_html(site.name, history, table, list(whole), file)
