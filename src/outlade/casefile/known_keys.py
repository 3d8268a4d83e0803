"""The keys that ISO 32000 gives to the things on a page. A part keeps no others.

A private key can point at anything, such as an editor's copy of the whole document.
"""

from outlade.casefile.objects import Obj, discard


def _names(words: str) -> frozenset[str]:
    return frozenset(f"/{word}" for word in words.split())


# Without B and SeparationInfo, which speak of other pages, and Metadata, which may.
PAGE = _names(
    """Type Parent MediaBox CropBox BleedBox TrimBox ArtBox Rotate UserUnit BoxColorInfo Contents
    Resources Group Annots AA Dur Trans Tabs StructParents OutputIntents VP LGIDict AF"""
)
# Without Lock, which names the fields of other pages.
ANNOTATION_OR_FIELD = _names(
    """Type Subtype Rect Contents P NM M F AP AS Border C StructParent OC AF ca CA BM Lang
    T Popup RC CreationDate IRT Subj RT IT Open Name State StateModel A Dest H PA QuadPoints BS
    DA Q DS CL BE RD LE L IC LL LLE Cap LLO CP Measure CO Vertices Path Sy InkList Parent FS
    Sound Movie MK AA FixedPrint Rotate 3DD 3DV 3DA 3DI 3DB 3DU GEO MN
    FT Kids TU TM Ff V DV RV Opt MaxLen TI I SV DR"""
)
DRAWING = _names(
    """Type Subtype Length Filter DecodeParms F FFilter FDecodeParms DL Name OC AF Measure PtData
    StructParent StructParents FormType BBox Matrix Resources Group Ref
    Width Height ColorSpace BitsPerComponent Intent ImageMask Mask Decode Interpolate Alternates
    SMask SMaskInData Matte PatternType PaintType TilingType XStep YStep"""
)
ELEMENT = _names(
    "Type S P ID Ref Pg K A C R T Lang Alt E ActualText AF NS PhoneticAlphabet Phoneme"
)
ELEMENT_WITHOUT_TEXT = _names("Type S P K Pg Lang NS A")


def keep_only(holder: Obj, known: frozenset[str]) -> None:
    discard(holder, *(holder.keys() - known))
