import io
import zipfile

from dxlab.utils.compat.zip_directory import find_directory_offset


def test_directory_offset_is_that_of_the_first_central_header():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("a.txt", "text")
    assert find_directory_offset(stream) == stream.getvalue().index(b"PK\x01\x02")
    assert find_directory_offset(io.BytesIO(b"not a zip" * 10)) is None
