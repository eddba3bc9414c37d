"""Pattern's arguments in the forms that users bring, its limits and its errors."""

import math
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ctcx
import publish
from core.test_interrupts import ctrl_c, signals
from harness import Settings

ALPHABET = ctcx.Alphabet(["<pad>", "|", *"ABCÉ012-"])
LOGITS = np.random.default_rng(0).normal(0, 2, (3, 12, len(ALPHABET))).astype(np.float32)
LENGTHS = [12, 2, 7]
PATTERNS = {
    "expression": ctcx.Pattern(ALPHABET, r"[A-C]{2} ?\d+"),
    "short list": ctcx.Pattern.one_of(ALPHABET, ["AB 1", "CÉ-2", "AAA"]),
    "long list": ctcx.Pattern.one_of(ALPHABET, (f"A{np.base_repr(x, 3)}C" for x in range(3000))),
}
EXPRESSION = PATTERNS["expression"]


@pytest.mark.parametrize("pattern", PATTERNS.values(), ids=PATTERNS)
def test_batches_give_what_their_sequences_do(pattern, many_cores):
    sequences = [x[:length] for x, length in zip(LOGITS, LENGTHS, strict=True)]
    padded = LOGITS.copy()
    padded[1, 2:] = padded[2, 7:] = -100
    for method in (pattern.decode, pattern.score):
        expected = [method(sequence) for sequence in sequences]
        assert expected[1] in ([], -math.inf)
        assert method(sequences) == method(LOGITS, LENGTHS) == method(padded) == expected
        assert method(LOGITS.swapaxes(0, 1), np.uint8(LENGTHS), time_major=True) == expected
        assert method(LOGITS[:0]) == []


def test_any_framework_s_logits(driver):
    assert EXPRESSION.decode(driver.array(LOGITS)) == EXPRESSION.decode(LOGITS)


def test_no_frames_match_only_the_empty_text():
    assert ctcx.Pattern(ALPHABET, "A*").decode(LOGITS[0, :0]) == [ctcx.Match("", [], [], 0, 1)]
    assert EXPRESSION.decode(LOGITS[0, :0]) == []


@pytest.mark.parametrize("pattern", PATTERNS.values(), ids=PATTERNS)
def test_pickles_and_threads(pattern):
    expected = pattern.decode(LOGITS, top=2)
    other, matches = pickle.loads(pickle.dumps((pattern, expected)))
    assert (repr(other), other.alphabet, matches) == (repr(pattern), ALPHABET, expected)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: other.decode(LOGITS, top=2), range(8))) == [expected] * 8


@pytest.mark.parametrize(
    "expression",
    [re.compile(r"[a-c]{2}\ ?\d+  # a code", re.I | re.X), r"\A(?P<x>[ABC][CBA])\s*[0-9]\d*\Z"],
)
def test_other_ways_to_write_an_expression(expression):
    pattern = pickle.loads(pickle.dumps(ctcx.Pattern(ALPHABET, expression)))
    assert pattern.score(LOGITS) == pytest.approx(EXPRESSION.score(LOGITS), abs=1e-12)


