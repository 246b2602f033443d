"""The commands that work on a live store. They load no model, and create no store."""

from argparse import ArgumentParser, Namespace

from .. import evaluation
from ..evaluation.display import advised, aligned, counted, dollars, duration, percent, visible
from ..evaluation.review import check_export_path, opened
from ..telemetry.stats import Stats
from .command import Output, assignment, filled, require_distinct, scope_of


def stats(arguments: Namespace) -> Output:
    """Print what costs the most hits, and a store's totals over all the processes that use it."""
    with opened(arguments.store) as cache:
        totals = cache.stats()
    text = advised(totals.advice, totals.requests) + "\n\n" + aligned(_rows(totals))
    return Output(text.lstrip(), totals.as_dict())


def _rows(totals: Stats) -> list[tuple[str, str]]:
    tokens = f"{totals.input_tokens_saved:,} input and {totals.output_tokens_saved:,} output tokens"
    saved = [f"{totals.model_calls_saved:,} model calls", tokens, duration(totals.seconds_saved)]
    rows = [
        ("Entries", f"{totals.entries:,}"),
        ("Requests", f"{totals.requests:,}"),
        ("Hit rate", percent(totals.hit_rate if totals.requests else None)),
        ("Hits", counted({"exact": totals.exact_hits, "semantic": totals.semantic_hits})),
        ("Misses", counted(totals.misses)),
        ("Bypasses", counted(totals.bypasses)),
        ("Not stored", counted(totals.not_stored)),
        ("Errors", counted(totals.errors)),
        ("Invalidations", counted(totals.invalidations)),
        ("Evictions", counted(totals.evictions)),
        ("Mean lookup", duration(totals.mean_lookup_seconds)),
        ("Saved", _with_cost(saved, totals.cost_saved)),
        ("Reported wrong", f"{totals.false_hits_reported:,}"),
    ]
    if totals.shadow_hits:
        judged = f"{totals.shadow_agreed:,} agreed, {totals.shadow_disagreed:,} differed"
        rate = percent(totals.shadow_hits / totals.requests)
        rows.append(("Shadow hits", f"{totals.shadow_hits:,}, {rate} of requests ({judged})"))
        forgone = [f"{totals.shadow_tokens:,} tokens", duration(totals.shadow_seconds)]
        rows.append(("Would have saved", _with_cost(forgone, totals.shadow_cost)))
    if error := totals.wrong_hit_rate:
        interval = f"{percent(error.low)} to {percent(error.high)}, from {error.judged:,} judged"
        rows.append(("Measured wrong", f"{percent(error.rate)} of semantic hits ({interval})"))
    return [*rows, ("Paused", _paused(totals))]


def _with_cost(savings: list[str], cost: float) -> str:
    return ", ".join([*savings, dollars(cost)] if cost else savings)


def _paused(totals: Stats) -> str:
    return visible(", ".join(totals.paused)) or "nothing"


def report(arguments: Namespace) -> Output:
    """Write an HTML page of savings, reasons and sampled pairs, and export the pairs to label."""
    export, exported = arguments.export, None
    if export:
        require_distinct("--export", check_export_path(export), arguments.output)
    with opened(arguments.store) as cache:
        page = evaluation.report(cache, arguments.output)
        text = f"Wrote {page}."
        if export:
            exported = evaluation.export_samples(cache, export)
            text += (
                f"\nExported {exported:,} pairs to {export}. Write yes or no under same_answer, "
                "then pass the file to `semcache calibrate`."
            )
    return Output(text, {"report": str(page), "export": export, "exported_pairs": exported})


def _report_arguments(parser: ArgumentParser) -> None:
    _add_store(parser)
    add = parser.add_argument
    add("-o", "--output", default="semcache-report.html", metavar="FILE", help="(%(default)s)")
    add("--export", type=filled, metavar="FILE", help="a new .csv, .tsv or .jsonl file to label")


def invalidate(arguments: Namespace) -> Output:
    """Remove the entries that rest on some sources, those in a scope, or one entry."""
    scope = scope_of(arguments.scope) if arguments.scope else None
    with opened(arguments.store) as cache:
        return _removed(cache.invalidate(arguments.source, scope=scope, entry=arguments.entry))


def _invalidate_arguments(parser: ArgumentParser) -> None:
    _add_store(parser)
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--source", type=filled, nargs="+", action="extend", help="document or node ids, or names")
    add(
        "--scope",
        type=assignment,
        nargs="+",
        action="extend",
        metavar="NAME=VALUE",
        help="such as tenant=acme; an entry must match them all",
    )
    add("--entry", type=int, metavar="ID", help="the entry_id in a hit's metadata")


def clear(arguments: Namespace) -> Output:
    """Remove every entry and sample. Totals and pauses stay."""
    with opened(arguments.store) as cache:
        return _removed(cache.clear())


def _removed(count: int) -> Output:
    return Output(f"Removed {count:,} {'entry' if count == 1 else 'entries'}.", {"removed": count})


def pause(arguments: Namespace) -> Output:
    """Send requests to the model: all of them, or a tenant's, or a request class's."""
    return _switch(arguments, paused=True)


def resume(arguments: Namespace) -> Output:
    """Undo the pause that had the same arguments."""
    return _switch(arguments, paused=False)


def _switch(arguments: Namespace, paused: bool) -> Output:
    with opened(arguments.store) as cache:
        switch = cache.pause if paused else cache.resume
        switch(tenant=arguments.tenant, request_class=arguments.request_class)
        totals = cache.stats()
    return Output(f"Paused: {_paused(totals)}.", {"paused": list(totals.paused)})


def _switch_arguments(parser: ArgumentParser) -> None:
    _add_store(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--tenant", type=filled, metavar="ID")
    add("--class", type=filled, dest="request_class", metavar="NAME", help="a request class")


def _add_store(parser: ArgumentParser) -> None:
    parser.add_argument("store", type=filled, metavar="STORE", help="a file, or a redis:// URL")


COMMANDS = {
    report: _report_arguments,
    stats: _add_store,
    invalidate: _invalidate_arguments,
    clear: _add_store,
    pause: _switch_arguments,
    resume: _switch_arguments,
}
