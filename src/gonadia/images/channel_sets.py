"""Tell from their names which files are the channels of one fluorescence image."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from gonadia.errors import GonadiaError
from gonadia.images.base import ImageInfo
from gonadia.images.files import open_image
from gonadia.images.joined import ChannelFiles, channel_paths

NO_JOINING = "none"
_GAP = "[-_ .]"
_NUCLEAR_DYE = "dapi|hoechst(?: ?33[23][45][28])?"
_DYE = (
    f"{_NUCLEAR_DYE}|[em]?[gyrc]fp|fitc|tritc|cy ?[2357](?:\\.5)?|tx ?red|texas ?red|mcherry|dsred|rhodamine"
    "|(?:af|alexa(?: ?fluor)?|opal) ?\\d{3}"
)
_WAVELENGTH = "(?:405|488|532|546|555|561|568|594|633|640|647)(?: ?nm)?"
_NUMBER = "(?:ch|channel ?|w)\\d\\d?"
# What microscopes write around a dye's name: `w1DAPI`, `DAPI_405`, `DAPI_ch00`, `DAPI 2 (387)`.
_BEFORE = f"(?:{_NUMBER}{_GAP}?)?"
_AFTER = f"(?:{_GAP}(?:{_WAVELENGTH}|{_NUMBER})|(?: \\d)? \\(\\d{{3}}\\) ?)?"
_MERGED = r"\(?(?:merged?|overlay|composite|rgb|c\d(?:[-+]\d)+)\)?"


def _as_word(expression: str) -> re.Pattern[str]:
    return re.compile(f"(?<![^\\W_])(?:{expression})(?![^\\W_])", re.IGNORECASE)


_NUCLEAR_PART = _as_word(f"{_BEFORE}(?:{_NUCLEAR_DYE}){_AFTER}")
_DYE_PART = _as_word(f"{_BEFORE}(?:{_DYE}){_AFTER}")
_ANTIBODY_PART = re.compile(f"{_BEFORE}(?!\\w\\d+$)[^\\W\\d_][^\\W_]{{2,}}(?:-\\d+)?{_AFTER}", re.IGNORECASE)
_GENE_SYMBOL = re.compile(r"\w?[A-Z][A-Z\d]{2,}")
# Parts that name no dye, each with the part that one file of a set must have.
_SERIES = (
    (_as_word(_NUMBER), r"\D+0*[01]"),
    (re.compile(r"(?<=/)C\d(?=-(?!dapi\.|hoechst\.))|(?<=[-_ ])c0*\d(?=\.[^/]*$)", re.IGNORECASE), "c0*[01]"),
    (_as_word(_WAVELENGTH), "405.*"),
    (_as_word("red|green|blue"), "blue"),
)


@dataclass(frozen=True)
class ChannelSet:
    """The files of one image. `path` stands for it, and `left_out` are other copies of the same pixels."""

    path: Path
    channel_files: ChannelFiles
    left_out: tuple[Path, ...] = ()

    @property
    def files(self) -> list[Path]:
        return channel_paths(self.path, self.channel_files) or [self.path]

    def describe(self) -> str:
        return " + ".join(file for _, file in self.channel_files)


@dataclass(frozen=True)
class _Frame:
    """What the paths of a set have in common: the text before and after the channel's part."""

    before: str
    after: str

    def part_of(self, text: str) -> str | None:
        fits = text.startswith(self.before) and text[len(self.before) :].endswith(self.after)
        return text[len(self.before) : len(text) - len(self.after)] if fits else None

    def path_with(self, part: str) -> Path:
        return Path(self.before + part + self.after)


Sets = dict[_Frame, dict[str, Path]]  # the files of each set, by the name of their channel


