"""Files that are cut short, corrupt or of another type."""

import bz2
import gzip
import lzma
import math
import os
import random
import struct
import sys
import tempfile
from pathlib import Path

import pytest

import ctcx
from cases import resident_bytes, run_python
from ngrams import RECORDED

ARPA = """\\data\\
ngram 1=3
ngram 2=2

\\1-grams:
-99\t<s>\t-0.5
-1.5\t</s>
-0.5\tyes\t-0.25

\\2-grams:
-0.2\t<s> yes
-0.1\tyes </s>

\\end\\
"""
BINARY = (RECORDED / "order3.bin").read_bytes()
COUNTS = struct.unpack_from("<3Q", BINARY, 108)
VOCABULARY = 136
UNIGRAMS = VOCABULARY + 8 + 12 * int(1.5 * COUNTS[0])
BIGRAMS = UNIGRAMS + 8 * (COUNTS[0] + 1)
TRIGRAMS = BIGRAMS + 16 * int(1.5 * COUNTS[1])
WORDS = TRIGRAMS + 12 * int(1.5 * COUNTS[2])


def error_from(contents, name="model"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        with pytest.raises(ValueError, match=name) as caught:
            ctcx.NGramModel(path)
    return str(caught.value).removeprefix(f"{path}: ")


def patched(offset, form, *values, contents=BINARY):
    patch = struct.pack(f"<{form}", *values)
    return contents[:offset] + patch + contents[offset + len(patch) :]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ngram 1=3\nngram 2=2", "", 'line 4: expected "ngram 1=" and a count; got "\\1-grams:"'),
        ("1=3", "1=-3", 'line 2: expected "ngram 1=" and a count; got "ngram 1=-3"'),
        ("1=3", "1=" + "9" * 30, 'line 2: expected "ngram 1=" and a count'),
        ("2=2", "3=2", 'line 3: expected "ngram 2=" and a count; got "ngram 3=2"'),
        ("2=2", "2=1000", "line 3: the header claims 1000 2-grams, which a file of 124 bytes"),
        ("1=3", "1=4", "line 10: the header claims 4 1-grams, but there are 3"),
        ("2=2", "2=1", "line 12: there are more than the 1 2-grams that the header claims"),
        ("2=2", "2=2\nngram 3=0", "line 15: expected \\3-grams:; got"),
        ("ngram 2=2\n", "", "line 9: expected \\end\\; got"),
        (
            "2=2",
            "2=2" + "".join(f"\nngram {n}=0" for n in range(3, 22)),
            "line 22: a model's order",
        ),
        ("-1.5", "-1,5", 'line 7: expected a log10 probability; got "-1,5"'),
        ("-1.5", "nan", 'line 7: expected a log10 probability; got "nan"'),
        ("-1.5", "\u22121.5", 'line 7: expected a log10 probability; got "\\xe2\\x88\\x921.5"'),
        ("-1.5", "0.5", 'line 7: a log10 probability cannot be above 0; got "0.5 </s>"'),
        ("-0.25", "-inf", "line 8: a back-off must be finite"),
        ("-0.25", "-0.25 1", 'line 8: expected a back-off or the end of the line; got "-0.25 1"'),
        ("<s> yes", "yes", 'line 11: expected a 2-gram; got "-0.2 yes"'),
        ("<s> yes", "<s> yes yes", "line 11: expected a back-off or the end of the line"),
        ("<s> yes", "<s> YES", 'line 11: the word "YES" is not among the 1-grams'),
        ("<s>", "<S>", "line 10: the 1-grams lack <s>"),
        ("</s>", "end", "line 10: the 1-grams lack </s>"),
        ("\\end\\\n", "\\end\\\n" + ARPA, "line 15: expected nothing after \\end\\"),
        ("\\end\\\n", "\\end\\\nx", "line 15: expected nothing after \\end\\"),
        ("\\data\\", "iARPA\n\\data\\", "line 1: this is IRSTLM's own format"),
    ],
)
def test_faults_of_arpa(old, new, message):
    assert error_from(ARPA.replace(old, new)).startswith(message)


def test_arpa_cut_short_anywhere():
    for size in range(len("\\data\\\n"), len(ARPA) - 1):
        assert "cut short" in error_from(ARPA[:size]), size


def test_a_line_may_not_be_endless():
    assert "line 8: a line may have at most" in error_from(ARPA.replace("yes", "y" * 2**21))


@pytest.mark.parametrize(
    "contents",
    [
        b"some words\n" * 200_000,
        bytes(2**21),
        random.Random(0).randbytes(5000),
        ARPA.encode("utf-16"),
        gzip.compress(ARPA.encode()),
        b"PK\x03\x04" + random.Random(0).randbytes(500),
        b"Trie Language Model\x03" + random.Random(0).randbytes(500),
    ],
    ids=["text", "zeros", "random", "utf-16", "gzip by another name", "zip", "Sphinx"],
)
def test_files_of_other_types(contents):
    assert "not a KenLM binary, and with no \\data\\ line it is not ARPA" in error_from(contents)


def test_an_empty_file():
    assert error_from(b"").endswith("the file is empty")


def test_faults_of_gzip():
    packed = gzip.compress(ARPA.encode())
    assert "ended before" in error_from(packed[:-10], "model.gz")
    assert "CRC" in error_from(patched(len(packed) - 8, "I", 0, contents=packed), "model.gz")
    assert "decompressing" in error_from(patched(10, "B", 255, contents=packed), "model.gz")
    assert "Not a gzipped file" in error_from(ARPA, "model.gz")
    assert "must be unpacked" in error_from(gzip.compress(BINARY), "model.gz")


