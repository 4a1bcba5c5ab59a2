"""Text functions and members against Python, at sizes on both sides of each vector's width."""

import json
import random

import pytest

SIZES = [*range(1, 70), 127, 128, 129, 255, 256, 257, 600]


def answers(data, records, step):
    data.write("t.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    return [json.loads(line)["x"] for line in data.text(f"t.jsonl/{step}/out.jsonl").splitlines()]


def texts(letters):
    chance = random.Random(1)
    return ["".join(chance.choices(letters, k=size)) for size in SIZES for _ in range(12)]


@pytest.mark.parametrize("new", ["", "z", "zzz", "z" * 40])
def test_search_replace_and_concat(data, new):
    chance = random.Random(2)
    records = [
        {"t": text, "p": text[-chance.randint(1, 20) :] + chance.choice(["", "", "a"])}
        for text in texts("abé")
    ]
    step = f"cols:x=concat(if(contains(t,p),'yes','no'),replace(t,p,'{new}'),'z',p)"
    assert answers(data, records, step) == [
        ("yes" if each["p"] in each["t"] else "no")
        + each["t"].replace(each["p"], new)
        + f"z{each['p']}"
        for each in records
    ]


@pytest.mark.parametrize("letters", ["a ", "abcdefghijklmé \t", 'abcdefghijklm "\\\x01\n'])
def test_split_and_explode(data, letters):
    records = [{"t": text} for text in texts(letters)]
    words = [each["t"].split() for each in records]
    assert answers(data, records, "cols:x=split(t)") == words
    assert answers(data, records, "cols:x=split(t)/explode:x") == sum(words, [])


@pytest.mark.parametrize("size", [2, 15, 16, 17, 40])
def test_a_member_is_found_by_its_whole_key(data, size):
    key = "k" * size
    near = {key[:-1] + "j": 1, key + "k": 2, key[:-1]: 3}
    objects = [near, {**near, key: 4}, None, {key.upper(): 5, key: 6}, {key.upper(): 7}, {}]
    records = [{"o": each} for each in objects]
    assert answers(data, records, f"cols:x=o.{key}") == [None, 4, None, 6, 7, None]
