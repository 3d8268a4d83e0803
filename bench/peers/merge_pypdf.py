"""python merge_pypdf.py OUT FILE...: each file under its own bookmark."""

import sys
from pathlib import Path

from pypdf import PdfWriter

writer = PdfWriter()
for name in sys.argv[2:]:
    writer.append(name, outline_item=Path(name).stem)
writer.write(sys.argv[1])
