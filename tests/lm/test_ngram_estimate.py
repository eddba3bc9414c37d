"""Models made from text, against what `lmplz` made of it and against the laws of probability."""

import itertools
import json
import lzma
import pickle

import pytest
from numpy.testing import assert_allclose

import ctcx
from ctcx._text import estimate as estimate_module
from ngrams import RECORDED, parse_arpa, random_text
from signals import ctrl_c, signals

estimate = ctcx.NGramModel.estimate
LMPLZ = [
    json.loads(line)
    for line in lzma.decompress((RECORDED / "estimates.jsonl.xz").read_bytes()).splitlines()
]
TEXT = random_text(60, 30)


@pytest.fixture
def arpa(tmp_path):
    def arpa(lm):
        lm.save(tmp_path / "saved.arpa")
        return (tmp_path / "saved.arpa").read_text(encoding="utf-8")

    return arpa


@pytest.mark.parametrize("case", LMPLZ, ids=lambda x: f"{len(x['text'])} {x['order']} {x['prune']}")
def test_as_lmplz(case, arpa):
    ours = parse_arpa(arpa(estimate(case["text"], case["order"], prune=case["prune"])))
    theirs = parse_arpa(case["arpa"])
    assert ours.keys() == theirs.keys()
    assert_allclose([ours[ngram] for ngram in theirs], list(theirs.values()), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("text", "order", "prune"),
    [
        (["yes"], 4, None),
        (["a a a a a a"] * 3, 20, None),
        (TEXT, 1, [2]),
        (TEXT, 3, [2, 2, 5]),
        ([line.replace("w2", "<unk> ") for line in TEXT], 3, None),
    ],
)
def test_each_history_has_a_total_probability_of_one(text, order, prune):
    lm = estimate(text, order, prune=prune)
    words = [word for word in lm.words() if word != "<s>"]
    for history in (line.split()[:end] for line in text[:8] for end in range(5)):
        total = sum(10 ** lm.word_scores([*history, word], eos=False)[-1] for word in words)
        assert total == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("name", ["model.arpa", "model.arpa.gz", "model.bz2", "MODEL.XZ"])
def test_a_saved_model_scores_the_same_and_can_be_saved_again(name, tmp_path):
    lm = estimate(TEXT, 5)
    lm.save(tmp_path / name)
    ctcx.NGramModel(tmp_path / name).save(str(tmp_path / name))  # over its own file
    loaded = ctcx.NGramModel(tmp_path / name)
    assert (lm.path, lm.order, lm.counts) == (None, 5, loaded.counts)
    for sentence in [*TEXT, *random_text(30, 40, seed=1)]:
        assert loaded.word_scores(sentence) == lm.word_scores(sentence)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_gzip_file_unpacks_to_its_own_name(tmp_path):
    estimate(TEXT).save(tmp_path / "model.arpa.gz")
    assert (tmp_path / "model.arpa.gz").read_bytes()[10:].startswith(b"model.arpa\0")


def test_a_model_from_arpa_is_never_saved_as_what_its_file_has_become(tmp_path):
    source, copy = tmp_path / "model.arpa", tmp_path / "copy.arpa"
    estimate(TEXT).save(source)
    lm = ctcx.NGramModel(source)
    lm.save(source)
    lm.save(copy)
    assert copy.read_bytes() == source.read_bytes()
    estimate(["another text"]).save(source)
    for target in (copy, source):
        with pytest.raises(ValueError, match=r"model.arpa, which has changed since it was read"):
            lm.save(target)
    assert ctcx.NGramModel(copy).counts == lm.counts


def test_saving_names_a_missing_folder(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.model must name a file in a folder"):
        estimate(TEXT).save(tmp_path / "absent" / "model")


@pytest.mark.parametrize("order", [1, 4])
def test_a_pickle_holds_all_of_it(order, arpa):
    lm = estimate(TEXT, order)
    assert b"_text" not in pickle.dumps(lm)
    twice = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(lm, protocol=0))))
    assert twice.path is None
    assert arpa(twice) == arpa(lm)


