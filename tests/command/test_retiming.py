"""Subtitles come in, and the same cues go out with new times."""

import re
from pathlib import Path

import pytest
from command_cases import heard, played

SRT = """\
1
00:00:20,000 --> 00:00:22,000 X1:10 X2:20
<i>Good</i> <font color="red">morning</font>,
{\\an8}everyone.

2
00:00:22,500 --> 00:00:23,500
[door slams]

3
00:00:24,000 --> 00:00:26,000
Sit  down &amp; listen.

4
00:00:30,000 --> 00:00:32,000
♪ ♪
"""
VTT = """\
WEBVTT - a title

STYLE
::cue(.loud) { color: red }

NOTE nobody says this

intro
00:20.000 --> 00:22.000 line:0 align:start
<v Ann><c.loud>Good</c> morning,
everyone.

00:22.500 --> 00:23.500
[door slams]

00:00:24.000 --> 00:00:26.000
<ruby>Sit<rt>never read</rt></ruby> down &amp; <00:00:25.000>listen.

NOTE nor this

00:30.000 --> 00:32.000
♪ ♪
"""
ASS = """\
[Script Info]
; a note
ScriptType: v4.00+

[V4+ Styles]
Format: Name, Fontname, Fontsize
Style: Default,Arial,20

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:24.00,0:00:26.00,Default,Ann,0,0,0,,Sit\\hdown & {check this}listen.
Dialogue: 0,0:00:20.00,0:00:22.00,Default,Ann,0,0,0,,{\\i1}Good{\\i0} morning,\\Neveryone.
Dialogue: 0,0:00:22.50,0:00:23.50,Default,,0,0,0,,[door slams]
Dialogue: 0,0:00:30.00,0:00:32.00,Default,,0,0,0,,♪ ♪
"""
FILES = {"srt": SRT, "vtt": VTT, "ass": ASS}
TIME = rb"[\d:]+:\d\d[.,]\d+"


@pytest.fixture(autouse=True)
def talk(run):
    run.record(
        "talk.wav", heard("_good morning everyone___sit down and listen_", run.model.alphabet)
    )


def retime(run, format, source, arguments=""):
    Path(f"in.{format}").write_bytes(source if isinstance(source, bytes) else source.encode())
    status, output, messages = run(f"align talk.wav in.{format} -q {arguments}")
    assert status == 0, messages
    return output


@pytest.mark.parametrize("target", FILES)
@pytest.mark.parametrize("format", FILES)
def test_cues_get_their_speech_and_the_others_move_with_them(run, format, target):
    cues = played(retime(run, format, FILES[format], f"-f {target}"), target)
    times = [(0.945, 2.32), (3.445, 4.445), (5.205, 6.46), (11.205, 13.205)]
    assert [cue[:2] for cue in cues] == [pytest.approx(span, abs=0.011) for span in times]
    if format != target:
        expected = ["Good morning, everyone.", "[door slams]", "Sit down & listen.", "♪ ♪"]
        assert [cue[2] for cue in cues] == expected


@pytest.mark.parametrize(
    ("encoding", "line_end"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("gb18030", "\r")],
)
@pytest.mark.parametrize("format", FILES)
def test_only_the_times_change(run, format, encoding, line_end):
    source = FILES[format].replace("\n", line_end).encode(encoding)
    flag = "" if "utf-8" in encoding else f"--encoding {encoding}"
    retime(run, format, source, f"-o out.{format} {flag}")
    output = Path(f"out.{format}").read_bytes()
    assert output[:3] == source[:3]
    before, after = (x.decode(encoding).encode() for x in (source, output))
    assert re.sub(TIME, b"", after) == re.sub(TIME, b"", before)
    assert re.findall(TIME, after) == re.findall(TIME, retime(run, format, FILES[format]).encode())
    assert after != before


def test_a_time_within_a_cue_is_that_of_its_word(run):
    assert re.search(r"&amp; <00:00:05\.9\d\d>listen", retime(run, "vtt", VTT))


