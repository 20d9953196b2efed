"""A finding follows what a program means, and not how it is written. Every draw is seeded."""

import ast
import random
from functools import cache

import pytest
from corpus.programs import RUNNABLE, check, run
from corpus.rewrites import REWRITES, rewritten

ABOUT_SUMS = [program for program in RUNNABLE if program.name.startswith(("terms", "blame"))]


def summary(report):
    findings = {(finding.rule, finding.location.line) for finding in report.findings}
    return findings, sorted(site.verdict for site in report.sites)


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    """Each text is checked once: every test needs the originals, and a rewrite may find nothing to change."""
    folder = tmp_path_factory.mktemp("check")
    return cache(lambda source: summary(check(source, folder)))


@cache
def variant(program, rewrites, seed):
    return rewritten(program.source, rewrites, random.Random(seed))


def outcome(command, source, origins):
    findings, verdicts = command(source)
    return {(rule, origins[line]) for rule, line in findings}, verdicts


def assert_unchanged(command, program, rewrites, seed):
    before, after = variant(program, (), seed), variant(program, tuple(rewrites), seed)
    assert outcome(command, *before) == outcome(command, *after), f"{program.name}\n{after[0]}"


@pytest.mark.parametrize("rewrite", REWRITES)
def test_each_rewrite_changes_some_program(rewrite):
    def tree(program, *rewrites):
        return ast.dump(ast.parse(variant(program, rewrites, 1)[0]))

    assert any(tree(program, rewrite) != tree(program) for program in RUNNABLE)


@pytest.mark.parametrize("rewrite", REWRITES)
def test_no_rewrite_changes_what_check_says(rewrite, checked):
    """On every other program. The mixes below go through all."""
    for program in RUNNABLE[REWRITES.index(rewrite) % 2 :: 2]:
        assert_unchanged(checked, program, [rewrite], 1)


@pytest.mark.parametrize("seed", range(2))
def test_no_mix_of_rewrites_changes_what_check_says(seed, checked):
    chance = random.Random(seed)
    for program in RUNNABLE:
        assert_unchanged(checked, program, chance.sample(REWRITES, 4), seed)


@pytest.mark.parametrize(
    "program", ABOUT_SUMS + random.Random(0).sample(RUNNABLE, 30), ids=lambda program: program.name
)
def test_no_mix_of_rewrites_changes_what_run_says(program, tmp_path_factory):
    def ran(source):
        return summary(run(source, tmp_path_factory.mktemp("run"))[0])

    assert_unchanged(ran, program, random.Random(program.name).sample(REWRITES, 5), 0)
