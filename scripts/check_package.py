"""Installs latentmap outside the checkout, and uses it there: first without the `learn` extra, then with it.

python scripts/check_package.py [wheel] [git]
"""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
SYMBOLIC = (
    "example epilepsy --out e",
    "identify e/study.yaml --sensitivity",
    "explain e/study.yaml Seizures --from Drug --models",
    "plan e/study.yaml --goal all",
    "simulate e/study.yaml --out d --rows 600",
    "check d/study.yaml",
    "draw e/study.yaml --out pictures",
    "report e/study.yaml --out report.html",
)


def check(source, folder):
    def run(*command, status=0):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode != status:
            sys.exit(f"{' '.join(map(str, command))} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done

    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", "dist", CHECKOUT)
        url = next((folder / "dist").glob("*.whl")).as_uri()
    else:
        url = "git+" + CHECKOUT.as_uri().replace("://", "://localhost", 1)  # older pips want a host
    venv.create(folder / "env", with_pip=True)
    pip, latentmap = folder / "env" / "bin" / "pip", folder / "env" / "bin" / "latentmap"
    install = (pip, "install", "--no-compile", "--constraint", CHECKOUT / "requirements.txt")

    run(*install, f"latentmap @ {url}")
    run(pip, "show", "torch", status=1)
    for command in SYMBOLIC:
        run(latentmap, *command.split())
    if "[learn]" not in run(latentmap, "fit", "d/study.yaml", "--out", "m", status=2).stderr:
        sys.exit("Without the extra, `fit` does not say how to get it.")

    run(*install, f"latentmap[learn] @ {url}")
    page = Path(run(latentmap, "demo").stdout.splitlines()[-1])
    if '<p class="headline ' not in page.read_text():
        sys.exit("The demo's page shows no model.")
    print(f"Installed from {source}, latentmap works with and without [learn].")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("wheel", "git"):
        with tempfile.TemporaryDirectory() as scratch:
            check(name, Path(scratch))
