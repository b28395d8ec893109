"""Certificates and tokens, made by openssl."""

import secrets
import subprocess
from pathlib import Path


def make_certificate(folder: Path, name: str, signer: str = "", address: str = "127.0.0.1") -> None:
    """NAME.pem and NAME.key, signed by SIGNER.pem. With no signer, it is an authority."""
    command = ["openssl", "req", "-x509", "-nodes", "-subj", f"/CN={name}"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
    if signer:
        command += ["-CA", f"{signer}.pem", "-CAkey", f"{signer}.key"]
        command += ["-addext", "basicConstraints=CA:FALSE"]
        command += ["-addext", f"subjectAltName=IP:{address},DNS:localhost"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def make_token(path: Path) -> str:
    token = secrets.token_hex(32)
    path.touch(0o600)
    path.write_text(token + "\n")
    return token
