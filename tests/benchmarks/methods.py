"""Every method, trained on birds/train.json and scored on birds/test.json, through the command line.

python -m tests.benchmarks.methods
"""

from gmmex_core.settings import METHODS
from tests.benchmarks.common import ON_HOG, gmmex, project_of

TASKS = {"parts": ".1f", "keypoints": ".1f", "reconstruction": ".3f"}
ON_KEYPOINTS = [
    "--method gmmex",
    "--method gmmex --positives mined --margin predict",
    *(f"--method {method} --positives mined" for method in METHODS),
]
IN_OBJECTS = ["--method gmmex", "--method paper", "--method elda", "--method mlda --n-positives 5", "--method mlda"]


def main():
    with project_of("birds") as project:
        path = project.path
    for sampling, rows, tasks in (
        ("--at-keypoints 12", ON_KEYPOINTS, TASKS),
        ("--parts 1000", IN_OBJECTS, ["reconstruction"]),
    ):
        print(f"\n| {sampling} | Training | Solving | {' | '.join(tasks)} |")
        for options in rows:
            seconds = gmmex("train", path, "--model", "m", *ON_HOG, *sampling.split(), *options.split())["seconds"]
            scores = (format(gmmex("evaluate", path, "--task", task)["score"], TASKS[task]) for task in tasks)
            print(
                f"| `{options}` | {seconds['total']:.0f} s | {seconds['solve']:.2f} s | {' | '.join(scores)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
