"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from nbstream.core.errors import Failure, InputError
from nbstream.core.rows import Row
from nbstream.readers import fields
from nbstream.readers.headers import HEAD_ROWS, Cells, by_number, find_header, numbered
from nbstream.readers.options import Options
from nbstream.readers.tables import Table


def _value(cell: Any) -> Any:
    if isinstance(cell, float):  # one too long to be exact stays a float, which no id may be
        return int(cell) if cell.is_integer() and abs(cell) < 1e15 else cell
    return cell if isinstance(cell, str | int) else str(cell)


def _cells(sheet: CalamineSheet) -> Iterator[Cells]:
    if sheet.height:
        for number, cells in enumerate(sheet.iter_rows(), 1):
            yield number, [_value(cell) for cell in cells] if any(c != "" for c in cells) else []


def workbook_rows(name: str, file: IO[bytes], options: Options) -> Iterator[Row | Failure]:
    try:
        book = CalamineWorkbook.from_filelike(file)
        if options.sheet and options.sheet not in book.sheet_names:
            raise InputError(f"{name} has the sheets {fields.listing(book.sheet_names)}")
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = [
            book.get_sheet_by_name(title, load_merged_cells=False)
            for title in ([options.sheet] if options.sheet else visible)
        ]
    except CalamineError as error:
        raise InputError(f"{name} is a damaged workbook ({error})") from None
    headed = [(s, h) for s in sheets if (h := find_header(islice(_cells(s), HEAD_ROWS), options))]
    if not headed:
        return
    best = max(header.named for _, header in headed)
    fitting = [(sheet, header) for sheet, header in headed if header.named == best]
    if best and len(fitting) > 1:
        names = fields.listing([sheet.name for sheet, _ in fitting])
        raise InputError(f"{name} has texts on the sheets {names}; choose one with --sheet")
    sheet, header = fitting[0]
    head = list(islice(_cells(sheet), HEAD_ROWS))
    table = Table(
        f"{name}, row",
        numbered(header, head, options) if by_number(options) else header,
        head,
        options,
    )
    table.describe()
    yield from table.rows(_cells(sheet))
