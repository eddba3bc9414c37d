"""Reads a transcript, which is plain text or subtitles, and finds what in it is never spoken."""

import codecs
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import ctcx
from ctcx._command.files import read_text
from ctcx._command.subtitle_files import TIMING, SubtitleFile
from ctcx._command.timeline import Untimed
from ctcx._text.alphabet import orthography_of

SUBTITLE_SUFFIXES = {".srt": "srt", ".vtt": "vtt", ".ass": "ass", ".ssa": "ass"}
_DOCUMENTS = (".doc", ".docx", ".epub", ".odt", ".pages", ".pdf", ".rtf")
_OTHER_SUBTITLES = (".dfxp", ".lrc", ".sbv", ".scc", ".smi", ".stl", ".sub", ".ttml")
# Read as plain text, the fields and times of these would be taken for words.
_ANNOTATIONS = (".ctm", ".eaf", ".json", ".jsonl", ".stm", ".textgrid")

# A direction may run over several lines, but not over several paragraphs.
_WITHIN = r"(?:[^{0}\n]|\n(?![^\S\n]*\n))*"
_SQUARE = re.compile(r"[\[【]" + _WITHIN.format(r"\[\]【】") + r"[\]】]")
_ROUND = re.compile(r"[(\uff08]" + _WITHIN.format("()\uff08\uff09") + r"[)\uff09]")
_NAME = re.compile(
    r"^[^\w\n]{0,4}?(?P<label>(?:>> ?)?(?P<name>[^\W\d][\w .'\u2019#&-]{0,29}?)"
    r" ?(?:[(\[][^()\[\]\n]*[)\]])?(?::(?!\S)|\uff1a))",
    re.MULTILINE,
)
_MOST_WORDS_IN_A_NAME = 4


class Transcript(NamedTuple):
    text: str  # Subtitles have a line for each of their events.
    directions: list[tuple[int, int]]  # the places in the text that are never spoken
    subtitles: SubtitleFile | None = None

    @classmethod
    def of_text(cls, text: str, is_script: bool) -> "Transcript":
        text = "\n".join(text.splitlines())
        return cls(text, _directions(text, text.isupper()) if is_script else [])

    @classmethod
    def of_subtitles(cls, subtitles: SubtitleFile, is_script: bool) -> "Transcript":
        """Square brackets hold sounds and names in all subtitles, and not only in a script."""
        lines, directions, place, seen = [], [], 0, set()
        in_capitals = "".join(event.text for event in subtitles.events).isupper()
        repeats = _repeated(subtitles)
        for (start, end, text, _), repeated in zip(subtitles.events, repeats, strict=True):
            # ASS draws an outline or a shadow with a copy of the event, which is not spoken again.
            if subtitles.format == "ass" and (start.text, end.text, text) in seen:
                text = ""
            seen.add((start.text, end.text, text))
            spans = _directions(text, in_capitals) if is_script else _spans(_SQUARE, text)
            spans = [(0, repeated), *spans] if repeated else spans
            directions += [(place + first, place + last) for first, last in spans]
            lines.append(text.replace("\n", " "))
            place += len(text) + 1
        return cls("\n".join(lines), directions, subtitles)

    def words(self, alphabet: ctcx.Alphabet) -> list[Untimed]:
        words: list[Untimed] = []
        units, done = orthography_of(alphabet).units, 0
        for start, end in [*self.directions, (len(self.text), len(self.text))]:
            words += map(Untimed, units(self.text[done:start]))
            words += [
                Untimed(x, is_direction=True) for x in self.text[max(start, done) : end].split()
            ]
            done = max(done, end)
        return words


def read_transcript(path: Path, encoding: str, is_script: bool) -> Transcript:
    """Reads plain text or subtitles, as the file's suffix says."""
    suffix = path.suffix.lower()
    if suffix in _DOCUMENTS:
        raise ValueError(f"{path} is a document. Save it as plain text, in a .txt file")
    if suffix in _ANNOTATIONS:
        raise ValueError(f"{path} holds more than words. Save its text alone, in a .txt file")
    if suffix in _OTHER_SUBTITLES:
        raise ValueError(f"{path} is in a format that is not read. Save it as SRT, WebVTT or ASS")
    if suffix not in SUBTITLE_SUFFIXES:
        text = read_text(path, encoding).removeprefix("\ufeff")
        if any(map(TIMING.match, text.splitlines())):
            raise ValueError(f"{path} has the times of subtitles. Give it the suffix .srt or .vtt")
        return Transcript.of_text(text, is_script)

    source = read_text(path, encoding)
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):  # A byte-order mark stays, too.
        source, encoding = read_text(path, "utf-8"), "utf-8"
    try:
        subtitles = SubtitleFile.parse(source, SUBTITLE_SUFFIXES[suffix], encoding)
    except ValueError as error:
        raise ValueError(f"{path} cannot be read: {error}") from None
    return Transcript.of_subtitles(subtitles, is_script)


def _repeated(subtitles: SubtitleFile) -> list[int]:
    """For each event, the length of a first line that only stays on from the event before it.

    Automatic captions, such as YouTube's, roll upwards in this way. They time the words of a new
    line and not those of the old one, which tells the old line from one that is spoken twice.
    """
    events = subtitles.events
    lengths = [0] * len(events)
    if any(event.inner for event in events):
        for index, (before, event) in enumerate(itertools.pairwise(events), 1):
            line = event.text.partition("\n")[0]
            is_untimed = all(place >= len(line) for _, place in event.inner)
            follows_at_once = before.end.seconds == event.start.seconds
            if is_untimed and follows_at_once and line == before.text.rpartition("\n")[2]:
                lengths[index] = len(line)
    return lengths


def _spans(pattern: re.Pattern[str], text: str) -> list[tuple[int, int]]:
    return [match.span() for match in pattern.finditer(text)]


def _directions(text: str, in_capitals: bool) -> list[tuple[int, int]]:
    """What is in brackets, a name and colon at a line's start, and a line in capitals."""
    spans = [*_spans(_SQUARE, text), *_spans(_ROUND, text), *_names(text)]
    return sorted(spans if in_capitals else [*spans, *_headings(text)])


def _names(text: str) -> Iterator[tuple[int, int]]:
    for match in _NAME.finditer(text):
        words = match["name"].split()
        if len(words) <= _MOST_WORDS_IN_A_NAME and not any(word[0].islower() for word in words):
            yield match.span("label")


def _headings(text: str) -> Iterator[tuple[int, int]]:
    """Screenplays set names and scenes in capitals. A shout, or "OK.", is speech all the same."""
    for line in re.finditer(".+", text):
        bare = _ROUND.sub("", _SQUARE.sub("", line[0]))
        is_speech = re.search(r"[!?]|:\s+\S", bare) or sum(map(str.isupper, bare)) < 3
        if not is_speech and not any(c.isalpha() and not c.isupper() for c in bare):
            yield line.span()
