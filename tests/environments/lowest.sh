#!/usr/bin/env bash
# Install exactly the lower bound of every dependency, and run the sample through the command and the server.
# Arguments are more requirements, such as pytest, for use in the environment after.
set -euo pipefail
cd "$(dirname "$0")/../.."
root=${LOWEST_ROOT:-$HOME/.cache/whisperapp}/lowest

python3.14 -m venv --clear "$root"  # A package left from before could hide one that a dependency fails to declare.
python3.14 - >"$root/bounds.txt" <<'END'
import tomllib

with open("pyproject.toml", "rb") as file:
    for requirement in tomllib.load(file)["project"]["dependencies"]:
        assert ">=" in requirement, f"{requirement} has no lower bound"
        print(requirement.replace(">=", "==", 1))
END
"$root/bin/pip" install -q --no-compile --only-binary :all: -r "$root/bounds.txt" "$@"
exec "$root/bin/python" -m tests.environments.sample
