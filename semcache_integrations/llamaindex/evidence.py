"""What an answer rests on, and whether it still stands.

Deleting a document emits no event, and a new one matches no tag. So an entry records what each
step on the way found, and is served only if the caller's own engine finds the same again.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from llama_index.core.schema import MetadataMode, QueryBundle

from ..primitives.digest import digest
from ..primitives.steps import Invoke, Steps
from .recording import Nodes, Recording


@dataclass(frozen=True, eq=False)
class Probe:
    """A step that can be run again without making an answer: a retrieval, or an app's planner."""

    owner: object
    ask: Callable[[QueryBundle], Any]
    aask: Callable[[QueryBundle], Awaitable[Any] | Any]
    marks: Callable[[Any], list[str]]
    """Turns a result into text to compare."""
    retrieves: bool = True
    prepare: Callable[[Any], Any] = lambda found: found
    """What the engine does to retrieved nodes before it answers from them."""


class Finding(NamedTuple):
    """What a probe gave just now."""

    probe: Probe
    raw: Any
    result: Any
    """After `prepare`."""
    recording: Recording

    @property
    def nodes(self) -> Nodes:
        return self.result if self.probe.retrieves else []

    def hashes(self) -> list[str]:
        return _hashes(self.probe, self.result)


@dataclass
class Trail:
    """The steps of one answer, recorded as they end."""

    probes: Sequence[Probe]
    bundle: QueryBundle
    steps: list[tuple[int, dict[str, Any] | None, list[str], Nodes]] = field(default_factory=list)
    lost: bool = False
    """A step could not be recorded, so the answer could never be checked."""

    def record(self, owner: object, query: str | QueryBundle, result: Any) -> None:
        index = next((i for i, probe in enumerate(self.probes) if probe.owner is owner), None)
        if index is None:
            return
        probe = self.probes[index]
        asked = _words(QueryBundle(query) if isinstance(query, str) else query)
        try:
            found = list(getattr(result, "source_nodes", result)) if probe.retrieves else result
            hashes = _hashes(probe, found)
        except Exception:
            self.lost = True
            return
        derived = None if asked == _words(self.bundle) else asked
        self.steps.append((index, derived, hashes, found if probe.retrieves else []))

    def nodes(self) -> list[Nodes]:
        return [step[3] for step in self.steps]


@dataclass
class EvidenceCheck:
    """One request's checks of stored trails. It asks each probe for each wording only once."""

    probes: Sequence[Probe]
    bundle: QueryBundle
    plain: bool
    """Whether words alone steer retrieval, so that another wording can stand in for them."""
    asynchronous: bool
    _findings: dict[tuple[int, str], Finding] = field(default_factory=dict)

    def repeat(
        self, wording: str, trail: list[Any], known: set[str]
    ) -> Steps[tuple[list[Finding], bool] | None]:
        """Return each step's live finding, and whether all are as recorded.

        None means that the evidence stands, but isn't what this wording calls for. `known` holds
        passages that were there when the answer was made.
        """
        findings, stands = [], True
        for index, derived, hashes in trail:
            live = own = yield from self.ask(index, QueryBundle(**derived) if derived else None)
            found = _as_recorded(own, hashes)
            # Rewordings seldom retrieve the same list. What the cached question retrieves for
            # this caller is as fresh and as authorised, but is not worth a call to an LLM.
            if not found and self.plain and not derived and not own.recording.asked_model:
                live = yield from self.ask(index, QueryBundle(wording))
                found = _as_recorded(live, hashes)
                if found and not _is_covered(own, hashes, known):
                    return None
            findings.append(found or live)
            stands = stands and found is not None
            if not found and not live.probe.retrieves:
                # The later steps follow a plan that is not this caller's.
                break
        return findings, stands

    def ask(self, index: int, bundle: QueryBundle | None = None) -> Steps[Finding]:
        probe, bundle = self.probes[index], bundle or self.bundle
        key = index, repr(_words(bundle))
        if key not in self._findings:
            with (recording := Recording()).active():
                # A copy, because retrievers write their embedding into the bundle.
                raw = yield Invoke(probe.aask if self.asynchronous else probe.ask, replace(bundle))
            self._findings[key] = Finding(probe, raw, probe.prepare(raw), recording)
        return self._findings[key]

    def take_own(self) -> Finding | None:
        """Hand over the first probe's finding for the caller's own words, if it was asked."""
        return self._findings.pop((0, repr(_words(self.bundle))), None)


def contents(nodes: Nodes, *, media: bool = False, numbered: bool = False) -> list[str]:
    """Return each node as the LLM sees it. Ids are left out: each ingestion makes new ones."""
    marks = []
    for number, scored in enumerate(nodes, 1):
        text = scored.node.get_content(MetadataMode.LLM)
        if numbered:
            text = text.replace(f"Source {number}:", "", 1)
        marks.append(text + _media(scored.node) if media else text)
    return marks


def _media(node: Any) -> str:
    places = [tuple(getattr(node, name, None) for name in ("image", "image_path", "image_url"))]
    for kind in ("image", "audio", "video"):
        if resource := getattr(node, f"{kind}_resource", None):
            places.append((resource.data, resource.path, resource.url))
    # What is behind a URL can't be seen from here, so it never compares equal.
    return repr(
        [
            data or (Path(path).read_bytes() if path else url and uuid4())
            for data, path, url in places
        ]
    )


def _hashes(probe: Probe, found: Any) -> list[str]:
    return [digest(mark) for mark in probe.marks(found)]


def _as_recorded(finding: Finding, hashes: list[str]) -> Finding | None:
    """Return the finding in the recorded order, if it differs at most in how it breaks ties."""
    probe, found, now = finding.probe, finding.result, finding.hashes()
    if now == hashes:
        return finding
    if not probe.retrieves or sorted(now) != sorted(hashes):
        return None
    # Stores break ties by node id, which each ingestion draws anew.
    ordered = [found[i] for i in sorted(range(len(now)), key=lambda i: hashes.index(now[i]))]
    tied = all(a.score == b.score is not None for a, b in zip(ordered, found, strict=True))
    return finding._replace(result=ordered) if tied and _hashes(probe, ordered) == hashes else None


def _is_covered(own: Finding, hashes: list[str], known: set[str]) -> bool:
    """Whether the answer had the rewording's best passage, and none of the others is newer."""
    now, passages = own.hashes(), own.recording.passages
    if not own.probe.retrieves or not now:
        return bool(now) and now[0] in hashes
    best = max(range(len(now)), key=lambda i: own.result[i].get_score())
    nothing_new = set(now) <= set(hashes) or bool(passages and passages <= known)
    return now[best] in hashes and nothing_new


def _words(bundle: QueryBundle) -> dict[str, Any]:
    return {"query_str": bundle.query_str, "custom_embedding_strs": bundle.custom_embedding_strs}
