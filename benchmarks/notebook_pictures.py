"""Run the code of the notebook tutorial, and save each picture that the page shows after a block.

python benchmarks/notebook_pictures.py
"""

import re
from pathlib import Path

import matplotlib.pyplot as plt

PAGE = Path(__file__).resolve().parents[1] / "docs" / "tutorials" / "notebook.md"
BLOCK_AND_PICTURE = re.compile(r"```python\n(.*?)```\n\n(?:!\[.*?\]\((.*?)\))?", re.DOTALL)

if __name__ == "__main__":
    names: dict[str, object] = {}
    for code, picture in BLOCK_AND_PICTURE.findall(PAGE.read_text(encoding="utf-8")):
        exec(code, names)
        if picture:
            plt.savefig(PAGE.parent / picture, dpi=90, bbox_inches="tight", pil_kwargs={"quality": 70})
