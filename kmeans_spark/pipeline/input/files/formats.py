"""The format of files, from their names and first bytes."""

from __future__ import annotations

import re
from posixpath import basename

from py4j.protocol import Py4JJavaError

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.console.failures import cause
from kmeans_spark.pipeline.input.files.listing import HEAD_BYTES, Listing
from kmeans_spark.text import listing

_COMPRESSED = re.compile(r"\.(gz|bz2|deflate|lz4|snappy|zst)$")
_BY_EXTENSION = {
    **dict.fromkeys(["csv", "tsv", "tab", "psv"], "csv"),
    **dict.fromkeys(["parquet", "parq", "pq"], "parquet"),
    **dict.fromkeys(["json", "jsonl", "ndjson"], "json"),
    **dict.fromkeys(["libsvm", "svm", "svmlight"], "libsvm"),
    "orc": "orc",
}
# First bytes that settle the format, whatever the name. A workbook is a zip archive too.
_SIGNATURES = {
    "parquet": rb"(?s)PAR[1E].{0,64}[\x00-\x08\x15]",
    "orc": rb"(?s)ORC.{0,64}[\x00-\x08]",
    "npy": rb"\x93NUMPY",
    "zip": rb"PK(\x03\x04|\x05\x06)",
}
_TEXT_STARTS = {
    "json": rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"',
    "libsvm": rb"(#.*\n)*[-+.\deE]+( qid:\d+)?([ \t]+\d+:[-+.\deE]+)+\s",
}

_UNPACK = "unpack it first"
_EXPORT = "export the table as CSV or Parquet"
RESAVE = "save it as .xlsx or CSV"


def _with_pandas(reader: str) -> str:
    return f'convert it, as with pandas.{reader}.to_parquet("table.parquet")'


# Formats that are not read: first bytes, what the file is, and the remedy.
_FOREIGN = [
    (rb"\xd0\xcf\x11\xe0", "an old (.xls) or password-protected Office file", RESAVE),
    (
        rb"(?i)(\xef\xbb\xbf)?\s*(%.*\n\s*)*@relation\s",
        "a Weka ARFF file",
        _with_pandas("DataFrame(scipy.io.arff.loadarff(path)[0])"),
    ),
    (rb"ARROW1\x00|FEA1\x00", "a Feather or Arrow file", _with_pandas("read_feather(path)")),
    (rb"(?s)\xff{4}..\x00\x00", "an Arrow stream", "write it with pyarrow.parquet.write_table"),
    (rb"Obj\x01", "an Avro file", f"give a --table over it, or {_EXPORT}"),
    (rb"SQLite format 3\x00", "an SQLite database", _with_pandas("read_sql(query, connection)")),
    (rb"(?s).{8}DUCK.\x00", "a DuckDB database", _EXPORT),
    (rb"\x00\x01\x00\x00Standard (Jet|ACE)", "an Access database", _EXPORT),
    (rb"PGDMP", "a PostgreSQL dump", _EXPORT),
    (rb"\x80[\x02-\x05]", "a Python pickle", "load it in Python, and save it as Parquet or .npy"),
    (rb"\x89HDF\r\n", "an HDF5 file", _with_pandas("read_hdf(path)")),
    (rb"CDF[\x01\x02\x05]", "a NetCDF file", _EXPORT),
    (rb"MATLAB \d\.\d MAT-file", "a MATLAB file", "save the matrix as CSV, with writematrix"),
    (rb"%%MatrixMarket", "a Matrix Market file", "save it as LIBSVM"),
    (rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}", "a SAS file", _with_pandas("read_sas(path)")),
    (rb"\$FL[23]@\(#\)", "an SPSS file", _with_pandas("read_spss(path)")),
    (rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01", "a Stata file", _with_pandas("read_stata(path)")),
    (rb"RD[XA][23]\n|X\n\x00\x00\x00", "an R data file", "save it with write.csv"),
    (rb"SEQ[\x04-\x06]", "a Hadoop sequence file", _EXPORT),
    (rb"(?s).{257}ustar(  )?\x00", "a tar archive", _UNPACK),
    (rb"7z\xbc\xaf", "a 7z archive", _UNPACK),
    (rb"Rar!\x1a", "a RAR archive", _UNPACK),
    (rb"\xfd7zXZ", "compressed with xz", _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "compressed with Zstandard", _UNPACK),
    (rb"\x04\x22\x4d\x18", "compressed with LZ4", _UNPACK),
    (rb"\x1f\x8b", "compressed with gzip", f"{_UNPACK}, or end its name in .gz"),
    (rb"BZh\d1AY&SY", "compressed with bzip2", f"{_UNPACK}, or end its name in .bz2"),
    (rb"%PDF-", "a PDF document", _EXPORT),
    (rb"\{\\rtf", "an RTF document", _EXPORT),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*", "an image", "give a table of numbers"),
    (
        rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|table)[\s>]",
        "a web page",
        _with_pandas("read_html(path)[0]"),
    ),
    (rb"(\xef\xbb\xbf)?\s*<\?xml", "an XML document", _with_pandas("read_xml(path)")),
    (rb"version https://git-lfs", "a Git LFS pointer", "fetch the file with git lfs pull"),
]
# These are known by name, since their first bytes are those of their compression, or nothing fixed.
_FOREIGN_NAMES = {
    **dict.fromkeys(["rds", "rdata", "rda"], ("an R data file", "save it with write.csv")),
    **dict.fromkeys(["tgz", "tbz2"], ("a tar archive", _UNPACK)),
    "dbf": ("a dBase table", _EXPORT),
    **dict.fromkeys(["pkl", "pickle", "joblib"], ("a Python pickle", "save it as Parquet or .npy")),
}


def format_of(files: Listing, given: str | None) -> str:
    """The format of all the files; "zip" for any archive. One file of each extension is opened."""
    by_extension: dict[str, str] = {}
    for file in files.files:
        by_extension.setdefault(_extension(files.name_of(file)), file)
    by_format: dict[str | None, str] = {}
    heads: dict[str | None, bytes] = {}
    for extension, file in list(by_extension.items())[:32]:
        head = _head(files, file)
        format = next((name for name, start in _SIGNATURES.items() if re.match(start, head)), None)
        by_content = (each[1:] for each in _FOREIGN if re.match(each[0], head))
        found = _FOREIGN_NAMES.get(extension) or next(by_content, None)
        if found and not (format or given):
            raise InputError(f"{files.name_of(file)} is {found[0]}, which is not read; {found[1]}")
        format = format if format == "zip" else given or format or _BY_EXTENSION.get(extension)
        by_format.setdefault(format, basename(file))
        heads.setdefault(format, head)
    if len(by_format.keys() - {None}) > 1:
        raise InputError(
            f"{files.given} holds files of several formats ({listing(list(by_format.values()))});"
            " choose some with a glob, such as '*.csv'"
        )
    if named := next(filter(None, by_format), None):
        return named
    return next(
        (name for name, start in _TEXT_STARTS.items() if re.match(start, heads[None])), "csv"
    )


def _head(files: Listing, file: str) -> bytes:
    try:
        return files.first_bytes(file, HEAD_BYTES)
    except Py4JJavaError as error:
        if not _COMPRESSED.search(file) or "FileNotFound" in str(error):
            raise
        raise InputError(
            f"{basename(file)} cannot be decompressed ({cause(error)}); {_UNPACK}, or copy it again"
        ) from None


def _extension(name: str) -> str:
    _, dot, extension = _COMPRESSED.sub("", name.lower()).rpartition(".")
    return extension if dot and extension[:1].isalpha() else ""
