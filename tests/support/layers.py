"""The layer check: each folder includes only what lies below it."""
import re
import sys
from pathlib import Path

CORE = {"base", "model", "formats", "analysis", "detect", "report"}
MAY_INCLUDE = {
    "base": set(),
    "model": {"base"},
    "formats": {"base", "model"},
    "analysis": {"base", "model"},
    "detect": {"base", "model", "analysis"},
    "report": {"base", "model", "analysis", "detect"},
    "runtime": CORE,
    "track": CORE | {"runtime"},
    "cli": CORE | {"runtime", "track"},
    "agent": CORE | {"runtime"},
    "collector": CORE | {"runtime"},
}
LIBRARY_USERS = {
    r"curl/|systemd/|sqlite3\.h|openssl/": {"runtime", "track", "cli", "agent", "collector"},
    r"microhttpd\.h|libpq|postgresql/|gnutls/": {"collector"},
}


def faults(root):
    for path in sorted(p for top in ("analyzer", "agent", "collector") for p in (root / top).rglob("*.[ch]")):
        name = path.relative_to(root)
        layer = name.parts[1] if name.parts[0] == "analyzer" else name.parts[0]
        if layer not in MAY_INCLUDE:
            yield f"{name}: {layer} is not a layer"
            continue
        for quote, header in re.findall(r'^\s*#\s*include\s*(["<])([^">]+)', path.read_text(), re.MULTILINE):
            first = header.split("/")[0]
            if quote == '"' or first in MAY_INCLUDE:
                allowed = ".." not in header and first in MAY_INCLUDE[layer] | {layer}
            else:
                allowed = all(layer in users for pattern, users in LIBRARY_USERS.items() if re.match(pattern, header))
            if not allowed:
                yield f"{name}: {layer} may not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parents[2])) or 0)
