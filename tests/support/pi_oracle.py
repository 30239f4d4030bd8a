"""What a real Pi makes of a session file."""

import json
import shutil
import subprocess

from tests.support.needs import node, pi_package

_SCRIPT = """
const { SessionManager } = await import(process.argv[1]);
console.log(JSON.stringify(process.argv.slice(2).map((file) => SessionManager.open(file).buildSessionContext())));
"""


def pi_contexts(files, scratch, version="1.10.0"):
    copies = [shutil.copy(file, scratch / f"for-pi-{index}.jsonl") for index, file in enumerate(files)]
    module = pi_package(version) / "dist" / "core" / "session-manager.js"
    done = subprocess.run([node(), "--input-type=module", "-e", _SCRIPT, module, *copies], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)
