"""The subprocess that converts MATLAB files."""

import io
import runpy
import sys
from types import SimpleNamespace

import numpy as np

from data.readers.matlab import MAT_CONVERTER_PATH
from tests.support.data_files import build_mat_file


class WindowsPipe(io.BytesIO):
    """Reports that it is seekable, but `seek` has no effect."""

    def seek(self, offset, whence=0):
        return offset


def test_archive_is_valid_on_a_pipe_that_ignores_seek(monkeypatch):
    expected, pipe = np.arange(6.0).reshape(3, 2), WindowsPipe()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "argv", [str(MAT_CONVERTER_PATH), "100"])
        patch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(build_mat_file(X=expected))))
        patch.setattr(sys, "stdout", SimpleNamespace(buffer=pipe))
        runpy.run_path(str(MAT_CONVERTER_PATH), run_name="__main__")
    assert np.load(io.BytesIO(pipe.getvalue()))["X"].tolist() == expected.tolist()