def find_channel_sets(paths: Iterable[Path], join: str = "") -> list[ChannelSet]:
    """Return the sets among `paths`, which are absolute. A path that is in none is an image of its own.

    `join` gives each channel's name and the text that marks its files, as in `DAPI=_a,SOX9=_b`. Without it
    the sets are guessed, and with `none` there are none.
    """
    if join.strip().casefold() == NO_JOINING:
        return []
    free = dict.fromkeys(sorted(paths))
    sets = _stated(free, parse_join(join)) if join.strip() else _guessed(free)
    for files in sets.values():
        for path in files.values():
            free.pop(path, None)
    by_stem = defaultdict(list)
    for path in free:
        by_stem[_bare(path.with_suffix("").as_posix())].append(path)
    return [_channel_set(frame, files, by_stem) for frame, files in sets.items()]


def parse_join(join: str) -> dict[str, str]:
    """Return the text that marks each channel's files. A text without a name is its own name."""
    pairs = [pair.partition("=") for pair in join.split(",")]
    texts = {name.strip(): (text if equals else name).strip() for name, equals, text in pairs}
    distinct = {text.casefold() for text in texts.values()} - {""}
    if not 1 < len(pairs) == len(distinct) or "" in texts:
        raise GonadiaError(
            f"--join {join}: give two channels or more, each with the text that marks its files, "
            f"as in DAPI=_a,SOX9=_b; or {NO_JOINING}"
        )
    return texts


def shared_name(path: Path, channel_files: ChannelFiles) -> str:
    """Return what a set's file names have in common, such as `m1` for `m1_DAPI.tif` and `m1_GFP.tif`."""
    first, *others = (re.split(f"({_GAP}+)", file.stem) for file in channel_paths(path, channel_files))
    start = _words_in_common([first, *others])
    end = _words_in_common([words[len(start) :][::-1] for words in (first, *others)])[::-1]
    return ("".join(start).rstrip("-_ .") + "".join(end)).strip("-_ .")


def _words_in_common(names: list[list[str]]) -> list[str]:
    return [words[0] for words in takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))]


def _stated(paths: Iterable[Path], texts: Mapping[str, str]) -> Sets:
    longest_first = sorted(texts.values(), key=len, reverse=True)
    marks = re.compile("|".join(map(re.escape, longest_first)), re.IGNORECASE)
    sets: Sets = {}
    for frame, found in _grouped(paths, marks).items():
        files = {part.casefold(): path for part, path in found.items()}
        # A file that is missing is named all the same, so that its image fails with that cause.
        sets[frame] = {
            name: files.get(text.casefold(), frame.path_with(text)) for name, text in texts.items()
        }
    if not any(all(map(os.path.lexists, files.values())) for files in sets.values()):
        raise GonadiaError(f"--join: no files differ only in {' and '.join(texts.values())}")
    return sets


def _guessed(paths: Iterable[Path]) -> Sets:
    free = set(paths)
    sets = _around_nuclear_dye(free)
    for expression, first in _SERIES:
        free -= {path for files in sets.values() for path in files.values()}
        for frame, files in _grouped(free, expression).items():
            has_first = any(re.fullmatch(first, part, re.IGNORECASE) for part in files)
            if len(files) > 1 and has_first and _could_be_channels(files.values()):
                sets[frame] = files
    free -= {path for files in sets.values() for path in files.values()}
    return sets | _without_first_file(free, sets)


def _around_nuclear_dye(paths: set[Path]) -> Sets:
    """Find the sets like `m1_DAPI` and `m1_SOX9`, with a dye or any one word in the place of DAPI."""
    nuclear = {frame: files for frame, files in _grouped(paths, _NUCLEAR_PART).items() if len(files) == 1}
    others = sorted(paths - {path for files in nuclear.values() for path in files.values()})
    stems = {path: path.with_suffix("").as_posix() for path in others}
    sets: Sets = {}
    for frame, files in nuclear.items():
        (first,) = files.values()
        is_folder = "/" in frame.after
        is_whole_name = frame.before.endswith("/") and frame.after == first.suffix
        for path, text in stems.items():
            part = frame.part_of(text + first.suffix)
            if not part or re.search(f"^{_MERGED}$|{_NUCLEAR_DYE}", part, re.IGNORECASE):
                continue
            # A channel may be in another format, unless the field was exported in both.
            twins = first.with_suffix(path.suffix), path.with_suffix(first.suffix)
            if path.suffix != first.suffix and paths.intersection(twins):
                continue
            # Folders are also named for groups and days, so only a dye's name makes one a channel.
            is_antibody = not is_folder and _ANTIBODY_PART.fullmatch(part)
            if is_whole_name and not _GENE_SYMBOL.fullmatch(part):
                is_antibody = False  # `mouse1.tif` beside `dapi.tif` is another slide
            if _DYE_PART.fullmatch(part) or (is_antibody and _could_be_channels([first, path])):
                files[part] = path
        if len(files) > 1 and not all(map(_has_channels, files.values())):
            sets[frame] = files
    return sets


