"""outlade alerts"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from outlade.cli.display import plain, print_json
from outlade.cli.listing import print_records
from outlade.cli.options import config_option, json_option

if TYPE_CHECKING:
    from outlade.service.operations.actions import Outcomes
    from outlade.service.operations.alerts import Alert

Function = Callable[..., None]
alert_argument = click.argument("alert_id", metavar="ALERT")
_MOST_HOURS = 720


def hours_option(default: float, meaning: str) -> Callable[[Function], Function]:
    span = click.FloatRange(0, _MOST_HOURS, min_open=True)
    return click.option(
        "--hours", type=span, default=default, show_default=True, metavar="N", help=meaning
    )


@click.group("alerts", invoke_without_command=True)
@config_option
@click.option("--resolved", is_flag=True, help="Show the latest resolved alerts instead.")
@json_option
@click.pass_context
def command(context: click.Context, /, config: Path | None, resolved: bool, as_json: bool) -> None:
    """Show the open alerts, each with its action."""
    if name := context.invoked_subcommand:
        context.default_map = {name: {"config": config, "as_json": as_json}}
        return
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.operations.alerts import list_alerts
    from outlade.service.operations.watch import is_watched
    from outlade.service.startup import open_service

    with open_service(config) as service:
        found = list_alerts(service, COMMAND_LINE, state="resolved" if resolved else "open").items
        if not is_watched(service):
            print("No server is running, so alerts are not being worked out.", file=sys.stderr)
    if as_json:
        print_json([alert.model_dump(mode="json") for alert in found])
    else:
        print_alerts(found, "No alert has resolved." if resolved else "No alert is open.")


@command.command()
@alert_argument
@config_option
@json_option
def retry(alert_id: str, config: Path | None, as_json: bool) -> None:
    """Run the alert's jobs again, now. That is those that failed, back off or hang."""
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.operations.actions import retry_alert
    from outlade.service.startup import open_service

    with open_service(config, queues=True) as service:
        _print_outcomes(retry_alert(service, COMMAND_LINE, alert_id), as_json=as_json)


@command.command("stop-retrying")
@alert_argument
@config_option
@json_option
def stop(alert_id: str, config: Path | None, as_json: bool) -> None:
    """Cancel the alert's jobs that would be retried. Its failures then page no more."""
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.operations.actions import stop_retrying
    from outlade.service.startup import open_service

    with open_service(config) as service:
        _print_outcomes(stop_retrying(service, COMMAND_LINE, alert_id), as_json=as_json)


@command.command("test")
@config_option
def send_test(config: Path | None) -> None:
    """Send a test message to wherever alerts go. A server must be running."""
    from outlade.service.operations.alerts import announce_test
    from outlade.service.startup import open_service

    with open_service(config) as service:
        announce_test(service)
    print("The message is queued. `outlade doctor` says if it could not be delivered.")


@command.command()
@config_option
@click.option(
    "--reserve", type=click.FloatRange(0), metavar="SECONDS", help="In place of reserve_seconds."
)
@click.option(
    "--depth",
    "depths",
    type=click.IntRange(1),
    multiple=True,
    default=[10, 100],
    show_default=True,
    metavar="N",
    help="Compare with a page at so many unfinished jobs.",
)
@hours_option(168, "Replay the jobs that ended within this span.")
@json_option
def backtest(
    config: Path | None, reserve: float | None, depths: tuple[int, ...], hours: float, as_json: bool
) -> None:
    """Replay finished jobs through the rules. Prints misses, false pages and lead time."""
    from outlade.service.operations import backtest as replaying
    from outlade.service.operations.past import read_history
    from outlade.service.operations.wording import duration
    from outlade.service.startup import open_service

    with open_service(config) as service:
        history, settings = read_history(service, hours * 3600), service.config.alerts
    if reserve is not None:
        settings = settings.model_copy(update={"reserve_seconds": reserve})
    ours, theirs = replaying.backtest(history, settings, depths)
    scores = {f"deadline risk, reserve {settings.reserve_seconds:g} s": ours}
    scores |= {f"queue depth {depth}": score for depth, score in theirs.items()}
    if as_json:
        rules = [{"rule": rule, **score.to_json()} for rule, score in scores.items()]
        print_json({"jobs": len(history.records), "rules": rules})
        return
    counts = f"{len(history.records):,}; late: {ours.late:,}; punctual: {ours.punctual:,}"
    print(f"Jobs replayed: {counts}\n")
    records = [
        {"rule": rule, "flagged_in_time": _share(score.in_time, score.late)}
        | {"misses": score.misses, "punctual_flagged": _share(score.false_flags, score.punctual)}
        | {"pages": score.pages, "false_pages": score.false_pages}
        | {"median_lead": score.median_lead and duration(score.median_lead)}
        for rule, score in scores.items()
    ]
    print_records(records, "", as_json=False)


def print_alerts(alerts: Sequence[Alert], empty: str) -> None:
    from outlade.service.operations.wording import as_text

    texts = [
        ("(In shadow.) " if alert.shadow else "") + as_text(alert.model_dump(mode="json"))
        for alert in alerts
    ]
    for line in "\n".join(texts).removesuffix("\n").split("\n") if texts else [empty]:
        print(plain(line))


def _print_outcomes(outcomes: Outcomes, *, as_json: bool) -> None:
    records = [{"job": job, "outcome": outcome} for job, outcome in outcomes.items()]
    print_records(records, "No job of this alert needs that any more.", as_json=as_json)


def _share(part: int, whole: int) -> str | None:
    return f"{part:,} ({part / whole:.1%})" if whole else None
