"""Workbooks for tests: as openpyxl saves them, or from XML that a test spells out."""

import io
import zipfile

import openpyxl

MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
TYPES = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def workbook_of(sheets, epoch=None):
    book = openpyxl.Workbook(write_only=True)
    if epoch:
        book.epoch = epoch
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def links(*targets):
    listed = "".join(
        f'<Relationship Id="{kind}" Type="{TYPES}/{kind}" Target="{target}"/>'
        for kind, target in targets
    )
    return f"<Relationships>{listed}</Relationships>"


def parts_of(rows, strings="", styles="", book=""):
    """The parts of a workbook with one sheet, from the XML of its rows."""
    return {
        "_rels/.rels": links(("officeDocument", "xl/workbook.xml")),
        "xl/workbook.xml": f'<workbook {MAIN} xmlns:r="{TYPES}">{book}<sheets>'
        '<sheet name="s" sheetId="1" r:id="worksheet"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": links(
            ("worksheet", "/xl/sheet.xml"),
            ("sharedStrings", "strings.xml"),
            ("styles", "../xl/styles.xml"),
        ),
        "xl/sheet.xml": f"<worksheet {MAIN}><sheetData>{rows}</sheetData></worksheet>",
        "xl/strings.xml": f"<sst {MAIN}>{strings}</sst>",
        "xl/styles.xml": f"<styleSheet {MAIN}>{styles}</styleSheet>",
    }


def packed(parts, method=zipfile.ZIP_DEFLATED):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", method, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return saved.getvalue()


def text_cell(text):
    return f'<c t="inlineStr"><is><t>{text}</t></is></c>'


def values_in(content, sheet=0):
    """The rows of a workbook's bytes, as openpyxl reads them."""
    book = openpyxl.load_workbook(io.BytesIO(content), data_only=True)
    return [list(row) for row in book.worksheets[sheet].iter_rows(values_only=True)]
