"""Naming the kinds of file that an import passes over."""

from pathlib import Path

_SUFFIXES_BY_KIND = {
    "JSON files that are no known label format": ".json .jsonl .ndjson .geojson",
    "XML files that are no known label format": ".xml",
    "text files that are no known label format": ".txt",
    "YAML files that are no usable YOLO description": ".yaml .yml",
    "CSV tables": ".csv .tsv",
    "spreadsheets": ".xls .xlsx .ods",
    "videos": ".mp4 .m4v .mov .avi .mkv .webm .mpg .mpeg .wmv .mts .flv",
    "archives": ".zip .tar .gz .tgz .bz2 .xz .7z .rar",
    "documents": ".pdf .md .rst .doc .docx .odt .html .htm",
    "camera raw files": ".cr2 .cr3 .nef .arw .dng .orf .raf .rw2",
    "pictures in formats that gmmex does not read": ".svg .psd .xcf .exr .dcm .nii .czi .nd2 .lif .svs .fits .ico",
    "model and array files": ".npz .npy .onnx .pt .pth .weights .h5 .hdf5 .mat .pkl .tfrecord",
    "gmmex projects": ".gmmex",
}
_KINDS = {suffix: kind for kind, suffixes in _SUFFIXES_BY_KIND.items() for suffix in suffixes.split()}

OTHER_FILES = "other files"


def kind_of(file: Path) -> str:
    """Return a plural noun for the files that are like this one, which is neither an image nor labels.

    >>> kind_of(Path("clip.MP4")), kind_of(Path("LICENSE"))
    ('videos', 'other files')
    """
    return _KINDS.get(file.suffix.lower(), OTHER_FILES)
