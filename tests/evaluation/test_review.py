import csv
import stat
from dataclasses import replace

import pytest

from semcache_integrations.evaluation import FileError, calibrate, export_samples
from semcache_integrations.evaluation.pairs import read_pairs
from semcache_integrations.telemetry.samples import KEPT
from tests.evaluation.sampled import HOSTILE, sample, store_with


@pytest.mark.parametrize("name", ["sample.csv", "sample.TSV", "sample.jsonl"])
def test_prompts_survive_export_labelling_and_reading(tmp_path, name):
    store = store_with(tmp_path, [sample(text, text + "!") for text in HOSTILE])
    path = tmp_path / name
    assert export_samples(store, path) == len(HOSTILE)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    if name.endswith("jsonl"):
        path.write_bytes(path.read_bytes().replace(b'"same_answer": ""', b'"same_answer": true'))
    else:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file, delimiter="," if name.endswith("csv") else "\t")
        assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@\t\r"))]
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=";").writerows([header, *(["Yes", *r[1:]] for r in rows)])
    assert {(p.a, p.b) for p in read_pairs(path)[0]} == {(text, text + "!") for text in HOSTILE}


def test_an_export_is_calibrated_without_the_scope_that_admitted_it(tmp_path):
    pair = "Where is my order?", "where is my order"
    export_samples(store_with(tmp_path, [sample(*pair)]), path := tmp_path / "s.jsonl")
    path.write_bytes(path.read_bytes().replace(b'"same_answer": ""', b'"same_answer": true'))
    assert calibrate(path).in_use.right == 1
    assert calibrate([(*pair, True)]).never_served == {"own_state": 1}


def test_an_export_does_not_show_which_pairs_were_hits(tmp_path):
    shadow = replace(sample("A?", outcome="shadow"), fresh_answer="Only a hit has this.")
    near_miss = replace(sample("B?", outcome="near_miss"), fresh_answer=None)
    export_samples(store_with(tmp_path, [shadow, near_miss]), path := tmp_path / "s.csv")
    assert "Only a hit" not in path.read_text(encoding="utf-8")


def test_an_export_never_replaces_a_file(tmp_path):
    (path := tmp_path / "sample.csv").write_text("an afternoon of labels")
    with pytest.raises(FileError, match="exists"):
        export_samples(store_with(tmp_path, []), path)
    assert path.read_text() == "an afternoon of labels"


def test_an_export_keeps_hits_and_near_misses_in_proportion(tmp_path):
    hits = [sample(f"hit {n}", age=n * 10 + 1) for n in range(KEPT)]
    misses = [sample(f"miss {n}", outcome="near_miss", age=n) for n in range(KEPT)]
    assert export_samples(store_with(tmp_path, hits + misses), tmp_path / "s.csv") == KEPT * 1.1
