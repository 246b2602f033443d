"""The commands that run the models: explain, calibrate and replay."""

import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from .. import evaluation
from ..evaluation.calibration_result import check_settings_path
from ..evaluation.display import paragraphs
from ..evaluation.pairs import PAIR_COLUMNS
from ..evaluation.plot import check_plot_path
from ..evaluation.table import Column
from ..evaluation.traffic import TRAFFIC_COLUMNS
from .command import Output, assignment, filled, require_distinct, scope_of

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_REPEATED: dict[str, Any] = {"action": "append", "default": []}


def explain(arguments: Namespace) -> Output:
    """Show each stage's score and verdict for a pair of questions."""
    comparison = evaluation.explain(arguments.a, arguments.b, **_cache_options(arguments))
    return Output(str(comparison), comparison.as_dict())


def _explain_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="the question that is asked")
    parser.add_argument("b", metavar="B", help="the question that is cached")
    _add_cache_options(parser)


def calibrate(arguments: Namespace) -> Output:
    """Choose the strictness with the most right hits under a wrong-hit target, or check one."""
    save, plot = arguments.save, arguments.plot
    if save:
        check_settings_path(save)
        require_distinct("--save", save, arguments.strictness, plot)
    if plot:
        check_plot_path(plot)
    calibration = evaluation.calibrate(
        arguments.pairs,
        max_wrong=arguments.max_wrong,
        check=arguments.check,
        columns=_columns(arguments, PAIR_COLUMNS),
        progress=arguments.progress,
        **_cache_options(arguments),
    )
    lines = []
    if plot:
        calibration.plot(plot)
        lines.append(f"Drew the curve in {plot}.")
    if save and calibration.passed:
        calibration.save(save)
        lines.append(f"Saved. Use it with SemanticCache(strictness={save!r}).")
    elif save:
        lines.append(f"Nothing was saved to {save}.")
    return Output(
        paragraphs(str(calibration), "\n".join(lines)),
        calibration.as_dict() | {"saved": save if calibration.passed else None, "plot": plot},
        status=int(not calibration.passed and bool(arguments.check or save)),
    )


def _calibrate_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("pairs", metavar="PAIRS", help="two questions and a label a row: CSV, TSV or JSON Lines")
    target = "the share of hits that may be wrong (default: 0.01)"
    add("--max-wrong", type=_share, default=0.01, metavar="SHARE", help=target)
    add("--save", type=filled, metavar="FILE", help="write the chosen settings, as JSON")
    add("--plot", type=filled, metavar="FILE", help="draw the trade-off curve, as .png or .svg")
    add("--check", action="store_true", help="test only the setting in use; exit 1 unless it holds")
    _add_cache_options(parser)
    _add_file_options(parser, PAIR_COLUMNS)


def replay(arguments: Namespace) -> Output:
    """Find what the cache would have saved on a log of requests."""
    given: dict[str, Any] = vars(arguments) | {"prices": dict(arguments.price)}
    result = evaluation.replay(
        arguments.traffic,
        columns=_columns(arguments, TRAFFIC_COLUMNS),
        costs=evaluation.Costs(**{f.name: given[f.name] for f in fields(evaluation.Costs)}),
        shuffle=arguments.shuffle,
        ttl=arguments.ttl,
        max_entries=arguments.max_entries,
        ignore=arguments.ignore,
        read_only_tools=arguments.read_only_tool,
        progress=arguments.progress,
        **_cache_options(arguments),
    )
    return Output(str(result), result.as_dict())


def _replay_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("traffic", metavar="TRAFFIC", help="questions, messages or traces: CSV or JSON Lines")
    add("--ttl", type=_ttl, default=86_400, help="such as 3600, 90m, 7d or never (default: 24h)")
    add("--max-entries", type=int, default=100_000, metavar="N", help="(default: 100000)")
    add("--shuffle", action="store_true", help="replay a log without timestamps in random order")
    add("--ignore", help="such as history or user_name", metavar="NAME", **_REPEATED)
    add("--read-only-tool", help="its calls may be replayed", metavar="NAME", **_REPEATED)
    add = parser.add_argument_group("costs").add_argument
    add("--call-cost", type=float, metavar="USD", help="of one model call")
    price = "USD per million tokens, for a log that counts them; repeatable"
    add("--price", type=_price, help=price, metavar="MODEL=IN,OUT", **_REPEATED)
    add("--lookup-cost", type=float, default=0.0, metavar="USD", help="of one lookup (default: 0)")
    add("--call-seconds", type=float, metavar="S", help="how long one model call takes")
    add("--requests-per-day", type=float, metavar="N", help="(default: from the timestamps)")
    _add_cache_options(parser)
    _add_file_options(parser, TRAFFIC_COLUMNS)


def _add_cache_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the cache, as your app sets it up").add_argument
    add("--strictness", type=filled, metavar="FILE", help="settings that calibrate saved")
    add("--threshold", type=float, metavar="X", help="the least similarity, from 0 to 1")
    add("--embedder", type=filled, metavar="MODEL", help="a model's name or folder")
    add("--verifier", type=filled, metavar="MODEL", help="a model's name or folder")
    add("--scope", type=assignment, help="such as user=any", metavar="NAME=VALUE", **_REPEATED)
    add("--disable-rule", help="such as time_sensitive", metavar="NAME", **_REPEATED)


def _cache_options(arguments: Namespace) -> dict[str, Any]:
    as_given = "strictness", "threshold", "embedder", "verifier"
    options = {name: getattr(arguments, name) for name in as_given}
    return options | {"scope": scope_of(arguments.scope), "disabled_rules": arguments.disable_rule}


def _add_file_options(parser: ArgumentParser, columns: Sequence[Column]) -> None:
    parser.add_argument(
        "--progress", action=BooleanOptionalAction, help="draw a bar (default: on a terminal)"
    )
    group = parser.add_argument_group("columns", "Found by name, or chosen here. '' ignores one.")
    for column in columns:
        group.add_argument(
            column.flag, metavar="NAME", help=", ".join(column.names + column.paths[:2])
        )


def _columns(arguments: Namespace, columns: Sequence[Column]) -> dict[str, str]:
    given = {column.role: getattr(arguments, f"{column.role}_column") for column in columns}
    return {role: name for role, name in given.items() if name is not None}


def _share(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise ArgumentTypeError(f"write a share such as 0.01 or 1%, not {text!r}") from None


def _ttl(text: str) -> float | None:
    if text.lower() in ("never", "none"):
        return None
    if found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd]?)", text.lower()):
        return float(found[1]) * _UNITS[found[2]]
    raise ArgumentTypeError(f"write seconds, or 90m, 12h, 7d or never, not {text!r}")


def _price(text: str) -> tuple[str, tuple[float, float]]:
    model, _, amounts = text.rpartition("=")
    try:
        per_input, per_output = map(float, amounts.split(","))
    except ValueError:
        raise ArgumentTypeError(f"write it like my-model=0.15,0.60, not {text!r}") from None
    return model, (per_input, per_output)


COMMANDS = {explain: _explain_arguments, calibrate: _calibrate_arguments, replay: _replay_arguments}
