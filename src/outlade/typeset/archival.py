"""What PDF/A-2a and PDF/UA-1 ask for besides tags: XMP metadata and a colour profile."""

import re
import struct
from functools import cache
from html import escape

from outlade import __version__

_XMP = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about=""
 xmlns:dc="http://purl.org/dc/elements/1.1/"
 xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 xmlns:pdf="http://ns.adobe.com/pdf/1.3/"
 xmlns:pdfaid="http://www.aiim.org/pdfa/ns/id/"
 xmlns:pdfuaid="http://www.aiim.org/pdfua/ns/id/"
 xmlns:pdfaExtension="http://www.aiim.org/pdfa/ns/extension/"
 xmlns:pdfaSchema="http://www.aiim.org/pdfa/ns/schema#"
 xmlns:pdfaProperty="http://www.aiim.org/pdfa/ns/property#">
<dc:title><rdf:Alt><rdf:li xml:lang="x-default">{title}</rdf:li></rdf:Alt></dc:title>
<pdf:Producer>Outlade {version}</pdf:Producer>{dates}
<pdfaid:part>2</pdfaid:part>
<pdfaid:conformance>A</pdfaid:conformance>
<pdfuaid:part>1</pdfuaid:part>
<pdfaExtension:schemas><rdf:Bag><rdf:li rdf:parseType="Resource">
<pdfaSchema:schema>PDF/UA identification</pdfaSchema:schema>
<pdfaSchema:namespaceURI>http://www.aiim.org/pdfua/ns/id/</pdfaSchema:namespaceURI>
<pdfaSchema:prefix>pdfuaid</pdfaSchema:prefix>
<pdfaSchema:property><rdf:Seq><rdf:li rdf:parseType="Resource">
<pdfaProperty:name>part</pdfaProperty:name>
<pdfaProperty:valueType>Integer</pdfaProperty:valueType>
<pdfaProperty:category>internal</pdfaProperty:category>
<pdfaProperty:description>The part of ISO 14289 that the file follows</pdfaProperty:description>
</rdf:li></rdf:Seq></pdfaSchema:property>
</rdf:li></rdf:Bag></pdfaExtension:schemas>
</rdf:Description>
</rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>"""
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")

# IEC 61966-2-1, adapted to the D50 white of ICC profiles.
_D50 = (0.9642, 1.0, 0.8249)
_PRIMARIES = {
    b"r": (0.43607, 0.22249, 0.01392),
    b"g": (0.38515, 0.71687, 0.09708),
    b"b": (0.14307, 0.06061, 0.71410),
}


def xmp_metadata(title: str, created: str | None) -> bytes:
    dates = f"\n<xmp:CreateDate>{escape(created)}</xmp:CreateDate>" if created else ""
    title = escape(_NOT_IN_XML.sub(" ", title))
    return _XMP.format(title=title, version=__version__, dates=dates).encode()


@cache
def srgb_profile() -> bytes:
    """sRGB as an ICC version 2 display profile."""
    levels = (step / 255 for step in range(256))
    light = (v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in levels)
    curve = struct.pack(">4s4xI256H", b"curv", 256, *(round(v * 0xFFFF) for v in light))
    tags = {
        b"desc": struct.pack(">4s4xI5s79x", b"desc", 5, b"sRGB"),
        b"cprt": struct.pack(">4s4x16s", b"text", b"No copyright"),
        b"wtpt": b"XYZ \0\0\0\0" + _fixed(_D50),
        **{name + b"XYZ": b"XYZ \0\0\0\0" + _fixed(xyz) for name, xyz in _PRIMARIES.items()},
        **{name + b"TRC": curve for name in _PRIMARIES},
    }
    directory = struct.pack(">I", len(tags))
    offset = 128 + 4 + 12 * len(tags)
    for name, data in tags.items():
        directory += struct.pack(">4sII", name, offset, len(data))
        offset += len(data)
    kind = (0x02100000, b"mntrRGB XYZ ", 2026, 1, 1, b"acsp")
    header = struct.pack(">I4xI12s3H6x4s28x12s48x", offset, *kind, _fixed(_D50))
    return header + directory + b"".join(tags.values())


def _fixed(xyz: tuple[float, float, float]) -> bytes:
    return struct.pack(">3i", *(round(value * 0x10000) for value in xyz))
