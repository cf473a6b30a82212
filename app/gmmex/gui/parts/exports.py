"""Taking the current model out: as a file for programs, or as a report for people."""

from PySide6.QtWidgets import QWidget

from gmmex.gui.common import dialogs
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.session import Session
from gmmex.records import ModelInfo
from gmmex.wording import counted

_KINDS = {"gmmex models": ".npz", "The parts' responses, for onnxruntime": ".onnx"}
_DETECTOR, _BOXES_ONLY = "The whole detector, for onnxruntime", "The detector without keypoints, for onnxruntime"


def export(parent: QWidget, session: Session, model: ModelInfo) -> None:
    """Ask for a file's name and kind, and export a model or its set in the background."""
    name = model.set_name or model.name
    kinds = _KINDS | ({_DETECTOR: ".onnx", _BOXES_ONLY: ".onnx"} if model.detector else {})
    path, kind = dialogs.choose_new_file_and_kind(parent, "Export the model", name, kinds)
    if path is None:
        return

    def work(job: Job) -> str:
        from gmmex.workflows.export.model_export import export_detector, export_model

        if kind in (_DETECTOR, _BOXES_ONLY):
            export_detector(session.project, name, path, job.progress, keypoints=kind == _DETECTOR, overwrite=True)
            return f"Exported the detector of '{name}' to {path}. It runs with onnxruntime alone."
        count = export_model(session.project, name, path, overwrite=True)
        advice = ""
        if path.suffix.lower() == ".npz":
            advice = f" Apply it with: gmmex detect {path.name} IMAGE…"
        elif model.detector:
            advice = " For boxes, choose the whole detector as the file's type."
        return f"Exported '{name}', with {counted(count, 'part')}, to {path}.{advice}"

    session.jobs.start(session, work, session.notice.emit, title="Export")


def report(parent: QWidget, session: Session, model: ModelInfo) -> None:
    """Ask for a file name, and write the report of a model or its set in the background."""
    name = model.set_name or model.name
    if (path := dialogs.choose_new_file(parent, "Write a report", name, {".html": "Web pages"})) is None:
        return

    def work(job: Job) -> str:
        from gmmex.workflows.export.report.page import write_report

        write_report(session.project, name, path, job.progress, overwrite=True)
        return f"Wrote {path}, which any browser opens. It shows crops of the project's images."

    session.jobs.start(session, work, session.notice.emit, title="Report", cancellable=True)
