"""`ctcx align`, from its arguments to its files."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from command_cases import heard

import ctcx
from cases import try_python

TEXT = (
    "Password incorrect. Please enter your password followed by the pound key.\n\n"
    "They have been carried away by monkeys !\n"
    "Please check the numbér and dial again.\n"
)


@pytest.fixture(autouse=True)
def transcript(tmp_path):
    (tmp_path / "call.txt").write_text(TEXT, encoding="utf-8")


def test_subtitles_go_to_standard_output_and_doubts_beside_them(run):
    status, output, messages = run("align call.wav call.txt")
    assert status == 0
    assert "Listening" in messages
    assert output.split("\n\n") == [
        "1\n00:00:00,000 --> 00:00:01,406\nPassword incorrect.",
        "2\n00:00:01,490 --> 00:00:04,570\nPlease enter your password\nfollowed by the pound key.",
        "3\n00:00:07,810 --> 00:00:10,080\nPlease check the numbér and dial again.",
        "",
    ]
    assert messages.splitlines()[-4:] == [
        "00:00:01.902  unclear                enter",
        "00:00:04.570  not spoken             They have been carried away by monkeys",
        "00:00:04.570  not in the transcript  PLEASE AND YOUR NEW EXTENSION FOLLOWED BY THE HOUND",
        "Placed 18 of 25 words. Doubtful places: 3.",
    ]


def test_the_suffix_or_the_option_picks_the_format(run, prompts):
    assert run("align call.wav call.txt -qo a.JSON")[:2] == (0, "")
    assert run("align call.wav call.txt -q --format json")[1] == Path("a.JSON").read_text("utf-8")
    words = json.loads(Path("a.JSON").read_bytes())["words"]
    assert [word["text"] for word in words] == TEXT.split()
    for word, frames in zip(words, prompts[1][4].words, strict=False):
        assert 0 < frames.start / 50 - word["start"] < 0.12
    assert run("align call.wav call.txt -q -o a.srt -f vtt")[0] == 0
    assert Path("a.srt").read_bytes().startswith(b"WEBVTT\n")


def test_chinese_is_timed_by_character_and_written_with_no_spaces(run):
    run.model.alphabet = ctcx.Alphabet(["<pad>", *"你好世界"])
    run.record("call.wav", heard("_你好_世界_", run.model.alphabet))
    Path("call.txt").write_text("你好。「世界」", encoding="utf-8")
    assert run("align call.wav call.txt -f txt")[1] == "你好。\n「世界」\n"
    assert run("align call.wav call.txt -f ctm")[1].endswith("call 1 2.152 0.148 界 1.000\n")
    Path("call.txt").write_text("你好 世界!", encoding="utf-8")
    run.record("call.wav", heard("_你好世界_", run.model.alphabet))
    assert run("align call.wav call.txt -f txt")[1] == "你好 世界!\n"


def test_several_outputs_and_flags_between_the_arguments(run):
    status, output, _ = run("align call.wav -q -o a.srt -o a.json call.txt -o - -f txt")
    assert (status, output) == (0, run("align call.wav call.txt -f txt")[1])
    assert Path("a.srt").read_text("utf-8") == run("align call.wav call.txt")[1]
    assert Path("a.json").read_text("utf-8") == run("align call.wav call.txt -f json")[1]
    assert not Path("-").exists()


@pytest.mark.parametrize("name", ["a.srt", "a.vtt", "a.ctm", "a.TextGrid"])
def test_if_nothing_is_placed_no_file_is_emptied(run, name):
    Path("call.txt").write_text("Zebras graze quietly by my jolly fjord.")
    Path(name).write_text("an hour's work")
    status, _, messages = run(f"align call.wav call.txt -o {name} -o a.json")
    assert (status, Path(name).read_text()) == (1, "an hour's work")
    assert f"no word of the transcript was found in call.wav, so {name} is not written" in messages
    assert json.loads(Path("a.json").read_bytes())["gaps"]
    assert run("align call.wav call.txt -f json")[0] == 0


def test_a_wildcard_is_unchecked_until_it_has_a_reading(run):
    run.record("call.wav", heard("_twelve thirty four_", run.model.alphabet))
    Path("call.txt").write_text("(1234)")
    _, output, messages = run("align call.wav call.txt -q -f json")
    assert json.loads(output)["words"][0]["wildcard"] is True
    assert "unchecked              (1234)" in messages
    Path("a.json").write_text('{"1234": ["one two three four", "twelve thirty four"]}')
    _, output, messages = run("align call.wav call.txt -q -f jsonl --readings a.json")
    assert json.loads(output).items() >= {"score": 1, "wildcards": 0}.items()
    assert messages == "Placed 1 of 1 words. Doubtful places: 0.\n"


@pytest.mark.parametrize(
    ("typed", "encoding"), [("2e\u0300me", "utf-8"), ("2ème", "cp1252"), ("2ème", "utf-16")]
)
def test_a_reading_serves_its_word_however_the_transcript_is_saved(run, typed, encoding):
    run.record("call.wav", heard("_second_", run.model.alphabet))
    Path("call.txt").write_text(typed, encoding=encoding)
    Path("a.json").write_text('{"2ème": ["second"]}', encoding="utf-8-sig")
    messages = run(f"align call.wav call.txt -q --readings a.json --encoding {encoding}")[2]
    assert messages == "Placed 1 of 1 words. Doubtful places: 0.\n"


@pytest.mark.parametrize(
    ("text", "speech"),
    [
        ("Smith & Sons Inc. won.", "smith and sons incorporated won"),
        ("Smith & Sons Inc.", "smith and sons ink"),
        ("The U.S. office called Prof. Jones.", "the you ess office called professor jones"),
        ("Mme. Roy came.", "madam roy came"),
    ],
)
def test_abbreviations_stay_in_one_whole_cue(run, text, speech):
    run.record("call.wav", heard(f"_{speech}_", run.model.alphabet))
    Path("call.txt").write_text(text)
    assert run("align call.wav call.txt -f txt")[1] == f"{text}\n"


def test_a_script(run):
    run.record("call.wav", heard("_is mary in_yes_", run.model.alphabet))
    Path("call.txt").write_text("JOHN: Is Mary (knocks) in?\nMARY: Yes.")
    _, output, messages = run("align call.wav call.txt -q -f txt -o - -o a.json --script")
    assert (output, messages) == (
        "Is Mary in?\nYes.\n",
        "Placed 4 of 4 words. Doubtful places: 0.\n",
    )
    words = json.loads(Path("a.json").read_bytes())["words"]
    assert [x["text"] for x in words if x["start"] is None] == ["JOHN:", "(knocks)", "MARY:"]


def test_a_model_of_phones_needs_phones(run):
    run.model.alphabet = ctcx.Alphabet(["<pad>", *"hlo", "ə"], word_mark="each")
    run.record("call.wav", heard("_həlo_", run.model.alphabet))
    Path("call.txt").write_text("hello")
    assert "the model writes phones, and 'hello' is not one" in run("align call.wav call.txt")[2]
    Path("a.json").write_text('{"hello": "h ə l o"}', encoding="utf-8")
    assert run("align call.wav call.txt -f txt --readings a.json")[1] == "hello\n"
    Path("call.txt").write_text("h ə l o", encoding="utf-8")
    assert run("align call.wav call.txt -f txt")[1] == "h ə l o\n"


@pytest.mark.parametrize("form", [lambda x: x, lambda x: np.asfortranarray(x[None], ">f8")])
def test_scores_from_another_model(run, form):
    expected = run("align call.wav call.txt -q -f json")
    np.save("a.npy", form(run.logits))
    Path("vocab.json").write_text(
        json.dumps({x: n for n, x in enumerate(run.model.alphabet.tokens)})
    )
    assert (
        run("align call.wav call.txt -q -f json --scores a.npy --vocabulary vocab.json") == expected
    )
    assert run.model.loads == 1


@pytest.mark.parametrize(
    ("scores", "flags", "message"),
    [
        (np.zeros((400, 32)), "", "400 frames, which at 0.03 s each do not make the 10.08 s"),
        (np.zeros((490, 32)), "--frame-seconds 0.04", "at 0.04 s each"),
        (np.zeros((32, 490)), "", r"shape [frames, 32]"),
        (np.array([{}]), "", "is not an array"),
    ],
)
def test_scores_that_do_not_fit(run, scores, flags, message):
    np.save("a.npy", scores)
    Path("tokens.txt").write_text("\n".join(run.model.alphabet.tokens))
    assert (
        message in run(f"align call.wav call.txt --scores a.npy --vocabulary tokens.txt {flags}")[2]
    )


def test_a_warning_is_one_plain_line(run):
    soundfile = pytest.importorskip("soundfile")
    sound, rate = soundfile.read("call.wav")
    expected = run("align call.wav call.txt")[1]
    soundfile.write("call.wav", np.stack([sound, -sound], 1), rate)
    messages = run("align call.wav call.txt -q --hear-all")[2].splitlines()
    assert re.fullmatch("ctcx align: warning: call.wav has two channels in opposite.*", messages[0])
    assert messages[1].startswith("00:00:0")
    assert run("align call.wav call.txt --channel 1")[1] == expected


def test_every_word_can_be_forced(run):
    _, output, messages = run("align call.wav call.txt -q -f ctm --mismatch-cost inf")
    assert len(output.splitlines()) == 25
    assert "not spoken" not in messages


@pytest.mark.parametrize(
    ("encoding", "option"),
    [("utf-8-sig", ""), ("utf-16", "--encoding utf-16"), ("cp1252", "--encoding cp1252")],
)
def test_a_transcript_as_windows_saves_it(run, encoding, option):
    Path("saved.txt").write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    assert run(f"align call.wav saved.txt -q {option}") == run("align call.wav call.txt -q")


@pytest.mark.parametrize("start", ["0", "inf"])
def test_the_picture(run, start):
    pytest.importorskip("matplotlib")
    Path("call.txt").write_text(TEXT.replace("incorrect", r"$incorrect\{$"), encoding="utf-8")
    assert run(f"align call.wav call.txt --picture a.png --picture-from {start}")[0] == 0
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "contents", "message"),
    [
        ("absent.wav call.txt", b"", "No such file.*absent.wav"),
        ("call.wav absent.txt", b"", "No such file.*absent.txt"),
        ("call.txt call.wav", b"", "call.txt cannot be read as sound"),
        ("other call.txt", b"", "other cannot be read as sound"),
        ("call.wav other", b"\xef\xbb\xbf\r\n* * *", "other has no words"),
        ("call.wav other", b"caf\xe9", "other cannot be read.*utf-8.*--encoding"),
        ("call.wav other", "да".encode(), "can spell no word"),
        ("call.wav call.txt --encoding klingon", b"", "unknown encoding"),
        ("call.wav call.txt -o ./call.txt", b"", "would be overwritten"),
        ("call.wav call.txt -o a.doc", b"", "names no format"),
        ("call.wav call.txt -o absent/a.srt", b"", "a folder that exists"),
        ("call.wav call.txt --picture a.doc", b"", "must end in one of"),
        ("call.wav call.txt --mismatch-cost nan", b"", "0 or more; got 'nan'"),
        ("call.wav", b"", "needs a transcript"),
        ("call.wav a.docx", b"", "a.docx is a document. Save it as plain text"),
        ("call.wav a.TextGrid", b"", "a.TextGrid holds more than words"),
        ("call.wav a.json", b"", "a.json holds more than words"),
        ("call.wav a\x1b[2J.pdf", b"", r"a\\x1b\[2J.pdf is a document"),
        ("call.wav call.txt --readings other", b'{"caf\xe9": ["a"]}', "other .* Save it as UTF-8"),
        ("call.wav other --encoding latin-1", b"PK\3\4\0\0word", "Save it as text"),
        ("call.wav call.txt --track 1", b"", "has no track 1"),
        ("call.wav call.txt --max-lines 0", b"", "from 1 to 3; got '0'"),
        ("call.wav call.txt --min-duration 9", b"", "not be more than --max-duration"),
        ("call.wav call.txt --readings other", b'{"a": []}', "must give lists of readings"),
        ("call.wav call.txt --scores other", b"", "needs their --vocabulary"),
    ],
)
def test_a_fault_is_named_before_the_model_listens(run, arguments, contents, message):
    Path("other").write_bytes(contents)
    del run.model.logits
    status, output, messages = run(f"align {arguments}")
    assert (status != 0, output) == (True, "")
    assert re.search(message, messages)
    assert Path("call.txt").read_text(encoding="utf-8") == TEXT


def test_sound_from_a_pipe_is_refused_by_name(run):
    os.mkfifo("pipe")
    assert run("align pipe call.txt") == (
        1,
        "",
        "ctcx align: pipe is a pipe. Save the sound in a file\n",
    )


def test_without_the_extra_the_command_says_how_to_get_it():
    code = (
        "import runpy, sys; sys.modules['av'] = None; runpy.run_module('ctcx', run_name='__main__')"
    )
    result = try_python("-c", code, "align", "a.wav", "a.txt")
    assert result.returncode == 1
    assert re.fullmatch(r"ctcx align: this needs av.*'ctcx\[speech\]'\n", result.stderr)
