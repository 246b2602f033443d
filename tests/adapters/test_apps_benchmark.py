from benchmarks import apps

FAMILIES = """\
How do I reset my password? | how can I reset my password
How do I delete my account? | how can I delete my account

How long does a refund take? | how long does a refund take
How long does delivery take? | how long does delivery take

Which countries do you ship to? | which countries do you ship to

How do I export a report? | how can I export a report

How do I add a teammate? | how can I add a teammate
"""


def test_it_counts_savings_and_the_faults_of_a_cache_that_knows_no_tools(tmp_path, capsys):
    (tmp_path / "help.txt").write_text(FAMILIES)
    apps.main(["--folder", str(tmp_path), "--shape", "create_agent"])
    table = capsys.readouterr().out
    assert "| ours | 2 | 100% | 100% | 100% | 0% | 0 | 0 | 0 | 0 |" in table
    # Its second step never hits, since each call has a new id.
    assert "| InMemoryCache | 2 | 50% | 0% | 0% | 0% | 0 | 0 |" in table
    assert not table.rstrip().endswith("| 0 |")
