"""A finding follows what a program means, and not how it is written. Every draw is seeded."""

import ast
import random

import pytest
from corpus.programs import RUNNABLE, check, run
from corpus.rewrites import REWRITES, rewritten

ABOUT_SUMS = [program for program in RUNNABLE if program.name.startswith(("terms", "blame"))]


def outcome(command, program, rewrites, seed, folder):
    source, origins = rewritten(program.source, rewrites, random.Random(seed))
    report = command(source, folder)
    findings = {(finding.rule, origins[finding.location.line]) for finding in report.findings}
    return (findings, sorted(site.verdict for site in report.sites)), source


def assert_unchanged(command, program, rewrites, seed, folder):
    before, _ = outcome(command, program, [], seed, folder)
    after, source = outcome(command, program, rewrites, seed, folder)
    assert after == before, f"{program.name}\n{source}"


@pytest.mark.parametrize("rewrite", REWRITES)
def test_each_rewrite_changes_some_program(rewrite):
    def tree(source, rewrites):
        return ast.dump(ast.parse(rewritten(source, rewrites, random.Random(0))[0]))

    assert any(tree(program.source, [rewrite]) != tree(program.source, []) for program in RUNNABLE)


@pytest.mark.parametrize("rewrite", REWRITES)
def test_no_rewrite_changes_what_check_says(rewrite, tmp_path):
    for program in RUNNABLE:
        assert_unchanged(check, program, [rewrite], 0, tmp_path)


@pytest.mark.parametrize("seed", range(2))
def test_no_mix_of_rewrites_changes_what_check_says(seed, tmp_path):
    chance = random.Random(seed)
    for program in RUNNABLE:
        assert_unchanged(check, program, chance.sample(REWRITES, 4), seed, tmp_path)


@pytest.mark.parametrize(
    "program", ABOUT_SUMS + random.Random(0).sample(RUNNABLE, 30), ids=lambda program: program.name
)
def test_no_mix_of_rewrites_changes_what_run_says(program, tmp_path_factory):
    def report(source, _):
        return run(source, tmp_path_factory.mktemp("run"))[0]

    assert_unchanged(report, program, random.Random(program.name).sample(REWRITES, 5), 0, None)
