"""Makes small PDFs with one feature each, and reads case files with pypdf."""

import random
import re
import zlib
from pathlib import Path

import pikepdf
import pypdf
from pikepdf import Array, Dictionary, Name, String
from pypdf.generic import ArrayObject, DictionaryObject, IndirectObject, StreamObject

A4 = [0, 0, 595, 842]
SECRET = "WITHHELD"


def helvetica(pdf):
    return pdf.make_indirect(
        Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)
    )


def show(text, x=72, y=700, font="F1"):
    return f"BT /{font} 18 Tf {x} {y} Td ({text}) Tj ET\n".encode()


def new_pdf(*texts):
    """One page for each text."""
    pdf = pikepdf.new()
    font = helvetica(pdf)
    for text in texts:
        page = pdf.add_blank_page(page_size=A4[2:])
        page.Resources = Dictionary(Font=Dictionary(F1=font))
        page.Contents = pdf.make_stream(show(text))
    return pdf


def save(pdf, path, **options):
    pdf.save(path, **options)
    return Path(path)


def plain(path, count=1):
    """Its pages say "NAME page 1", and so on."""
    return save(new_pdf(*(f"{Path(path).stem} page {n + 1}" for n in range(count))), path)


def append(pdf, index, content):
    page = pdf.pages[index]
    page.Contents = pdf.make_stream(page.Contents.read_bytes() + content)


def resource(holder, category, name, value):
    if category not in holder.Resources:
        holder.Resources[category] = Dictionary()
    holder.Resources[category][name] = value
    return value


def form_xobject(pdf, content, box=A4):
    resources = Dictionary(Font=Dictionary(F1=helvetica(pdf)))
    return pdf.make_stream(
        content, Type=Name.XObject, Subtype=Name.Form, BBox=box, Resources=resources
    )


def annotate(pdf, index, subtype, rect=(72, 500, 272, 530), **entries):
    page = pdf.pages[index].obj
    fields = Dictionary(
        Type=Name.Annot, Subtype=Name(f"/{subtype}"), Rect=rect, P=page, F=4, **entries
    )
    annotation = pdf.make_indirect(fields)
    page.Annots = Array([*page.get("/Annots", []), annotation])
    return annotation


def fit(pdf, index):
    return Array([pdf.pages[index].obj, Name.Fit])


def acroform(pdf):
    if "/AcroForm" not in pdf.Root:
        fonts = Dictionary(Font=Dictionary(Helv=helvetica(pdf)))
        pdf.Root.AcroForm = Dictionary(Fields=[], DA="/Helv 12 Tf 0 g", DR=fonts)
    return pdf.Root.AcroForm


def text_field(pdf, index, name, value, *, shown=None, parent=None, y=500):
    """With `shown=False` it has no appearance."""
    field = annotate(pdf, index, "Widget", (72, y, 272, y + 30), FT=Name.Tx, T=name)
    if value is not None:
        field.V = value
    if shown is not False:
        field.AP = Dictionary(N=form_xobject(pdf, show(shown or value, 2, 8), [0, 0, 200, 30]))
    adopt(pdf, field, parent)
    return field


def field_group(pdf, name, **entries):
    group = pdf.make_indirect(Dictionary(T=name, Kids=[], **entries))
    adopt(pdf, group, None)
    return group


def adopt(pdf, field, parent):
    (acroform(pdf).Fields if parent is None else parent.Kids).append(field)
    if parent is not None:
        field.Parent = parent


def signature(pdf, index, text="Signed by Ada"):
    """Only its shape is a signature's, which is all that a merge looks at."""
    field = text_field(pdf, index, "Signature1", None, shown=text, y=100)
    field.FT = Name.Sig
    field.V = pdf.make_indirect(
        Dictionary(Type=Name.Sig, ByteRange=[0, 1, 2, 3], Contents=b"\0" * 8)
    )
    acroform(pdf).SigFlags = 3
    return field


def bookmarks(pdf, *items):
    """Each item is a title, a page's index or None, and any children."""

    def build(title, index, *children):
        item = pikepdf.OutlineItem(title, index)
        item.children.extend(build(*child) for child in children)
        return item

    with pdf.open_outline() as outline:
        outline.root.extend(build(*item) for item in items)


def name_tree(pdf, kind, entries):
    if "/Names" not in pdf.Root:
        pdf.Root.Names = Dictionary()
    flat = [item for key in sorted(entries) for item in (String(key), entries[key])]
    pdf.Root.Names[kind] = Dictionary(Names=flat)


def attach(pdf, name, data):
    pdf.attachments[name] = pikepdf.AttachedFileSpec(pdf, data, filename=name)


def layer(pdf, index, name, text, *, on, y=600):
    group = pdf.make_indirect(Dictionary(Type=Name.OCG, Name=name))
    if "/OCProperties" not in pdf.Root:
        pdf.Root.OCProperties = Dictionary(OCGs=[], D=Dictionary(OFF=[], Order=[]))
    properties = pdf.Root.OCProperties
    key = f"/L{len(properties.OCGs)}"
    for listed in (properties.OCGs, properties.D.Order, *([] if on else [properties.D.OFF])):
        listed.append(group)
    resource(pdf.pages[index], "/Properties", key, group)
    append(pdf, index, b"/OC %b BDC %bEMC\n" % (key.encode(), show(text, y=y)))
    return group


