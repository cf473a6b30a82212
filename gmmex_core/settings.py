"""What a user may choose about training.

Each setting's range and meaning are declared here, once. The command line, the window's form and the checks read them.
"""

from contextlib import suppress
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal

from gmmex_core.errors import GmmexError


@dataclass(frozen=True)
class Method:
    """A way of training parts, with its own values for the settings that are left as None."""

    summary: str
    positives: int
    guided: bool = False  # mined in rounds, near the exemplar's place in its object
    trainer: Literal["cone", "lda", "svm"] = "cone"
    covariance: Literal["whole", "masked", "shared"] = "shared"  # Σ⁺: the category's, masked by Eq. 2, or Σ⁻
    nu: float = 0.8
    beta: float = 0.18


# ν = 0.1 is the paper's C = 0.5 at ten positives.
METHODS = {
    "gmmex": Method("Max-margin filter on positives mined in rounds", 80, True, covariance="whole", beta=2.0),
    "paper": Method("Eq. 4 of the paper, with 10 positives", 10, covariance="masked", nu=0.1),
    "paper-shared-covariance": Method("Eq. 4 without the category's covariance", 10, nu=0.1),
    "exemplar": Method("Eq. 1 of the paper: one positive, no reconstruction", 1, covariance="masked", beta=0.0),
    "elda": Method("LDA on the exemplar alone", 1, trainer="lda"),
    "mlda": Method("LDA on 10 positives", 10, trainer="lda"),
    "lda-rounds": Method("LDA on the default's positives", 80, True, trainer="lda"),
    "esvm": Method("Exemplar SVM with hard negatives; slow", 1, trainer="svm"),
}
FIND_METHOD = "find"  # of a model that holds a search's filter. Nothing can be trained by it


@dataclass(frozen=True)
class DetectorMethod:
    """A way of training a detector: what its templates stand for, how they are fitted, and its second stage."""

    summary: str
    templates: Literal["clusters", "medoids", "exemplars"] = "clusters"
    trainer: Literal["lda", "svm", "centred"] = "lda"
    second_stage: Literal["parts", "both", "exemplars", "clusters", "cooccurrence", ""] = ""  # its features, if any


DETECTORS = {
    "parts": DetectorMethod("The most accurate: templates propose boxes, and parts judge them", second_stage="parts"),
    "who": DetectorMethod("An SVM on dot products with whitened exemplars and clusters", second_stage="both"),
    "who-exemplars": DetectorMethod("An SVM on dot products with whitened exemplars", second_stage="exemplars"),
    "who-clusters": DetectorMethod("An SVM on dot products with whitened clusters", second_stage="clusters"),
    "cluster-lda": DetectorMethod("An LDA template for each cluster, alone"),
    "cluster-svm": DetectorMethod("An SVM template for each cluster, alone", trainer="svm"),
    "cluster-centred": DetectorMethod("Each cluster's mean, centred but not whitened", trainer="centred"),
    "medoid-lda": DetectorMethod("An LDA template for each cluster's medoid", "medoids"),
    "medoid-svm": DetectorMethod("An SVM template for each cluster's medoid", "medoids", "svm"),
    "elda": DetectorMethod("An LDA template for each object, calibrated", "exemplars"),
    "elda-cooc": DetectorMethod("elda, rescored by co-occurrence", "exemplars", second_stage="cooccurrence"),
    "esvm": DetectorMethod("An SVM template for each object, calibrated; slow", "exemplars", "svm"),
    "esvm-cooc": DetectorMethod("esvm, rescored by co-occurrence; slow", "exemplars", "svm", "cooccurrence"),
}


def detector_method(choice: bool | str | None) -> str | None:
    """Return the name of the detector's method that is chosen: the default for True, and None for no detector."""
    if not isinstance(choice, str):
        return "parts" if choice else None
    if choice not in DETECTORS:
        raise GmmexError(f"The detector's method must be one of {', '.join(DETECTORS)}, not {choice!r}.")
    return choice


@dataclass(frozen=True)
class Option:
    """A setting's values: any of `choices`, or a number of type `number` within `limits`."""

    label: str
    help: str
    choices: tuple[str, ...] = ()
    number: type[int] | type[float] | None = None
    limits: tuple[float, float] = (0, 0)
    advanced: bool = True

    @property
    def allowed(self) -> str:
        """The values that the setting takes, in words for a message."""
        kind = "a whole number" if self.number is int else "a number"
        numbers = [f"{kind} from {self.limits[0]} to {self.limits[1]}"] if self.number else []
        return " or ".join(filter(None, [", ".join(self.choices), *numbers]))

    def accepts(self, value: object) -> bool:
        """Whether the setting can take this value."""
        if isinstance(value, str) or self.number is None:
            return value in self.choices
        return isinstance(value, int | self.number) and self.limits[0] <= value <= self.limits[1]

    def parse(self, text: str, name: str) -> Any:
        """Return the value that a user typed. Raises `GmmexError`, calling the setting `name`, if it is not allowed."""
        value: object = text.strip()
        with suppress(ValueError):
            value = self.number(text) if self.number else value
        if not self.accepts(value):
            raise GmmexError(f"{name} must be {self.allowed}, not '{text}'.")
        return value


