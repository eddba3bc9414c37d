"""Sound files as they come, read by the clock that a player would show."""

import io
import warnings

import numpy as np
import pytest

from ctcx.speech import read_sound

av = pytest.importorskip("av")
soundfile = pytest.importorskip("soundfile")

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def burst(seconds, at, rate=16_000):
    """A faint tone, which is loud for 0.2 s."""
    time = np.arange(round(seconds * rate)) / rate
    level = np.where((at <= time) & (time < at + 0.2), 0.8, 0.02)
    return (level * np.sin(2 * np.pi * 440 * time)).astype(np.float32)


def onset(samples):
    return np.argmax(np.abs(samples) > 0.15) / 16_000


def encoded(format, codec, sound, layout="mono", rate=16_000, delay=lambda seconds: 0):
    """`delay` gives what to add to the timestamp of the packet at that time."""
    contents, packets = io.BytesIO(), []
    with av.open(contents, "w", format) as file:
        track = file.add_stream(codec, rate=rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(np.tile(sound, (track.channels, 1)), "fltp", layout)
        frame.rate, frame.pts = rate, 0
        for packet in [*track.encode(frame), *track.encode(None)]:
            shift = round(delay(packet.pts * packet.time_base) / packet.time_base)
            packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
            packets.append(packet)
        file.mux(packets)
    return contents.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(contents, **part):
        (tmp_path / "sound").write_bytes(contents)
        return read_sound(tmp_path / "sound", **part)

    return read


@pytest.mark.parametrize(
    ("name", "rate", "channels"),
    [("http:a b.wav", 44_100, 2), ("é.flac", 11_025, 1), ("a.mp3", 22_050, 2), ("a.ogg", 8000, 1)],
)
def test_a_click_after_a_minute_is_read_on_time(name, rate, channels, tmp_path):
    sound = np.zeros((61 * rate, channels), np.float32)
    sound[60 * rate, -1] = 0.9
    soundfile.write(tmp_path / name, sound, rate)
    samples = read_sound(tmp_path / name)
    assert abs(samples.argmax() - 60 * 16_000) <= 2
    assert abs(len(samples) - 61 * 16_000) <= 160


@pytest.mark.parametrize("channels", [3, 6, 8, 9, 32])
def test_channels_that_have_no_names_count_alike(channels, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.eye(channels), 16_000, "FLOAT")
    assert read_sound(tmp_path / "a.wav") == pytest.approx(np.full(channels, 1 / channels))


def test_sound_that_starts_late_keeps_the_clock_of_its_file(tmp_path):
    with av.open(tmp_path / "a.mkv", "w") as file:
        late, early = (file.add_stream("pcm_f32le", rate=16_000, layout="mono") for _ in range(2))
        for track, start in (early, 0), (late, 24_000):
            frame = av.AudioFrame.from_ndarray(np.ones((1, 800), np.float32), "flt", "mono")
            frame.rate, frame.pts = 16_000, start
            file.mux([*track.encode(frame), *track.encode(None)])
    with pytest.warns(UserWarning, match="has 2 sound tracks"):
        assert read_sound(tmp_path / "a.mkv").argmax() == 24_000
    assert read_sound(tmp_path / "a.mkv", track=1).argmax() == 0
    with pytest.raises(ValueError, match="no track 2: it has 2"):
        read_sound(tmp_path / "a.mkv", track=2)


@pytest.mark.parametrize("format", ["mp4", "matroska", "mpegts"])
def test_a_hole_in_the_timestamps_is_silence(read, format):
    sound = burst(4, at=3)
    whole = read(encoded(format, "aac", sound))
    with_hole = read(encoded(format, "aac", sound, delay=lambda seconds: 2.5 * (seconds > 1)))
    assert onset(with_hole) - onset(whole) == pytest.approx(2.5, abs=0.003)


@pytest.mark.parametrize("format", ["mpegts", "adts"])
def test_stereo_that_turns_to_surround_sound(read, format):
    first = encoded(format, "aac", burst(2, at=9), "stereo")
    second = encoded(format, "aac", burst(2, at=1), "5.1")
    expected = len(read(first)) / 16_000 + onset(read(second))
    assert onset(read(first + second)) == pytest.approx(expected, abs=0.01)


def test_two_mp3_files_joined(read):
    first = encoded("mp3", "mp3", burst(2, 9, 44_100), "stereo", 44_100)
    second = encoded("mp3", "mp3", burst(2, 1, 22_050), "mono", 22_050)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the second file's tag
        assert onset(read(first + second)) == pytest.approx(3.05, abs=0.1)


@pytest.mark.parametrize(
    "tail", [bytes(4000), b"APETAGEX" + bytes(range(256)) * 4], ids=["0", "tag"]
)
def test_what_follows_an_mp3_costs_nothing(read, tail):
    contents = encoded("mp3", "mp3", burst(3, at=2))
    whole = read(contents)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* is damaged")  # unless FFmpeg passes over it itself
        np.testing.assert_array_equal(read(contents + tail)[:46_000], whole[:46_000])


@pytest.mark.parametrize(("format", "codec"), [("mp4", "aac"), ("matroska", "aac"), ("mp3", "mp3")])
def test_a_bad_packet_keeps_the_clock(read, format, codec):
    contents = encoded(format, codec, burst(4, at=3))
    with av.open(io.BytesIO(contents)) as file:
        packet = bytes([*file.demux()][20])
    with pytest.warns(UserWarning, match="is damaged, first at"):
        damaged = read(contents.replace(packet, packet[:4] + b"\xfe" * (len(packet) - 4), 1))
    assert onset(damaged[32_000:]) == pytest.approx(onset(read(contents)[32_000:]), abs=0.002)


def test_a_flac_file_that_was_cut(read):
    contents = encoded("flac", "flac", burst(4, at=1))
    with pytest.warns(UserWarning, match="is damaged"):
        assert onset(read(contents[: len(contents) * 2 // 3])) == pytest.approx(1, abs=0.001)


def test_channels_in_opposite_phase(tmp_path):
    sound = burst(1, at=0.5)
    soundfile.write(tmp_path / "a.wav", np.stack([sound, -sound], 1), 16_000, "FLOAT")
    with pytest.warns(UserWarning, match="opposite phase"):
        assert not read_sound(tmp_path / "a.wav").any()
    np.testing.assert_array_equal(read_sound(tmp_path / "a.wav", channel=1), -sound)
    with pytest.raises(ValueError, match="no channel 2: it has 2"):
        read_sound(tmp_path / "a.wav", channel=2)


@pytest.mark.parametrize(
    ("format", "codec"),
    [("wav", "pcm_s16le"), ("flac", "flac"), ("mp4", "aac"), ("matroska", "aac"), ("mp3", "mp3")],
)
def test_a_late_part_is_on_time(read, format, codec):
    contents = encoded(format, codec, burst(9, 7, 22_050), rate=22_050)
    part = read(contents, offset=6.5, duration=1)
    assert (len(part), onset(part)) == (
        16_000,
        pytest.approx(onset(read(contents)) - 6.5, abs=1e-3),
    )
    assert len(read(contents, offset=10)) == len(read(contents, offset=99)) == 0


def test_a_part_of_a_file(read):
    contents = encoded("flac", "flac", burst(4, at=1))
    part = read(contents, offset=0.9, duration=2)
    np.testing.assert_array_equal(part, read(contents)[14_400:46_400])
    with pytest.raises(ValueError, match="offset must be 0 or more"):
        read(contents, offset=-1)