def tag(pdf, role="P"):
    """Tag each page's content as one element in one section. Returns that, and the elements."""
    root = pdf.Root.StructTreeRoot = pdf.make_indirect(Dictionary(Type=Name.StructTreeRoot))
    section = root.K = pdf.make_indirect(Dictionary(S=Name.Sect, P=root, K=[]))
    numbers = []
    for index, page in enumerate(pdf.pages):
        page.Contents = pdf.make_stream(b"/P<</MCID 0>>BDC %bEMC\n" % page.Contents.read_bytes())
        page.StructParents = index
        element = pdf.make_indirect(Dictionary(S=Name(f"/{role}"), P=section, Pg=page.obj, K=0))
        section.K.append(element)
        numbers += [index, Array([element])]
    root.ParentTree = Dictionary(Nums=numbers)
    pdf.Root.MarkInfo = Dictionary(Marked=True)
    return section, list(section.K)


def scan(path, pages, side, seed=0):
    """Pages of noise, which no filter shrinks: about side² bytes each."""
    pdf, chance = new_pdf(*[""] * pages), random.Random(seed)
    for page in pdf.pages:
        image = pdf.make_stream(
            zlib.compress(chance.randbytes(side * side), 0),
            Subtype=Name.Image,
            Width=side,
            Height=side,
            BitsPerComponent=8,
            ColorSpace=Name.DeviceGray,
            Filter=Name.FlateDecode,
        )
        page.Resources = Dictionary(XObject=Dictionary(Im=image))
        page.Contents = pdf.make_stream(b"q 595 0 0 842 0 0 cm /Im Do Q")
    return save(pdf, path)


def read(path):
    return pypdf.PdfReader(path, strict=True)


def outline_of(path, password=None):
    """Each bookmark's depth, title and page position."""
    reader = pypdf.PdfReader(path, password=password or None)

    def walk(items, depth):
        for item in items:
            if isinstance(item, list):
                yield from walk(item, depth + 1)
            else:
                index = reader.get_destination_page_number(item)
                yield depth, item.title, None if index is None else index + 1

    return list(walk(reader.outline, 0))


def annotations_of(page):
    return [item.get_object() for item in page["/Annots"]] if "/Annots" in page else []


def link_targets(reader):
    """For each page, the positions that its internal links lead to."""
    positions = {page.indirect_reference.idnum: n for n, page in enumerate(reader.pages, 1)}
    named = reader.named_destinations

    def target(link):
        action = link.get("/A", DictionaryObject()).get_object()
        where = link["/Dest"] if "/Dest" in link else action.get("/S") == "/GoTo" and action["/D"]
        if isinstance(where, str):
            return where in named and positions[named[where].raw_get("/Page").idnum]
        return where and positions[where[0].idnum]

    links = ([a for a in annotations_of(page) if a["/Subtype"] == "/Link"] for page in reader.pages)
    return [list(filter(None, map(target, found))) for found in links]


def tagged_content(reader):
    """For each mark in the tag tree: its page's position, its MCID and its element."""
    positions = {page.indirect_reference.idnum: n for n, page in enumerate(reader.pages, 1)}

    def walk(node, element, page):
        node = node.get_object()
        if isinstance(node, list):
            for kid in node:
                yield from walk(kid, element, page)
        elif isinstance(node, int):
            yield page, node, element
        elif isinstance(node, dict):
            page = positions.get(getattr(node.get("/Pg"), "idnum", None), page)
            if "/MCID" in node:
                yield page, node["/MCID"], element
            elif "/K" in node:
                yield from walk(node["/K"], node, page)

    root = reader.root_object
    return list(walk(root["/StructTreeRoot"], None, None)) if "/StructTreeRoot" in root else []


def all_bytes(path):
    """Every object of a PDF, reachable or not, with streams decoded and strings in UTF-8."""
    reader, found = read(path), [Path(path).read_bytes()]

    def collect(value):
        if isinstance(value, StreamObject):
            found.append(value.get_data())
        if isinstance(value, DictionaryObject):
            found.extend(key.encode() for key in value)
            value = ArrayObject(value.values())
        if isinstance(value, list):
            for item in value:
                collect(item)
        elif isinstance(value, str | bytes):
            found.append(value.encode() if isinstance(value, str) else value)

    for number in range(1, reader.trailer["/Size"]):
        collect(IndirectObject(number, 0, reader).get_object())
    return b"\n".join(found)


def files_holding(package, word=SECRET):
    return [
        path.name
        for path in sorted(Path(package).rglob("*"))
        if path.is_file()
        if word.encode() in (all_bytes(path) if path.suffix == ".pdf" else path.read_bytes())
    ]


def first_lines(path):
    return [re.split("\n", page.extract_text())[0] for page in read(path).pages]


def bundle(result):
    return result.path / result.files[0].name


def parts(result):
    return [result.path / file.name for file in result.files if "origins" in file.details]


def codes(result):
    return {notice.code for notice in result.notices}
