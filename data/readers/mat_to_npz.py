"""Read a MATLAB file from stdin, and write its matrices to stdout as an .npz archive.

The only argument is the maximum cell count of a matrix to load. The script imports no project
module, so that it starts quickly.
"""

import io
import math
import sys
from contextlib import suppress
from zipfile import ZIP_DEFLATED, ZipFile

from numpy.lib import format as npy
from scipy.io import loadmat, whosmat
from scipy.io.matlab import matfile_version, varmats_from_mat

NUMBER_CLASSES = {"double", "single", "logical"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def list_matrices(content: bytes) -> dict[str, tuple[int, ...]]:
    """Return the shape of each numeric variable with several values, from its header alone."""
    is_version_4 = matfile_version(io.BytesIO(content))[0] == 0
    # One at a time, because whosmat fails on a MATLAB object, such as a string or a table.
    variables = (
        [("", io.BytesIO(content))] if is_version_4 else varmats_from_mat(io.BytesIO(content))
    )
    shapes = {}
    for _, variable in variables:
        with suppress(TypeError):
            for name, shape, matlab_class in whosmat(variable):
                # MATLAB keeps its objects' data in a hidden variable, which SciPy names so.
                if (
                    matlab_class in NUMBER_CLASSES
                    and math.prod(shape) > 1
                    and not name.startswith("__")
                ):
                    shapes[name] = shape
    return shapes


def convert_mat_to_npz(content: bytes, archive: ZipFile, max_cell_count: int) -> None:
    """Write a member for each matrix, with values only if `read_npz` could choose it."""
    shapes = list_matrices(content)
    for name, shape in shapes.items():
        cell_count = math.prod(shape)
        with archive.open(name, "w") as member:
            if cell_count > max_cell_count or (len(shapes) > 2 and name.lower() not in ("x", "y")):
                header = {"descr": "<f8", "fortran_order": False, "shape": shape}
                npy.write_array_header_1_0(member, header)
            else:
                values = loadmat(io.BytesIO(content), variable_names=[name])[name]
                # MATLAB has no flat vectors, only matrices of one row or column.
                npy.write_array(member, values.ravel() if cell_count in shape else values)


if __name__ == "__main__":
    # ZipFile seeks if it can, and on Windows a pipe claims that it can (python/cpython#86768).
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED, compresslevel=1) as output:
        convert_mat_to_npz(sys.stdin.buffer.read(), output, int(sys.argv[1]))
    sys.stdout.buffer.write(buffer.getbuffer())