def _without_first_file(paths: set[Path], sets: Sets) -> Sets:
    """Find the sets that lack their first file, such as `m2_GFP` alone beside `m1_DAPI` and `m1_GFP`."""
    firsts = {part: next(iter(files)) for files in sets.values() for part in list(files)[1:]}
    lacking: Sets = defaultdict(dict)
    if firsts:
        marks = _as_word("|".join(map(re.escape, sorted(firsts, key=len, reverse=True))))
        for frame, files in _grouped(paths, marks).items():
            first = next((firsts[part] for part in files if part in firsts), None)
            if first and not any(
                _has_channels(path) or _NUCLEAR_PART.search(path.name) for path in files.values()
            ):
                lacking[frame] = {first: frame.path_with(first)} | files
    return lacking


def _grouped(paths: Iterable[Path], expression: re.Pattern[str]) -> Sets:
    """Group paths by all but the last match of `expression`, in the file's name or as its folder's name."""
    sets: Sets = defaultdict(dict)
    for path in sorted(paths):
        text = path.as_posix()
        name_at, end = len(text) - len(path.name), len(text) - len(path.suffix)
        matches = [match for match in expression.finditer(text, name_at) if match.end() <= end]
        folder = expression.fullmatch(text, name_at - 1 - len(path.parent.name), name_at - 1)
        if match := matches[-1] if matches else folder:
            sets[_Frame(text[: match.start()], text[match.end() :])][match[0]] = path
    return sets


def _channel_set(frame: _Frame, files: dict[str, Path], by_stem: Mapping[str, list[Path]]) -> ChannelSet:
    """Make a set without its merged pictures. If the microscope's own file is there, use only that."""
    path = next(filter(os.path.lexists, files.values()))
    whole = [
        other
        for other in by_stem.get(_bare(frame.path_with("").as_posix().removesuffix(path.suffix)), [])
        if re.search(_MERGED, other.stem, re.IGNORECASE) or _size(other) == _size(path)
    ]
    for original in whole:
        if (
            (info := _header(original))
            and not info.is_rgb
            and info.channels >= len(files)
            and any(info.channel_names)
        ):
            return ChannelSet(original, (), tuple(p for p in (*files.values(), *whole) if p != original))
    relative = (Path(os.path.relpath(file, path.parent)).as_posix() for file in files.values())
    return ChannelSet(path, tuple(zip(map(str.strip, files), relative, strict=True)), tuple(whole))


def _bare(stem: str) -> str:
    """Drop a word such as `Merge` from a path, and write every gap in its name as `_`."""
    *folders, parent, name = ["", *stem.split("/")]
    parent, name = (_as_word(_MERGED).sub("", text) for text in (parent, name))
    words = re.split(f"(?:{_GAP}|[()])+", name)
    return "/".join(filter(None, [*folders, parent, "_".join(filter(None, words))]))


def _could_be_channels(paths: Iterable[Path]) -> bool:
    """Whether the files that open have one size, and one signal each."""
    paths = list(paths)
    return len(set(map(_size, paths)) - {None}) <= 1 and not any(map(_has_channels, paths))


def _has_channels(path: Path) -> bool:
    return bool((info := _header(path)) and info.channels > 1 and not info.is_rgb)


def _size(path: Path) -> tuple[int, int] | None:
    return (info.width, info.height) if (info := _header(path)) else None


def _header(path: Path) -> ImageInfo | None:
    with suppress(Exception), open_image(path, white_background=False) as image:
        return image.info
    return None  # the batch gives the cause
