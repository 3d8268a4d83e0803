"""A signed PDF is its unsigned bytes and one update, which could change any page."""

import io
from datetime import UTC, datetime
from typing import IO

from pikepdf.models.metadata import decode_pdf_date

from outlade.errors import CheckError
from outlade.pades.check import check_pdf
from outlade.pades.slot import Slot
from outlade.pades.update import open_lazily, prepare_update


def repeat_signature(signed: IO[bytes], unsigned: IO[bytes]) -> bool:
    """Give `unsigned` the update that signing adds, with the signature found in `signed`.

    False if that signature is not valid.
    """
    try:
        check_pdf(signed)
    except CheckError:
        return False
    with open_lazily(signed) as pdf:
        value = pdf.Root.AcroForm.Fields[-1].V
        signature = bytes(value.Contents)
        reason = str(value.Reason) if "/Reason" in value else None
        slot = Slot(len(signature), value.SubFilter == "/ETSI.RFC3161", reason)
        # A document timestamp's update holds no time of its own.
        moment = datetime.now(UTC) if slot.timestamp_only else decode_pdf_date(str(value.M))
    update = prepare_update(unsigned, slot, moment)
    unsigned.seek(0, io.SEEK_END)
    unsigned.write(update.filled(signature))
    return True
