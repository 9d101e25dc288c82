"""Writing headings, paragraphs, tables and figures to a Word file."""

import io
import re
from datetime import UTC, datetime

import docx
import numpy as np
import pandas as pd
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Mm, Pt, RGBColor
from docx.text.parfmt import ParagraphFormat

from dxlab.reporting.manuscript.figures import PAGE_MM

_FONT = "Times New Roman"
_A4_MM = (210, 297)
_MAX_UNBROKEN_ROWS = 25
_MAX_COLUMN_CHARACTERS = 45
_INVALID_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_HYPHEN_AS_MINUS = re.compile(r"(?<![^\s(])-(?=\d)")


def _clean_text(text: object) -> str:
    return _HYPHEN_AS_MINUS.sub("−", _INVALID_XML.sub(" ", str(text)))


class Document:
    def __init__(self, title: str) -> None:
        self._document = document = docx.Document()
        page = document.sections[0]
        page.page_width, page.page_height = map(Mm, _A4_MM)
        page.left_margin = page.right_margin = Mm((_A4_MM[0] - PAGE_MM) / 2)
        for name, size in {"Normal": 11, "Caption": 10, "Title": 18, "Heading 1": 14, "Heading 2": 12}.items():
            style = document.styles[name]
            # A theme's font would override the named one.
            for fonts in style.element.xpath(".//w:rFonts"):
                fonts.attrib.clear()
            style.font.name = _FONT
            style.font.size = Pt(size)
            style.font.color.rgb = RGBColor(0, 0, 0)
        document.styles["Caption"].font.bold = False
        properties = document.core_properties
        properties.title = _clean_text(title)
        properties.author = properties.comments = ""
        properties.created = properties.modified = datetime.now(UTC)
        self.add_heading(title, 0)

    def add_heading(self, text: str, level: int, *, starts_page: bool = False) -> None:
        self._document.add_heading(_clean_text(text), level).paragraph_format.page_break_before = starts_page

    def add_paragraph(self, text: str) -> None:
        self._document.add_paragraph(_clean_text(text))

    def add_table(self, frame: pd.DataFrame, label: str, caption: str) -> None:
        """Rules above and below the header and at the end, as journals set tables."""
        self._add_caption(label, caption).keep_with_next = True
        cells = [list(map(_clean_text, row)) for row in [frame.columns, *frame.itertuples(index=False)]]
        lengths = np.char.str_len(np.array(cells)).max(axis=0).clip(4, _MAX_COLUMN_CHARACTERS) + 3
        widths = [Mm(PAGE_MM * length / lengths.sum()) for length in lengths]
        table = self._document.add_table(len(cells), len(widths))
        table.autofit = False
        for column, width in zip(table.columns, widths, strict=True):
            column.width = width
        for index, (row, texts) in enumerate(zip(table.rows, cells, strict=True)):
            is_last = index == len(cells) - 1
            for cell, text, width in zip(row.cells, texts, widths, strict=True):
                cell.width = width
                paragraph = cell.paragraphs[0]
                paragraph.paragraph_format.space_before = paragraph.paragraph_format.space_after = Pt(1.5)
                paragraph.paragraph_format.keep_with_next = not is_last and (
                    not index or len(cells) <= _MAX_UNBROKEN_ROWS
                )
                font = paragraph.add_run(text).font
                font.size = Pt(9)
                font.bold = not index
                if is_last or not index:
                    borders = OxmlElement("w:tcBorders")
                    for side in ("bottom",) if index else ("top", "bottom"):
                        borders.append(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): "6"}))
                    cell._tc.get_or_add_tcPr().append(borders)
        table.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
        self._document.add_paragraph()

    def add_figure(self, png: bytes, width_mm: int, label: str, caption: str) -> None:
        paragraph = self._document.add_paragraph()
        paragraph.add_run().add_picture(io.BytesIO(png), Mm(width_mm))
        paragraph.paragraph_format.keep_with_next = True
        self._add_caption(label, caption)

    def _add_caption(self, label: str, caption: str) -> ParagraphFormat:
        paragraph = self._document.add_paragraph(style="Caption")
        paragraph.add_run(_clean_text(f"{label} ")).bold = True
        paragraph.add_run(_clean_text(caption))
        return paragraph.paragraph_format

    def to_bytes(self) -> bytes:
        self._document.save(content := io.BytesIO())
        return content.getvalue()
