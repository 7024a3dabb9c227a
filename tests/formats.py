"""Write small files of the formats that no installed library writes."""

import json
import struct

import cv2
import imagecodecs
import numpy as np

MRXS_TILE_PX, MRXS_LEVELS = 256, 6
MRXS_ID = "0123456789ABCDEF" * 2


def write_mrxs(path, pixels, um_per_px, origin_px=(0, 0)):
    """A slide of which only `pixels` (RGB), filled out to whole tiles, was scanned, at `origin_px`."""
    side = MRXS_TILE_PX
    pixels = np.pad(pixels, [(0, -n % side) for n in pixels.shape[:2]] + [(0, 0)], mode="symmetric")
    (left, top), (down, across) = np.array(origin_px) // side, np.array(pixels.shape[:2]) // side
    columns, rows = (-(-n // 32) * 32 for n in (left + across, top + down))
    data, lists = bytearray(b"01.02" + MRXS_ID.encode() + b"000" + bytes(256)), []

    def stored(content):
        data.extend(content)
        return len(data) - len(content), len(content), 0

    positions = np.zeros((rows, columns), [("flag", "u1"), ("xy", "<i4", 2)])
    for level in range(MRXS_LEVELS):
        step, small, images = 2**level, side >> level, {}
        for row, column in np.ndindex(down, across):
            y, x = top + row, left + column
            positions[y, x] = 1, np.add(origin_px, (column * side, row * side))
            image = images.setdefault(
                (y - y % step) * columns + x - x % step, np.zeros((side, side, 3), "u1")
            )
            tile = pixels[row * side :, column * side :][:side, :side]
            image[y % step * small :, x % step * small :][:small, :small] = cv2.resize(
                tile, (small, small), interpolation=cv2.INTER_AREA
            )
        lists.append([(n, *stored(imagecodecs.png_encode(image))) for n, image in sorted(images.items())])
    lists.append([(0, 0, *stored(positions.tobytes()))])

    roots, pages = [], b""
    for items in lists:
        roots.append(45 + 4 * len(lists) + len(pages))
        pages += np.array([0, roots[-1] + 8, len(items), 0, *np.ravel(items)], "<i4").tobytes()
    head = b"01.02" + MRXS_ID.encode() + np.array([45, 45 + 4 * MRXS_LEVELS, *roots], "<i4").tobytes()
    folder = path.with_suffix("")
    folder.mkdir()
    (folder / "Index.dat").write_bytes(head + pages)
    (folder / "Data0000.dat").write_bytes(data)
    (folder / "Slidedat.ini").write_text(_mrxs_settings(columns, rows, um_per_px))
    path.write_bytes(imagecodecs.jpeg8_encode(pixels[:64, :64].copy()))
    return path


def _mrxs_settings(columns, rows, um_per_px):
    levels = range(MRXS_LEVELS)
    sections = {
        "GENERAL": f"SLIDE_VERSION=01.02 CURRENT_SLIDE_VERSION=1.9 SLIDE_ID={MRXS_ID} "
        f"IMAGENUMBER_X={columns} "
        f"IMAGENUMBER_Y={rows} OBJECTIVE_MAGNIFICATION=20 CameraImageDivisionsPerSide=1",
        "HIERARCHICAL": "INDEXFILE=Index.dat HIER_COUNT=1 NONHIER_COUNT=1 HIER_0_NAME=Slide~zoom~level "
        f"HIER_0_COUNT={MRXS_LEVELS} NONHIER_0_NAME=VIMSLIDE_POSITION_BUFFER NONHIER_0_COUNT=1 "
        "NONHIER_0_VAL_0=default "
        + " ".join(f"HIER_0_VAL_{n}=ZoomLevel_{n} HIER_0_VAL_{n}_SECTION=LEVEL_{n}" for n in levels),
        "DATAFILE": "FILE_COUNT=1 FILE_0=Data0000.dat",
    } | {
        f"LEVEL_{n}": f"MICROMETER_PER_PIXEL_X={um_per_px * 2**n} MICROMETER_PER_PIXEL_Y={um_per_px * 2**n} "
        f"DIGITIZER_WIDTH={MRXS_TILE_PX} DIGITIZER_HEIGHT={MRXS_TILE_PX} OVERLAP_X=0 OVERLAP_Y=0 "
        f"IMAGE_CONCAT_FACTOR={min(n, 1)} IMAGE_FORMAT=PNG IMAGE_FILL_COLOR_BGR=16777215"
        for n in levels
    }
    return (
        "".join(f"[{name}] {keys} " for name, keys in sections.items()).replace(" ", "\n").replace("~", " ")
    )


def write_lif(path, stack, um_per_px, colours=None, y_stretch=1):
    """`stack` is (z, channels, height, width), and is stored in the order of its memory."""
    depth, channels, height, width = stack.shape
    z_step, channel_step, row, pixel = stack.strides
    axes = [(1, width, pixel, 1), (2, height, row, y_stretch), (3, depth, z_step, 1)]
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="a"><Data><Image><ImageDescription><Channels>'
        + "".join(
            f'<ChannelDescription DataType="0" Resolution="{8 * stack.itemsize}" LUTName="{colour}" '
            f'BytesInc="{c * channel_step}"/>'
            for c, colour in enumerate(colours or [""] * channels)
        )
        + "</Channels><Dimensions>"
        + "".join(
            f'<DimensionDescription DimID="{axis}" NumberOfElements="{count}" Unit="m" '
            f'Length="{(count - 1) * um_per_px * stretch * 1e-6}" BytesInc="{step}"/>'
            for axis, count, step, stretch in axes
        )
        + f'</Dimensions></ImageDescription></Image></Data><Memory Size="{stack.nbytes}" MemoryBlockID="M"/>'
        "<Children/></Element></LMSDataContainerHeader>"
    )
    head = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<IIBQBI", 0x70, 16, 0x2A, stack.nbytes, 0x2A, 1) + "M".encode("utf-16-le")
    path.write_bytes(head + block + stack.ravel("K").tobytes())
    return path


def write_zarr(path, pixels, um_per_px, names, chunk_px=64):
    """`pixels` is (channels, height, width)."""
    axes = [{"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
    scale = {"type": "scale", "scale": [1, um_per_px, um_per_px]}
    levels = {
        "version": "0.4",
        "axes": axes,
        "datasets": [{"path": "0", "coordinateTransformations": [scale]}],
    }
    array = {"zarr_format": 2, "shape": pixels.shape, "chunks": [1, chunk_px, chunk_px], "order": "C"}
    array |= {"dtype": pixels.dtype.str, "compressor": None, "filters": None, "fill_value": 0}
    attributes = {"multiscales": [levels], "omero": {"channels": [{"label": name} for name in names]}}
    (path / "0").mkdir(parents=True)
    for name, content in {".zgroup": {"zarr_format": 2}, ".zattrs": attributes, "0/.zarray": array}.items():
        (path / name).write_text(json.dumps(content))
    padded = np.pad(pixels, [(0, 0)] + [(0, -n % chunk_px) for n in pixels.shape[1:]])
    for c, row, column in np.ndindex(len(pixels), *(n // chunk_px for n in padded.shape[1:])):
        chunk = padded[c, row * chunk_px :, column * chunk_px :][:chunk_px, :chunk_px]
        (path / "0" / f"{c}.{row}.{column}").write_bytes(chunk.tobytes())
    return path