def test_copies_of_an_event_follow_it_and_drawings_are_not_speech(run):
    copies = [
        "Dialogue: 1,0:00:20.00,0:00:22.00,Default,,0,0,0,,{\\bord4}Good morning,\\Neveryone.",
        "Comment: 0,0:00:20.00,0:00:22.00,Default,,0,0,0,,Sit down",
        "Dialogue: 0,0:00:20.00,0:00:22.00,Default,,0,0,0,,{\\p1}m 0 0 l 9 0 9 9{\\p0}",
    ]
    lines = retime(run, "ass", ASS + "\n".join(copies)).splitlines()
    assert {tuple(line.split(",")[1:3]) for line in (lines[-6], *lines[-3:])} == {
        ("0:00:00.94", "0:00:02.32")
    }
    assert "Doubtful places: 0" in run("align talk.wav in.ass -q")[2]


@pytest.mark.parametrize(
    ("second_cue", "lines"),
    [
        ("00:02.000 --> 00:03.000\nsit down\nand<00:02.500> listen", ["sit down", "and listen"]),
        # A line whose words are timed again, or that comes after a pause, is spoken again.
        ("00:02.000 --> 00:03.000\nsit<00:02.500> down", ["sit down", "sit down"]),
        ("00:02.500 --> 00:03.000\nsit down", ["sit down", "sit down"]),
    ],
)
def test_a_line_that_rolling_captions_repeat_is_spoken_once(run, second_cue, lines):
    run.record("a.wav", heard(f"_{' _'.join(lines)}_", run.model.alphabet))
    first_cue = "00:01.000 --> 00:02.000\n \nsit<00:01.500><c> down</c>"
    Path("a.vtt").write_text(f"WEBVTT\n\n{first_cue}\n\n{second_cue}\n", encoding="utf-8")
    _, output, messages = run("align a.wav a.vtt -q -f txt --by line")
    assert (output.splitlines(), messages) == (lines, "Placed 4 of 4 words. Doubtful places: 0.\n")


def test_a_file_with_no_times_yet(run):
    cues = played(retime(run, "srt", re.sub(TIME, b"00:00:00,000", SRT.encode())), "srt")
    times = [time for cue in cues for time in cue[:2]]
    assert (len(cues), times) == (4, sorted(set(times)))


def test_a_cue_with_no_speech_shrinks_into_its_pause(run):
    source = SRT.replace("23,500", "53,500").replace("00:24", "01:24").replace("00:26", "01:26")
    first, sound, second, _ = played(retime(run, "srt", source.replace("00:3", "01:3")), "srt")
    assert sound[:2] == pytest.approx((first[1] + 0.084, second[0] - 0.084))


def test_the_names_of_a_script_stay_in_the_file_and_out_of_the_search(run):
    output = retime(run, "srt", SRT.replace("Sit", "EVERYONE: (sighs) Sit"), "--script")
    assert played(output, "srt")[2] == (5.205, 7.005, "EVERYONE: (sighs) Sit  down &amp; listen.")
    assert "Placed 7 of 7 words" in run("align talk.wav in.srt -q --script")[2]


def test_another_format_warns_of_the_tags_that_it_lacks(run):
    Path("in.srt").write_text(SRT, encoding="utf-8")
    assert "tags and styles are kept only in srt" in run("align talk.wav in.srt -o a.vtt")[2]


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("a.srt", "Good morning", "a.srt cannot be read: it has no cues"),
        ("a.srt", SRT.replace("00:00:22,500 -->", "00:00:22,5x0 -->"), "times on line 7"),
        ("a.vtt", VTT.replace("00:22.500 -->", "00:22.500 ->"), "times on line 13"),
        ("a.ass", ASS.replace("0:00:22.50", "soon"), "times on line 13"),
        ("a.txt", SRT, "has the times of subtitles"),
        ("a.sbv", "0:00:01.000,0:00:02.000\nGood", "Save it as SRT"),
    ],
)
def test_a_file_that_is_not_what_its_name_says(run, name, source, message):
    Path(name).write_text(source, encoding="utf-8")
    status, output, messages = run(f"align talk.wav {name}")
    assert (status, output, run.model.calls) == (1, "", 0)
    assert message in messages