@pytest.mark.parametrize(
    "form",
    [
        lambda lines: (f"{line}\r\n" for line in lines),
        lambda lines: ["\ufeff" + lines[0], *lines[1:]],
        lambda lines: [f" {line}".replace(" ", " \t") for line in lines],
        lambda lines: [f"<s> {line} </s>" for line in lines],
    ],
    ids=["line endings", "byte-order mark", "tabs", "sentence marks"],
)
def test_forms_of_a_text(form, arpa):
    assert arpa(estimate(form(TEXT))) == arpa(estimate(TEXT))


def test_any_word_survives_arpa(tmp_path):
    words = ["\\end\\", "\\data\\", "-1.5", "ngram", "10\xa0000", "日本語", "#"]
    estimate([" ".join(words)]).save(tmp_path / "model")
    assert set(ctcx.NGramModel(tmp_path / "model").words()) == {"<unk>", "<s>", "</s>", *words}


def test_an_alphabet_reduces_the_text(arpa):
    alphabet = ctcx.Alphabet(["<pad>", "|", "'", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ"])
    typed = ["It\u2019s a café, left-hand side!", "", "* * *", "Press 2 now."]
    lm = estimate(typed, alphabet=alphabet)
    assert arpa(lm) == arpa(estimate(["IT'S A CAFE LEFT HAND SIDE", "PRESS <unk> NOW"]))
    longer = [ngram for ngram in parse_arpa(arpa(lm)) if len(ngram) > 1]
    assert [ngram for ngram in longer if {"PRESS", "<unk>"} & {*ngram}] == [("<s>", "PRESS")]


def test_an_alphabet_of_chinese_gives_a_model_of_characters(arpa):
    lm = estimate(["你好。", "你们好"], alphabet=ctcx.Alphabet(["<blank>", *"你们好"]))
    assert arpa(lm) == arpa(estimate(["你 好", "你 们 好"]))


@pytest.mark.parametrize(
    ("sentences", "keywords", "error", "message"),
    [
        ([], {}, ValueError, "the text has no words"),
        (["", " \n", "<s> <unk>"], {}, ValueError, "the text has no words"),
        (["42"], {"alphabet": ctcx.Alphabet(["<pad>", "|", "a"])}, ValueError, "alphabet can"),
        (["a", "a b".encode("utf-16-le").decode()], {}, ValueError, "sentence 2 .* wrong encoding"),
        ([b"caf\xe9".decode(errors="surrogateescape")], {}, ValueError, "1 .* wrong encoding"),
        (["a", "b" * 60_000], {}, ValueError, "sentence 2 has a word of 60000 bytes"),
        ("text.txt", {}, TypeError, "iterable of strings, such as an open text file; got str"),
        ([b"a"], {}, TypeError, "must be strings; got bytes"),
        (["a"], {"order": 21}, ValueError, "order must be from 1 to 20; got 21"),
        (["a"], {"order": 0}, ValueError, "order must be from 1 to 20; got 0"),
        (["a"], {"prune": 1}, TypeError, "prune must be a list of counts"),
        (["a"], {"prune": [0.5]}, TypeError, "each count of prune must be an integer"),
        (["a"], {"prune": [0] * 5}, ValueError, "prune has 5 counts, but the order is 4"),
        (["a"], {"prune": [0, 2, 1]}, ValueError, "must never fall"),
        (["a"], {"prune": [-1]}, ValueError, "must not be negative"),
        (["a"], {"prune": [1]}, ValueError, "all are pruned"),
        (["a"], {"alphabet": "abc"}, TypeError, "must be a ctcx.Alphabet"),
    ],
)
def test_refusals(sentences, keywords, error, message):
    with pytest.raises(error, match=message):
        estimate(sentences, **keywords)


def test_what_will_not_fit_is_refused(monkeypatch):
    assert 10**8 < estimate_module._free_memory() < 2**50
    monkeypatch.setattr(estimate_module, "_free_memory", lambda: 300_000)
    text = random_text(1000, 300)
    assert estimate(text, 2).order == 2
    for sentences, order in [(itertools.cycle(text), 2), (text, 12)]:
        with pytest.raises(MemoryError, match=r"too large .* only 300000 are free.* lower order"):
            estimate(sentences, order)


def test_ctrl_c_stops_an_endless_text():
    with pytest.raises(KeyboardInterrupt), signals(ctrl_c):
        estimate(itertools.cycle(TEXT))