def _setting(default: Any, *args: Any, **kwargs: Any) -> Any:
    """Declare a field of `Settings`, with its default and the arguments of its `Option`."""
    return field(default=default, metadata={"option": Option(*args, **kwargs)})


@dataclass(frozen=True)
class Settings:
    """How parts are trained. A setting that is None takes its method's own value.

    Parameters
    ----------
    method : str, default "gmmex"
        How the filters are trained: "gmmex", "paper", "paper-shared-covariance", "exemplar", "elda", "mlda",
        "lda-rounds" or "esvm".
    n_positives : int, optional
        The most examples that a part is trained on, the exemplar included, from 1 to 200.
    positives : {"auto", "mined"}, optional
        "auto" checks positives against a keypoint near the exemplar's centre, if there is one. "mined" never does.
    cells : int, default 36
        About how many feature cells cover a drawn box, from 16 to 100. More see finer detail, and are slower.
    solver : {"batched", "clarabel"}, default "batched"
        "clarabel" is the reference: it gives the same filters, and takes minutes a part.
    margin : "search", "predict" or float, default "search"
        The margin γ: searched for each part, predicted, or fixed at 0.1 to 100 standard deviations.
    nu : float, optional
        ν, about the share of positives that may lie inside the margin, from 0.05 to 0.9.
    beta : float, optional
        β, how closely the filter's picture must follow the exemplar, from 0 to 10.
    sparsity : float, default 0.0035
        λ, how hard small weights are pushed to zero, from 0 to 0.1.
    seed : int, default 0
        Fixes every random choice.

    Raises
    ------
    GmmexError
        If a value is not allowed.

    Examples
    --------
    >>> Settings(method="paper").resolved().n_positives
    10
    """

    method: str = _setting("gmmex", "Method", "How the filters are trained.", tuple(METHODS), advanced=False)
    n_positives: int | None = _setting(
        None,
        "Positives",
        "The most examples that a part is trained on, the exemplar included.",
        number=int,
        limits=(1, 200),
        advanced=False,
    )
    positives: str | None = _setting(
        None,
        "Mining",
        "auto checks positives against a keypoint near the exemplar's centre, if any; mined never does.",
        ("auto", "mined"),
    )
    cells: int = _setting(
        36,
        "Template cells",
        "About how many feature cells cover a drawn box. More cells see finer detail, and are slower.",
        number=int,
        limits=(16, 100),
    )
    solver: str = _setting(
        "batched",
        "Solver",
        "clarabel is the reference: it gives the same filters, and takes minutes a part.",
        ("batched", "clarabel"),
    )
    margin: str | float = _setting(
        "search",
        "Margin γ",
        "The margin, in standard deviations: searched for each part, predicted (faster), or fixed.",
        ("search", "predict"),
        float,
        (0.1, 100),
    )
    nu: float | None = _setting(
        None,
        "Slack ν",
        "About the share of positives that may lie inside the margin.",
        number=float,
        limits=(0.05, 0.9),
    )
    beta: float | None = _setting(
        None,
        "Reconstruction β",
        "How closely the filter's picture must follow the exemplar.",
        number=float,
        limits=(0, 10),
    )
    sparsity: float = _setting(
        0.0035, "Sparsity λ", "How hard small weights are pushed to zero.", number=float, limits=(0, 0.1)
    )
    seed: int = _setting(0, "Seed", "Fixes every random choice.", number=int, limits=(0, 2**31 - 1))

    def __post_init__(self) -> None:
        for setting in fields(self):
            name, value = setting.name, getattr(self, setting.name)
            if isinstance(value, Real):  # such as NumPy's, which JSON would refuse
                value = int(value) if isinstance(value, Integral) else float(value)
                object.__setattr__(self, name, value)
            if not (
                OPTIONS[name].accepts(value) or value is setting.default or (name, value) == ("method", FIND_METHOD)
            ):
                raise GmmexError(f"{name} must be {OPTIONS[name].allowed}, not {value!r}.")
        if self.method == "esvm" and self.n_positives not in (None, 1):
            raise GmmexError("The exemplar SVM has exactly one positive.")

    def resolved(self) -> "Settings":
        """Return the same settings, with the method's own value in place of each None."""
        if self.method == FIND_METHOD:
            raise GmmexError("That is the filter of a search, which cannot be trained further. Train a new model.")
        method = METHODS[self.method]
        method_defaults: dict[str, Any] = {
            "n_positives": method.positives,
            "positives": "auto" if method.guided else "mined",
            "nu": method.nu,
            "beta": method.beta,
        }
        return Settings(**method_defaults | {name: value for name, value in vars(self).items() if value is not None})


OPTIONS: dict[str, Option] = {setting.name: setting.metadata["option"] for setting in fields(Settings)}
