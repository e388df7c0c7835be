"""Throwaway TLS certificates for servers on loopback."""

from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization

from deploy.local.server import HOST


class Certificates:
    """A new authority in the file `ca`, and in `server` a key and certificate that it signed for loopback."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.ca = folder.resolve() / "ca.pem"
        self.server = folder.resolve() / "server.pem"
        authority = trustme.CA()
        issued = authority.issue_cert(HOST, "localhost")
        # Kafka reads keys in PKCS #8 form only.
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        self.ca.write_bytes(authority.cert_pem.bytes())
        self.server.write_bytes(key + issued.cert_chain_pems[0].bytes())
