"""Nested expressions cost what their text does, and too deep a one is refused by name."""

import resource

import pytest
from harness import SANITIZED


def limit_memory():
    # ASan reserves terabytes.
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))


@pytest.fixture(autouse=True)
def table(data):
    data.write("a.csv", "c0,k\n" + "".join(f"{n % 4},{n}\n" for n in range(2000)))


def chain(steps, form):
    """Steps that each make a column from the last one."""
    return "/".join(f"set:c{n + 1}=" + form.replace("@", f"c{n}") for n in range(steps))


def test_in_does_not_repeat_its_subject(data):
    condition = "in(c0,1,2,k)"
    for _ in range(19):
        condition = f"in({condition},k>=0,k>-1,k>-2)"
    assert data.text(f"where:{condition}/count", preexec_fn=limit_memory) == "1002\n"


def test_a_column_that_is_named_twice_is_computed_once(data):
    query = f"{chain(50, '@+@')}/join:a.csv,k/c50>0/agg:max(c50)"
    assert data.rows(query, preexec_fn=limit_memory) == [[str(3 << 50)]]


def test_depth_adds_up_over_steps(data, mount):
    query = chain(50, "-" * 200 + "@")
    assert "limit of 2,000 levels" in data.failure(query)
    assert "limit of 2,000 levels" in mount().cat(f"q/{chain(15, '-' * 200 + '@')}/error")


@pytest.mark.parametrize("form", ["-" * 196 + "@", "abs(" * 30 + "-" * 166 + "@" + ")" * 30])
@pytest.mark.parametrize(
    "use", ["c10=3/agg:s=count()", "join:a.csv,k/c10>2/sort:c10/agg:s=count()"]
)
def test_an_expression_just_within_the_limit_has_an_answer(data, mount, form, use):
    query = f"a.csv/{chain(10, form)}/{use}/out.csv"
    assert data.text(query) == mount().cat(f"q/{query}") == "s\n500\n"
    assert "2,000 levels" in data.failure(f"a.csv/{chain(11, form)}/{use}")