@pytest.mark.parametrize("container", [list, set, iter, np.array])
def test_a_list_as_it_comes_from_a_file(container):
    lines = [" ab\t 1\r\n", "ce\N{COMBINING ACUTE ACCENT}-2\n", "AAA", "aaa"]
    found = ctcx.Pattern.one_of(ALPHABET, container(lines)).decode(LOGITS, top=5)
    assert found == PATTERNS["short list"].decode(LOGITS, top=5)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("[AB", "not a regular expression: unterminated character set at position 0"),
        ("A{99999999999}", "not a regular expression: the repetition number is too large"),
        (r"(A)\1", "has a back-reference"),
        (r"(A)?(?(1)B|C)", "has a conditional group"),
        (r".(?<!A)B", "has a look-behind"),
        (r"(?u:\w)", "has the flag u"),
        (r"(?u)\w", "not a regular expression.*UNICODE"),
        ("(?>A)", "has an atomic group" if sys.version_info >= (3, 11) else "not a regular"),
        ("A++", "has a possessive" if sys.version_info >= (3, 11) else "not a regular"),
        ("(" * 2000 + ")" * 2000, "nested too deeply"),
        ("AZ", "can spell no text that matches 'AZ'. Check that it has each character"),
        ("A  B", "can spell no text.*two in a row"),
        ("(?i)é", "can spell no text.*cover only ASCII"),
        ("A^B", "can spell no text"),
        ("[a-c]+", r"other case.*\(\?i\)"),
        ("[AB]*A[AB]{30}", "too complex"),
        ("(A?){5000}", "too complex"),
        ("A{30000}", "more than 20,000 states"),
        ("(A{9999}){9999}", "too long"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_expressions(expression, message):
    with pytest.raises(ValueError, match=message):
        ctcx.Pattern(ALPHABET, expression)


def test_a_list_may_come_from_a_word_processor():
    alphabet = ctcx.Alphabet(["<pad>", *"AB'"])
    pattern = ctcx.Pattern.one_of(alphabet, ["\ufeffab\r\n", "a\u2019b\r\n"])
    logits = 5 * np.eye(4)[[1, 3, 2]]
    assert [match.text for match in pattern.decode(logits, top=3)] == ["A'B", "AB"]


def test_bytes_can_write_a_curly_apostrophe():
    alphabet = ctcx.Alphabet(["<pad>", "a", "'", "<0xE2>", "<0x80>", "<0x99>"], word_mark=None)
    (match,) = ctcx.Pattern.one_of(alphabet, ["a\u2019"]).decode(5 * np.eye(6)[[1, 3, 4, 5]])
    assert match.text == "a\u2019"


def test_too_many_arcs():
    alphabet = ctcx.Alphabet([chr(0x4E00 + x) for x in range(5000)], blank=5000)
    with pytest.raises(ValueError, match="too large for this alphabet"):
        ctcx.Pattern(alphabet, ".{3000}")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ctcx.Pattern("AB", "A"), TypeError, "must be a ctcx.Alphabet"),
        (lambda: ctcx.Pattern(ALPHABET, ["A"]), TypeError, "got list.*one_of"),
        (
            lambda: ctcx.Pattern(ALPHABET, re.compile(b"A")),
            TypeError,
            "must be a string; got bytes",
        ),
        (lambda: ctcx.Pattern.one_of(ALPHABET, "AB"), TypeError, "a list of strings; got str"),
        (lambda: ctcx.Pattern.one_of(ALPHABET, [12]), TypeError, "hold strings; got int"),
        (lambda: ctcx.Pattern.one_of(ALPHABET, []), ValueError, "must not be empty"),
        (lambda: ctcx.Pattern.one_of(ALPHABET, ["A", "az", "B."]), ValueError, "2 of.*'az', 'B.'"),
        (lambda: EXPRESSION.decode(LOGITS, top=0), ValueError, "top must be from 1"),
        (lambda: EXPRESSION.decode(LOGITS[..., 1:]), ValueError, "the alphabet's 10 classes"),
        (lambda: EXPRESSION.score(LOGITS * np.nan), ValueError, "must be numbers; got nan"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("method", ["decode", "score"])
def test_ctrl_c_stops_a_long_call(method):
    """Each of the states stays in use through all the frames, so the call would take minutes."""
    pattern = ctcx.Pattern(ALPHABET, "(.{2000})*")
    logits = np.tile(LOGITS[0] / 10, (50_000, 1))
    with pytest.raises(KeyboardInterrupt), signals(ctrl_c):
        getattr(pattern, method)(logits)


@pytest.mark.thorough
@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks need Linux")
def test_the_benchmark_fills_its_tables(tmp_path):
    from sections import patterns

    results = patterns.measure(Settings("cpu", (), rounds=1, memory_cap=0, smoke=True))
    publish.save(tmp_path, "patterns", "a machine", results)
    publish.write_tables(tmp_path)
    page = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert all(table in page for table in patterns.tables(results).values())
    assert "wrong fields" in patterns.notes(results)["targets"]