@pytest.mark.parametrize(("module", "name"), [(bz2, "model.bz2"), (lzma, "model.xz")])
def test_faults_of_other_compression(module, name):
    packed = module.compress(ARPA.encode())
    for contents in (ARPA, packed[:-10], patched(40, "I", 0, contents=packed)):
        assert error_from(contents, name).startswith("it cannot be decompressed")


def test_what_is_not_a_file(tmp_path):
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, *tmp_path.iterdir()):
        with pytest.raises(ValueError, match="must be a file"):
            ctcx.NGramModel(path)
    with pytest.raises(FileNotFoundError, match="absent"):
        ctcx.NGramModel(tmp_path / "absent")
    with pytest.raises(TypeError, match="PathLike"):
        ctcx.NGramModel(None)


@pytest.mark.parametrize(
    ("offset", "form", "value", "message"),
    [
        (49, "c", b"4", "byte 34: this KenLM binary is unfinished, or is not of format version 5"),
        (60, "I", 0x803F, "byte 56: this KenLM binary is corrupt, or was built on another kind"),
        (88, "B", 21, "byte 88: a model's order may be at most 20; got 21"),
        (88, "B", 0, "byte 88: the header is corrupt"),
        (92, "f", math.nan, "byte 88: the header is corrupt"),
        (92, "f", 3e38, f"byte {VOCABULARY + 8}: the file is cut short or corrupt"),
        (96, "I", 1, "byte 96: this KenLM binary is of the rest-probing type"),
        (96, "I", 5, "byte 88: the header is corrupt"),
        (96, "I", 6, "byte 88: the header is corrupt"),
        (116, "Q", 2**64 - 1, f"byte {BIGRAMS}: the file is cut short or corrupt"),
        (124, "Q", COUNTS[2] - 2, f"byte {WORDS - 36}: the file is corrupt: expected its words"),
        (VOCABULARY + 4, "I", 2**32 - 1, f"byte {VOCABULARY}: the vocabulary's header is corrupt"),
        (UNIGRAMS + 12, "f", math.inf, f"byte {UNIGRAMS + 8}: a 1-gram is corrupt"),
        (BIGRAMS, "16s", b"\xff" * 16, f"byte {BIGRAMS}: a 2-gram is corrupt"),
        (WORDS + 7, "c", b"x", f"byte {WORDS + 6}: the file is corrupt: its vocabulary does not"),
        (len(BINARY), "c", b"x", f"byte {len(BINARY)}: the file is corrupt: it goes on after"),
    ],
)
def test_faults_of_a_binary(offset, form, value, message):
    assert error_from(patched(offset, form, value)).startswith(message)


def test_a_binary_cut_short_anywhere():
    for size in [*range(40, len(BINARY), 23), len(BINARY) - 1]:
        assert "cut short" in error_from(BINARY[:size]), size


def with_trigram_table(path, count, buckets=b""):
    """Writes the binary with another table of 3-grams. What is not given is a hole in the file."""
    with path.open("wb") as file:
        file.write(patched(124, "Q", count)[:TRIGRAMS] + buckets)
        file.seek(TRIGRAMS + 12 * int(1.5 * count))
        file.write(BINARY[WORDS:])
    return path


def test_corruption_that_only_a_query_meets(tmp_path):
    """The table is full, and only its first buckets, which loading checks, are in their places."""
    buckets = b"".join(struct.pack("<Qf", 600 + i, -1) for i in range(600))
    lm = ctcx.NGramModel(with_trigram_table(tmp_path / "model", 400, buckets))
    words = lm.words()
    with pytest.raises(ValueError, match="corrupt: its table of 3-grams has no empty bucket"):
        lm.score([word for x in words for y in words for word in (x, y)])


def load_under_a_memory_cap(folder):
    import resource  # Windows lacks it

    resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    for count in (2**31, 2**40, 2**64 - 1):
        for order, header in enumerate(["1=3", "2=2"], 1):
            text = ARPA.replace(header, f"{order}={count}")
            assert "cannot hold" in error_from(text)
            assert "but there are" in error_from(gzip.compress(text.encode()), "model.gz")
            assert "cut short" in error_from(patched(100 + 8 * order, "Q", count))

    path = Path(folder, "large")
    for start, error, message in [
        ("", ValueError, "no .data. line"),
        (ARPA.replace("2=2", f"2={2**28}"), MemoryError, r"could not allocate \d+ bytes"),
    ]:
        path.write_text(start)
        os.truncate(path, 2**33)
        with pytest.raises(error, match=message):
            ctcx.NGramModel(path)

    before = resident_bytes()
    lm = ctcx.NGramModel(with_trigram_table(path, 2**28))  # 4.8 GB
    assert lm.score("a the I") < 0
    assert resident_bytes() - before < 2**25


@pytest.mark.skipif(
    sys.platform != "linux" or "asan" in os.environ.get("LD_PRELOAD", ""),
    reason="needs Linux's count of memory, which the address sanitiser swamps",
)
def test_under_a_memory_cap(tmp_path):
    code = f"import lm.test_ngram_errors as t; t.load_under_a_memory_cap({str(tmp_path)!r})"
    run_python("-c", code, OPENBLAS_NUM_THREADS="1")
