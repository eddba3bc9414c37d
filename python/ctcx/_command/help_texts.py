"""The rules that `ctcx align --help` and `ctcx transcribe --help` give after their flags."""

_FORMATS = """\
formats:
  srt, vtt, ass  Subtitles. Text never becomes markup: where a format has no
                 escape, an invisible U+2060 breaks it up.
  txt            The text of each cue, or with --by of each segment, on a line.
  json           "words", with text, start, end, confidence and perhaps
                 wildcard; "gaps", with start, end and what was heard; and with
                 --by, "segments", with text, start, end, score and wildcards.
  ctm            A line for each word that is placed, as it was typed.
  textgrid       Praat's tiers of words, of segments, and of gaps, which are
                 the speech that the transcript lacks.
  jsonl          NeMo's manifest, with a line for each segment: audio_filepath,
                 offset, duration, text, score, wildcards, and the other fields
                 of the input's line.

  Files are written in UTF-8, and a run that fails overwrites none. If no word
  is placed, subtitles are an error, but JSON is still written. Times are
  seconds on the clock that a player shows, so a hole in the sound or a damaged
  packet counts as silence.
"""

_MANY_RECORDINGS = """\
many recordings:
  A folder is searched for sound files at any depth. A manifest (.jsonl or
  .json) has an object with "audio_filepath" on each line. With an "offset",
  only that part of the file is heard, for its "duration". Paths may be
  relative to the manifest.

  -o FOLDER gets a file for each recording and each -f. A file that ends in
  .jsonl or .ctm gets all the recordings, when the run ends. A bad recording is
  reported, the others go on, and the exit status is 1.

  The same command resumes a run. It does only the recordings that failed, were
  not reached or have changed. A hidden .ctcx-journal file with the output
  records that, so runs at the same time each need an output of their own.
"""

_SEGMENTS = """\
segments and clips:
  A segment has all of its text, even where a part is not spoken. With --by,
  subtitles have one cue for each segment, however long it is. Where a text has
  no punctuation, a pause of 1 s ends a sentence.

  A clip, and a line of a manifest, takes in 150 ms before its speech and
  200 ms after, as far as other speech allows. Clips are 16-bit mono at the
  recording's rate, each with its text beside it, and the manifest then names
  them. Clips of an earlier run are not removed.

  A segment's score, from 0 to 1, is the mean confidence of its letters.
  Letters that are not spoken count as 0, and so does speech within the clip
  that the text lacks. The score leaves out wildcards, which are the words that
  matched any speech because the model cannot spell them.
"""

_TRANSCRIPTS = """\
transcripts:
  From plain text, cues break at punctuation and pauses, and at line ends
  unless the text is wrapped prose. Passages that are not spoken are left out.

  A file that ends in .srt, .vtt, .ass or .ssa is re-timed. In the same format
  only the times change, and the file keeps its encoding. Another format gets
  the plain text. A cue with no speech, such as [music], moves with its
  neighbours. In SRT and WebVTT, the cues must be listed in the order in which
  they are spoken. A line that rolling captions repeat is spoken only once.

  In a folder, a recording's transcript is the file with the same name that
  ends in .txt or .lab, or else its subtitles. If the transcripts are in
  another folder, name that too. A line of a manifest has "text" or
  "text_filepath".

  For a model of phones, write the phones with spaces between them, in the
  transcript or in --readings.
"""

_REPORT = """\
the report on one recording, which goes to standard error:
  not spoken             Words of the transcript that were not found.
  not in the transcript  Speech that no word covers, as the model reads it.
  unclear                Words with a confidence below 0.5.
  unchecked              Wildcards, such as numbers. Give their --readings.
  too fast to read       Cues with no room for --reading-speed or
                         --min-duration.
"""

ALIGN = "\n".join([_TRANSCRIPTS, _REPORT, _FORMATS, _MANY_RECORDINGS, _SEGMENTS])
TRANSCRIBE = "\n".join([_FORMATS, _MANY_RECORDINGS, _SEGMENTS])
