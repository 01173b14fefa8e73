"""Build test files in each supported format, with the libraries that users write them with."""

import io

import numpy as np
import xlwt
from openpyxl import Workbook
from scipy.io import savemat

from data import read_table


def read_csv_text(rows, **answers):
    """Read `rows` as a text file, with " / " for each line break."""
    return read_table(rows.replace(" / ", "\n").encode(), "table.csv", answers=answers)


def join_table_notes(frame):
    """Return the notes of `frame` as one string."""
    return " ".join(frame.attrs["notes"])


def build_xlsx_file(edit_sheet=None, **sheets):
    """Return an .xlsx file of `sheets`. `edit_sheet` is called with the last sheet."""
    workbook = Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit_sheet:
        edit_sheet(sheet)
    workbook.save(stream := io.BytesIO())
    return stream.getvalue()


def build_xls_file(edit_sheet=None, **sheets):
    """Return an .xls file of `sheets`. `edit_sheet` is called with the last sheet."""
    workbook, date_style = xlwt.Workbook(), xlwt.easyxf(num_format_str="DD/MM/YYYY")
    for name, rows in sheets.items():
        sheet = workbook.add_sheet(name)
        for row_index, row in enumerate(rows):
            for column_index, value in enumerate(row):
                if isinstance(value, str) and value.startswith("="):
                    sheet.write(row_index, column_index, xlwt.Formula(value[1:]))
                elif hasattr(value, "year"):
                    sheet.write(row_index, column_index, value, date_style)
                elif value is not None:
                    sheet.write(row_index, column_index, value)
    if edit_sheet:
        edit_sheet(sheet)
    workbook.save(stream := io.BytesIO())
    return stream.getvalue()


def build_mat_file(compress=True, **variables):
    """Return a version 5 MAT-file of `variables`."""
    savemat(stream := io.BytesIO(), variables, do_compression=compress)
    return stream.getvalue()


def build_npy_file(array):
    """Return an .npy file of `array`."""
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()
