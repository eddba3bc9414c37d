"""Many recordings in one run, and what a corpus builder takes from them."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from command_cases import heard

TALKS = {"a": "Good day. Sit down.", "deep/b": "Nobody came.", "deep/c": "We left at noon."}


def rows(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def write_manifest(path, lines):
    Path(path).write_text("\n".join(x if isinstance(x, str) else json.dumps(x) for x in lines))


@pytest.fixture(autouse=True)
def folder(run):
    for name, text in TALKS.items():
        spoken = "_" + text.lower().replace(".", "_")
        run.record(f"in/{name}.wav", heard(spoken, run.model.alphabet))
        Path(f"in/{name}.txt").write_text(text)


def test_a_folder_gives_what_each_file_would_with_one_model(run):
    assert run("align in -q -o out -f json -f TextGrid -o all.ctm")[0] == 0
    assert (run.model.loads, run.model.calls) == (1, 3)
    for name in TALKS:
        for suffix in "json", "TextGrid":
            alone = run(f"align in/{name}.wav in/{name}.txt -q -f {suffix}")[1]
            assert Path(f"out/{name}.{suffix}").read_text() == alone
    names = [line.split()[0] for line in Path("all.ctm").read_text().splitlines()]
    assert names == [name for name, text in TALKS.items() for _ in text.split()]


def test_transcripts_may_have_a_folder_of_their_own(run):
    Path("texts/deep").mkdir(parents=True)
    for name in TALKS:
        Path(f"in/{name}.txt").rename(f"texts/{name}.LAB")
    assert run("align in texts -q -o all.jsonl --by line")[0] == 0
    assert [row["text"] for row in rows("all.jsonl")] == [*TALKS.values()]


def test_a_bad_file_is_reported_and_only_it_is_tried_again(run):
    sound = Path("in/deep/b.wav").read_bytes()
    Path("in/deep/b.wav").write_bytes(b"no sound")
    Path("in/._a.wav").write_bytes(b"what macOS leaves behind")
    status, _, messages = run("align in -q -o all.jsonl")
    assert status == 1
    assert "b.wav cannot be read as sound" in messages
    assert "Finished 2 of 3 recordings." in messages
    assert [row["text"] for row in rows("all.jsonl")] == ["Good day.", "Sit down.", TALKS["deep/c"]]

    Path("in/deep/b.wav").write_bytes(sound)
    assert run("align in -q -o all.jsonl")[0] == 0
    assert (run.model.calls, rows("all.jsonl")[2]["text"]) == (3, "Nobody came.")


def test_a_stopped_run_resumes(run):
    def stopped(samples):
        if run.model.calls == 2:
            raise KeyboardInterrupt
        return replay(samples)

    replay, run.model.logits, line = run.model.logits, stopped, "align in -q -o out -o all.jsonl"
    Path("all.jsonl").write_text("an older one")
    assert run(line)[0] == 130
    assert Path("all.jsonl").read_text() == "an older one"
    with open("out/.ctcx-journal", "a") as journal:
        journal.write('{"key": "cut o')

    run.model.logits = replay
    assert run(line) == (0, "", "Finished 3 of 3 recordings, 2 of them in an earlier run.\n")
    assert (run.model.calls, len(rows("all.jsonl"))) == (3, 4)
    assert (run(line)[0], run.model.loads) == (0, 2)


def test_what_has_changed_is_done_again(run):
    def calls(line="align in -q -o out"):
        run.model.calls = 0
        assert run(line)[0] == 0
        return run.model.calls

    assert [calls(), calls()] == [3, 0]
    Path("in/a.txt").write_text("Good day, sit down.")
    Path("out/deep/b.srt").unlink()
    assert calls() == 2
    assert [calls("align in -q -o out --line-length 9"), calls()] == [3, 3]


def test_transcribe_overwrites_no_transcript_but_its_own(run):
    Path("in/a.txt").unlink()
    for flags in "", "--by word":
        status, _, messages = run(f"transcribe in -q -o in {flags}")
        assert (status, messages.count("would be overwritten")) == (1, 2)
        assert Path("in/deep/b.txt").read_text() == TALKS["deep/b"]
    assert Path("in/a.txt").read_text() == "GOOD\nDAY\nSIT\nDOWN\n"


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_manifest_is_utf8_whatever_the_encoding_of_its_transcripts(run, line_end):
    Path("in/a.txt").write_text("Good day. Sít down.", encoding="cp1252")
    lines = [
        '{"audio_filepath": "a.wav", "text_filepath": "a.txt"}',
        '{"audio_filepath": "deep/b.wav", "text": "Nobody cáme."}',
    ]
    Path("in/list.jsonl").write_bytes(line_end.join(lines).encode("utf-8-sig"))
    assert run("align in/list.jsonl -q -o all.jsonl --encoding cp1252")[0] == 0
    assert [row["text"] for row in rows("all.jsonl")] == ["Good day.", "Sít down.", "Nobody cáme."]


def test_a_manifest(run):
    run.record("unused.wav", heard("_ sit down_", run.model.alphabet))
    offset = 3 * len("good day") / 50 + 1
    write_manifest(
        "in/list.jsonl",
        [
            {"audio_filepath": "a.wav", "text": "Good day. Sit down.", "duration": 1, "who": 7},
            {"audio_filepath": "a.wav", "text": "Sit down.", "offset": offset, "duration": 2.54},
            "",
            "{broken",
            {"audio_filepath": "absent.wav", "text": "Hello"},
            {"audio_filepath": "deep/b.wav", "text": 5},
            {"audio_filepath": "deep/b.wav"},
            {"audio_filepath": "in/deep/c.wav", "text_filepath": "deep/c.txt"},
        ],
    )
    status, _, messages = run("align in/list.jsonl -q -o all.jsonl -o out")
    assert status == 1
    for fault in "line 4: it is not JSON", "absent.wav", '6: "text" must be', "has no transcript":
        assert fault in messages
    first, second, part, last = rows("all.jsonl")
    assert first == {
        "audio_filepath": os.path.abspath("in/a.wav"),
        **dict(offset=0.795, duration=0.945, text="Good day.", score=1.0, wildcards=0, who=7),
    }
    assert (part | {"who": 7}, last["text"]) == (second, TALKS["deep/c"])
    assert sorted(os.listdir("out")) == [".ctcx-journal", "a_1.srt", "a_2.srt", "c.srt"]


def test_clips_hold_the_samples_that_the_manifest_names(run):
    soundfile = pytest.importorskip("soundfile")
    assert run("align in -q -o whole.jsonl")[0] == 0
    for _ in range(2):  # The clips are not taken for recordings.
        assert run("align in -q -o cut.jsonl --clips in/clips")[0] == 0
    for whole, cut in zip(rows("whole.jsonl"), rows("cut.jsonl"), strict=True):
        start, count = (round(16_000 * whole[name]) for name in ("offset", "duration"))
        expected, _ = soundfile.read(whole["audio_filepath"], count, start)
        np.testing.assert_array_equal(soundfile.read(cut["audio_filepath"])[0], expected)
        assert Path(cut["audio_filepath"]).with_suffix(".txt").read_text() == f"{cut['text']}\n"
        assert (cut["duration"], "offset" in cut) == (whole["duration"], False)


@pytest.mark.parametrize(
    ("unit", "texts"),
    [
        ("word", ["Good", "day.", "Sit", "down."]),
        ("line", ["Good day. Sit", "down."]),
        ("sentence", ["Good day.", "Sit down."]),
    ],
)
def test_the_units(run, unit, texts):
    Path("in/a.txt").write_text("Good day. Sit\ndown.")
    line = f"align in/a.wav in/a.txt -q --by {unit}"
    assert [x["text"] for x in json.loads(run(f"{line} -f json")[1])["segments"]] == texts
    assert run(f"{line} -f txt")[1].splitlines() == texts
    assert run(line)[1].splitlines()[2::4] == texts


@pytest.mark.parametrize(
    ("text", "score", "wildcards"),
    [
        ("We left at noon.", 1, 0),
        ("We left noon.", 10 / 12, 0),
        ("We noon.", 6 / 12, 0),
        ("We left at unquestionably noon.", 12 / 26, 0),
        ("We left at 12.", 1, 1),
        ("1234", 0, 1),
    ],
)
def test_the_score_counts_what_the_text_lacks_or_adds(run, text, score, wildcards):
    Path("a.txt").write_text(text)
    line = "align in/deep/c.wav a.txt -q -f jsonl"
    row = json.loads(run(f"{line} --mismatch-cost {'inf' if text == 'We noon.' else 20}")[1])
    assert (row["score"], row["wildcards"]) == (pytest.approx(score, abs=0.02), wildcards)
    assert bool(run(f"{line} --min-score 0.9")[1]) == (score == 1)


def test_a_folder_is_transcribed(run):
    assert run("transcribe in -q -o out -o all.jsonl --by line")[0] == 0
    assert Path("out/deep/b.txt").read_text() == "NOBODY CAME\n"
    assert rows("all.jsonl")[0]["text"] == "GOOD DAY SIT DOWN"


def test_saved_scores_for_a_folder(run):
    Path("tokens.txt").write_text("\n".join(run.model.alphabet.tokens))
    Path("npy").mkdir()
    np.save("npy/a.npy", heard("_good day_ sit down_", run.model.alphabet))
    status, output, messages = run("align in -q -f jsonl --scores npy --vocabulary tokens.txt")
    assert (status, len(output.splitlines()), run.model.loads) == (1, 2, 0)
    assert "b.npy" in messages


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in", "srt holds one recording"),
        ("in -o all.json", "json holds one recording"),
        ("in -o in -f txt", "would be overwritten"),
        ("in -o out --clips in", "a folder of their own"),
        ("in in/a.txt -o out", "must be a folder too"),
        ("in -o out --picture a.png", "draws one recording"),
        ("list.jsonl -o list.jsonl", "would be overwritten"),
        ("empty -o out", "has no recordings"),
    ],
)
def test_a_fault_is_named_before_the_model_listens(run, arguments, message):
    Path("empty").mkdir()
    write_manifest("list.jsonl", [{"audio_filepath": "in/a.wav", "text": "Good"}])
    status, output, messages = run(f"align {arguments}")
    assert (status, output, run.model.calls) == (1, "", 0)
    assert message in messages
    assert Path("in/a.txt").read_text() == TALKS["a"]
